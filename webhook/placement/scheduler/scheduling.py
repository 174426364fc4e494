"""The scheduler's verdict on each daemon pod, given the pods that are there already."""

from typing import NamedTuple

from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.forecast import Contest
from webhook.placement.scheduler.contests import keeping_apart, keeping_together, open_outcome
from webhook.placement.scheduler.filters import Trial
from webhook.placement.scheduler.incoming_pod import Filter, IncomingPod
from webhook.placement.scheduler.node_fit import Ports, Room
from webhook.placement.scheduler.pod_affinity import Attraction, Repulsion
from webhook.placement.scheduler.spread import Spread, hard_constraints


class Schedule(NamedTuple):
    causes: list[Cause]
    contests: list[Contest]
    # The nodes on which the pod gets in by preempting others.
    preempting: NodeSet


def schedule(incoming: IncomingPod, candidates: NodeSet) -> Schedule:
    """`candidates` are the desired nodes that nothing else blocks."""
    filters: list[Filter] = [Room(incoming), Ports(incoming)]
    if incoming.spec.node_name:
        # It skips the scheduler, and the kubelet checks no more than these.
        return Schedule(Trial(incoming, filters).causes(), [], 0)

    spreads = [Spread(constraint, incoming) for constraint in hard_constraints(incoming.spec)]
    filters += spreads
    if decided := _with_neighbours(incoming, filters, spreads, candidates):
        return decided
    trial = Trial(incoming, filters)
    rest = without(candidates, trial.blocked)
    return Schedule(trial.causes(), [open_outcome(rest)] if rest else [], trial.preempting & rest)


def _with_neighbours(
    incoming: IncomingPod, filters: list[Filter], spreads: list[Spread], candidates: NodeSet
) -> Schedule | None:
    """Adds the rules that look beyond one node. None if they leave the outcome open."""
    attraction, repulsion = Attraction(incoming), Repulsion(incoming)
    trial = Trial(incoming, [*filters, attraction, repulsion])
    knock_on = _follow_preemptions(trial, repulsion, candidates)
    passing = without(candidates, trial.blocked)

    fleet_wide = [spread for spread in spreads if spread.fleet_wide]
    if attraction.may_lose_partners(trial.preempting & passing) or any(
        spread.counts_a_victim_on(passing) for spread in fleet_wide
    ):
        return None

    causes = trial.causes()
    for spread in fleet_wide:
        if not spread.counts_itself:
            causes += spread.share_out(passing)[0]
    runnable = without(passing, nodes_of(causes))

    # From here on its own pods count. Each rule's sum holds only if no other rule stops a pod.
    contests = keeping_apart(repulsion.own_keys, runnable, incoming.fleet)
    if attraction.founds_a_group:
        contests += keeping_together(attraction.keys, runnable, incoming.fleet)
    levelling = [spread for spread in fleet_wide if spread.counts_itself]
    if len(contests) + len(levelling) > 1:
        return None
    if levelling:
        full, contests = levelling[0].share_out(runnable)
        causes += full
        runnable = without(runnable, nodes_of(full))
    if knock_on and (contests or runnable != passing):
        return None
    return Schedule(causes, contests, trial.preempting & runnable)


def _follow_preemptions(trial: Trial, repulsion: Repulsion, candidates: NodeSet) -> bool:
    """A pod preempted from one node may have barred a whole zone. Says whether one did."""
    at_first = trial.blocked & candidates
    followed = 0
    while fresh := without(trial.preempting & candidates, followed):
        followed |= fresh
        if repulsion.clear(fresh):
            trial.retry()
    return trial.blocked & candidates != at_first
