from collections.abc import Iterator
from functools import partial
from typing import Annotated

from pydantic import Field

from webhook.checks.toolkit.base import Check
from webhook.checks.toolkit.case import Case
from webhook.checks.toolkit.details import MOST_CAUSES
from webhook.checks.toolkit.finding import POD_SPEC, Detail, Finding
from webhook.checks.toolkit.parameters import NonEmpty, WrittenTaintPattern
from webhook.checks.toolkit.remedies import without_tolerations
from webhook.kube.taints import EFFECTS, Taint, TaintPattern
from webhook.kube.text import counted, some_of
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

    taints: Annotated[tuple[WrittenTaintPattern, ...], NonEmpty] = Field(
        description="Each as key[=value][:effect]. A part that is left out means any."
    )

    def findings(self, case: Case) -> Iterator[Finding]:
        tolerations = case.daemon_set.pod.tolerations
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
        nodes = self._opened_nodes(case)
        yield Finding(
            "forbidden-toleration",
            f"{case.daemon_set} must not tolerate {some_of(patterns)}",
            nodes=nodes,
            items=frozenset(
                taint for at, pattern in matches for taint in _tolerated(tolerations[at], pattern)
            ),
            details=partial(_details, offending, nodes),
            remedies=partial(without_tolerations, case, offending, self._allows),
            path=(*POD_SPEC, "tolerations", matches[0][0]),
        )

    def _allows(self, taint: Taint) -> bool:
        return not any(pattern.fits(taint) for pattern in self.taints)

    def _opened_nodes(self, case: Case) -> int:
        if case.why_no_nodes:
            return 0
        nodes = 0
        for taint, tainted in case.nodes.fleet.taints:
            if not self._allows(taint):
                nodes |= tainted
        return nodes & case.nodes.covered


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
