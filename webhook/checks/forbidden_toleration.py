from collections.abc import Iterator
from functools import partial
from typing import Annotated, ClassVar

from pydantic import Field

from webhook.checks.sdk import POD_SPEC, Check, Context, Detail, Finding, JudgedPlacement
from webhook.checks.sdk.parameters import NonEmpty, WrittenTaintPattern
from webhook.checks.shared.details import MOST_CAUSES
from webhook.checks.shared.platforms import other_system
from webhook.checks.shared.tolerating_less import without_tolerations
from webhook.common.text import counted, some_of
from webhook.kube.taints import EFFECTS, Taint, TaintPattern
from webhook.kube.tolerations import Toleration
from webhook.placement.bitsets import NodeSet


class ForbiddenToleration(Check):
    """The pods must not tolerate these taints.

    A keyless toleration counts, since it tolerates every key. The controller's automatic
    tolerations do not, since no author can remove them.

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

    taints: Annotated[tuple[WrittenTaintPattern, ...], NonEmpty] = Field(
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
                taint for at, pattern in matches for taint in _tolerated(tolerations[at], pattern)
            ),
            reach=lambda placed: placed.covered & self._tainted(placed),
            details=partial(_details, offending, nodes),
            remedies=partial(without_tolerations, context, offending, self._allows),
            unwanted=lambda placed: (
                self._tainted(placed) | other_system(context.daemon_set.pod, placed.fleet)
            ),
            path=(*POD_SPEC, "tolerations", matches[0][0]),
        )

    def _allows(self, taint: Taint) -> bool:
        return not any(pattern.fits(taint) for pattern in self.taints)

    def _tainted(self, placed: JudgedPlacement) -> NodeSet:
        nodes = 0
        for pattern in self.taints:
            nodes |= placed.fleet.with_taint(pattern)
        return nodes


def _tolerated(toleration: Toleration, pattern: TaintPattern) -> Iterator[TaintPattern]:
    """The part of a forbidden pattern that a toleration opens, effect by effect."""
    value = pattern.value
    if value is None and toleration.operator in ("", "Equal"):
        value = toleration.value
    effect = pattern.effect or toleration.effect
    return (TaintPattern(pattern.key, value, each) for each in ([effect] if effect else EFFECTS))


def _details(offending: list[Toleration], nodes: int) -> Iterator[Detail]:
    for toleration in offending[:MOST_CAUSES]:
        why = "" if toleration.key else ", which has no key and so matches every one"
        yield Detail(f"tolerated by {toleration}{why}")
    if nodes:
        yield Detail(f"that puts it on {counted(nodes.bit_count(), 'such node')}", nodes)
