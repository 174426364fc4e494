"""The operating system of a template that selects none. Most images are for Linux."""

from webhook.checks.sdk import Context, edits
from webhook.checks.shared.details import label_requirements
from webhook.kube.labels import Requirement
from webhook.kube.pod import PodSpec
from webhook.kube.well_known import DEPRECATED_LABELS, OS_LABEL
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.fleet import Fleet
from webhook.placement.selection import selected_nodes


def other_system(pod: PodSpec, fleet: Fleet) -> NodeSet:
    """The nodes that its image is taken not to be for, though its selectors may let it on them."""
    own, other = _systems(pod)
    if OS_LABEL in pod.node_selector or not (others := fleet.with_label(OS_LABEL, other)):
        return 0
    keys = {
        DEPRECATED_LABELS.get(requirement.key, requirement.key)
        for _, requirement in label_requirements(pod)
    }
    if OS_LABEL in keys or not selected_nodes(pod, fleet) & fleet.with_label(OS_LABEL, own):
        return 0
    return others


def on_own_system(context: Context, pod: PodSpec) -> PodSpec:
    """The pod kept off the other system's nodes, if the DaemonSet covers any."""
    placements = context.placements
    if not any(placed.covered & other_system(pod, placed.fleet) for placed in placements):
        return pod
    own, other = _systems(pod)
    if any(
        without(placed.covered & placed.real, placed.fleet.with_key(OS_LABEL))
        for placed in placements
    ):
        # A selector would also lose the nodes and pools that have no such label.
        return edits.avoiding(pod, [(Requirement(key=OS_LABEL, operator="In", values=(other,)),)])
    return edits.selecting(pod, OS_LABEL, own)


def _systems(pod: PodSpec) -> tuple[str, str]:
    return ("windows", "linux") if pod.os_name == "windows" else ("linux", "windows")
