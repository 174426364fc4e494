"""Nodes that wait for an agent, whose pod in turn waits for the node's startup taint to go."""

from collections.abc import Iterator

from webhook.common.globs import Globs
from webhook.common.memo import memoized
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement, place
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet
from webhook.placement.membership import down_nodes, leaving_nodes
from webhook.placement.pools.fleet import PoolFleet
from webhook.placement.pools.startup import startup_taints_of
from webhook.placement.startup_taints import (
    AWAITED,
    CLOUD_CONTROLLER_MANAGER,
    keys_waiting_for,
    roles_of,
)
from webhook.placement.taint_table import UNTOLERATED_TAINT


def deadlocks(placement: Placement) -> list[Cause]:
    """The startup taints that are lasting for this DaemonSet, on any node, selected or not."""
    fleet = placement.fleet
    untolerated = [
        (tainted.taint, tainted.nodes) for tainted in placement.untolerated if tainted.temporary
    ]
    if isinstance(fleet, PoolFleet):
        # Of a pool's startup taints, its possible nodes carry only the well-known ones.
        untolerated += [
            (taint, nodes)
            for taint, nodes in startup_taints_of(fleet).items()
            if taint.key not in AWAITED and not placement.tolerations.first(taint)
        ]
    keys = keys_waiting_for(placement.daemon_set, placement.conventions) if untolerated else ()
    causes = []
    for taint, tainted in untolerated:
        if taint.key in keys:
            nodes = without(tainted, leaving_nodes(fleet))
            # A second network plugin, say, may be the one that makes the node ready.
            for other in _others(placement, agents_of(placement.cluster).get(taint.key, [])):
                nodes = without(nodes, other.desired)
            message = f"untolerated taint {taint}, which stays until this agent runs there"
            causes += [Cause(UNTOLERATED_TAINT, message, nodes, taint)] if nodes else []
    return causes


def nodes_waiting_for(daemon_set: DaemonSet, fleet: Fleet, conventions: Conventions) -> NodeSet:
    """Those that keep a taint until its pod is ready, and on which that pod could start."""
    nodes = fleet.with_taint_among(Globs(keys_waiting_for(daemon_set, conventions)))
    unreachable, not_ready = down_nodes(fleet)
    # On a node that is not ready, a pod may lack the network through no fault of its own.
    return without(nodes, unreachable if daemon_set.pod.host_network else unreachable | not_ready)


def never_finish_joining(placement: Placement) -> bool:
    """Whether every node waits for this cloud controller manager, which can start on none."""
    if placement.judged or placement.desired or not placement.covered:
        return False
    if CLOUD_CONTROLLER_MANAGER not in roles_of(placement.daemon_set):
        return False
    if not without(placement.covered, nodes_of(deadlocks(placement))):
        return True
    # It waits for a network plugin. Whatever that is called, it is a DaemonSet with hostNetwork.
    cluster = placement.cluster
    candidates = [other for other in cluster.daemon_sets.values() if other.pod.host_network]
    started = any(other.desired & placement.covered for other in _others(placement, candidates))
    return cluster.knows(kinds.DAEMON_SET) and not started


@memoized
def agents_of(cluster: Cluster) -> dict[str, list[DaemonSet]]:
    """By the key of a well-known startup taint, the cluster's DaemonSets that it waits for."""
    found: dict[str, list[DaemonSet]] = {}
    for daemon_set in cluster.active_daemon_sets():
        for agent in roles_of(daemon_set):
            found.setdefault(agent.taint.key, []).append(daemon_set)
    return found


def _others(placement: Placement, daemon_sets: list[DaemonSet]) -> Iterator[Placement]:
    for daemon_set in daemon_sets:
        if daemon_set.key != placement.daemon_set.key:
            yield place(daemon_set, placement.fleet, placement.cluster, placement.conventions)
