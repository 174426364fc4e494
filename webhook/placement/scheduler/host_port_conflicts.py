"""Host ports that other DaemonSets hold, known from their templates without reading a pod."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from webhook.common.text import counted
from webhook.kube.daemonset import DaemonSet
from webhook.kube.host_ports import ANY_ADDRESS, HostPort, host_ports
from webhook.kube.kinds import POD
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement, place
from webhook.placement.forecast import Caveat
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.admission import admit
from webhook.placement.scheduler.caveats import PREEMPTION
from webhook.placement.scheduler.existing_pods import residents_of
from webhook.placement.scheduler.priority import Priority

# DaemonSets by port number and protocol, and then by address.
_Claims = dict[tuple[int, str], dict[str, list[DaemonSet]]]


class _Holding(NamedTuple):
    priority: Priority
    nodes: NodeSet
    # Covered, but behind a temporary taint.
    later: NodeSet


def rivalries(
    placement: Placement, ports: Sequence[HostPort], priority: Priority
) -> tuple[list[Cause], list[Caveat]]:
    """A cause for each DaemonSet that is in the way, and a caveat for each that gets preempted."""
    own, cluster = placement.daemon_set, placement.cluster
    causes, caveats = [], []
    for rival, port in _rivals(own, ports, cluster):
        key = ("holding", rival.key, placement.fleet, placement.conventions)
        holding = cluster.memo.get(key, partial(_holding, rival, placement))
        nodes = (holding.nodes | without(holding.later, placement.desired)) & placement.covered
        if not nodes:
            continue
        if own.pod.node_name or not priority.may_preempt(holding.priority):
            causes.append(Cause(codes.HOST_PORT, f"host port {port} is held by {rival}", nodes))
        else:
            verb = "preempts" if priority.known and holding.priority.known else "must preempt"
            where = counted(nodes.bit_count(), "node")
            caveats.append(Caveat(PREEMPTION, f"it {verb} {rival} for host port {port} on {where}"))
    return causes, caveats


def _rivals(
    own: DaemonSet, ports: Sequence[HostPort], cluster: Cluster
) -> Iterator[tuple[DaemonSet, HostPort]]:
    claims = cluster.memo.get("host port claims", lambda: _claims(cluster))
    seen = {own.key}
    for port in ports:
        by_address = claims.get(port.slot, {})
        # A look-up, not a scan: a template may list one port for thousands of addresses.
        for address in by_address if port.address == ANY_ADDRESS else (ANY_ADDRESS, port.address):
            for rival in by_address.get(address, ()):
                if rival.key not in seen:
                    seen.add(rival.key)
                    yield rival, port


def _claims(cluster: Cluster) -> _Claims:
    claims: _Claims = defaultdict(lambda: defaultdict(list))
    for _, daemon_set in sorted(cluster.daemon_sets.items()):
        if not daemon_set.deletion_timestamp:
            for port in host_ports(daemon_set.pod):
                claims[port.slot][port.address].append(daemon_set)
    return claims


def _holding(rival: DaemonSet, ours: Placement) -> _Holding:
    theirs = place(rival, ours.fleet, ours.cluster, ours.conventions)
    admitted = admit(theirs)
    nodes = without(theirs.covered, nodes_of(admitted.causes))
    if POD in ours.cluster.listed:
        # Where it has a pod, that pod tells more than its template does.
        nodes = without(nodes, residents_of(ours.cluster, ours.fleet).served_by(rival))
    return _Holding(admitted.priority, nodes & theirs.desired, without(nodes, theirs.desired))
