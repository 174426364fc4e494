from collections.abc import Iterator
from functools import cached_property, partial
from typing import Self

from pydantic import Field, model_validator

from webhook.checks.coverage.missed import missed_details, missed_remedies, subject
from webhook.checks.coverage.per_label import YOUR_CHOICE, PerLabel
from webhook.checks.sdk import Context, Detail, Finding, JudgedPlacement
from webhook.checks.sdk.parameters import Bound, LabelKey, NodeSetName, WrittenBound, parse_bound
from webhook.checks.shared.deletions import GuardsDeletions
from webhook.checks.shared.details import pool_names
from webhook.checks.shared.lower_bounds import doubts_unless_told, unless_foreign_scheduler
from webhook.checks.shared.pools import pools_where
from webhook.checks.shared.stand_ins import is_arriving, served, stand_ins
from webhook.common.text import counted_in_set
from webhook.placement.bitsets import NodeSet, without


class Coverage(GuardsDeletions):
    """The pods must cover a set of nodes, or a given share of it.

    Bounds are inclusive and never rounded. With none, `min` is 100%. Virtual nodes are left out. A
    percentage of a set with no node or pool only warns.

    A lower bound also judges [deletions](policy.md#deletions).

    Example:
        rule: {nodes: linux, min: 100%}
        nodes:
          web-1: {labels: {kubernetes.io/os: linux}}
          gpu-1: {labels: {kubernetes.io/os: linux}, taints: ["nvidia.com/gpu=present:NoSchedule"]}
        fires: {}
        passes:
          tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    """

    nodes: NodeSetName = "all"
    min: WrittenBound | None = Field(None, description="The fewest nodes, or a percentage.")
    max: WrittenBound | None = Field(None, description="The most nodes, or a percentage.")
    exactly: WrittenBound | None = Field(None, description="Both bounds at once.")
    per: LabelKey | None = Field(
        None,
        description="The bounds hold for each value of this label in the set. "
        "Nodes without it are one more group.",
    )

    @model_validator(mode="after")
    def _bounds_can_be_met(self) -> Self:
        if self.exactly and (self.min or self.max):
            raise ValueError("give exactly, or min and max, but not both")
        many = 10**8
        if (
            self.min
            and self.max
            and self.min.is_percentage == self.max.is_percentage
            and self.min.as_minimum(many) > self.max.as_maximum(many)
        ):
            raise ValueError(f"min {self.min} is above max {self.max}")
        return self

    @cached_property
    def _bounds(self) -> tuple[Bound | None, Bound | None]:
        lower, upper = self.exactly or self.min, self.exactly or self.max
        return (lower, upper) if lower or upper else (parse_bound("100%"), None)

    def minimum(self) -> Bound | None:
        lower, _ = self._bounds
        return lower if lower and lower.numerator else None

    def expected_nodes(self) -> str | None:
        return self.nodes if self.minimum() else None

    def named_nodes(self) -> tuple[str | None, str | None]:
        return self.nodes, self.per

    def keeps_pods_off(self, finding: Finding) -> bool:
        return self._bounds[1] is not None and finding.code != "too-few"

    def fully_expected_nodes(self) -> str | None:
        lower, _ = self._bounds
        return self.nodes if lower and lower.is_everything else None

    def findings(self, context: Context) -> Iterator[Finding]:
        members = self._members(context.nodes)
        lower, upper = self._bounds
        if upper or not (lower and lower.is_everything):
            context.require_nodes()
        if not members and self._is_vacuous(context):
            context.require_nodes()
            headline = f"{context.daemon_set} must cover the set {self.nodes}, which has no nodes"
            yield Finding("empty-set", headline, advisory=True)
        per = PerLabel(context, self, members, self.per) if self.per and members else None
        if lower and lower.numerator:
            # Every node of each group is every node, and that holds for the pools too.
            if per and not lower.is_everything:
                yield from per.too_few(lower)
            else:
                yield from self._too_few(context, members, lower)
        if upper:
            yield from per.too_many(upper) if per else self._too_many(context, members, upper)

    def _is_vacuous(self, context: Context) -> bool:
        """Of a set with no nodes: whether the bounds then say nothing."""
        lower, upper = self._bounds
        if lower and lower.is_everything and context.pools and self._members(context.pools):
            return False
        return any(bound and bound.is_percentage for bound in (lower, upper))

    def _members(self, placed: JudgedPlacement) -> NodeSet:
        return placed.in_set(self.nodes) & placed.real

    def _missed(self, context: Context, placed: JudgedPlacement) -> NodeSet:
        return without(self._members(placed), served(context, placed))

    def _too_few(self, context: Context, members: NodeSet, bound: Bound) -> Iterator[Finding]:
        missed = self._missed(context, context.nodes)
        pools = 0
        if bound.is_everything:
            pools, unchecked = pools_where(context, partial(self._missed, context))
            yield from unchecked
        total = members.bit_count()
        own = without(members, missed | stand_ins(context, context.nodes))
        contested, losers = _contested(context.nodes, own, bound)
        count, needed = total - missed.bit_count() - losers, bound.as_minimum(total)
        if count >= needed and not pools:
            yield from unless_foreign_scheduler(context)
            yield from doubts_unless_told(context)
            return
        of_set = counted_in_set(total, self.nodes)
        if context.pools and count >= needed:
            headline = f"would miss {pool_names(context.pools, pools)}, which it must cover"
        elif bound.is_everything:
            headline = f"would run on {count} of the {of_set} it must cover"
        else:
            headline = f"would run on {count} of {of_set}, under the minimum of {bound}"
        yield Finding(
            "too-few",
            f"{subject(context)} {headline}",
            nodes=missed | contested,
            pools=pools,
            amount=total - count,
            expected=missed,
            reports_blocked=True,
            details=partial(missed_details, context, self, members, missed, pools, losers),
            remedies=partial(missed_remedies, context, self, missed, pools, total - needed),
            advisory=is_arriving(context),
        )

    def _too_many(self, context: Context, members: NodeSet, bound: Bound) -> Iterator[Finding]:
        covered, total = members & context.nodes.covered, members.bit_count()
        count = covered.bit_count()
        if count > bound.as_maximum(total):
            share = f"{count} of {counted_in_set(total, self.nodes)}"
            yield Finding(
                "too-many",
                f"{context.daemon_set} would run on {share}, over the maximum of {bound}",
                nodes=covered,
                details=lambda: [Detail.counting(covered, "covered")],
                remedies=YOUR_CHOICE,
            )


def _contested(placed: JudgedPlacement, nodes: NodeSet, bound: Bound) -> tuple[NodeSet, int]:
    """The nodes that compete, as for a quota, and how many of them chance may leave out."""
    contested = losers = 0
    for contest in placed.sure_blockage.contests if placed.may_be_blocked else ():
        # A bound of every node leaves nothing to the order of scheduling either.
        most = contest.losers
        if bound.is_everything and not most:
            most = contest.nodes.bit_count() - contest.will_run
        if lost := min((contest.nodes & nodes).bit_count(), most):
            contested, losers = contested | (contest.nodes & nodes), max(losers, lost)
    return contested, losers
