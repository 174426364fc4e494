from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice
from typing import Self

from pydantic import Field, model_validator

from webhook.checks.details.causes import (
    MOST_CAUSES,
    by_cause,
    pool_names,
    pools_by_cause,
    quoting_label,
    waiting,
)
from webhook.checks.findings.deletions import GuardsDeletions
from webhook.checks.findings.lower_bounds import (
    advice_on,
    doubts_unless_told,
    idle_members,
    is_arriving,
    look_alike,
    nodes_or_pools,
    served,
    stand_ins,
    unless_foreign_scheduler,
)
from webhook.checks.findings.pools import pools_where
from webhook.checks.remedies.nodes import (
    confined,
    corrected,
    is_choosy,
    loosened,
    reaching,
    targets_of,
)
from webhook.checks.remedies.platforms import other_system
from webhook.checks.sdk import Context, Detail, Finding, JudgedPlacement, NoFixError, no_fix
from webhook.checks.sdk.parameters import Bound, LabelKey, NodeSetName, WrittenBound, parse_bound
from webhook.common.text import counted, counted_in_set
from webhook.kube.labels import shown_value
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.label_groups import LabelGroups
from webhook.placement.scheduler import codes
from webhook.placement.selection import selected_nodes

# With more failing groups than this, a fix reaches all their nodes instead of choosing some.
_MOST_CHOSEN = 32
# The remedies of an upper bound.
_YOUR_CHOICE = no_fix("which nodes to leave is your choice; narrow its nodeSelector")


class Coverage(GuardsDeletions):
    """The pods must cover a set of nodes, or a given share of it.

    Bounds are inclusive and never rounded. With none, `min` is 100%. Virtual nodes do not count. A
    percentage of an empty set only warns.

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
        description="The bounds hold for each value of this label, and for nodes without it.",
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

    def named_nodes(self) -> tuple[str | None, str | None]:
        return self.nodes, self.per

    def keeps_pods_off(self, finding: Finding) -> bool:
        return self._bounds[1] is not None and finding.code != "too-few"

    def fully_expected_nodes(self) -> str | None:
        lower, _ = self._bounds
        return self.nodes if lower and lower.is_everything else None

    def findings(self, context: Context) -> Iterator[Finding]:
        members = self._members(context.nodes)
        lower, upper = self.minimum(), self._bounds[1]
        if upper or not self.fully_expected_nodes():
            context.require_nodes()
        if not members and self._is_vacuous(context):
            context.require_nodes()
            headline = f"{context.daemon_set} must cover the set {self.nodes}, which has no nodes"
            yield Finding("empty-set", headline, advisory=True)
        per = _PerLabel(context, self, members, self.per) if self.per and members else None
        if lower:
            # At 100% the groups make no difference, and the pools can be judged as well.
            if per and not lower.is_everything:
                yield from per.too_few(lower)
            else:
                yield from self._too_few(context, members, lower)
        if upper:
            yield from per.too_many(upper) if per else self._too_many(context, members, upper)

    def _is_vacuous(self, context: Context) -> bool:
        """Of a set with no nodes: whether the bounds then say nothing."""
        if self.fully_expected_nodes() and context.pools and self._members(context.pools):
            return False
        return any(bound and bound.is_percentage for bound in self._bounds)

    def _members(self, placed: JudgedPlacement) -> NodeSet:
        return placed.in_set(self.nodes) & placed.real

    def _missed(self, context: Context, placed: JudgedPlacement) -> NodeSet:
        return without(self._members(placed), served(context, placed))

    def _too_few(self, context: Context, members: NodeSet, bound: Bound) -> Iterator[Finding]:
        missed, pools = self._missed(context, context.nodes), 0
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
        subject = str(context.daemon_set)
        if context.other_members:
            subject += f" and the rest of the agent {context.settings.agents.name_of(subject)}"
        yield Finding(
            "too-few",
            f"{subject} {headline}",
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
                remedies=_YOUR_CHOICE,
            )


def _contested(placed: JudgedPlacement, nodes: NodeSet, bound: Bound) -> tuple[NodeSet, int]:
    """The nodes that compete, as for a quota, and how many of them chance may leave out."""
    contested = losers = 0
    for contest in placed.sure_blockage.contests if placed.may_be_blocked else ():
        # At 100%, a node that may lose by the order of scheduling counts as lost.
        most = contest.losers
        if bound.is_everything and not most:
            most = contest.nodes.bit_count() - contest.will_run
        if lost := min((contest.nodes & nodes).bit_count(), most):
            contested, losers = contested | (contest.nodes & nodes), max(losers, lost)
    return contested, losers


class _PerLabel:
    """Bounds that hold for each value of a label."""

    def __init__(self, context: Context, check: Coverage, members: NodeSet, key: str) -> None:
        self._context, self._check, self._key = context, check, key
        fleet, settings = context.nodes.fleet, context.settings
        self._groups = fleet.memo.get(
            (LabelGroups, settings.node_sets[check.nodes], key, *context.unjudged_sets),
            lambda: LabelGroups(fleet, members, key),
        )

    def too_few(self, bound: Bound) -> Iterator[Finding]:
        runnable = served(self._context, self._context.nodes)
        failed, count = self._groups.failing(
            runnable, lambda pods, size: pods < bound.as_minimum(size)
        )
        if not count:
            yield from unless_foreign_scheduler(self._context)
            yield from doubts_unless_told(self._context)
            return
        missed = without(failed, runnable)
        yield Finding(
            "too-few",
            self._headline(f"under the minimum of {bound}", count),
            nodes=missed,
            expected=missed,
            reports_blocked=True,
            details=lambda: [
                *self._shares(failed, count, runnable),
                *by_cause(self._context.nodes, missed, "missed"),
            ],
            remedies=partial(self._remedies, failed, count, bound),
            advisory=is_arriving(self._context),
        )

    def too_many(self, bound: Bound) -> Iterator[Finding]:
        covered = self._context.nodes.covered
        failed, count = self._groups.failing(
            covered, lambda pods, size: pods > bound.as_maximum(size)
        )
        if count:
            yield Finding(
                "too-many",
                self._headline(f"over the maximum of {bound}", count),
                nodes=failed & covered,
                details=partial(self._shares, failed, count, covered),
                remedies=_YOUR_CHOICE,
            )

    def _headline(self, how: str, count: int) -> str:
        values = counted(self._groups.count, "value")
        within = "" if self._check.nodes == "all" else f" in the set {self._check.nodes}"
        where = f"{count} of {values} of {self._key}{within}"
        return f"{self._context.daemon_set} would be {how} for {where}"

    def _shares(self, failed: NodeSet, count: int, nodes: NodeSet) -> Iterator[Detail]:
        for value, group in islice(self._groups.among(failed), MOST_CAUSES):
            name = "without the label" if value is None else shown_value(value)
            share = f"{(group & nodes).bit_count()} of {counted(group.bit_count(), 'node')}"
            yield Detail(quoting_label(self._key, f"{name}: on {share}", ""))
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


def missed_details(
    context: Context,
    check: Coverage,
    members: NodeSet,
    missed: NodeSet,
    pools: NodeSet,
    losers: int,
) -> Iterator[Detail]:
    yield from by_cause(context.nodes, missed, "missed")
    for contest in context.nodes.sure_blockage.contests if losers else ():
        if nodes := contest.nodes & without(members, missed):
            yield Detail(contest.message, nodes, kind="cause", count=losers, outcome="blocked")
    yield from pools_by_cause(context.pools, pools, "missed")
    yield from waiting(context.nodes, without(members & context.nodes.covered, missed))
    yield from idle_members(context)
    if other := look_alike(context, check, missed):
        advice = f"if it stands in for {other}, have both listed under `agents` in the policy"
        yield Detail(advice, kind="advice")


def missed_remedies(
    context: Context, check: Coverage, missed: NodeSet, pools: NodeSet, spare: int
) -> Iterator[PodSpec]:
    pod, placed, set_name = context.daemon_set.pod, context.nodes, check.nodes
    blockage = nodes_or_pools(context).sure_blockage
    refusals = [cause for cause in blockage.causes if cause.code in codes.REFUSALS]
    refusals += (cause for cause in placed.obstacles if cause.holder and cause.nodes & missed)
    if refusals or not (missed or pools):
        raise NoFixError(advice_on(refusals, blockage.contests))
    targets = targets_of(context, missed, pools)
    yield from reaching(pod, targets, spare=spare)
    if context.other_members or look_alike(context, check, missed):
        raise NoFixError("which DaemonSet takes those nodes is your choice")
    if not check.fully_expected_nodes() and is_choosy(pod):
        raise NoFixError("its selectors match too few nodes, and which to add is your choice")
    # The policy wants nodes that the author left out on purpose: the selector has to give.
    pod = corrected(pod, placed.fleet)
    allowed = placed.in_set(set_name) | selected_nodes(pod, placed.fleet)
    pod = loosened(
        pod, lambda label: any(without(nodes, on.fleet.satisfying(label)) for on, nodes in targets)
    )
    if outside := without(selected_nodes(pod, placed.fleet) & placed.real, allowed):
        pod = confined(context, pod, context.settings.node_sets[set_name], [(placed, outside)])
        if without(placed.covered, selected_nodes(pod, placed.fleet)):
            raise NoFixError("a selector for the set would lose nodes that it has now")
    yield from reaching(pod, targets, spare=spare)
    if any(nodes & other_system(pod, on.fleet) for on, nodes in targets):
        raise NoFixError("the set has nodes of another operating system than most images are for")
    if any(without(nodes, selected_nodes(pod, on.fleet)) for on, nodes in targets):
        raise NoFixError("its selectors keep it off those nodes, and its image may need them to")
