from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from pydantic import Field

from webhook.checks.details.causes import MOST_CAUSES
from webhook.checks.remedies.nodes import tolerating_less
from webhook.checks.sdk import (
    POD_SPEC,
    Check,
    Context,
    Detail,
    Finding,
    JudgedPlacement,
    NoFixError,
)
from webhook.checks.sdk.parameters import TaintPatterns
from webhook.common.text import counted, some_of
from webhook.kube.pod import PodSpec
from webhook.kube.taints import EFFECTS, TaintPattern
from webhook.kube.tolerations import Toleration
from webhook.placement.bitsets import NodeSet, union


class ForbiddenToleration(Check):
    """The pods must not tolerate these taints.

    A keyless toleration counts. The controller's own do not.

    Example:
        rule: {taints: [dedicated=payments]}
        nodes:
          pay-1: {taints: ["dedicated=payments:NoSchedule"]}
          batch-1: {taints: ["dedicated=batch:NoSchedule"]}
        fires:
          tolerations: [{key: dedicated, operator: Exists}]
        passes:
          tolerations: [{key: dedicated, value: batch}]
    """

    is_boundary: ClassVar[bool] = True

    taints: TaintPatterns = Field(
        description="Each as key[=value][:effect]. A part that is left out means any."
    )

    def findings(self, context: Context) -> Iterator[Finding]:
        tolerations = context.daemon_set.pod.tolerations
        keys = {"", *(pattern.key for pattern in self.taints)}
        matches = [
            (position, pattern)
            for position, toleration in enumerate(tolerations)
            if toleration.key in keys
            for pattern in self.taints
            if toleration.tolerates_some(pattern)
        ]
        if not matches:
            return
        offending = [tolerations[position] for position in dict(matches)]
        patterns = list(dict.fromkeys(str(pattern) for _, pattern in matches))
        nodes = 0 if context.why_no_nodes else self._tainted(context.nodes) & context.nodes.covered
        yield Finding(
            "forbidden-toleration",
            f"{context.daemon_set} must not tolerate {some_of(patterns)}",
            nodes=nodes,
            items=frozenset(
                taint
                for position, pattern in matches
                for taint in _tolerated(tolerations[position], pattern)
            ),
            reach=lambda placed: placed.covered & self._tainted(placed),
            details=partial(_details, offending, nodes),
            remedies=partial(self._remedies, context, offending),
            unwanted=self._tainted,
            path=(*POD_SPEC, "tolerations", matches[0][0]),
        )

    def forbids(self, toleration: Toleration) -> bool:
        return any(map(toleration.tolerates_some, self.taints))

    def _remedies(self, context: Context, offending: list[Toleration]) -> Iterator[PodSpec]:
        forbidden = {pattern._replace(effect=None) for pattern in self.taints}
        opens_others = any(forbidden.isdisjoint(item.pattern.widenings()) for item in offending)
        if opens_others and (reason := context.why_no_nodes):
            raise NoFixError(f"the taints that it needs are not known, as {reason}")
        yield tolerating_less(context, offending)

    def _tainted(self, placed: JudgedPlacement) -> NodeSet:
        return union(map(placed.fleet.with_taint, self.taints))


def _tolerated(toleration: Toleration, pattern: TaintPattern) -> Iterator[TaintPattern]:
    """The part of a forbidden pattern that a toleration opens, effect by effect."""
    value = toleration.pattern.value if pattern.value is None else pattern.value
    only = pattern.effect or toleration.effect
    return (TaintPattern(pattern.key, value, effect) for effect in ([only] if only else EFFECTS))


def _details(offending: list[Toleration], nodes: NodeSet) -> Iterator[Detail]:
    for toleration in offending[:MOST_CAUSES]:
        why = "" if toleration.key else ", which has no key and so matches every one"
        yield Detail(f"tolerated by {toleration}{why}")
    if nodes:
        yield Detail(f"that puts it on {counted(nodes.bit_count(), 'such node')}", nodes)
