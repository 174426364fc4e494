"""Pods that outlived a NoSchedule taint. Any rollout removes them, and nothing replaces them."""

from typing import NamedTuple

from webhook.kube import kinds
from webhook.kube.globs import Globs
from webhook.kube.well_known import LEAVING_TAINTS
from webhook.placement.bitsets import NodeSet, set_of, without
from webhook.placement.controller import Placement

_LEAVING = Globs(LEAVING_TAINTS)


class Stranded(NamedTuple):
    # The nodes that have such a pod or, if there are more of them than `pods`, may have one.
    nodes: NodeSet
    pods: int


def stranded_pods(placement: Placement) -> Stranded:
    """From the pods if they are known, else from the status, else from nodes being drained."""
    candidates = without(placement.kept, placement.desired)
    daemon_set = placement.daemon_set
    if candidates and kinds.POD in placement.cluster.listed:
        nodes = candidates & nodes_with_pods(placement)
        return Stranded(nodes, nodes.bit_count())
    if daemon_set.status:
        count = min(daemon_set.status.number_misscheduled, candidates.bit_count())
        return Stranded(candidates if count else 0, count)
    leaving = 0
    for barrier in placement.untolerated:
        if barrier.taint.key in _LEAVING:
            leaving |= barrier.nodes
    nodes = candidates & placement.covered & leaving
    return Stranded(nodes, nodes.bit_count())


def nodes_with_pods(placement: Placement) -> NodeSet:
    """The nodes to which a pod of this DaemonSet is bound. Needs the pods to be listed."""
    cluster, positions = placement.cluster, placement.fleet.positions

    def index() -> dict[tuple[str, str], set[str]]:
        nodes: dict[tuple[str, str], set[str]] = {}
        for pod in cluster.pods:
            if pod.daemon_set and pod.bound and not pod.terminating:
                nodes.setdefault((pod.namespace, pod.daemon_set), set()).add(pod.node)
        return nodes

    names = cluster.memo.get(nodes_with_pods, index).get(placement.daemon_set.key, ())
    return set_of([positions[name] for name in names if name in positions])
