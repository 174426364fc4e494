"""What each DaemonSet gains and loses between today's cluster and a changed one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from webhook.analysis.pools.changes import with_proposed_pools
from webhook.analysis.pools.coverage import pool_caveats, pool_coverage
from webhook.analysis.requirements import require_daemon_sets
from webhook.checks.details.causes import counts
from webhook.checks.sdk import Context, JudgedPlacement
from webhook.common.text import some_of
from webhook.kube import kinds
from webhook.kube.node import Node
from webhook.kube.node_pool import NodePool
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import first_causes, nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Note
from webhook.policy.baseline import Baseline
from webhook.policy.change import Change, DaemonSetChange
from webhook.policy.evaluate import evaluate
from webhook.policy.evaluation import Evaluation
from webhook.policy.finishing import finish, lack_of_nodes
from webhook.policy.policy import Policy
from webhook.results.coverage import PoolCoverage
from webhook.results.needs import Needs
from webhook.results.placement import Effect, WhatIf


def effects_of(
    cluster: Cluster,
    policy: Policy | None,
    now: datetime,
    needs: Needs,
    *,
    title: str,
    nodes: Sequence[Node] = (),
    pools: Sequence[NodePool] = (),
) -> WhatIf:
    """Each node or pool is new, or takes the place of the one with its name."""
    old_fleet = cluster.fleet or Fleet(())
    before, after = with_proposed_pools(cluster, pools)
    fleet = after.fleet or old_fleet
    relaunched = [
        new.name for new, old in zip(fleet.nodes, old_fleet.nodes, strict=True) if new is not old
    ]
    if nodes:
        fleet = Fleet([*fleet.nodes, *nodes], fleet)
        after = replace(after, fleet=fleet)
    comparison = _Comparison(old_fleet, fleet, [node.name for node in nodes], relaunched)
    installed = [DaemonSetChange.untouched(one) for one in require_daemon_sets(cluster)]
    change = Change(before=before, after=after, daemon_sets=installed)
    names, effects = sorted(pool.name for pool in pools), []
    for evaluation in evaluate(policy or Policy.without_rules(), change, now):
        assert evaluation.baseline
        effect = comparison.effect(evaluation.baseline, evaluation.context)._replace(
            pools=_coverage(evaluation.context, names),
            pools_today=_coverage(evaluation.baseline.context, names),
        )
        if policy:
            result = finish(evaluation, needs, installed=True)
            effect = effect._replace(result=result, failing_today=_failing_today(evaluation))
        effects.append(effect)
    settings = (policy or Policy.without_rules()).settings
    notes = list(pool_caveats(after, settings, judging=False)) if pools else []
    notes += _unjudged_rules(policy, after, effects) if policy else ()
    errors = lack_of_nodes(effect.result for effect in effects if effect.result)
    changed, adds_nodes = comparison.changed, comparison.adds_nodes
    return WhatIf(title, fleet, changed, adds_nodes, effects, notes, errors, names)


class _Comparison:
    """Of one DaemonSet's placement on the changed nodes, before and after."""

    def __init__(
        self, old_fleet: Fleet, fleet: Fleet, edited: Sequence[str], relaunched: Sequence[str]
    ) -> None:
        self._old_fleet, self._fleet = old_fleet, fleet
        self.changed = fleet.all_named([*edited, *relaunched])
        self.adds_nodes = len(fleet) > len(old_fleet)
        # The live nodes of changed pools. They lose their pod whenever the change reaches them.
        self._relaunched = without(self.changed, fleet.all_named(edited))

    def effect(self, baseline: Baseline, context: Context) -> Effect:
        old = baseline.context.even_if_joining(self._old_fleet)
        placed = context.even_if_joining(self._fleet)
        new, changed = placed.placement, self.changed
        desired, served = baseline.moved(old.placement.desired) & changed, new.desired & changed
        missing = without(changed, new.desired)
        evicting = without(changed, new.kept | self._relaunched)
        known, suspected = map(baseline.moved, _stranded(old))
        at_once = (desired | known) & evicting
        later = without(desired, new.desired | at_once)
        absent = without(missing, at_once | later)
        if not self.adds_nodes:
            # That a DaemonSet for other nodes keeps away from these is no news.
            absent &= new.selected
        # A NoSchedule taint on the same node is not what removes the pod.
        evictions = new.selection_skips + [taint.cause for taint in new.untolerated if taint.evicts]
        blocked = first_causes(placed.blockage.reasons, served)
        when = "at its next rollout" if new.daemon_set.rolls else "once its pod is deleted"
        still = "" if self.adds_nodes else "still "
        with_pool = later & self._relaunched
        details = {
            "at-once": [*counts(first_causes(evictions, at_once), "lost at once")],
            "at-rollout": [
                *counts(first_causes(placed.skips, with_pool), "lost as the pool's nodes change"),
                *counts(first_causes(placed.skips, later ^ with_pool), f"lost {when}"),
            ],
            "blocked": [*counts(blocked, "blocked")],
            "missing": [*counts(first_causes(placed.skips, absent), f"{still}missing")],
        }
        return Effect(
            daemon_set=new.daemon_set,
            gained=without(served, desired),
            lost_at_once=at_once,
            lost_at_rollout=later,
            missing=missing,
            blocked=nodes_of(blocked),
            details=details,
            not_evaluated=placed.forecast.caveats if served else (),
            may_lose_stranded_pods=bool(suspected & evicting),
            result=None,
            failing_today=frozenset(),
        )


def _stranded(placed: JudgedPlacement) -> tuple[NodeSet, NodeSet]:
    """The nodes that are not desired, and have a pod all the same: surely, and perhaps."""
    nodes, _, at_most = placed.pods.stranded
    informed = placed.placement.cluster.knows(kinds.POD) or placed.placement.daemon_set.status
    return (nodes, 0) if informed and at_most == nodes.bit_count() else (0, nodes)


def _coverage(context: Context, pools: Sequence[str]) -> dict[str, PoolCoverage]:
    found = pool_coverage(context.daemon_set, context.cluster, context.settings) if pools else {}
    return {name: found[name] for name in pools if name in found}


def _failing_today(evaluation: Evaluation) -> frozenset[tuple[str, str]]:
    baseline = evaluation.baseline
    return frozenset(
        (rule.name, finding.code)
        for rule in {ruling.rule for ruling in evaluation.rulings if not ruling.error}
        for finding in (baseline.findings(rule) if baseline else ())
    )


def _unjudged_rules(policy: Policy, cluster: Cluster, effects: Sequence[Effect]) -> Iterator[Note]:
    """A rule about running pods is not judged here, so its silence must not read as a pass."""
    for rule in policy.rules:
        if not rule.check.audit_only:
            continue
        own = [effect for effect in effects if rule.check.applies_to(effect.daemon_set, cluster)]
        is_denied = any(effect.result and effect.result.verdict == "deny" for effect in own)
        if own and not is_denied and all(map(_falls_short, own)):
            names = some_of([str(effect.daemon_set) for effect in own])
            yield Note(
                "not-judged",
                f"not judged: rule {rule.name} needs pods, and may fail later, as {names} would "
                "not run on all these nodes; a `coverage` rule would stop this change",
            )


def _falls_short(effect: Effect) -> bool:
    missed = any(pool.covered != "always" for pool in effect.pools.values())
    return bool(missed or effect.missing or effect.blocked)
