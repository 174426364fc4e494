from collections.abc import Iterator
from functools import cached_property, partial
from typing import Self

from pydantic import Field, model_validator

from webhook.checks.sdk import Check, Context, Detail, Finding, JudgedPlacement, NoFixError, no_fix
from webhook.checks.sdk.parameters import Bound, NodeSetName, WrittenBound, parse_bound
from webhook.checks.shared.details import (
    by_cause,
    pool_names,
    pools_by_cause,
    waiting,
)
from webhook.checks.shared.lower_bounds import unless_foreign_scheduler
from webhook.checks.shared.platforms import other_system
from webhook.checks.shared.remedies import confined, corrected, loosened, reaching, targets_of
from webhook.common.text import counted
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.selection import selected_nodes


class Coverage(Check):
    """The pods must cover so much of a set of nodes.

    Bounds are counts or percentages. They are inclusive and never rounded: 99 of 100 nodes is
    short of 99.5%. With no bound, `min` is 100%, which also holds for the policy's pools. Virtual
    nodes are left out of the set. A node whose only obstacle is a temporary taint counts as
    covered; one that the template alone blocks counts for `max`, but not for `min`. A percentage
    of an empty set only warns that it is empty, unless it has a pool to judge.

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

    def expected_nodes(self) -> str | None:
        lower, _ = self._bounds
        return self.nodes if lower and lower.numerator else None

    def keeps_pods_off(self, finding: Finding) -> bool:
        return self._bounds[1] is not None and finding.code != "too-few"

    def fully_expected_nodes(self) -> str | None:
        lower, _ = self._bounds
        return self.nodes if lower and lower.is_everything else None

    def findings(self, context: Context) -> Iterator[Finding]:
        members = self._members(context.nodes)
        lower, upper = self._bounds
        if not members and self._is_vacuous(context):
            headline = f"{context.daemon_set} was held against the set {self.nodes}, which is empty"
            yield Finding("empty-set", headline, advisory=True)
        if lower and lower.numerator:
            yield from self._too_few(context, members, lower)
        if upper:
            yield from self._too_many(context, members, upper)

    def _is_vacuous(self, context: Context) -> bool:
        """Of a set with no nodes: whether the bounds then say nothing."""
        lower, upper = self._bounds
        if lower and lower.is_everything and context.pools and self._members(context.pools):
            return False
        return any(bound and bound.is_percentage for bound in (lower, upper))

    def _members(self, placed: JudgedPlacement) -> NodeSet:
        return placed.in_set(self.nodes) & placed.real

    def _too_few(self, context: Context, members: NodeSet, bound: Bound) -> Iterator[Finding]:
        missed = without(members, context.nodes.running)
        pools = 0
        if context.pools and bound.is_everything:
            pools = without(self._members(context.pools), context.pools.running)
        total = members.bit_count()
        count, needed = total - missed.bit_count(), bound.as_minimum(total)
        if count >= needed and not pools:
            yield from unless_foreign_scheduler(context)
            return
        if context.pools and count >= needed:
            headline = f"would miss {pool_names(context.pools, pools)}, which it must cover"
        elif bound.is_everything:
            headline = f"would run on {count} of the {self._counted(total)} it must cover"
        else:
            headline = (
                f"would run on {count} of {self._counted(total)}, under the minimum of {bound}"
            )
        yield Finding(
            "too-few",
            f"{context.daemon_set} {headline}",
            nodes=missed,
            pools=pools,
            expected=missed,
            reports_blocked=True,
            details=partial(_missed_details, context, members, missed, pools),
            remedies=partial(_remedies, context, self.nodes, missed, pools, total - needed),
        )

    def _too_many(self, context: Context, members: NodeSet, bound: Bound) -> Iterator[Finding]:
        covered, total = members & context.nodes.covered, members.bit_count()
        count = covered.bit_count()
        if count > bound.as_maximum(total):
            share = f"{count} of {self._counted(total)}"
            yield Finding(
                "too-many",
                f"{context.daemon_set} would run on {share}, over the maximum of {bound}",
                nodes=covered,
                details=lambda: [Detail(f"{count} covered", covered)],
                remedies=no_fix("which nodes to leave is your choice; narrow its nodeSelector"),
            )

    def _counted(self, total: int) -> str:
        return counted(total, "node" if self.nodes == "all" else f"{self.nodes} node")


def _missed_details(
    context: Context, members: NodeSet, missed: NodeSet, pools: NodeSet
) -> Iterator[Detail]:
    yield from by_cause(context.nodes, missed, "missed")
    yield from pools_by_cause(context.pools, pools, "missed")
    yield from waiting(context.nodes, members ^ missed)


def _remedies(
    context: Context, set_name: str, missed: NodeSet, pools: NodeSet, spare: int
) -> Iterator[PodSpec]:
    pod, placed = context.daemon_set.pod, context.nodes
    targets = targets_of(context, missed, pools)
    yield from reaching(pod, targets, spare=spare)
    # The policy wants nodes that the author left out on purpose: the selector has to give.
    pod = corrected(pod, placed.fleet)
    allowed = placed.in_set(set_name) | selected_nodes(pod, placed.fleet)
    pod = loosened(
        pod, lambda each: any(without(nodes, it.fleet.satisfying(each)) for it, nodes in targets)
    )
    if outside := without(selected_nodes(pod, placed.fleet) & placed.real, allowed):
        pod = confined(context, pod, context.settings.node_sets[set_name], [(placed, outside)])
        if without(placed.covered, selected_nodes(pod, placed.fleet)):
            raise NoFixError("a selector for the set would lose nodes that it has now")
    yield from reaching(pod, targets, spare=spare)
    if any(nodes & other_system(pod, it.fleet) for it, nodes in targets):
        raise NoFixError("the set has nodes of another operating system than most images are for")
    if any(without(nodes, selected_nodes(pod, it.fleet)) for it, nodes in targets):
        raise NoFixError("its selectors keep it off those nodes, and its image may need them to")
