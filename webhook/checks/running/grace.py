"""What is too recent to be held against a DaemonSet: new nodes, and a rollout's new pods."""

from datetime import datetime, timedelta

from webhook.common.times import parse_time
from webhook.kube.daemonset import DaemonSet
from webhook.placement.cluster import Cluster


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


def last_update(daemon_set: DaemonSet, cluster: Cluster) -> datetime | None:
    """When its template last changed. None if it never did, or if that is not known."""
    revisions = cluster.revisions_of(daemon_set.uid)
    return revisions[-1].became_current if revisions and revisions[-1].revision > 1 else None


def is_partly_updated(daemon_set: DaemonSet) -> bool:
    status = daemon_set.status
    return bool(status and 0 < status.updated_number_scheduled < status.current_number_scheduled)
