from collections.abc import Iterator
from functools import partial
from typing import Annotated, ClassVar

from pydantic import Field

from webhook.checks.sdk import POD_SPEC, Check, Context, Detail, Finding
from webhook.checks.sdk.parameters import NonEmpty, WrittenTaintPattern
from webhook.checks.shared.details import MOST_CAUSES
from webhook.checks.shared.remedies import without_tolerations
from webhook.common.text import counted, some_of
from webhook.kube.taints import EFFECTS, Taint, TaintPattern
from webhook.kube.tolerations import Toleration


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

    guards_nodes: ClassVar[bool] = True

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
        nodes = self._opened_nodes(context)
        yield Finding(
            "forbidden-toleration",
            f"{context.daemon_set} must not tolerate {some_of(patterns)}",
            nodes=nodes,
            items=frozenset(
                taint for at, pattern in matches for taint in _tolerated(tolerations[at], pattern)
            ),
            details=partial(_details, offending, nodes),
            remedies=partial(without_tolerations, context, offending, self._allows),
            path=(*POD_SPEC, "tolerations", matches[0][0]),
        )

    def _allows(self, taint: Taint) -> bool:
        return not any(pattern.fits(taint) for pattern in self.taints)

    def _opened_nodes(self, context: Context) -> int:
        if context.why_no_nodes:
            return 0
        nodes = 0
        for pattern in self.taints:
            nodes |= context.nodes.fleet.with_taint(pattern)
        return nodes & context.nodes.covered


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
