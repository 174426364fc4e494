"""A Cluster that follows the API server. A review reads one reference and takes no lock."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from threading import Event, Thread
from typing import Any

from webhook.cluster.api import Api
from webhook.cluster.watch import Key, Reflector
from webhook.common.deep_json import holds_more_than
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import Kind
from webhook.kube.node import Node
from webhook.kube.objects import LimitRange, Namespace, PriorityClass, RuntimeClass
from webhook.kube.raw import Json
from webhook.kube.template_size import judged_part
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet

log = logging.getLogger(__name__)

# Rebuilding takes at most a tenth of the time, unless that would hold a change back too long.
REST_PER_REBUILD_SECOND = 9
LONGEST_REST_SECONDS = 1.0
STALENESS_POLL_SECONDS = 0.25
# The other kinds normally arrive with the nodes, which spares the first reviews a warning.
OTHER_KINDS_GRACE_SECONDS = 1.0
# A kept DaemonSet costs memory, and time in the reviews of others. Real ones have about a hundred.
MAX_KEPT_VALUES = 10_000


def give_way() -> None:
    """Background work calls this between short bursts, so that a review gets the interpreter."""
    time.sleep(0.002)


def _daemon_set(raw: Json) -> DaemonSet:
    if holds_more_than(MAX_KEPT_VALUES, judged_part(raw)):
        raise ValueError(f"its template has more than {MAX_KEPT_VALUES:,} values to keep")
    return DaemonSet.model_validate(raw)


def _by_name(objects: Mapping[Key, Any]) -> dict[str, Any]:
    return {name: model for (_, name), model in objects.items()}


def _by_namespace(objects: Mapping[Key, Any]) -> dict[str, list[Any]]:
    groups = defaultdict(list)
    for key in sorted(objects):
        groups[key[0]].append(objects[key])
    return dict(groups)


# For each kind: its parser, its field of Cluster, and how that field is made.
_PARTS: dict[Kind, tuple[Callable[[Json], Any], str, Callable[[dict[Key, Any]], Any]]] = {
    kinds.NODE: (Node.model_validate, "fleet", lambda nodes: Fleet(nodes.values(), give_way)),
    kinds.DAEMON_SET: (_daemon_set, "daemon_sets", dict),
    kinds.NAMESPACE: (Namespace.model_validate, "namespaces", _by_name),
    kinds.RUNTIME_CLASS: (RuntimeClass.model_validate, "runtime_classes", _by_name),
    kinds.PRIORITY_CLASS: (PriorityClass.model_validate, "priority_classes", _by_name),
    kinds.LIMIT_RANGE: (LimitRange.model_validate, "limit_ranges", _by_namespace),
}


class LiveCluster:
    def __init__(self, api: Api, max_staleness: float) -> None:
        self.ready = Event()  # set, for good, when the first nodes are published
        self._changed = Event()
        self._stopping = Event()
        self.reflectors: dict[Kind, Reflector[Any]] = {
            kind: Reflector(api, kind, _PARTS[kind][0], max_staleness, self._changed.set)
            for kind in kinds.WATCHED
        }
        self.cluster = Cluster(unreadable=self._unreadable())
        self._revisions: dict[Kind, int] = {}
        self._subscribers: list[Callable[[], None]] = []

    def subscribe(self, on_change: Callable[[], None]) -> None:
        """Calls back after each new `cluster`, on the publishing thread: be quick."""
        self._subscribers.append(on_change)

    def start(self) -> None:
        for kind, reflector in self.reflectors.items():
            Thread(
                target=reflector.follow, args=[self._stopping], name=kind.plural, daemon=True
            ).start()
        Thread(target=self._keep_publishing, name="publisher", daemon=True).start()

    def stop(self) -> None:
        """The threads end with their current watch."""
        self._stopping.set()

    def _keep_publishing(self) -> None:
        while not self._stopping.is_set():
            self._changed.wait(STALENESS_POLL_SECONDS)
            if self.reflectors[kinds.NODE].revision and not self.ready.is_set():
                self._await_other_kinds()
            self._changed.clear()
            started = time.thread_time()
            try:
                self._publish()
            except Exception as error:
                log.exception("cannot index the cluster")
                self.cluster = Cluster(unreadable=dict.fromkeys(self.reflectors, repr(error)))
                self._revisions = {}
                self._stopping.wait(LONGEST_REST_SECONDS)
            rest = REST_PER_REBUILD_SECOND * (time.thread_time() - started)
            self._stopping.wait(min(rest, LONGEST_REST_SECONDS))

    def _await_other_kinds(self) -> None:
        deadline = time.monotonic() + OTHER_KINDS_GRACE_SECONDS
        while time.monotonic() < deadline and not all(
            reflector.revision or reflector.last_error for reflector in self.reflectors.values()
        ):
            time.sleep(0.01)

    def _publish(self) -> None:
        previous, unreadable = self.cluster, self._unreadable()
        revisions = {
            kind: m.revision for kind, m in self.reflectors.items() if kind not in unreadable
        }
        if revisions == self._revisions and unreadable == previous.unreadable:
            return
        fields = {}
        for kind, revision in revisions.items():
            _, field, build = _PARTS[kind]
            if revision == self._revisions.get(kind):
                fields[field] = getattr(previous, field)
            else:
                fields[field] = build(self.reflectors[kind].objects.copy())
        self.cluster = Cluster(**fields, listed=frozenset(revisions), unreadable=unreadable)
        self._revisions = revisions
        self._log_transitions(previous)
        if self.cluster.fleet is not None:
            self.ready.set()
        for on_change in self._subscribers:
            on_change()

    def _unreadable(self) -> dict[Kind, str]:
        return {kind: why for kind, m in self.reflectors.items() if (why := m.why_unreadable())}

    def _log_transitions(self, previous: Cluster) -> None:
        for kind in previous.listed - self.cluster.listed:
            log.error("%s are now unknown: %s", kind.plural, self.cluster.unreadable[kind])
        for kind in self.cluster.listed - previous.listed:
            log.info("following %s, %d now", kind.plural, len(self.reflectors[kind].objects))
