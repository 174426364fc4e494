"""What the checks of updates say about the rollout that one starts."""

from collections.abc import Iterator

from webhook.checks.sdk import Context
from webhook.common.text import counted
from webhook.placement.forecast import Caveat
from webhook.placement.rollout import Stall, stall_of
from webhook.placement.scheduler import codes

_CONDITIONS = {
    "certain": "will stall",
    "order": "may stall, depending on the order of the nodes",
    "unknown": "may stall",
}


def stall_in(context: Context) -> Stall | None:
    old = context.old
    if (
        old is None
        or context.replaces
        or not (context.template_changed and context.daemon_set.rolls)
    ):
        return None
    predicted = context.nodes.forecast
    if context.on_admission and predicted.causes:
        causes = [each for each in predicted.causes if each.code not in codes.MAY_FOLLOW]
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
    if stall.certainty == "unknown":
        cause = f"{'up to ' if stall.stuck > 1 else ''}{nodes} could use up {field} ({budget})"
    elif stall.stuck < stall.budget:
        cause = f"with {field}, no node's new pod can start beside its old one"
    else:
        cause = f"{nodes} {'uses' if stall.stuck == 1 else 'use'} up {field} ({budget})"
    return f"{_CONDITIONS[stall.certainty]}: {cause}"


def on_delete_note(context: Context) -> Iterator[Caveat]:
    if context.template_changed and not (context.daemon_set.rolls or context.replaces):
        yield Caveat(
            "on-delete",
            "this update starts no rollout: with updateStrategy OnDelete, "
            "each pod keeps the old template until it is deleted",
        )
