"""Copies the deletions that this replica has seen into the memory that all replicas share."""

import time
from datetime import UTC, datetime

from webhook.cluster.deleted_store import Deleted, DeletedStore
from webhook.cluster.live import ClusterSource
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import Key
from webhook.policy.change import Change, DaemonSetChange
from webhook.policy.evaluate import evaluate
from webhook.server.background.reloading import PolicyFiles

# Old entries are ignored at once, and removed this often.
PRUNE_SECONDS = 3600
RETRY_SECONDS = 5


class RestoreKeeper:
    def __init__(self, policy: PolicyFiles, source: ClusterSource, store: DeletedStore) -> None:
        self._policy = policy
        self._source = source
        self._store = store
        self._written: dict[Key, DaemonSet] = {}
        self._prune_at = time.monotonic() + PRUNE_SECONDS

    def step(self) -> None:
        gone, now = dict(self._source.cluster.recently_deleted), datetime.now(UTC)
        # One with no finding needs no waiver, and must not get that of an earlier namesake.
        news = {
            key: Deleted(daemon_set, now) if self._had_a_finding(daemon_set, now) else None
            for key, daemon_set in gone.items()
            if self._written.get(key) is not daemon_set
        }
        if not news and time.monotonic() < self._prune_at:
            return
        try:
            if self._store.update(news, now):
                self._written, self._prune_at = gone, time.monotonic() + PRUNE_SECONDS
        except Exception:
            time.sleep(RETRY_SECONDS)
            raise

    def _had_a_finding(self, daemon_set: DaemonSet, now: datetime) -> bool:
        cluster = self._source.cluster
        change = Change(
            before=cluster, after=cluster, daemon_sets=[DaemonSetChange.audited(daemon_set)]
        )
        return any(judged.rulings for judged in evaluate(self._policy.policy, change, now))
