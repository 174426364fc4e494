"""Nodes that wait for an agent, whose pod in turn waits for the node's startup taint to go."""

from collections.abc import Iterator

from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.placement.bitsets import without
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement, place
from webhook.placement.membership import leaving_nodes
from webhook.placement.startup_taints import AWAITED, CLOUD_CONTROLLER_MANAGER, Agent, roles_of
from webhook.placement.taint_table import UNTOLERATED_TAINT


def deadlocks(placement: Placement) -> list[Cause]:
    """The startup taints that are lasting for this DaemonSet, on any node, selected or not."""
    awaiting = [each for each in placement.untolerated if each.taint.key in AWAITED]
    roles = roles_of(placement.daemon_set) if awaiting else ()
    causes = []
    for tainted in awaiting:
        if (agent := AWAITED[tainted.taint.key]) in roles:
            nodes = without(tainted.nodes, leaving_nodes(placement.fleet))
            # A second network plugin, say, may be the one that makes the node ready.
            for other in _others(placement, agents_of(placement.cluster).get(agent, [])):
                nodes = without(nodes, other.desired)
            message = f"untolerated taint {tainted.taint}, which stays until this agent runs there"
            causes += [Cause(UNTOLERATED_TAINT, message, nodes, tainted.taint)] if nodes else []
    return causes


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
    candidates = [each for each in cluster.daemon_sets.values() if each.pod.host_network]
    started = any(other.desired & placement.covered for other in _others(placement, candidates))
    return cluster.knows(kinds.DAEMON_SET) and not started


def agents_of(cluster: Cluster) -> dict[Agent, list[DaemonSet]]:
    """The cluster's DaemonSets that some startup taint waits for."""

    def find() -> dict[Agent, list[DaemonSet]]:
        found: dict[Agent, list[DaemonSet]] = {}
        for daemon_set in cluster.daemon_sets.values():
            for agent in () if daemon_set.deletion_timestamp else roles_of(daemon_set):
                found.setdefault(agent, []).append(daemon_set)
        return found

    return cluster.memo.get(agents_of, find)


def _others(placement: Placement, daemon_sets: list[DaemonSet]) -> Iterator[Placement]:
    for daemon_set in daemon_sets:
        if daemon_set.key != placement.daemon_set.key:
            yield place(daemon_set, placement.fleet, placement.cluster, placement.conventions)
