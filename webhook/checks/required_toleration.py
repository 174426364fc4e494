from collections.abc import Iterator
from functools import partial
from typing import Annotated

from pydantic import Field

from webhook.checks.details.causes import taint_hints
from webhook.checks.sdk import POD_SPEC, Check, Context, Detail, Finding, edits
from webhook.checks.sdk.parameters import NonEmpty, WrittenTaint
from webhook.common.text import counted, some_of
from webhook.kube.taints import Taint, TaintPattern
from webhook.kube.tolerations import first_match
from webhook.kube.well_known import TAINTS_OF_VARYING_VALUE
from webhook.placement.automatic_tolerations import effective_tolerations
from webhook.placement.bitsets import NodeSet, union


class RequiredToleration(Check):
    """The pods must tolerate these taints.

    Automatic and keyless tolerations count. One with `tolerationSeconds` does not.

    Example:
        rule: {taints: ["node-role.kubernetes.io/control-plane:NoSchedule"]}
        nodes:
          cp-1: {taints: ["node-role.kubernetes.io/control-plane:NoSchedule"]}
        fires:
          tolerations: [{key: node-role.kubernetes.io/master, operator: Exists}]
        passes:
          tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
    """

    taints: Annotated[tuple[WrittenTaint, ...], NonEmpty] = Field(
        description="Each as key[=value]:effect. No value means an empty one."
    )
    if_present: bool = Field(
        False, strict=True, description="Demand only the taints that some node or pool has."
    )

    def required_taints(self) -> list[TaintPattern]:
        return [taint.pattern for taint in self.taints]

    def findings(self, context: Context) -> Iterator[Finding]:
        missing, tolerations = [], effective_tolerations(context.daemon_set.pod)
        for taint in self.taints:
            first = first_match(tolerations, taint)
            if first is None or first.toleration_seconds is not None:
                missing.append(taint)
        if missing and self.if_present:
            missing = [taint for taint in missing if _is_present(context, taint)]
        if not missing:
            return
        names = [str(taint) for taint in missing]
        nodes = union(_tainted(context, taint) for taint in missing)
        yield Finding(
            "missing-toleration",
            f"{context.daemon_set} must tolerate {some_of(names)}",
            nodes=nodes,
            expected=0 if context.why_no_nodes else nodes & context.nodes.placement.selected,
            items=frozenset(names),
            details=partial(_details, context, missing),
            remedies=partial(edits.tolerating, context.daemon_set.pod, missing),
            path=(*POD_SPEC, "tolerations"),
        )


def _is_present(context: Context, taint: Taint) -> bool:
    # Nodes that are still joining count, so the nodes are needed only where none are listed.
    fleet = context.cluster.fleet or context.nodes.fleet
    value = None if taint.key in TAINTS_OF_VARYING_VALUE else taint.value
    pattern = TaintPattern(taint.key, value, taint.effect)
    pools = context.pool_fleet or context.settings.pools
    return bool(fleet.with_taint(pattern) or pools.with_taint(pattern))


def _tainted(context: Context, taint: Taint) -> NodeSet:
    return context.cluster.fleet.with_taint(taint) if context.cluster.fleet else 0


def _details(context: Context, missing: list[Taint]) -> Iterator[Detail]:
    for taint in missing:
        if nodes := _tainted(context, taint):
            yield Detail(f"{taint} is on {counted(nodes.bit_count(), 'node')}", nodes)
        elif context.cluster.fleet:
            yield Detail(f"no node has {taint} now; the rule is for those that get it later")
        if limited := first_match(effective_tolerations(context.daemon_set.pod), taint):
            yield Detail(f"{limited} evicts the pod when its time is up, so it does not count")
        else:
            yield from taint_hints(context.daemon_set.pod, taint)
