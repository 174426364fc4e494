"""Remembers deleted DaemonSets, so that a forced replace can be judged as an update."""

from collections.abc import Mapping

from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import Key

REMEMBERED_SECONDS = 600
MAX_REMEMBERED = 1000


class Deletions:
    """The watch's thread calls `saw`, and the publishing thread calls `recent`."""

    def __init__(self) -> None:
        self._seen: dict[Key, DaemonSet] = {}
        self._existing: Mapping[Key, DaemonSet] = {}
        self._last_versions: dict[Key, DaemonSet] = {}
        self._terminating: set[Key] = set()
        # In the order in which they went.
        self._gone_since: dict[Key, float] = {}

    def saw(self, daemon_set: DaemonSet) -> None:
        """Call it for every version: one may be deleted before it is ever published."""
        # Updates of a terminating DaemonSet are not judged, so they must not be remembered.
        if not daemon_set.deletion_timestamp:
            self._seen[daemon_set.key] = daemon_set

    def recent(self, existing: Mapping[Key, DaemonSet], now: float) -> dict[Key, DaemonSet]:
        """The last version of each DaemonSet that is terminating, or went a short time ago."""
        if existing is not self._existing:
            self._compare_with(existing, now)
        for key, since in list(self._gone_since.items()):
            if now - since >= REMEMBERED_SECONDS or len(self._gone_since) > MAX_REMEMBERED:
                del self._gone_since[key], self._last_versions[key]
        return {key: self._last_versions[key] for key in (*self._gone_since, *self._terminating)}

    def _compare_with(self, existing: Mapping[Key, DaemonSet], now: float) -> None:
        while self._seen:
            key, self._last_versions[key] = self._seen.popitem()
            self._gone_since.pop(key, None)
        self._existing, self._terminating = existing, set()
        for key, last in self._last_versions.items():
            current = existing.get(key)
            if current is None or current.uid != last.uid:
                self._gone_since.setdefault(key, now)
            else:
                self._gone_since.pop(key, None)
                if current.deletion_timestamp:
                    self._terminating.add(key)
