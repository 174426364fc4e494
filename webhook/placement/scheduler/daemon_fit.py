"""Nodes that the other DaemonSets alone leave too full for a pod."""

from collections.abc import Mapping
from functools import partial

from webhook.common.text import counted
from webhook.kube.kinds import POD, Key
from webhook.kube.node import Node
from webhook.kube.quantity import format_quantity
from webhook.kube.requests import PODS, Amounts
from webhook.placement.bitsets import NodeSet, set_of, without
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.controller import Placement
from webhook.placement.daemon_requests import Totals, requests_around, with_pod
from webhook.placement.fleet import Fleet
from webhook.placement.membership import leaving_nodes
from webhook.placement.notes import Note
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.admission import Admitted
from webhook.placement.scheduler.caveats import PREEMPTION
from webhook.placement.scheduler.existing_pods import existing_pods_of
from webhook.placement.scheduler.template_causes import needs


def daemon_fit(placement: Placement, admitted: Admitted) -> tuple[list[Cause], list[Note]]:
    """A cause for each resource that is short, and a caveat where the pod gets in by preempting."""
    pod, own = placement.daemon_set.pod, placement.daemon_set.key
    # Where there is no scheduler to do so, the kubelet makes room for a critical pod.
    if not placement.covered or (pod.node_name and admitted.priority.critical):
        return [], []
    requests, everyone = with_pod(admitted), requests_around(placement).all
    if everyone.leave_room_for(requests):
        return [], []
    if not (tight := _any(_short(everyone, requests, own)) & placement.covered):
        return [], []
    too_large = nodes_of(
        cause for cause in admitted.causes if cause.code == codes.EXCEEDS_ALLOCATABLE
    )
    tight = without(tight, too_large | leaving_nodes(placement.fleet) | _left_to_pods(placement))

    others = surviving_others(placement, admitted)
    short = _short(others, requests, own)
    # A pod that a temporary taint holds back comes after ours, and takes no room from it.
    sure = without(tight, others.waiting & placement.desired)
    sure = without(sure, _left_to_chance(others, requests, own))
    causes = [
        _cause(resource, requests[resource], nodes & sure, others, placement)
        for resource, nodes in short.items()
        if nodes & sure
    ]
    if preempting := without(tight, _any(short)):
        verb = "preempts" if admitted.priority.known else "must preempt"
        where = counted(preempting.bit_count(), "node")
        return causes, [Note(PREEMPTION, f"it {verb} DaemonSets of lower priority on {where}")]
    return causes, []


def surviving_others(placement: Placement, admitted: Admitted) -> Totals:
    requests = requests_around(placement)
    # With nodeName the pod never meets the scheduler.
    by_name = placement.daemon_set.pod.node_name
    return requests.all if by_name else requests.surviving(admitted.priority)


def _short(others: Totals, requests: Amounts, own: Key) -> dict[str, NodeSet]:
    return {
        resource: nodes
        for resource, amount in requests.items()
        if (nodes := others.over(resource, amount, own))
    }


def _any(short: Mapping[str, NodeSet]) -> NodeSet:
    nodes = 0
    for lacking in short.values():
        nodes |= lacking
    return nodes


def _left_to_chance(others: Totals, requests: Amounts, own: Key) -> NodeSet:
    """Where the others do not all fit, one is Pending, and a smaller pod may fit in its stead."""
    nodes = 0
    for resource in others.overcommitted:
        larger = others.with_larger(resource, requests.get(resource, 0))
        nodes |= larger and larger & others.over(resource, 0, own)
    return nodes


def _left_to_pods(placement: Placement) -> NodeSet:
    """Where pods were read, templates add only the DaemonSets that have no pod on a node yet."""
    cluster, fleet = placement.cluster, placement.fleet
    if not cluster.knows(POD):
        return 0
    existing, own = existing_pods_of(cluster, fleet), placement.daemon_set.key

    def index() -> dict[Key, tuple[NodeSet, NodeSet]]:
        pods = {
            key: existing.owned_by(daemon_set) for key, daemon_set in cluster.daemon_sets.items()
        }
        return {
            key: (set_of(list(on)), set_of([at for at in on if any(pod.bound for pod in on[at])]))
            for key, on in pods.items()
        }

    with_pods = cluster.memo.get((_left_to_pods, fleet), index)
    to_come, settled = 0, with_pods.get(own, (0, 0))[1]
    for key, demand in requests_around(placement).demands.items():
        if key != own:
            present, bound = with_pods[key]
            to_come |= without(demand.nodes, present)
            settled |= without(present, bound)
    return without(fleet.everyone, to_come) | settled


def _cause(
    resource: str, amount: int, nodes: NodeSet, others: Totals, placement: Placement
) -> Cause:
    if resource == PODS:
        code, message = codes.POD_LIMIT, "the other DaemonSets alone fill the node's pod limit"
    else:
        code = codes.NO_ROOM
        message = f"{needs(resource, amount)}, more than the other DaemonSets leave"
    fleet = placement.fleet
    detail = partial(_with_numbers, message, resource, others, fleet, placement.daemon_set.key)
    if nodes.bit_count() == 1:
        message = detail(fleet.nodes[nodes.bit_length() - 1])
    return Cause(code, message, nodes, None, detail)


def _with_numbers(
    message: str, resource: str, others: Totals, fleet: Fleet, own: Key, node: Node
) -> str:
    asked = format_quantity(others.asked(resource, fleet.positions[node.name], own))
    return f"{message}: they ask for {asked} of {format_quantity(node.allocatable[resource])}"
