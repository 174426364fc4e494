from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from webhook.checks.remedies.nodes import tolerating_less
from webhook.checks.sdk import POD_SPEC, Check, Context, Detail, Finding, JudgedPlacement
from webhook.checks.sdk.parameters import NonEmpty
from webhook.kube.tolerations import Toleration
from webhook.placement.bitsets import NodeSet

Effect = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


class BlanketToleration(Check):
    """A toleration must name a key.

    One without a key opens every node, also those that are tainted later.

    Example:
        rule: {}
        nodes:
          batch-1: {taints: ["dedicated=batch:NoSchedule"]}
        fires:
          tolerations: [{operator: Exists}]
        passes:
          tolerations: [{key: dedicated, value: batch, effect: NoSchedule}]
    """

    effects: Annotated[tuple[Effect, ...], NonEmpty] = Field(
        ("NoSchedule", "PreferNoSchedule", "NoExecute"),
        description="The effects for which a toleration needs a key.",
    )

    def keeps_pods_off(self, finding: Finding) -> bool:
        return True

    def findings(self, context: Context) -> Iterator[Finding]:
        blankets = {
            position: toleration
            for position, toleration in enumerate(context.daemon_set.pod.tolerations)
            if not toleration.key and (not toleration.effect or toleration.effect in self.effects)
        }
        if not blankets:
            return
        written = {toleration.effect for toleration in blankets.values()}
        effects = [effect for effect in self.effects if "" in written or effect in written]
        which = "" if "" in written else f"{' and '.join(effects)} "
        offending = list(blankets.values())
        yield Finding(
            "blanket-toleration",
            f"{context.daemon_set} tolerates every {which}taint",
            items=frozenset(effects),
            reach=partial(_opened, set(offending)),
            details=partial(_details, offending[0]),
            remedies=lambda: [tolerating_less(context, offending)],
            path=(*POD_SPEC, "tolerations", min(blankets)),
        )


def _opened(blankets: set[Toleration], placed: JudgedPlacement) -> NodeSet:
    """The covered nodes with a lasting taint that no other toleration gets the pods past."""
    written = placed.placement.daemon_set.pod.tolerations
    named = (toleration for toleration in written if toleration not in blankets)
    return placed.covered & placed.closed_to(named)


def _details(blanket: Toleration) -> Iterator[Detail]:
    taint = f"{blanket.effect} taint".lstrip()
    yield Detail(f"{blanket} has no key, so no {taint} can keep these pods off a node")
