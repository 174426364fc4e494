"""What nodes that still exist have lost between two audits: a required set, or a required agent."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import Key
from webhook.placement.bitsets import NodeSet, union, without
from webhook.placement.causes import nodes_of
from webhook.placement.fleet import Fleet
from webhook.placement.membership import DOWN, NOT_IN_SET, VIRTUAL, leaving_nodes
from webhook.results.audit import Audit, Audited
from webhook.results.required import RequiredSet


class Loss(NamedTuple):
    daemon_set: DaemonSet
    rule: str
    # The words after a count of nodes, as in `lost coverage`.
    what: str
    nodes: frozenset[str]
    # A status tells that so many nodes have lost their Ready pod, but not which.
    unnamed: int = 0


def losses_between(before: Audit, after: Audit) -> Iterator[Loss]:
    """Nodes that come, go or are being removed are ordinary scaling, and lose nothing."""
    if not (before.fleet and after.fleet):
        return
    comparison = _Comparison(before, after, before.fleet, after.fleet)
    by_rule: dict[str, dict[str, RequiredSet]] = defaultdict(dict)
    for required in after.required_sets:
        by_rule[required.rule.name][required.agent] = required
    for was in before.required_sets:
        if later := by_rule[was.rule.name]:
            yield from comparison.of(was, later.get(was.agent) or _in_its_place(was, later))


def _in_its_place(was: RequiredSet, later: Mapping[str, RequiredSet]) -> RequiredSet:
    """For an agent that was regrouped or has gone. If the rule misses one, it has no heir."""
    members = set(was.daemon_sets)
    regrouped = [required for required in later.values() if members & set(required.daemon_sets)]
    sets = regrouped or list(later.values())
    is_missed = any(required.absent for required in sets)
    heirs = [] if is_missed else [key for required in sets for key in required.daemon_sets]
    return replace(sets[0], daemon_sets=heirs)


class _Comparison:
    def __init__(self, before: Audit, after: Audit, old_fleet: Fleet, fleet: Fleet) -> None:
        self._before, self._after = _by_key(before), _by_key(after)
        self._old_fleet, self._fleet = old_fleet, fleet
        self._translated: dict[NodeSet, NodeSet] = {}

    def of(self, was: RequiredSet, required: RequiredSet) -> Iterator[Loss]:
        rule, readiness = required.rule.name, required.readiness
        # A node that is down is still of the set.
        down = nodes_of(cause for cause in was.left_out if cause.code == DOWN)
        members = self._today(was.counted | down)
        for cause in required.left_out:
            if cause.code in (NOT_IN_SET, VIRTUAL) and (nodes := cause.nodes & members):
                how = f", now {cause.message}" if cause.code == VIRTUAL else ""
                what = f"left the set {was.name}{how}"
                yield from (self._loss(key, rule, what, nodes) for key in was.daemon_sets)
        staying = members & required.counted
        for key in was.daemon_sets:
            heirs = required.daemon_sets if readiness else self._with_its_agent(key)
            kept = union(_covered(self._after[heir]) for heir in heirs)
            if nodes := without(self._today(_covered(self._before[key])) & staying, kept):
                what = "lost coverage" if key in self._after else "lost it, as it was deleted"
                yield self._loss(key, rule, f"of the set {required.name} {what}", nodes)
        if was.readiness and readiness and readiness.outcome == "unmet":
            had = without(self._today(was.readiness.ready) & staying, nodes_of(readiness.missing))
            if (count := had.bit_count() - readiness.at_most) > 0:
                what = f"of the set {required.name} lost a Ready pod, by the status"
                for audited in map(self._after.__getitem__, required.daemon_sets):
                    if any(finding.rule.name == rule for finding in audited.result.findings):
                        yield Loss(audited.daemon_set, rule, what, frozenset(), count)

    def _with_its_agent(self, key: Key) -> list[Key]:
        """Itself, if it is still there, and those that stand in for it."""
        if agent := self._after.get(key, self._before[key]).agent:
            return [member for member, audited in self._after.items() if audited.agent == agent]
        return [key] if key in self._after else []

    def _loss(self, key: Key, rule: str, what: str, nodes: NodeSet) -> Loss:
        return Loss(self._before[key].daemon_set, rule, what, frozenset(self._fleet.names(nodes)))

    def _today(self, nodes: NodeSet) -> NodeSet:
        """From the earlier fleet to the later. A new node under an old name is another node."""
        fleet = self._fleet
        if fleet is self._old_fleet:
            return without(nodes, leaving_nodes(fleet))
        if nodes not in self._translated:
            same = fleet.all_named(
                node.name
                for node in self._old_fleet.members(nodes)
                if node.name in fleet.positions
                and fleet.nodes[fleet.positions[node.name]].created == node.created
            )
            self._translated[nodes] = without(same, leaving_nodes(fleet))
        return self._translated[nodes]


def _by_key(audit: Audit) -> Mapping[Key, Audited]:
    return {entry.daemon_set.key: entry for entry in audit.daemon_sets if not entry.absent}


def _covered(audited: Audited) -> NodeSet:
    return audited.coverage.covered if audited.coverage else 0
