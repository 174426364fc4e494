from collections.abc import Iterator, Sequence
from functools import partial
from itertools import starmap
from typing import ClassVar

from pydantic import Field

from webhook.checks.details.causes import MOST_CAUSES
from webhook.checks.remedies.nodes import tolerating_less
from webhook.checks.sdk import POD_SPEC, Check, Context, Detail, Finding, JudgedPlacement, edits
from webhook.checks.sdk.parameters import TaintPatterns
from webhook.common import deadline
from webhook.common.text import counted, some_of
from webhook.kube.pod import PodSpec
from webhook.kube.taints import EFFECTS, TaintPattern
from webhook.kube.tolerations import Toleration
from webhook.placement.automatic_tolerations import automatic_tolerations
from webhook.placement.bitsets import NodeSet


class AllowedTolerations(Check):
    """The pods may tolerate only these taints.

    The controller's own are always allowed. A toleration may leave out its value or effect only
    where the list does.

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

    taints: TaintPatterns = Field(
        (), description="Each as key[=value][:effect]. A part that is left out means any."
    )

    def findings(self, context: Context) -> Iterator[Finding]:
        pod = context.daemon_set.pod
        allowed = self._allowed(host_network=pod.host_network)
        excess = {
            position: list(_beyond(toleration, allowed))
            for position, toleration in enumerate(pod.tolerations)
        }
        offending = {
            position: pod.tolerations[position] for position, taints in excess.items() if taints
        }
        if not offending:
            return
        words = list(dict.fromkeys(map(_words, offending.values())))
        nodes = (
            0 if context.why_no_nodes else _tainted(allowed, context.nodes) & context.nodes.covered
        )
        yield Finding(
            "not-allowed",
            f"{context.daemon_set} tolerates more than it may: {some_of(words)}",
            nodes=nodes,
            items=frozenset(taint for taints in excess.values() for taint in taints),
            reach=lambda placed: placed.covered & _tainted(allowed, placed),
            details=partial(self._details, list(offending.values()), nodes),
            remedies=partial(self._remedies, context, list(offending.values())),
            unwanted=partial(_tainted, allowed),
            path=(*POD_SPEC, "tolerations", min(offending)),
        )

    def forbids(self, toleration: Toleration) -> bool:
        return any(_beyond(toleration, self._allowed(host_network=False)))

    def _allowed(self, *, host_network: bool) -> set[TaintPattern]:
        automatic = automatic_tolerations(host_network)
        return {*self.taints, *(toleration.pattern for toleration in automatic)}

    def _remedies(self, context: Context, offending: Sequence[Toleration]) -> Iterator[PodSpec]:
        """A toleration that names a key is narrowed to what the list allows of it."""
        pod = tolerating_less(context, offending)
        narrowed = [
            edits.toleration_of(key, written.pattern.value or value, effect or written.effect)
            for written in offending
            for key, value, effect in self.taints
            if written.key and written.tolerates_some(TaintPattern(key, value, effect))
        ]
        yield edits.changed(pod, tolerations=tuple(dict.fromkeys([*pod.tolerations, *narrowed])))

    def _details(self, offending: Sequence[Toleration], nodes: NodeSet) -> Iterator[Detail]:
        listed = some_of([str(taint) for taint in self.taints], limit=MOST_CAUSES)
        yield Detail(f"allowed: {listed or 'only what the controller adds'}")
        limited = {pattern.key for pattern in self.taints if pattern.effect}
        if any(toleration.key in limited and not toleration.effect for toleration in offending):
            yield Detail("a toleration with no effect tolerates all three; name the allowed one")
        if nodes:
            yield Detail(f"tolerating more puts it on {counted(nodes.bit_count(), 'node')}", nodes)


def _beyond(toleration: Toleration, allowed: set[TaintPattern]) -> Iterator[TaintPattern]:
    """What it tolerates and the list does not allow, effect by effect."""
    deadline.check()
    for effect in [toleration.effect] if toleration.effect else EFFECTS:
        tolerated = toleration.pattern._replace(effect=effect)
        if allowed.isdisjoint(tolerated.widenings()):
            yield tolerated


def _words(toleration: Toleration) -> str:
    if not toleration.key:
        return f"every {toleration.effect} taint".replace("  ", " ")
    value = (toleration.value or None) if toleration.operator in ("", "Equal") else "*"
    return str(TaintPattern(toleration.key, value, toleration.effect or None))


def _tainted(allowed: set[TaintPattern], placed: JudgedPlacement) -> NodeSet:
    """The nodes that a template with only the allowed tolerations is kept off."""
    return placed.closed_to(starmap(edits.toleration_of, allowed))
