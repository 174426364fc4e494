"""What a DaemonSet's image is for, where its template does not say: an OS, or GPUs."""

import re

from webhook.checks.details.causes import label_requirements
from webhook.checks.sdk import Context, JudgedPlacement, edits
from webhook.kube.daemonset import DaemonSet
from webhook.kube.labels import Requirement
from webhook.kube.pod import PodSpec
from webhook.kube.taints import Taint
from webhook.kube.tolerations import Toleration
from webhook.kube.well_known import DEPRECATED_LABELS, OS_LABEL
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.fleet import Fleet
from webhook.placement.selection import selected_nodes

_GPU_WORD = re.compile(r"(?<![a-z])(gpus?|amdgpu|nvidia|dcgm)(?![a-z])")
_GPU_LABELS = ("nvidia.com/gpu.present", "cloud.google.com/gke-accelerator")


def other_system(pod: PodSpec, fleet: Fleet) -> NodeSet:
    """The nodes of the other OS, if the template selects no OS and has nodes of its own."""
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
    """Its own, and the other. Most images are for Linux."""
    return ("windows", "linux") if pod.os_name == "windows" else ("linux", "windows")


def is_gpu_software(daemon_set: DaemonSet) -> bool:
    """By its name, or by asking for a GPU. A sidecar that reads GPUs does not make it so."""
    return any(map(_GPU_WORD.search, [daemon_set.name, *limited_resources(daemon_set)]))


def limited_resources(daemon_set: DaemonSet) -> list[str]:
    """A device is asked for with a limit."""
    sizes = filter(None, (container.resources for container in daemon_set.pod.containers))
    return [resource for size in sizes for resource in size.limits]


def is_about_gpus(taint: Taint | Toleration) -> bool:
    return bool(_GPU_WORD.search(f"{taint.key}={taint.value}"))


def loses_every_gpu(before: Context, after: Context) -> bool:
    """A toleration that names a GPU taint counts too: the pool may have no node today."""
    for has_gpus in (_covers_gpus, _tolerates_gpus):
        if has_gpus(before):
            return not has_gpus(after)
    return False


def _tolerates_gpus(context: Context) -> bool:
    return any(map(is_about_gpus, context.daemon_set.pod.tolerations))


def _covers_gpus(context: Context) -> bool:
    return any(placed.covered & _gpu_nodes(placed) for placed in context.placements)


def _gpu_nodes(placed: JudgedPlacement) -> NodeSet:
    nodes = 0
    for key in _GPU_LABELS:
        nodes |= without(placed.fleet.with_key(key), placed.fleet.with_label(key, "false"))
    for tainted in placed.placement.taints.taints_in_use:
        nodes |= tainted.nodes if is_about_gpus(tainted.taint) else 0
    return nodes
