"""Pods that outlived a NoSchedule taint. Any rollout removes them, and nothing replaces them."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from webhook.common.globs import Globs
from webhook.kube import kinds
from webhook.kube.running_pod import RunningPod
from webhook.kube.taints import TaintPattern
from webhook.kube.well_known import LEAVING_TAINTS
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.controller import Placement
from webhook.placement.fleet import Fleet

_LEAVING = Globs(LEAVING_TAINTS)


class Stranded(NamedTuple):
    # The nodes that have such a pod or, if there are more of them than `pods`, may have one.
    nodes: NodeSet
    pods: int

    def surely_on(self, nodes: NodeSet) -> "Stranded":
        """As many of the pods as cannot be on any of the other nodes."""
        pods = self.pods - without(self.nodes, nodes).bit_count()
        return Stranded(self.nodes & nodes, pods) if pods > 0 else Stranded(0, 0)


def stranded_pods(placement: Placement) -> Stranded:
    """From the pods if they are known, else from the status, else from nodes being drained."""
    candidates = without(placement.kept, placement.desired)
    daemon_set = placement.daemon_set
    if candidates and placement.cluster.knows(kinds.POD):
        nodes = candidates & placement.fleet.all_named(pod.node for pod in own_pods(placement))
        return Stranded(nodes, nodes.bit_count())
    if status := daemon_set.status:
        # After a NoSchedule taint the controller may leave the status alone until its next sync.
        unnoticed = max(status.current_number_scheduled - placement.desired.bit_count(), 0)
        count = min(status.number_misscheduled + unnoticed, candidates.bit_count())
        # Virtual nodes are the last suspects.
        real = without(candidates, placement.conventions.virtual.select(placement.fleet))
        suspects = real if count <= real.bit_count() else candidates
        return Stranded(suspects if count else 0, count)
    nodes = candidates & placement.covered & leaving_nodes(placement.fleet)
    return Stranded(nodes, nodes.bit_count())


def staying_pods(placement: Placement) -> Stranded:
    """The stranded pods, but for those that are about to go with their node."""
    stranded = stranded_pods(placement)
    if not stranded.pods:
        return stranded
    nodes = stranded.nodes & placement.judged
    leaving = nodes & placement.covered & leaving_nodes(placement.fleet)
    nodes, pods = without(nodes, leaving), stranded.pods - leaving.bit_count()
    return Stranded(nodes, min(pods, nodes.bit_count())) if pods > 0 else Stranded(0, 0)


def leaving_nodes(fleet: Fleet) -> NodeSet:
    """Those that an autoscaler or a termination handler is removing."""

    def find() -> NodeSet:
        keys = (key for key in fleet.taints if key in _LEAVING)
        return reduce(or_, (fleet.with_taint(TaintPattern(key, None, None)) for key in keys), 0)

    return fleet.memo.get(leaving_nodes, find)


def own_pods(placement: Placement) -> Sequence[RunningPod]:
    """The DaemonSet's pods that are neither finished nor on their way out."""
    pods = placement.cluster.pods_of(placement.daemon_set)
    return [pod for pod in pods if not (pod.terminating or pod.finished)]
