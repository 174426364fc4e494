"""What the template alone blocks, whatever else is in the cluster.

This runs several times in each review, so its cost does not grow with the fleet.
"""

from collections.abc import Iterator
from functools import partial

from webhook.common.text import some_of
from webhook.kube.node import Node
from webhook.kube.requests import Amounts, pod_requests
from webhook.kube.well_known import OS_LABEL
from webhook.placement.bitsets import without
from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.allocatable import allocatable_causes
from webhook.placement.taint_table import taint_table


def template_causes(placement: Placement) -> list[Cause]:
    """Over the covered nodes. A node may have several."""
    return causes_given(pod_requests(placement.daemon_set.pod), placement)


def causes_given(requests: Amounts, placement: Placement, note: str = "") -> list[Cause]:
    """The same, for requests that admission may have raised. `note` says what raised them."""
    if not placement.covered:
        return []
    pod = placement.daemon_set.pod
    causes: list[Cause] = []
    if pod.os_name:
        causes += _other_systems("spec.os.name", pod.os_name, placement)
    if (labelled := placement.daemon_set.pod_labels.get(OS_LABEL)) is not None:
        causes += _other_systems(f"the pod label {OS_LABEL}", labelled, placement)
    causes += allocatable_causes(requests, placement.fleet, placement.covered, note)
    if pod.scheduling_gates:
        gates = some_of([gate.name for gate in pod.scheduling_gates])
        message = f"waits until something removes its scheduling gates ({gates})"
        causes.append(Cause(codes.SCHEDULING_GATES, message, placement.covered))
    if any(toleration.toleration_seconds is not None for toleration in pod.tolerations):
        causes += _evictions(placement)
    return causes


def _other_systems(field: str, system: str, placement: Placement) -> Iterator[Cause]:
    """The controller and the scheduler ignore these fields. The kubelet does not."""
    fleet = placement.fleet
    others = without(fleet.with_key(OS_LABEL), fleet.with_label(OS_LABEL, system))
    if nodes := others & placement.covered:
        claim = f"{field} is {system}"
        message = f"{claim}, and the node runs another OS"
        yield Cause(codes.OS_MISMATCH, message, nodes, None, partial(_with_system, claim))


def _with_system(claim: str, node: Node) -> str:
    return f"{claim}, and the node runs {node.labels[OS_LABEL]}"


def _evictions(placement: Placement) -> Iterator[Cause]:
    for tainted in taint_table(placement.fleet, placement.conventions).taints_in_use:
        if tainted.temporary or not tainted.evicts:
            continue
        toleration = placement.tolerations.first(tainted.taint)
        seconds = toleration.toleration_seconds if toleration else None
        if seconds is not None and (nodes := tainted.nodes & placement.covered):
            message = (
                f"tolerates the lasting taint {tainted.taint} for only {max(seconds, 0)}s, "
                "so it is evicted and recreated for ever"
            )
            yield Cause(codes.TIME_LIMITED_TOLERATION, message, nodes, tainted.taint)
