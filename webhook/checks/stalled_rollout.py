from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from webhook.checks.details.causes import counts
from webhook.checks.sdk import Action, Check, Context, Detail, Finding, no_fix
from webhook.common.text import counted
from webhook.placement.causes import first_causes, nodes_of
from webhook.placement.notes import Note
from webhook.placement.rollout import NOT_READY, UNREACHABLE, Stall, kept_by_surge, stall_of
from webhook.placement.scheduler import codes

_SURGE = "surge"
_UNAVAILABLE = "unavailable-nodes"
_BLOCKED = "blocked-nodes"
_BROKEN = "unavailable-pods"
_CONDITIONS = {
    "certain": "will stall",
    "order": "may stall, depending on the order of the nodes",
    "unknown": "may stall",
}


class StalledRollout(Check):
    """A rolling update must be able to reach every healthy node.

    Once stuck nodes use up `maxUnavailable` or `maxSurge`, the others keep their old pods, while
    the status may read as ready. Leaving nodes do not count.

    - `unavailable-nodes`: nodes are unreachable or not ready.
    - `blocked-nodes`: the new pod is blocked on some.
    - `unavailable-pods`: old pods are not Ready. This only warns, as the update may cure them.
    - `surge`: the new pod cannot start beside the old, for want of a host port or room.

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
        yield from _surge_note(context)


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


def _rolled_from(context: Context) -> Context | None:
    """The old version, if this change starts a rolling update."""
    starts = context.template_changed and context.daemon_set.rolls and not context.replaces
    return context.old if starts else None


def stall_in(context: Context) -> Stall | None:
    if (old := _rolled_from(context)) is None:
        return None
    predicted = context.nodes.forecast
    if context.on_admission and predicted.causes:
        causes = [cause for cause in predicted.causes if cause.code not in codes.MAY_FOLLOW]
        predicted = predicted._replace(causes=causes)
    return stall_of(old.nodes.placement, context.nodes.placement, predicted)


def stall_text(stall: Stall, context: Context) -> str:
    """As in `will stall: 1 stuck node uses up maxUnavailable (1)`."""
    daemon_set = context.daemon_set
    field, written = "maxUnavailable", daemon_set.max_unavailable
    if daemon_set.surges:
        field, written = "maxSurge", daemon_set.max_surge
    budget = f"{written}, so {stall.budget}" if isinstance(written, str) else str(stall.budget)
    nodes = counted(stall.stuck, "stuck node")
    if stall.by_refusal:
        cause = "the controller updates no node while it cannot create a pod that is missing"
    elif stall.unavailable:
        pods = f"{counted(stall.unavailable, 'pod')} {'is' if stall.unavailable == 1 else 'are'}"
        others = ", other nodes may be stuck" if stall.stuck > stall.unavailable else ""
        cause = f"{pods} unavailable already{others}, and {field} is {budget}"
    elif stall.certainty == "unknown":
        cause = f"{'up to ' if stall.stuck > 1 else ''}{nodes} could use up {field} ({budget})"
    elif stall.stuck < stall.budget:
        cause = f"with {field}, no node's new pod can start beside its old one"
    else:
        cause = f"{nodes} {'uses' if stall.stuck == 1 else 'use'} up {field} ({budget})"
    return f"{_CONDITIONS[stall.certainty]}: {cause}"


def _surge_note(context: Context) -> Iterator[Note]:
    """For stuck nodes that are too few to stall the rollout. They still keep their old pods."""
    if context.why_no_nodes or (old := _rolled_from(context)) is None:
        return
    causes = kept_by_surge(old.nodes.placement, context.nodes.placement)
    if causes and not stall_in(context):
        where = counted(nodes_of(causes).bit_count(), "node")
        message = f"with maxSurge, the old pod stays on {where}: {causes[0].message}"
        yield Note("surge-incomplete", message)


def on_delete_note(context: Context) -> Iterator[Note]:
    if context.template_changed and not (context.daemon_set.rolls or context.replaces):
        yield Note(
            "on-delete",
            "this update starts no rollout: with updateStrategy OnDelete, "
            "each pod keeps the old template until it is deleted",
        )
