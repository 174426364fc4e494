"""Bounds that hold for each value of a label."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from webhook.checks.coverage.missed import missed_remedies
from webhook.checks.sdk import Check, Context, Detail, Finding, NoFixError, no_fix
from webhook.checks.sdk.parameters import Bound
from webhook.checks.shared.details import MOST_CAUSES, by_cause, instead_of_values
from webhook.checks.shared.lower_bounds import unless_foreign_scheduler
from webhook.checks.shared.stand_ins import is_arriving, served
from webhook.common.text import counted
from webhook.kube.labels import shown_value
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.label_groups import LabelGroups

# With more failing groups than this, a fix reaches all their nodes instead of choosing some.
_MOST_CHOSEN = 32
# The remedies of an upper bound.
YOUR_CHOICE = no_fix("which nodes to leave is your choice; narrow its nodeSelector")


class PerLabel:
    def __init__(self, context: Context, check: Check, members: NodeSet, key: str) -> None:
        self._context, self._check, self._key = context, check, key
        self._set_name = set_name = check.named_nodes()[0] or "all"
        fleet, settings = context.nodes.fleet, context.settings
        self._groups = fleet.memo.get(
            (LabelGroups, settings.node_sets[set_name], key, *context.unjudged_sets),
            lambda: LabelGroups(fleet, members, key),
        )

    def too_few(self, bound: Bound) -> Iterator[Finding]:
        running = served(self._context, self._context.nodes)
        failed, count = self._groups.failing(running, lambda n, size: n < bound.as_minimum(size))
        if not count:
            yield from unless_foreign_scheduler(self._context)
            return
        missed = without(failed, running)
        yield Finding(
            "too-few",
            self._headline(f"under the minimum of {bound}", count),
            nodes=missed,
            expected=missed,
            reports_blocked=True,
            details=lambda: [
                *self._shares(failed, count, running),
                *by_cause(self._context.nodes, missed, "missed"),
            ],
            remedies=partial(self._remedies, failed, count, bound),
            advisory=is_arriving(self._context),
        )

    def too_many(self, bound: Bound) -> Iterator[Finding]:
        covered = self._context.nodes.covered
        failed, count = self._groups.failing(covered, lambda n, size: n > bound.as_maximum(size))
        if count:
            yield Finding(
                "too-many",
                self._headline(f"over the maximum of {bound}", count),
                nodes=failed & covered,
                details=partial(self._shares, failed, count, covered),
                remedies=YOUR_CHOICE,
            )

    def _headline(self, how: str, count: int) -> str:
        values = counted(self._groups.count, "value")
        within = "" if self._set_name == "all" else f" in the set {self._set_name}"
        where = f"{count} of {values} of {self._key}{within}"
        return f"{self._context.daemon_set} would be {how} for {where}"

    def _shares(self, failed: NodeSet, count: int, nodes: NodeSet) -> Iterator[Detail]:
        public = instead_of_values(self._key)
        for value, group in islice(self._groups.among(failed), MOST_CAUSES):
            name = "without the label" if value is None else shown_value(value)
            share = f"{(group & nodes).bit_count()} of {counted(group.bit_count(), 'node')}"
            yield Detail(f"{name}: on {share}", public_text=public)
        if count > MOST_CAUSES:
            yield Detail(f"and {counted(count - MOST_CAUSES, 'more value')}")

    def _remedies(self, failed: NodeSet, count: int, bound: Bound) -> Iterator[PodSpec]:
        if any(size < bound.as_minimum(size) for size in self._groups.sizes):
            raise NoFixError(f"a value of {self._key} has fewer nodes than the minimum")
        missed = without(failed, served(self._context, self._context.nodes))
        if count <= _MOST_CHOSEN:
            missed = sum(self._enough(group, bound) for _, group in self._groups.among(failed))
        return missed_remedies(self._context, self._check, missed, 0, 0)

    def _enough(self, group: NodeSet, bound: Bound) -> NodeSet:
        """Missed nodes that meet the bound with few tolerations: the untainted ones first."""
        placed, needed = self._context.nodes, bound.as_minimum(group.bit_count())
        lasting = [
            tainted.nodes & group
            for tainted in placed.placement.untolerated
            if not tainted.temporary
        ]
        # Leave out the nodes of one taint after another, the rarest first, while enough remain.
        for nodes in sorted(filter(None, lasting), key=int.bit_count):
            if without(group, nodes).bit_count() >= needed:
                group = without(group, nodes)
        return without(group, served(self._context, placed))
