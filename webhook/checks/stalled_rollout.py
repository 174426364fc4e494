from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from webhook.checks.sdk import Action, Check, Context, Detail, Finding, no_fix
from webhook.checks.shared.details import counts
from webhook.checks.shared.rollouts import on_delete_note, stall_in, stall_text, surge_note
from webhook.placement.causes import first_causes, nodes_of
from webhook.placement.notes import Note
from webhook.placement.rollout import NOT_READY, UNREACHABLE, Stall

_SURGE = "surge"
_UNAVAILABLE = "unavailable-nodes"
_BLOCKED = "blocked-nodes"
_BROKEN = "unavailable-pods"


class StalledRollout(Check):
    """A rolling update must be able to reach every healthy node.

    A node is stuck if its new pod cannot become available, or its old pod cannot be deleted. Once
    such nodes use up `maxUnavailable` or `maxSurge`, the others keep their old pods, and the status
    may still read as ready. The finding says whether that is certain, or depends on the random
    order in which the controller takes the nodes. Nodes that are being removed do not count.

    - `unavailable-nodes`: nodes are unreachable or not ready.
    - `blocked-nodes`: the new pod cannot run on some, for a cause that `blocked-nodes` knows.
    - `unavailable-pods`: old pods are not Ready. This only warns, since the update may cure them.
    - `surge`: under `maxSurge` it cannot start beside the old pod, as when both need one host port,
      or there is no room for both.

    Example:
        rule: {}
        nodes:
          web-1: {allocatable: {memory: 2Gi}}
          web-2: {allocatable: {memory: 2Gi}}
          db-1: {allocatable: {memory: 64Gi}}
        old: {}
        fires:
          containers: [{resources: {requests: {memory: 3Gi}}}]
        passes:
          containers: [{resources: {requests: {memory: 1Gi}}}]
    """

    default_action: ClassVar[Action] = "warn"
    needs_old_version: ClassVar[bool] = True

    def findings(self, context: Context) -> Iterator[Finding]:
        if not (stall := stall_in(context)):
            return
        if stall.unavailable:
            code = _BROKEN
        elif context.daemon_set.surges and not stall.by_refusal:
            code = _SURGE
        else:
            only_down = all(cause.code in (UNREACHABLE, NOT_READY) for cause in stall.causes)
            code = _UNAVAILABLE if only_down else _BLOCKED
        yield Finding(
            code,
            f"{context.daemon_set}: this rollout {stall_text(stall, context)}",
            nodes=nodes_of(stall.causes),
            # Which nodes are stuck matters little once the rollout stalls.
            items=frozenset([code]),
            details=partial(_details, stall, code),
            remedies=no_fix("the nodes or spec.updateStrategy must change, not the pod spec"),
            path=("spec", "updateStrategy"),
            advisory=code == _BROKEN,
        )

    def caveats(self, context: Context) -> Iterator[Note]:
        yield from on_delete_note(context)
        yield from surge_note(context)


def _details(stall: Stall, code: str) -> Iterator[Detail]:
    nodes = nodes_of(stall.causes)
    all_sure = stall.certainty != "unknown" and stall.stuck == nodes.bit_count()
    yield from counts(first_causes(stall.causes, nodes), "stuck" if all_sure else "may be stuck")
    if stall.by_refusal:
        yield Detail("a larger maxUnavailable or maxSurge does not help")
    elif code == _BROKEN:
        yield Detail("they are replaced first; if the new pods fail there too, the rollout stops")
    elif code == _UNAVAILABLE:
        advice = f"repair or delete the nodes, or raise maxUnavailable above {stall.stuck}"
        yield Detail(advice, kind="advice")
    elif code == _BLOCKED:
        yield Detail("each blocked node that the rollout reaches loses its old pod as well")
    else:
        yield Detail("the old pods keep running; with maxSurge: 0, each goes before its new one")
