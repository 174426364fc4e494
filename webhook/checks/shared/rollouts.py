"""What the checks of updates say about the rollout that one starts."""

from collections.abc import Iterator

from webhook.checks.sdk import Context
from webhook.common.text import counted
from webhook.placement.causes import nodes_of
from webhook.placement.notes import Note
from webhook.placement.rollout import Stall, kept_by_surge, stall_of
from webhook.placement.scheduler import codes

_CONDITIONS = {
    "certain": "will stall",
    "order": "may stall, depending on the order of the nodes",
    "unknown": "may stall",
}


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


def surge_note(context: Context) -> Iterator[Note]:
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
