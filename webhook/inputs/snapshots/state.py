"""A cluster at one moment, gathered an object at a time from files or from the API server."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from webhook.common.errors import InputError, Location
from webhook.inputs.files.documents import Document, validated
from webhook.inputs.objects import model_from
from webhook.inputs.snapshots.format import recorded_revision
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.defaults import stored_spec, without_nulls
from webhook.kube.kinds import Key, Kind
from webhook.kube.objects import NAMESPACE_NAME_LABEL, SYSTEM_NAMESPACE, Namespace
from webhook.kube.pod import ADMISSION_FIELDS
from webhook.kube.raw import field_at
from webhook.kube.revision import Revision
from webhook.kube.running_pod import RunningPod
from webhook.placement.cluster import Cluster, indexed
from webhook.placement.notes import Note

USE_CLUSTER = (
    "`check` and `audit` take several clusters as --cluster NAME=FILE, each with its own NAME"
)
_TWO_CLUSTERS = (
    "this is of another cluster than what was read before it: kube-system has two uids; "
    f"{USE_CLUSTER}"
)


@dataclass(frozen=True)
class State:
    cluster: Cluster
    # Of the DaemonSets, by namespace and name. Only those from files have a location.
    revisions: Mapping[Key, Revision]
    locations: Mapping[Key, Location]
    # About the files. A caller should show them.
    warnings: Sequence[Note] = ()


class StateBuilder:
    """Reduces each object to its model as it arrives. Of two with one name, the later counts."""

    def __init__(self) -> None:
        self.listed: set[Kind] = set()
        self.only_in: dict[Kind, set[str]] = {}
        self.unreadable: dict[Kind, str] = {}
        self.uncaptured: set[tuple[Kind, str]] = set()
        self.warnings: list[Note] = []
        self.name: str | None = None
        self.taken_at: datetime | None = None
        self._objects: dict[Kind, dict[Key, Any]] = defaultdict(dict)
        self._revisions: dict[Key, Revision] = {}
        self._locations: dict[Key, Location] = {}

    def add(self, kind: Kind, document: Document) -> None:
        try:
            model = self._model(kind, document)
        except InputError as error:
            if not kind.optional:
                raise
            self.unreadable.setdefault(kind, str(error))
            if kind.custom:  # The others still count.
                self.warnings.append(Note.warning("unreadable-pool", error))
        else:
            self._objects[kind][getattr(model, "namespace", ""), model.name] = model

    def build(self) -> State:
        self._objects[kinds.DAEMON_SET] = dict(sorted(self._objects[kinds.DAEMON_SET].items()))
        if any((kinds.DAEMON_SET, field) in self.uncaptured for field in ADMISSION_FIELDS):
            daemon_sets = self._objects[kinds.DAEMON_SET]
            for key, daemon_set in daemon_sets.items():
                daemon_sets[key] = daemon_set.model_copy(update={"abridged": True})
        # An optional kind that could be read only in part is left out whole.
        left_out = {kind for kind in self.unreadable if kind.optional and not kind.custom}
        known = (self.listed | self._objects.keys()) - left_out
        if kinds.POD not in self.listed:
            known.discard(kinds.POD)  # Some of a node's pods say nothing of its free room.
        cluster = Cluster.from_indexes(
            {kind: indexed(kind, self._objects[kind]) for kind in known},
            listed=frozenset(self.listed - left_out),
            only_in=self.only_in,
            unreadable=self.unreadable,
            uncaptured=frozenset(self.uncaptured),
            name=self.name,
            taken_at=self.taken_at,
        )
        return State(cluster, self._revisions, self._locations, self.warnings)

    def _model(self, kind: Kind, document: Document) -> Any:
        if kind is kinds.POD:
            return _pod(document)
        if kind is kinds.DAEMON_SET:
            return self._daemon_set(document)
        model = model_from(kind, document)
        return self._namespace(model, document) if kind is kinds.NAMESPACE else model

    def _daemon_set(self, document: Document) -> DaemonSet:
        recorded, status = recorded_revision(document), without_nulls(document.value.get("status"))
        stored: dict[str, Any] = {
            "metadata": without_nulls(document.value.get("metadata")),
            "spec": stored_spec(document.value.get("spec")),
            # A snapshot leaves out counts of 0. Elsewhere an empty status is a generator's filler.
            "status": status if recorded else status or None,
        }
        # No API server has checked a file that was written by hand, where `version: 2` is likely.
        if isinstance(labels := field_at(stored, "metadata", "labels"), dict):
            for key in (key for key, value in labels.items() if not isinstance(value, str)):
                labels[key] = document.spelling("metadata", "labels", key) or str(labels[key])
        daemon_set = validated(DaemonSet, document.with_value(stored))
        self._revisions[daemon_set.key] = recorded or Revision.of(stored["spec"])
        if (location := document.locate()).line:
            self._locations[daemon_set.key] = location
        return daemon_set

    def _namespace(self, namespace: Namespace, at: Document) -> Namespace:
        known = self._objects[kinds.NAMESPACE].get(("", namespace.name))
        uids = {version.uid for version in (known, namespace) if version and version.uid}
        if namespace.name == SYSTEM_NAMESPACE and len(uids) > 1:
            raise InputError(_TWO_CLUSTERS, at.locate())
        labels = namespace.labels | {NAMESPACE_NAME_LABEL: namespace.name}
        return namespace.model_copy(update={"labels": labels})


def _pod(document: Document) -> RunningPod:
    try:
        return RunningPod.from_raw(document.value)
    except ValueError:
        # Only a pod that was written by hand has nulls, so the others are spared the copy.
        try:
            return RunningPod.from_raw(without_nulls(document.value))
        except ValueError as error:
            raise document.error(f"cannot read this Pod: {error}") from None
