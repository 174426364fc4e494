"""What each DaemonSet gains and loses between today's cluster and a changed one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from webhook.analysis.audit.node_states import obstacles_in
from webhook.analysis.pools.changes import settings_of_both_sides, with_pools
from webhook.analysis.pools.coverage import pool_caveats, pool_coverage
from webhook.analysis.requirements import require_daemon_sets
from webhook.checks.sdk.context import ClusterSettings, Context
from webhook.checks.shared.details import counts
from webhook.common.text import some_of
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.node import Node
from webhook.kube.node_pool import NodePool
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import first_causes, nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Note
from webhook.placement.stranded import stranded_pods
from webhook.policy.change import Change
from webhook.policy.evaluation import Evaluation
from webhook.policy.finishing import finish, lack_of_nodes
from webhook.policy.judge import judge
from webhook.policy.old_pools import carried_over
from webhook.policy.policy import Policy
from webhook.results.needs import Needs
from webhook.results.placement import Effect, WhatIf
from webhook.results.pools import PoolCoverage
from webhook.results.verdict import Result


class Scenario:
    """A cluster as it is, and with some nodes or pools added or replaced."""

    def __init__(
        self, cluster: Cluster, fleet: Fleet, nodes: Sequence[Node], pools: Sequence[NodePool] = ()
    ) -> None:
        self.fleet = Fleet([*fleet.nodes, *nodes])
        self.changed = self.fleet.all_named(node.name for node in nodes)
        self.adds_nodes = len(self.fleet) > len(fleet)
        self._old_fleet = fleet
        self._pools = sorted(pool.name for pool in pools)
        then = replace(cluster, fleet=self.fleet)
        self._clusters = cluster, with_pools(then, pools) if pools else then

    def outcome(
        self,
        title: str,
        policy: Policy | None,
        now: datetime,
        needs: Needs,
        always_judged: Sequence[str] = (),
    ) -> WhatIf:
        own = policy.settings if policy else ClusterSettings.built_in()
        sides = list(zip(self._clusters, settings_of_both_sides(own, always_judged), strict=True))
        policies = [replace(policy, settings=settings) for _, settings in sides] if policy else []
        effects = []
        for daemon_set in require_daemon_sets(self._clusters[0]):
            if policies:
                today, then = (
                    judge(each, cluster, Change(daemon_set), now)
                    for each, cluster in zip(policies, self._clusters, strict=True)
                )
                result, failing = self._new_findings(today, then, needs)
                effect = self._placed(today.context, then.context)
                effect = effect._replace(result=result, failing_today=failing)
            else:
                effect = self._placed(*(Context(daemon_set, *side) for side in sides))
            before, after = (self._coverage(daemon_set, *side) for side in sides)
            effects.append(effect._replace(pools=after, pools_today=before))
        errors = lack_of_nodes(each.result for each in effects if each.result)
        notes = list(pool_caveats(*sides[1], judging=False)) if self._pools else []
        notes += _unjudged_rules(policy, self._clusters[1], effects) if policy else ()
        changed = self.fleet, self.changed, self.adds_nodes
        return WhatIf(title, *changed, effects, notes, errors, self._pools)

    def _coverage(
        self, daemon_set: DaemonSet, cluster: Cluster, settings: ClusterSettings
    ) -> dict[str, PoolCoverage]:
        found = pool_coverage(daemon_set, cluster, settings) if self._pools else {}
        return {name: found[name] for name in self._pools if name in found}

    def _placed(self, today: Context, then: Context) -> Effect:
        old, placed = (
            today.even_if_joining(self._old_fleet).placement,
            then.even_if_joining(self.fleet),
        )
        new = placed.placement
        desired, served = self._moved(old.desired) & self.changed, new.desired & self.changed
        evicting, missing = without(self.changed, new.kept), without(self.changed, new.desired)
        known, suspected = map(self._moved, _stranded(old))
        at_once, at_rollout = (desired | known) & evicting, without(desired & new.kept, new.desired)
        absent = without(missing, at_once | at_rollout)
        if not self.adds_nodes:
            # That a DaemonSet for other nodes keeps away from these is no news.
            absent &= new.selected
        # A NoSchedule taint on the same node is not what removes the pod.
        evictions = new.selection_skips + [each.cause for each in new.untolerated if each.evicts]
        blocked = first_causes(obstacles_in(placed.forecast), served)
        later = "at its next rollout" if new.daemon_set.rolls else "once its pod is deleted"
        still = "" if self.adds_nodes else "still "
        details = {
            "at-once": [*counts(first_causes(evictions, at_once), "lost at once")],
            "at-rollout": [*counts(first_causes(new.skips, at_rollout), f"lost {later}")],
            "blocked": [*counts(blocked, "blocked")],
            "missing": [*counts(first_causes(new.skips, absent), f"{still}missing")],
        }
        sets = without(served, desired), at_once, at_rollout, missing, nodes_of(blocked)
        caveats = placed.forecast.caveats if served else ()
        doubtful = bool(suspected & evicting)
        return Effect(new.daemon_set, *sets, details, caveats, doubtful, None, frozenset())

    def _new_findings(
        self, today: Evaluation, then: Evaluation, needs: Needs
    ) -> tuple[Result, frozenset[tuple[str, str]]]:
        earlier = {
            ruling.key: replace(
                ruling.finding,
                nodes=self._moved(ruling.finding.nodes),
                pools=carried_over(ruling.finding.pools, today.context, then.context),
            )
            for ruling in today.rulings
        }
        rulings = [
            ruling
            for ruling in then.rulings
            if ruling.action != "none"
            and not (ruling.key in earlier and ruling.finding.adds_nothing_to(earlier[ruling.key]))
        ]
        return finish(then, needs, rulings=rulings, installed=True), frozenset(earlier)

    def _moved(self, nodes: NodeSet) -> NodeSet:
        """Today's nodes in the new fleet, where an added node has shifted the later ones."""
        return self.fleet.all_named(self._old_fleet.names(nodes)) if self.adds_nodes else nodes


def _unjudged_rules(policy: Policy, cluster: Cluster, effects: Sequence[Effect]) -> Iterator[Note]:
    """A rule about running pods is not judged here, so its silence must not read as a pass."""
    for rule in (each for each in policy.rules if each.check.audit_only):
        own = [each for each in effects if rule.check.applies_to(each.daemon_set, cluster)]
        is_denied = any(each.result and each.result.verdict == "deny" for each in own)
        if own and not is_denied and all(map(_falls_short, own)):
            names = some_of([str(each.daemon_set) for each in own])
            yield Note(
                "not-judged",
                f"not judged: rule {rule.name} needs pods, and may fail later, as {names} would "
                "not run on all these nodes; a `coverage` rule would stop this change",
            )


def _falls_short(effect: Effect) -> bool:
    missed = any(each.covered != "always" for each in effect.pools.values())
    return bool(missed or effect.missing or effect.blocked)


def _stranded(placement: Placement) -> tuple[NodeSet, NodeSet]:
    """The nodes that are not desired, and have a pod all the same: surely, and perhaps."""
    nodes, pods = stranded_pods(placement)
    informed = placement.cluster.knows(kinds.POD) or placement.daemon_set.status
    return (nodes, 0) if informed and pods == nodes.bit_count() else (0, nodes)
