"""Readiness from the pods themselves, which settles every node."""

from collections.abc import Sequence

from webhook.checks.running.grace import Grace, is_partly_updated, last_update
from webhook.checks.running.tally import Tally, why_no_pod
from webhook.checks.sdk import JudgedPlacement
from webhook.kube.running_pod import RunningPod
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes
from webhook.placement.controller import Placement


def tally_by_pods(placements: Sequence[JudgedPlacement], nodes: NodeSet, grace: Grace) -> Tally:
    fleet = placements[0].fleet
    ready = replacing = 0
    causes: list[Cause] = []
    for placed in placements:
        pods = placed.placement.cluster.pods_of(placed.placement.daemon_set)
        ready |= fleet.all_named(pod.node for pod in pods if pod.ready and not pod.terminating)
        replacing |= _being_replaced(placed.placement, pods, grace)
        staying = [pod for pod in pods if not pod.terminating]
        started = fleet.all_named(pod.node for pod in staying if pod.phase != "Pending")
        pending = fleet.all_named(pod.node for pod in staying if pod.phase == "Pending")
        causes.append(Cause("pod-not-ready", "the pod is not Ready", started))
        if pending & nodes:
            causes += (it._replace(nodes=it.nodes & pending) for it in placed.forecast.causes)
        causes.append(Cause("pod-pending", "the pod is Pending", pending))
        leaving = fleet.all_named(pod.node for pod in pods if pod.terminating)
        causes.append(Cause("pod-terminating", "the pod is being deleted", leaving))
    ready &= nodes
    replacing = without(replacing & nodes, ready)
    missing = without(nodes, ready | replacing)
    reasons = first_causes([*causes, *why_no_pod(placements, missing)], missing)
    return Tally(ready.bit_count(), ready.bit_count(), ready, reasons, {}, replacing)


def _being_replaced(placement: Placement, pods: Sequence[RunningPod], grace: Grace) -> NodeSet:
    """Only in a rollout: a pod that is evicted and made again for ever is always new, too."""
    daemon_set, fleet = placement.daemon_set, placement.fleet
    updated = last_update(daemon_set, placement.cluster)
    new = [pod for pod in pods if grace.covers(pod.created)]
    # At a rollout's last pod, all that is left to show it is the one that was replaced before.
    is_ending = updated is not None and any(
        pod.ready and not grace.covers(node.created)
        for pod in new
        for node in fleet.members(fleet.named(pod.node))
    )
    if not (grace.covers(updated) or is_ending or (new and is_partly_updated(daemon_set))):
        return 0
    old = [pod for pod in pods if pod.terminating]
    return fleet.all_named(pod.node for pod in [*new, *old]) & placement.desired
