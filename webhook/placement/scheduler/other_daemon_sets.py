"""The room and the host ports that other DaemonSets hold, known from their templates."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from webhook.common import deadline
from webhook.common.memo import memoized
from webhook.common.text import counted
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import POD, Key
from webhook.kube.node import Node
from webhook.kube.quantity import format_quantity
from webhook.kube.requests import PODS, Amounts
from webhook.placement.bitsets import NodeSet, set_of, union, without
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement, place
from webhook.placement.daemon_requests import Totals, requests_around, sure_beside, with_pod
from webhook.placement.fleet import Fleet
from webhook.placement.membership import leaving_nodes
from webhook.placement.notes import Note
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.admission import Admitted, admit
from webhook.placement.scheduler.caveats import PREEMPTION
from webhook.placement.scheduler.existing_pods import existing_pods_of
from webhook.placement.scheduler.priority import Priority
from webhook.placement.scheduler.rivals import port_rivals
from webhook.placement.scheduler.template_causes import needs


def daemon_fit(placement: Placement, admitted: Admitted) -> Iterator[Cause | Note]:
    """A cause for each resource that is short, and a caveat where the pod gets in by preempting."""
    pod, own = placement.daemon_set.pod, placement.daemon_set.key
    # Where there is no scheduler to do so, the kubelet makes room for a critical pod.
    if not placement.covered or (pod.node_name and admitted.priority.critical):
        return
    requests, everyone = with_pod(admitted), requests_around(placement)
    if everyone.leave_room_for(requests):
        return
    if not union(_short(everyone, requests, own).values()) & placement.covered:
        return
    beside = sure_beside(placement)
    tight = union(_short(beside, requests, own).values()) & placement.covered
    too_large = nodes_of(
        cause for cause in admitted.causes if cause.code == codes.EXCEEDS_ALLOCATABLE
    )
    tight = without(tight, too_large | leaving_nodes(placement.fleet) | _left_to_pods(placement))

    others = surviving(beside, placement)
    short = _short(others, requests, own)
    # A pod that a temporary taint holds back comes after ours, and takes no room from it.
    sure = without(tight, others.waiting & placement.desired)
    sure = without(sure, _left_to_chance(others, requests, own))
    for resource, nodes in short.items():
        if nodes & sure:
            yield _no_room(resource, requests[resource], nodes & sure, others, placement)
    if preempting := without(tight, union(short.values())):
        verb = "preempts" if admitted.priority.known else "must preempt"
        where = counted(preempting.bit_count(), "node")
        yield Note(PREEMPTION, f"it {verb} DaemonSets of lower priority on {where}")


def surviving(others: Totals, placement: Placement) -> Totals:
    # With nodeName the pod never meets the scheduler, and so preempts nothing.
    by_name = placement.daemon_set.pod.node_name
    return others if by_name else others.surviving(admit(placement).priority)


def _short(others: Totals, requests: Amounts, own: Key) -> dict[str, NodeSet]:
    return {
        resource: nodes
        for resource, amount in requests.items()
        if (nodes := others.over(resource, amount, own))
    }


def _left_to_chance(others: Totals, requests: Amounts, own: Key) -> NodeSet:
    """Where the others do not all fit, one is Pending, and a smaller pod may fit in its stead."""
    nodes = 0
    for resource in others.overcommitted:
        larger = others.with_larger(resource, requests.get(resource, 0))
        nodes |= larger and larger & others.over(resource, 0, own)
    return nodes


def _left_to_pods(placement: Placement) -> NodeSet:
    """The nodes on which the pods that were read decide, and the templates do not.

    There every other DaemonSet has its pod, or ours is bound already, or another's is Pending.
    """
    cluster, fleet = placement.cluster, placement.fleet
    if not cluster.knows(POD):
        return 0
    with_pods, own = _nodes_with_pods(cluster, fleet), placement.daemon_set.key
    to_come, settled = 0, with_pods.get(own, (0, 0))[1]
    for key, demand in requests_around(placement).demands.items():
        if key != own:
            present, bound = with_pods[key]
            to_come |= without(demand.nodes, present)
            settled |= without(present, bound)
    return without(fleet.everyone, to_come) | settled


@memoized
def _nodes_with_pods(cluster: Cluster, fleet: Fleet) -> dict[Key, tuple[NodeSet, NodeSet]]:
    """For each DaemonSet, the nodes that have a pod of it, and those that have a bound one."""
    existing, found = existing_pods_of(cluster, fleet), {}
    for key, daemon_set in cluster.daemon_sets.items():
        owned = existing.owned_by(daemon_set)
        bound = [position for position, pods in owned.items() if any(pod.bound for pod in pods)]
        found[key] = set_of(list(owned)), set_of(bound)
    return found


def _no_room(
    resource: str, amount: int, nodes: NodeSet, others: Totals, placement: Placement
) -> Cause:
    if resource == PODS:
        code, message = codes.POD_LIMIT, "the other DaemonSets alone fill the node's pod limit"
    else:
        code = codes.NO_ROOM
        message = f"{needs(resource, amount)}, more than the other DaemonSets leave"

    def detail(node: Node) -> str:
        asked = others.asked(resource, fleet.positions[node.name], own)
        size = format_quantity(node.allocatable[resource])
        return f"{message}: they ask for {format_quantity(asked)} of {size}"

    fleet, own = placement.fleet, placement.daemon_set.key
    shown = detail(next(fleet.members(nodes))) if nodes.bit_count() == 1 else message
    return Cause(code, shown, nodes, detail=detail)


class _PortHolder(NamedTuple):
    priority: Priority
    # Where the DaemonSet holds its ports now, and where it will once a temporary taint has gone.
    nodes: NodeSet
    later: NodeSet


def host_port_conflicts(placement: Placement, priority: Priority) -> Iterator[Cause | Note]:
    """A cause for each DaemonSet that holds one of the ports, or a caveat if it gets preempted."""
    own, cluster = placement.daemon_set, placement.cluster
    for other, port in port_rivals(own, cluster):
        deadline.check()
        key = ("port holder", other.key, placement.fleet, placement.conventions)
        holder = cluster.memo.get(key, partial(_holder, other, placement))
        nodes = (holder.nodes | without(holder.later, placement.desired)) & placement.covered
        if not nodes:
            continue
        if own.pod.node_name or not priority.may_preempt(holder.priority):
            message = f"host port {port} is held by {other}"
            yield Cause(codes.HOST_PORT, message, nodes, holder=str(other))
        else:
            verb = "preempts" if priority.known and holder.priority.known else "must preempt"
            where = counted(nodes.bit_count(), "node")
            yield Note(PREEMPTION, f"it {verb} {other} for host port {port} on {where}")


def _holder(other: DaemonSet, ours: Placement) -> _PortHolder:
    theirs = place(other, ours.fleet, ours.cluster, ours.conventions)
    admitted = admit(theirs)
    nodes = without(theirs.covered, nodes_of(admitted.causes))
    if ours.cluster.knows(POD):
        # Where it has a pod, `node_ports` looks at that pod instead.
        pods = existing_pods_of(ours.cluster, ours.fleet).owned_by(other)
        nodes = without(nodes, set_of(list(pods)))
    return _PortHolder(admitted.priority, nodes & theirs.desired, without(nodes, theirs.desired))
