from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, ClassVar

from pydantic import Field

from webhook.checks.sdk import POD_SPEC, Check, Context, Detail, Finding, JudgedPlacement
from webhook.checks.sdk.parameters import NonEmpty, WrittenTaintPattern
from webhook.checks.shared.details import MOST_CAUSES
from webhook.checks.shared.platforms import other_system
from webhook.checks.shared.tolerating_less import without_tolerations
from webhook.common import deadline
from webhook.common.text import counted, some_of
from webhook.kube.taints import EFFECTS, Taint, TaintPattern
from webhook.kube.tolerations import Toleration
from webhook.placement.automatic import automatic_tolerations
from webhook.placement.bitsets import NodeSet


class AllowedTolerations(Check):
    """The pods may tolerate only these taints.

    Those that the controller adds are always allowed. A toleration with no key, value or effect
    tolerates every one, so it passes only where the list leaves that part out too.

    Example:
        rule: {taints: [dedicated=shop]}
        nodes:
          shop-1: {taints: ["dedicated=shop:NoSchedule"]}
          pay-1: {taints: ["dedicated=payments:NoSchedule"]}
        fires:
          tolerations: [{key: dedicated, operator: Exists}]
        passes:
          tolerations: [{key: dedicated, value: shop}]
    """

    is_boundary: ClassVar[bool] = True

    taints: Annotated[tuple[WrittenTaintPattern, ...], NonEmpty] = Field(
        (), description="Each as key[=value][:effect]. A part that is left out means any."
    )

    def findings(self, context: Context) -> Iterator[Finding]:
        pod = context.daemon_set.pod
        automatic = automatic_tolerations(pod.host_network)
        allowed = {*self.taints, *(TaintPattern(it.key, None, it.effect) for it in automatic)}
        excess = {at: list(_beyond(each, allowed)) for at, each in enumerate(pod.tolerations)}
        offending = {at: pod.tolerations[at] for at, taints in excess.items() if taints}
        if not offending:
            return
        words = list(dict.fromkeys(map(_words, offending.values())))
        nodes = (
            0
            if context.why_no_nodes
            else _tainted(context, allowed, context.nodes) & context.nodes.covered
        )
        yield Finding(
            "not-allowed",
            f"{context.daemon_set} tolerates more than it may: {some_of(words)}",
            nodes=nodes,
            items=frozenset(taint for taints in excess.values() for taint in taints),
            reach=lambda placed: placed.covered & _tainted(context, allowed, placed),
            details=partial(self._details, list(offending.values()), nodes),
            remedies=partial(
                without_tolerations, context, list(offending.values()), partial(_fits, allowed)
            ),
            unwanted=lambda it: _tainted(context, allowed, it) | other_system(pod, it.fleet),
            path=(*POD_SPEC, "tolerations", min(offending)),
        )

    def _details(self, offending: Sequence[Toleration], nodes: NodeSet) -> Iterator[Detail]:
        listed = some_of([str(each) for each in self.taints], limit=MOST_CAUSES)
        yield Detail(f"allowed: {listed or 'only what the controller adds'}")
        limited = {pattern.key for pattern in self.taints if pattern.effect}
        if any(each.key in limited and not each.effect for each in offending):
            yield Detail("a toleration with no effect tolerates all three; name the allowed one")
        if nodes:
            yield Detail(f"tolerating more puts it on {counted(nodes.bit_count(), 'node')}", nodes)


def _beyond(toleration: Toleration, allowed: set[TaintPattern]) -> Iterator[TaintPattern]:
    """What it tolerates and the list does not allow, effect by effect."""
    deadline.check()
    value = toleration.value if toleration.operator in ("", "Equal") else None
    for effect in [toleration.effect] if toleration.effect else EFFECTS:
        tolerated = TaintPattern(toleration.key, value, effect)
        if allowed.isdisjoint(tolerated.widenings()):
            yield tolerated


def _words(toleration: Toleration) -> str:
    if not toleration.key:
        return f"every {toleration.effect} taint".replace("  ", " ")
    value = (toleration.value or None) if toleration.operator in ("", "Equal") else "*"
    return str(TaintPattern(toleration.key, value, toleration.effect or None))


def _fits(allowed: set[TaintPattern], taint: Taint) -> bool:
    return not allowed.isdisjoint(TaintPattern(taint.key, taint.value, taint.effect).widenings())


def _tainted(context: Context, allowed: set[TaintPattern], placed: JudgedPlacement) -> NodeSet:
    """The nodes that a template with only the allowed tolerations is kept off."""
    tolerations = [
        Toleration(
            key=key,
            operator="Exists" if value is None else "",
            value=value or "",
            effect=effect or "",
        )
        for key, value, effect in allowed
    ]
    pod = context.daemon_set.pod.model_copy(update={"tolerations": tolerations})
    nodes = 0
    for tainted in placed.placement.taints.untolerated(pod):
        nodes |= 0 if tainted.temporary else tainted.nodes
    return nodes
