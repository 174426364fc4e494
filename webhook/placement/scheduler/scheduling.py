"""The scheduler's verdict on each daemon pod, given the pods that are there already."""

from typing import NamedTuple

from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.forecast import Contest
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.contests import affinity_contests, anti_affinity_contests
from webhook.placement.scheduler.filters import FilterResults
from webhook.placement.scheduler.incoming_pod import Filter, IncomingPod
from webhook.placement.scheduler.node_fit import NodePorts, NodeResourcesFit
from webhook.placement.scheduler.pod_affinity import PodAffinity, PodAntiAffinity
from webhook.placement.scheduler.spread import PodTopologySpread, hard_constraints

_OPEN_OUTCOME = (
    "pod affinity, spread and preemption act on each other here, so the order of scheduling decides"
)


class Schedule(NamedTuple):
    causes: list[Cause]
    contests: list[Contest]
    # The nodes on which the pod gets in by preempting others.
    preempting: NodeSet


def schedule(incoming: IncomingPod, candidates: NodeSet) -> Schedule:
    """`candidates` are the desired nodes that nothing else blocks."""
    filters: list[Filter] = [NodeResourcesFit(incoming), NodePorts(incoming)]
    if incoming.spec.node_name:
        # It skips the scheduler, and the kubelet checks no more than these.
        return Schedule(FilterResults(incoming, filters).causes(), [], 0)

    spreads = [
        PodTopologySpread(constraint, incoming) for constraint in hard_constraints(incoming.spec)
    ]
    filters += spreads
    if decided := _with_topology(incoming, filters, spreads, candidates):
        return decided
    results = FilterResults(incoming, filters)
    rest = without(candidates, results.blocked)
    contest = Contest(codes.SCHEDULING_ORDER, _OPEN_OUTCOME, rest, 0, rest.bit_count())
    return Schedule(results.causes(), [contest] if rest else [], results.preempting & rest)


def _with_topology(
    incoming: IncomingPod,
    filters: list[Filter],
    spreads: list[PodTopologySpread],
    candidates: NodeSet,
) -> Schedule | None:
    """Adds the filters that look beyond one node. None if the order of scheduling decides."""
    affinity, anti_affinity = PodAffinity(incoming), PodAntiAffinity(incoming)
    results = FilterResults(incoming, [*filters, affinity, anti_affinity])
    unblocked_others = _follow_preemptions(results, anti_affinity, candidates)
    passing = without(candidates, results.blocked)

    fleet_wide = [spread for spread in spreads if spread.fleet_wide]
    if affinity.may_lose_matching_pods(results.preempting & passing) or any(
        spread.counts_a_victim_on(passing) for spread in fleet_wide
    ):
        return None

    causes = results.causes()
    for spread in fleet_wide:
        if not spread.counts_itself:
            causes += spread.outcome(passing)[0]
    runnable = without(passing, nodes_of(causes))

    # Now the DaemonSet's new pods are set against each other. The count for one rule assumes
    # that no other rule stops any of them, so with two such rules the outcome is open.
    contests = anti_affinity_contests(anti_affinity.own_keys, runnable, incoming.fleet)
    if affinity.first_in_series:
        contests += affinity_contests(affinity.keys, runnable, incoming.fleet)
    self_matching = [spread for spread in fleet_wide if spread.counts_itself]
    if len(contests) + len(self_matching) > 1:
        return None
    if self_matching:
        full, contests = self_matching[0].outcome(runnable)
        causes += full
        runnable = without(runnable, nodes_of(full))
    if unblocked_others and (contests or runnable != passing):
        return None
    return Schedule(causes, contests, results.preempting & runnable)


def _follow_preemptions(
    results: FilterResults, anti_affinity: PodAntiAffinity, candidates: NodeSet
) -> bool:
    """Preempting a pod ends its anti-affinity in its whole domain. Says if that freed a node."""
    at_first = results.blocked & candidates
    followed = 0
    while fresh := without(results.preempting & candidates, followed):
        followed |= fresh
        if anti_affinity.clear(fresh):
            results.retry()
    return results.blocked & candidates != at_first
