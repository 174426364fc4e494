"""Host ports that other DaemonSets hold, known from their templates without reading a pod."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from webhook.kube.daemonset import DaemonSet
from webhook.kube.host_ports import HostPort, host_ports
from webhook.kube.kinds import POD
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.blocking import codes
from webhook.placement.blocking.admission import admit
from webhook.placement.blocking.priority import Priority
from webhook.placement.blocking.residents import residents_of
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement, place

_Claims = dict[tuple[int, str], dict[HostPort, list[DaemonSet]]]


class _Holding(NamedTuple):
    priority: Priority
    nodes: NodeSet
    # Covered, but behind a temporary taint.
    later: NodeSet


def rival_causes(
    placement: Placement, ports: Sequence[HostPort], priority: Priority
) -> Iterator[Cause]:
    """One cause for each DaemonSet that is in the way and cannot be preempted."""
    own, cluster = placement.daemon_set, placement.cluster
    for rival, port in _rivals(own, ports, cluster):
        key = ("holding", rival.key, placement.fleet, placement.conventions)
        holding = cluster.memo.get(key, partial(_holding, rival, placement))
        if priority.may_preempt(holding.priority) and not own.pod.node_name:
            continue
        held = holding.nodes | without(holding.later, placement.desired)
        if nodes := held & placement.covered:
            yield Cause(codes.HOST_PORT, f"host port {port} is held by {rival}", nodes)


def _rivals(
    own: DaemonSet, ports: Sequence[HostPort], cluster: Cluster
) -> Iterator[tuple[DaemonSet, HostPort]]:
    claims = cluster.memo.get("host port claims", lambda: _claims(cluster))
    seen = {own.key}
    for port in ports:
        for theirs, rivals in claims.get(port.slot, {}).items():
            for rival in rivals if port.conflicts_with(theirs) else ():
                if rival.key not in seen:
                    seen.add(rival.key)
                    yield rival, port


def _claims(cluster: Cluster) -> _Claims:
    claims: _Claims = defaultdict(lambda: defaultdict(list))
    for _, daemon_set in sorted(cluster.daemon_sets.items()):
        if not daemon_set.deletion_timestamp:
            for port in host_ports(daemon_set.pod):
                claims[port.slot][port].append(daemon_set)
    return claims


def _holding(rival: DaemonSet, ours: Placement) -> _Holding:
    theirs = place(rival, ours.fleet, ours.cluster, ours.conventions)
    admitted = admit(theirs)
    nodes = without(theirs.covered, nodes_of(admitted.causes))
    if POD in ours.cluster.listed:
        # Where it has a pod, that pod tells more than its template does.
        nodes = without(nodes, residents_of(ours.cluster, ours.fleet).served_by(rival))
    return _Holding(admitted.priority, nodes & theirs.desired, without(nodes, theirs.desired))
