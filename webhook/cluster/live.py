"""The server's Cluster, which follows the API server. A review reads it without a lock."""

import logging
import time
from collections.abc import Callable
from functools import partial
from threading import Event, Thread
from typing import Any

from webhook.cluster.api import Api
from webhook.cluster.deletions import Deletions
from webhook.cluster.watch import Reflector
from webhook.kube import kinds
from webhook.kube.kinds import Kind
from webhook.kube.raw import Json
from webhook.kube.template_size import MAX_JUDGED_VALUES, too_large
from webhook.placement.cluster import Cluster, indexed

log = logging.getLogger(__name__)

# After rebuilding the indexes we rest nine times as long, which leaves the CPU to reviews.
REST_PER_REBUILD_SECOND = 9
# The first review of a changed fleet works out anew what is on each node, however small the change.
REST_PER_NODE_SECONDS = 0.0001
LONGEST_REST_SECONDS = 1.0
STALENESS_POLL_SECONDS = 0.25
# How long the first nodes wait for the other kinds, so that early reviews need not warn of those.
OTHER_KINDS_GRACE_SECONDS = 1.0


class LiveCluster:
    def __init__(self, api: Api, max_staleness: float) -> None:
        self.ready = Event()  # set, for good, when the first nodes are published
        self.synced = Event()  # set, for good, when no other first list is worth waiting for either
        self._max_staleness = max_staleness
        self._changed = Event()
        self._stopping = Event()
        self._deletions = Deletions()
        self._reflectors: dict[Kind, Reflector[Any]] = {
            kind: Reflector(api, kind, partial(self._parse, kind), max_staleness, self._changed.set)
            for kind in kinds.WATCHED
        }
        # Those whose faults are reported, in metrics and in reviews.
        self.reflectors = {kind: self._reflectors[kind] for kind in kinds.REQUIRED}
        self.cluster = Cluster(unreadable=self._unreadable())
        self._indexes: dict[Kind, Any] = {}
        self._revisions: dict[Kind, int] = {}
        self._subscribers: list[Callable[[], None]] = []

    def subscribe(self, on_change: Callable[[], None]) -> None:
        """Calls back after each new `cluster`, on the publishing thread: be quick."""
        self._subscribers.append(on_change)

    def start(self) -> None:
        for kind, reflector in self._reflectors.items():
            Thread(
                target=reflector.follow, args=[self._stopping], name=kind.plural, daemon=True
            ).start()
        Thread(target=self._keep_publishing, name="publisher", daemon=True).start()

    def with_latest_namespace(self, name: str, seconds: float) -> Cluster:
        """Waits that long for the watch to bring a new Namespace, which need not be published."""
        if not self.cluster.knows(kinds.NAMESPACE):
            return self.cluster
        reflector, end = self._reflectors[kinds.NAMESPACE], time.monotonic() + seconds
        while (latest := reflector.objects.get(("", name))) is None and time.monotonic() < end:
            time.sleep(0.005)
        cluster = self.cluster
        is_news = latest is not None and latest != cluster.namespaces.get(name)
        return cluster.with_namespaces([latest]) if latest and is_news else cluster

    def stop(self) -> None:
        """The threads end with their current watch."""
        self._stopping.set()

    def _parse(self, kind: Kind, raw: Json) -> Any:
        if kind is not kinds.DAEMON_SET:
            return kind.model.model_validate(raw)
        if too_large(raw):
            raise ValueError(f"its template has more than {MAX_JUDGED_VALUES:,} values to keep")
        daemon_set = kind.model.model_validate(raw)
        self._deletions.saw(daemon_set)
        return daemon_set

    def _keep_publishing(self) -> None:
        while not self._stopping.is_set():
            self._changed.wait(STALENESS_POLL_SECONDS)
            if self.reflectors[kinds.NODE].revision and not self.ready.is_set():
                self._await_other_kinds()
            self._changed.clear()
            started, nodes_before = time.thread_time(), self._revisions.get(kinds.NODE)
            try:
                self._publish()
            except Exception as error:
                log.exception("cannot index the cluster")
                self.cluster = Cluster(unreadable=dict.fromkeys(self.reflectors, repr(error)))
                self._revisions = {}
                self._stopping.wait(LONGEST_REST_SECONDS)
            if self.ready.is_set() and not self._expects_a_first_list():
                self.synced.set()
            rest = REST_PER_REBUILD_SECOND * (time.thread_time() - started)
            if nodes_before and nodes_before != self._revisions.get(kinds.NODE):
                rest = max(rest, REST_PER_NODE_SECONDS * len(self.cluster.fleet or ()))
            self._stopping.wait(min(rest, LONGEST_REST_SECONDS))

    def _expects_a_first_list(self) -> bool:
        return any(
            not reflector.refused and reflector.age < self._max_staleness
            for kind, reflector in self._reflectors.items()
            if kind not in self._indexes
        )

    def _await_other_kinds(self) -> None:
        deadline = time.monotonic() + OTHER_KINDS_GRACE_SECONDS
        while time.monotonic() < deadline and not all(
            reflector.revision or reflector.last_error for reflector in self._reflectors.values()
        ):
            time.sleep(0.01)

    def _publish(self) -> None:
        previous, unreadable = self.cluster, self._unreadable()
        revisions = {
            kind: reflector.revision
            for kind, reflector in self._reflectors.items()
            if not (reflector.why_unreadable() if kind.optional else kind in unreadable)
        }
        for kind, _ in revisions.items() - self._revisions.items():
            objects = self._reflectors[kind].objects.copy()
            self._indexes[kind] = indexed(kind, objects, self._indexes.get(kind))
        # From the DaemonSets that are published with it, so that none is ever in neither.
        existing = self._indexes.get(kinds.DAEMON_SET)
        deleted = {} if existing is None else self._deletions.recent(existing, time.monotonic())
        before = self._revisions, previous.unreadable, previous.recently_deleted
        if (revisions, unreadable, deleted) == before:
            return
        self.cluster = Cluster.from_indexes(
            {kind: self._indexes[kind] for kind in revisions},
            listed=frozenset(revisions),
            unreadable=unreadable,
            recently_deleted=deleted,
        )
        self._revisions = revisions
        self._log_transitions(previous)
        if self.cluster.fleet is not None:
            self.ready.set()
        for on_change in self._subscribers:
            on_change()

    def _unreadable(self) -> dict[Kind, str]:
        """Other optional kinds are simply left out. Pools that we cannot see may break a rule."""
        reasons = {kind: reflector.why_unreadable() for kind, reflector in self.reflectors.items()}
        for kind, reflector in self._reflectors.items():
            if kind.custom:
                unparsable = reflector.unparsable.copy().items()
                faults = (f"{name}: {why}" for (_, name), why in unparsable)
                reasons[kind] = reflector.why_unreadable() or next(faults, None)
        return {kind: why for kind, why in reasons.items() if why}

    def _log_transitions(self, previous: Cluster) -> None:
        for kind in (previous.listed - self.cluster.listed) & self.cluster.unreadable.keys():
            log.error("%s are now unknown: %s", kind.plural, self.cluster.unreadable[kind])
        for kind in self.cluster.listed - previous.listed:
            log.info("following %s, %d now", kind.plural, len(self._reflectors[kind].objects))


class FixedCluster:
    """A snapshot, in the shape of a LiveCluster that never changes."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.reflectors: dict[Kind, Reflector[Any]] = {}
        self.ready = self.synced = Event()

    def subscribe(self, on_change: Callable[[], None]) -> None:
        """A snapshot never changes."""

    def with_latest_namespace(self, name: str, seconds: float) -> Cluster:
        return self.cluster

    def start(self) -> None:
        self.ready.set()


ClusterSource = LiveCluster | FixedCluster
