"""The one entry to the engine, behind the webhook and every command. It does no I/O."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from webhook.placement.cluster import Cluster
from webhook.policy.baseline import Before
from webhook.policy.change import Change, DaemonSetChange
from webhook.policy.evaluation import Evaluation
from webhook.policy.judge import judge, judge_deletion
from webhook.policy.policy import Policy
from webhook.policy.size_limits import judge_within_limit


def evaluate(policy: Policy, change: Change, now: datetime) -> Iterator[Evaluation]:
    """One for each of `change.daemon_sets`, then for each other DaemonSet that is affected.

    Each is judged only when it is asked for, so a caller need not hold them all.
    """
    after = change.after
    if change.before is None:
        for daemon_set in after.active_daemon_sets():
            yield judge(policy, after, DaemonSetChange.audited(daemon_set), now)
        return
    before = surroundings = None
    if change.before is not after:
        before, surroundings = Before(change.before, after), _surroundings(change.before, after)
    for asked in change.daemon_sets:
        if asked.deleted:
            yield judge_deletion(policy, after, asked, now)
        else:
            earlier = before if asked.spec_changed else surroundings
            yield judge_within_limit(policy, after, asked, now, earlier)
    if surroundings:
        for affected in _affected(change, surroundings):
            yield judge(policy, after, affected, now, surroundings)


def _surroundings(before: Cluster, after: Cluster) -> Before | None:
    """For a DaemonSet that stays as it is. None if only other DaemonSets change.

    If one of those competes for its port or its room, that one's own verdict says so.
    """
    same_daemon_sets = replace(
        before, daemon_sets=after.daemon_sets, superseded=after.superseded, pods=after.pods
    )
    earlier = Before(same_daemon_sets, after)
    return earlier if earlier.alters_nodes or earlier.alterations else None


def _affected(change: Change, before: Before) -> Iterator[DaemonSetChange]:
    judged = {asked.daemon_set.key for asked in change.daemon_sets} | change.after.superseded.keys()
    for daemon_set in change.after.active_daemon_sets():
        if daemon_set.key not in judged and (
            before.alters_nodes
            or any(altered.concerns(daemon_set) for altered in before.alterations)
        ):
            yield DaemonSetChange.untouched(daemon_set)
