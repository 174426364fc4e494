"""What the template alone blocks, whatever else is in the cluster."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import partial

from webhook.common.text import some_of
from webhook.kube.node import Node
from webhook.kube.quantity import format_quantity
from webhook.kube.requests import CPU, Amounts, pod_requests
from webhook.kube.well_known import OS_LABEL
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.devices import left_to_devices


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
    causes += _exceeding_allocatable(requests, placement, note)
    if pod.scheduling_gates:
        gates = some_of([gate.name for gate in pod.scheduling_gates])
        message = f"waits until something removes its scheduling gates ({gates})"
        causes.append(Cause(codes.SCHEDULING_GATES, message, placement.covered))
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


def _exceeding_allocatable(requests: Amounts, placement: Placement, note: str) -> Iterator[Cause]:
    """Requests that a node could not meet even if it were empty."""
    # Equal sets are stored once: a template may ask for thousands of resources that no node has.
    sets: dict[NodeSet, NodeSet] = {}
    for resource, amount in requests.items():
        ranking = placement.fleet.allocatable(resource)
        # The scheduler rounds a node's share of a unit up, as it does a pod's.
        enough = amount if resource == CPU else amount - 999
        sizes = bisect_left(ranking.values, enough)
        small = sizes and ranking.below(enough) & placement.covered
        if small and (small := without(small, left_to_devices(resource, placement))):
            small = sets.setdefault(small, small)
            largest = ranking.values[sizes - 1]
            bound = "at most " if sizes > 1 and small & ranking.below(largest) else ""
            need = needs(resource, amount) + note
            message = f"{need}, {bound}{format_quantity(largest)} allocatable"
            detail = partial(_with_allocatable, need, resource)
            yield Cause(codes.EXCEEDS_ALLOCATABLE, message, small, None, detail)


def needs(resource: str, amount: int) -> str:
    return f"needs {format_quantity(amount)} {'CPU' if resource == CPU else resource}"


def _with_allocatable(need: str, resource: str, node: Node) -> str:
    return f"{need}, {format_quantity(node.allocatable.get(resource, 0))} allocatable"


def _evictions(placement: Placement) -> Iterator[Cause]:
    table = placement.taints
    for tainted, toleration in table.time_limited(placement.daemon_set.pod, placement.covered):
        seconds = max(toleration.toleration_seconds or 0, 0)
        message = (
            f"tolerates the lasting taint {tainted.taint} for only {seconds}s, "
            "so it is evicted and recreated for ever"
        )
        yield Cause(codes.TIME_LIMITED_TOLERATION, message, tainted.nodes, tainted.taint)
