"""What deleting a required DaemonSet would leave. This is a prediction, from templates."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Literal

from pydantic import Field

from webhook.checks.details.causes import pool_names
from webhook.checks.findings.lower_bounds import idle_members, stand_ins
from webhook.checks.sdk import Action, Check, Context, Detail, Finding, JudgedPlacement
from webhook.checks.sdk.parameters import Bound
from webhook.common.text import counted_in_set, some_of
from webhook.kube import kinds
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.label_groups import LabelGroups


class GuardsDeletions(Check):
    """The base of the checks that require a DaemonSet on some share of a node set."""

    deletion: Literal["warn", "deny"] | None = Field(
        None, description="`warn` (the default) or `deny` a deletion that breaks it."
    )

    @abstractmethod
    def minimum(self) -> Bound | None: ...

    def expected_nodes(self) -> str | None:
        return self.named_nodes()[0] if self.minimum() else None

    def deletion_action(self, own: Action, *, on_admission: bool) -> Action:
        # `running` judges no manifest, so in `check` this finding is where its action applies.
        keeps_own = own == "audit" or (self.audit_only and not on_admission)
        return self.deletion or (own if keeps_own else "warn")

    def deletion_findings(self, context: Context) -> Iterator[Finding]:
        """The context's DaemonSet is the one that goes, and is no longer in its cluster."""
        (node_set, per), minimum, deleted = self.named_nodes(), self.minimum(), context.daemon_set
        if not (node_set and minimum):
            return
        others = context.other_members
        if context.why_no_nodes and not others:
            yield Finding("absent", f"{deleted} would be removed, but must run")
            return
        members, kept, lost = _after_deletion(context, context.nodes, node_set)
        pools = 0
        if context.pools and minimum.is_everything:
            pools = context.pools.fleet.certain(
                _after_deletion(context, context.pools, node_set)[2]
            )
        if per:
            groups = LabelGroups(context.nodes.fleet, members, per)
            lost &= groups.failing(kept, lambda count, size: count < minimum.as_minimum(size))[0]
        elif kept.bit_count() >= minimum.as_minimum(members.bit_count()):
            lost = 0
        of_set = counted_in_set(members.bit_count(), node_set)
        if lost and others:
            short = f"under the minimum of {minimum}" + (f" for each {per}" if per else "")
            outcome = f"leaving a pod on {kept.bit_count()} of {of_set}, {short}"
        elif lost:
            outcome = f"but must run on {of_set}"
        elif pools and context.pools:
            outcome = f"but must run on {pool_names(context.pools, pools)}"
        else:
            return
        yield Finding(
            "too-few" if others else "absent",
            f"{deleted} would be removed, {outcome}",
            nodes=lost,
            pools=pools,
            details=partial(_details, context, lost),
        )


def _after_deletion(
    context: Context, placed: JudgedPlacement, node_set: str
) -> tuple[NodeSet, NodeSet, NodeSet]:
    """The set's nodes, those that keep a pod of the agent, and those that lose theirs."""
    members = placed.in_set(node_set) & placed.real
    kept = stand_ins(context, placed, deleting=True) & members
    return members, kept, without(placed.runnable & members, kept)


def _details(context: Context, lost: NodeSet) -> Iterator[Detail]:
    others = context.other_members
    if others and lost:
        yield Detail.counting(lost, f"not covered by {some_of(list(map(str, others)))}")
    yield from idle_members(context, deleting=True)
    if not context.cluster.knows(kinds.DAEMON_SET):
        yield Detail(
            "the cluster's DaemonSets were not read, so only a manifest can take its place"
        )
    advice = "if intended: change the rule, or add an exemption"
    yield Detail(advice if others else f"{advice}; list a successor under `agents`", kind="advice")
