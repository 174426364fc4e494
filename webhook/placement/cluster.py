"""Everything that the engine knows of a cluster at one moment."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from webhook.common.grouping import group_by
from webhook.common.memo import Memo, lazy, memoized
from webhook.kube import kinds
from webhook.kube.controller_revision import ControllerRevision
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import Key, Kind
from webhook.kube.objects import (
    SYSTEM_NAMESPACE,
    LimitRange,
    Namespace,
    PriorityClass,
    RuntimeClass,
)
from webhook.kube.running_pod import RunningPod
from webhook.placement.fleet import Fleet


def indexed(kind: Kind, objects: Mapping[Key, Any], earlier: Any = None) -> Any:
    """One kind's objects, in the form that `Cluster.from_indexes` takes."""
    return Fleet(objects.values(), earlier) if kind is kinds.NODE else kind.index(objects)


class Missing(NamedTuple):
    """Why a cluster cannot say something."""

    kind: Kind
    # Given if only this field is missing, because the snapshot is too old to have it.
    field: str = ""
    # Why the kind could not be read. Empty if nobody tried.
    error: str = ""


@dataclass(frozen=True, eq=False)
class Cluster:
    """Immutable. An object's absence means something only if it `knows` the kind."""

    # None when the nodes are unknown or stale, which is not the same as a fleet of none.
    fleet: Fleet | None = None
    daemon_sets: Mapping[Key, DaemonSet] = field(default_factory=dict)
    pods: Sequence[RunningPod] = ()
    other_kinds: Mapping[Kind, Mapping[Any, Any]] = field(default_factory=dict)
    # Ask `why_missing` instead of reading this field and the next three.
    # The kinds of which every object is here.
    listed: frozenset[Kind] = frozenset()
    # Those among them that were listed only in some namespaces, as by `kubectl get` without -A.
    only_in: Mapping[Kind, Collection[str]] = field(default_factory=dict)
    # The kinds that we tried to read and could not, with the error. Of a custom kind, the objects
    # that could be read are here all the same.
    unreadable: Mapping[Kind, str] = field(default_factory=dict)
    # The fields that a snapshot lacks because an earlier release took it.
    uncaptured: frozenset[tuple[Kind, str]] = frozenset()
    # In the server: DaemonSets that are terminating or just gone, as they were before that began.
    recently_deleted: Mapping[Key, DaemonSet] = field(default_factory=dict)
    # Where a manifest has been put among `daemon_sets`: the version that it replaces, if any.
    superseded: Mapping[Key, DaemonSet | None] = field(default_factory=dict)
    # Those that a change deletes. Helm and Argo CD do that last, so they still hold their ports.
    outgoing: Mapping[Key, DaemonSet] = field(default_factory=dict)
    # The pools that a change brings. Rules always judge them, in place of a policy's namesake.
    proposed_pools: frozenset[str] = frozenset()
    name: str | None = None
    # When a command read it, or when its snapshot was taken.
    taken_at: datetime | None = None
    memo: Memo = field(default_factory=Memo, init=False, repr=False)

    @classmethod
    def from_indexes(cls, indexes: Mapping[Kind, Any], **fields: Any) -> "Cluster":
        others = dict(indexes)
        fleet, daemon_sets = others.pop(kinds.NODE, None), others.pop(kinds.DAEMON_SET, {})
        return cls(fleet, daemon_sets, tuple(others.pop(kinds.POD, {}).values()), others, **fields)

    def of(self, kind: Kind) -> Mapping[Any, Any]:
        """The objects of any kind but Node and Pod, as its row in the table arranges them."""
        return self.daemon_sets if kind is kinds.DAEMON_SET else self.other_kinds.get(kind, {})

    def objects(self, kind: Kind) -> dict[Key, Any]:
        """As `of`, but by namespace and name whatever the kind."""
        groups = (found if isinstance(found, list) else [found] for found in self.of(kind).values())
        return {
            (getattr(model, "namespace", ""), model.name): model
            for group in groups
            for model in group
        }

    def with_objects(self, kind: Kind, objects: Mapping[Any, Any]) -> "Cluster":
        """With these in place of one of `other_kinds`."""
        return replace(self, other_kinds={**self.other_kinds, kind: objects})

    def with_namespaces(self, namespaces: Iterable[Namespace]) -> "Cluster":
        added = {namespace.name: namespace for namespace in namespaces}
        return self.with_objects(kinds.NAMESPACE, {**self.namespaces, **added})

    def with_applied(self, daemon_sets: Iterable[DaemonSet]) -> "Cluster":
        """DaemonSets that are applied together compete for ports, and may share the nodes out."""
        together = {daemon_set.key: daemon_set for daemon_set in daemon_sets}
        superseded = {**self.superseded, **{key: self.standing(key) for key in together}}
        return replace(self, daemon_sets={**self.daemon_sets, **together}, superseded=superseded)

    def without_daemon_sets(self, keys: Collection[Key]) -> "Cluster":
        """Their pods go with them, so a renamed DaemonSet has the room of its former self."""
        if not keys:
            return self
        return replace(
            self,
            daemon_sets={key: kept for key, kept in self.daemon_sets.items() if key not in keys},
            pods=[pod for pod in self.pods if (pod.namespace, pod.daemon_set) not in keys],
            outgoing={key: gone for key, gone in self.daemon_sets.items() if key in keys},
        )

    def active_daemon_sets(self) -> list[DaemonSet]:
        """All but those being deleted, in name order."""
        return [
            daemon_set
            for _, daemon_set in sorted(self.daemon_sets.items())
            if not daemon_set.deletion_timestamp
        ]

    def pods_of(self, daemon_set: DaemonSet) -> Sequence[RunningPod]:
        return self._pods_by_owner().get(daemon_set.key, ())

    @memoized
    def _pods_by_owner(self) -> dict[Key, list[RunningPod]]:
        owned = (pod for pod in self.pods if pod.daemon_set)
        return group_by(owned, lambda pod: (pod.namespace, pod.daemon_set))

    def standing(self, key: Key) -> DaemonSet | None:
        """The version whose pods are in the cluster now."""
        return self.superseded[key] if key in self.superseded else self.daemon_sets.get(key)

    def why_missing(
        self, kind: Kind, later_field: str = "", *, namespace: str = ""
    ) -> Missing | None:
        """None if every object of the kind is here or, given a field, if those here have it.

        A dump of one namespace counts as whole, unless the question is about another `namespace`.
        """
        if later_field:
            if later_field not in kind.later_fields:
                raise KeyError(later_field)
            return Missing(kind, later_field) if (kind, later_field) in self.uncaptured else None
        error = self.unreadable.get(kind, "")
        is_elsewhere = namespace and namespace not in self.only_in.get(kind, [namespace])
        is_missing = error or is_elsewhere or kind not in self.listed
        return Missing(kind, error=error) if is_missing else None

    def knows(self, kind: Kind, later_field: str = "", *, namespace: str = "") -> bool:
        return self.why_missing(kind, later_field, namespace=namespace) is None

    def revisions_of(self, uid: str) -> Sequence[ControllerRevision]:
        """A DaemonSet's revisions, oldest first. There are none if they could not be read."""
        revisions = self.of(kinds.CONTROLLER_REVISION).get(uid, ())
        # An ownerReference can name any uid, even one from another namespace.
        namespace = revisions and self._namespace_by_uid().get(uid)
        return [revision for revision in revisions if namespace in (None, revision.namespace)]

    @memoized
    def _namespace_by_uid(self) -> dict[str, str]:
        return {daemon_set.uid: daemon_set.namespace for daemon_set in self.daemon_sets.values()}

    @property
    def id(self) -> str | None:
        """Kubernetes gives a cluster no id, so by custom the uid of kube-system serves."""
        system = self.namespaces.get(SYSTEM_NAMESPACE)
        return (system and system.uid) or None

    @lazy
    def namespaces(self) -> Mapping[str, Namespace]:
        return self.of(kinds.NAMESPACE)

    @lazy
    def runtime_classes(self) -> Mapping[str, RuntimeClass]:
        return self.of(kinds.RUNTIME_CLASS)

    @lazy
    def priority_classes(self) -> Mapping[str, PriorityClass]:
        return self.of(kinds.PRIORITY_CLASS)

    @lazy
    def limit_ranges(self) -> Mapping[str, Sequence[LimitRange]]:
        """By namespace, in name order."""
        return self.of(kinds.LIMIT_RANGE)
