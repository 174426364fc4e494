"""What is too recent to be held against a DaemonSet: new nodes, and a rollout's new pods."""

from datetime import datetime, timedelta

from webhook.checks.sdk import JudgedPlacement
from webhook.common.times import parse_time
from webhook.placement.bitsets import NodeSet


class Grace:
    def __init__(self, length: timedelta, now: datetime) -> None:
        self._length, self._now = length, now
        # The first end of all the periods that were asked about and still last.
        self.ends: datetime | None = None

    def covers(self, start: datetime | str | None, periods: int = 1) -> bool:
        """What has no time gets no grace, and a time far in the future earns none either."""
        since = parse_time(start) if isinstance(start, str) else start
        if since is None or not self._length:
            return False
        age, length = (self._now - since).total_seconds(), self._length.total_seconds() * periods
        if abs(age) >= length:
            return False
        end = self._now + timedelta(seconds=min(length - age, self._length.total_seconds()))
        self.ends = min(self.ends or end, end)
        return True


def being_replaced(placed: JudgedPlacement, grace: Grace) -> NodeSet:
    """Only in a rollout: a pod that is evicted and made again for ever is always new, too."""
    pods, fleet = placed.pods, placed.fleet
    new = [pod for pod in pods.all if grace.covers(pod.created)]
    # At a rollout's last pod, the only sign of it is a new pod on an old node.
    is_ending = pods.last_update is not None and any(
        pod.ready and not grace.covers(node.created)
        for pod in new
        for node in fleet.members(fleet.named(pod.node))
    )
    if not (grace.covers(pods.last_update) or is_ending or (new and pods.are_partly_updated)):
        return 0
    old = [pod for pod in pods.all if pod.terminating]
    return fleet.all_named(pod.node for pod in [*new, *old]) & placed.placement.desired


def may_be_rolling(placed: JudgedPlacement, grace: Grace) -> bool:
    """A rollout that has taken more than the grace period for each new pod has stalled."""
    status, updated = placed.pods.status, placed.pods.last_update
    if not (status and placed.placement.daemon_set.rolls and placed.pods.are_partly_updated):
        return grace.covers(updated)
    return updated is None or grace.covers(updated, status.updated_number_scheduled)
