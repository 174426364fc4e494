"""Host ports that other DaemonSets hold, known from their templates without reading a pod."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from webhook.common import deadline
from webhook.common.text import counted
from webhook.kube.daemonset import DaemonSet
from webhook.kube.host_ports import ANY_ADDRESS, HostPort, host_ports
from webhook.kube.kinds import POD
from webhook.placement.bitsets import NodeSet, set_of, without
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement, place
from webhook.placement.notes import Note
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.admission import admit
from webhook.placement.scheduler.caveats import PREEMPTION
from webhook.placement.scheduler.existing_pods import existing_pods_of
from webhook.placement.scheduler.priority import Priority

# DaemonSets by port number and protocol, and then by address.
_Claims = dict[tuple[int, str], dict[str, list[DaemonSet]]]


class _PortHolder(NamedTuple):
    priority: Priority
    # Where the DaemonSet holds its ports now, and where it will once a temporary taint has gone.
    nodes: NodeSet
    later: NodeSet


def host_port_conflicts(
    placement: Placement, ports: Sequence[HostPort], priority: Priority
) -> tuple[list[Cause], list[Note]]:
    """A cause for each DaemonSet that holds one of the ports, or a caveat if it gets preempted."""
    own, cluster = placement.daemon_set, placement.cluster
    causes, caveats = [], []
    for other, port in _conflicting(own, ports, cluster):
        deadline.check()
        key = ("port holder", other.key, placement.fleet, placement.conventions)
        holder = cluster.memo.get(key, partial(_holder, other, placement))
        nodes = (holder.nodes | without(holder.later, placement.desired)) & placement.covered
        if not nodes:
            continue
        if own.pod.node_name or not priority.may_preempt(holder.priority):
            message = f"host port {port} is held by {other}"
            causes.append(Cause(codes.HOST_PORT, message, nodes, holder=str(other)))
        else:
            verb = "preempts" if priority.known and holder.priority.known else "must preempt"
            where = counted(nodes.bit_count(), "node")
            caveats.append(Note(PREEMPTION, f"it {verb} {other} for host port {port} on {where}"))
    return causes, caveats


def _conflicting(
    own: DaemonSet, ports: Sequence[HostPort], cluster: Cluster
) -> Iterator[tuple[DaemonSet, HostPort]]:
    claims = cluster.memo.get("host port claims", lambda: _claims(cluster))
    seen = {own.key}
    for port in ports:
        deadline.check()
        by_address = claims.get(port.slot, {})
        # A look-up, not a scan: a template may list one port for thousands of addresses.
        for address in by_address if port.address == ANY_ADDRESS else (ANY_ADDRESS, port.address):
            for other in by_address.get(address, ()):
                if other.key not in seen:
                    seen.add(other.key)
                    yield other, port


def _claims(cluster: Cluster) -> _Claims:
    claims: _Claims = defaultdict(lambda: defaultdict(list))
    for daemon_set in (*cluster.active_daemon_sets(), *cluster.outgoing.values()):
        for port in host_ports(daemon_set.pod):
            claims[port.slot][port.address].append(daemon_set)
    return claims


def _holder(other: DaemonSet, ours: Placement) -> _PortHolder:
    theirs = place(other, ours.fleet, ours.cluster, ours.conventions)
    admitted = admit(theirs)
    nodes = without(theirs.covered, nodes_of(admitted.causes))
    if ours.cluster.knows(POD):
        # Where it has a pod, the NodePorts filter looks at that pod instead.
        pods = existing_pods_of(ours.cluster, ours.fleet).owned_by(other)
        nodes = without(nodes, set_of(list(pods)))
    return _PortHolder(admitted.priority, nodes & theirs.desired, without(nodes, theirs.desired))
