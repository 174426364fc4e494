"""What each installed DaemonSet gains and loses by a change of nodes or pools."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import count
from typing import NamedTuple

from webhook.analysis.pools.changes import edited, with_proposed_pools, without_pool
from webhook.analysis.pools.coverage import pool_caveats, pool_coverage
from webhook.analysis.requirements import require_daemon_sets, require_fleet, require_node
from webhook.checks.details.causes import counts
from webhook.checks.sdk import Context, JudgedPlacement
from webhook.common.errors import InputError, did_you_mean
from webhook.common.text import counted, some_of
from webhook.inputs.node_edits import NodeEdit
from webhook.inputs.pools import Proposal
from webhook.kube import kinds
from webhook.kube.labels import parse_selector
from webhook.kube.node import Node
from webhook.kube.node_pool import NodePool
from webhook.kube.well_known import HOSTNAME_LABEL, OS_LABEL
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import first_causes, nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Note
from webhook.policy.change import Change, DaemonSetChange
from webhook.policy.evaluate import evaluate
from webhook.policy.evaluation import Evaluation
from webhook.policy.finishing import finish, lack_of_nodes
from webhook.policy.policy import Policy
from webhook.results.coverage import PoolCoverage
from webhook.results.needs import Needs
from webhook.results.placement import Effect, WhatIf
from webhook.results.verdict import Result


class Target(NamedTuple):
    """The nodes to change. With neither names nor a selector, it is one new node."""

    names: Sequence[str]
    selector: str | None
    like: str | None
    pool: str | None


class Hypothesis(NamedTuple):
    """Each node or pool is new, or takes the place of the cluster's one with its name."""

    title: str
    cluster: Cluster
    nodes: Sequence[Node] = ()
    pools: Sequence[NodePool] = ()
    notes: Sequence[Note] = ()


def of_edit(cluster: Cluster, policy: Policy, target: Target, edit: NodeEdit) -> Hypothesis:
    settings = policy.settings
    if target.pool is not None and target.pool not in settings.pools.pools:
        return _of_discovered_pool(cluster, policy, target.pool, edit)
    fleet, notes = require_fleet(cluster), []
    require_daemon_sets(cluster)
    if target.names or target.selector is not None:
        nodes = _existing_nodes(fleet, target)
        subject = f"{counted(len(nodes), 'node')} ({some_of([node.name for node in nodes])})"
    else:
        subject, node = _new_node(fleet, settings.pools, target)
        nodes = [node]
        if OS_LABEL not in edit.applied_to(node).labels:
            message = f"every real node has the label {OS_LABEL}; add it, or use --like"
            notes.append(Note("unlabelled-node", message))
    notes += (Note("nothing-to-remove", message) for message in edit.idle_removals(nodes))
    nodes = [edit.applied_to(node) for node in nodes]
    title = f"{subject} with {edit}" if str(edit) else subject
    return Hypothesis(title, cluster, nodes=nodes, notes=notes)


def of_proposal(cluster: Cluster, policy: Policy, proposal: Proposal) -> Hypothesis:
    """For the nodes and pools of `-f`."""
    nodes = {node.name: node for node in proposal.nodes}
    pools = {pool.name: pool for pool in proposal.pools}
    subjects = [
        f"{counted(len(names), noun)} ({some_of(sorted(names))})"
        for noun, names in (("node", nodes), ("pool", pools))
        if names
    ]
    if nodes:
        require_fleet(cluster)
    title = " and ".join(subjects)
    if replaced := {pool.name: pool for pool in proposal.replaced}:
        cluster = cluster.with_objects(kinds.NODE_POOL, {**cluster.of(kinds.NODE_POOL), **replaced})
    notes = [
        Note("replaced", f"the pool {name} was judged as given, not as the policy has it")
        for name in pools
        if name in policy.settings.pools.pools
    ]
    if deleted := sorted(replaced.keys() - pools.keys()):
        message = f"not evaluated: the deletion of the pool {some_of(deleted)}; `check` judges it"
        notes.append(Note("not-evaluated", message))
    notes += (
        Note("unlabelled-node", f"every real node has the label {OS_LABEL}; add it to {name}")
        for name, node in nodes.items()
        if OS_LABEL not in node.labels
    )
    return Hypothesis(title, cluster, [*nodes.values()], [*pools.values()], notes)


def _of_discovered_pool(cluster: Cluster, policy: Policy, name: str, edit: NodeEdit) -> Hypothesis:
    """As it would be after the edit or, with none, as if it were new."""
    if (pool := cluster.of(kinds.NODE_POOL).get(name)) is None:
        known = [*cluster.of(kinds.NODE_POOL), *policy.settings.pools.pools]
        hint = did_you_mean(name, known) if known else "; none was read, or given in a --policy"
        missing = cluster.why_missing(kinds.NODE_POOL)
        reason = missing and missing.error
        raise InputError(f"there is no pool called {name}{f': {reason}' if reason else hint}")
    title = f"the pool {name}"
    if str(edit):
        title, pool = f"{title} with {edit}", edited(pool, edit)
    else:
        cluster = without_pool(cluster, name)
    return Hypothesis(title, cluster, pools=[pool])


def _existing_nodes(fleet: Fleet, target: Target) -> list[Node]:
    if target.selector is None:
        return [require_node(fleet, name) for name in sorted(set(target.names))]
    try:
        nodes = fleet.matching(parse_selector(target.selector))
    except ValueError as error:
        raise InputError(str(error)) from None
    if not nodes:
        raise InputError(f"no node matches {target.selector}")
    return list(fleet.members(nodes))


def _new_node(fleet: Fleet, pools: Fleet, target: Target) -> tuple[str, Node]:
    """The words for it, and the node under a free name."""
    subject, model = "a new node", Node(name="")
    if target.like is not None:
        subject, model = f"a new node like {target.like}", require_node(fleet, target.like)
    elif (pool := target.pool) is not None:
        subject, model = f"a new node of the pool {pool}", require_node(pools, pool, "pool")
    names = (f"new-node-{number}" if number else "new-node" for number in count())
    name = next(name for name in names if not fleet.is_name(name))
    labels = model.labels | {HOSTNAME_LABEL: name}
    return subject, model.model_copy(update={"name": name, "labels": labels})


def what_if(hypothesis: Hypothesis, policy: Policy, now: datetime, needs: Needs | None) -> WhatIf:
    """Without `needs`, the effects have no verdicts."""
    title, cluster, nodes, pools, notes = hypothesis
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
    names = sorted(pool.name for pool in pools)
    effects = [
        comparison.effect(evaluation, names, finish(evaluation, needs) if needs else None)
        for evaluation in evaluate(policy, change, now)
    ]
    caveats = pool_caveats(after, policy.settings) if pools else ()
    notes = [*caveats, *_unjudged_rules(policy, after, effects), *notes]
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

    def effect(self, evaluation: Evaluation, pools: Sequence[str], result: Result | None) -> Effect:
        baseline, context = evaluation.baseline, evaluation.context
        assert baseline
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
            result=result,
            failing_today=frozenset(
                (rule.name, finding.code)
                for rule in {ruling.rule for ruling in evaluation.rulings if not ruling.error}
                for finding in baseline.findings(rule)
            ),
            pools=_coverage(context, pools),
            pools_today=_coverage(baseline.context, pools),
        )


def _stranded(placed: JudgedPlacement) -> tuple[NodeSet, NodeSet]:
    """The nodes that are not desired, and have a pod all the same: surely, and perhaps."""
    nodes, _, at_most = placed.pods.stranded
    informed = placed.placement.cluster.knows(kinds.POD) or placed.placement.daemon_set.status
    return (nodes, 0) if informed and at_most == nodes.bit_count() else (0, nodes)


def _coverage(context: Context, pools: Sequence[str]) -> dict[str, PoolCoverage]:
    found = pool_coverage(context.daemon_set, context.cluster, context.settings) if pools else {}
    return {name: found[name] for name in pools if name in found}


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
