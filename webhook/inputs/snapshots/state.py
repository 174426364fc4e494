"""A cluster at one moment, gathered an object at a time from files or from the API server."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from webhook.common.errors import Location
from webhook.inputs.files.documents import Document, validated
from webhook.inputs.identity import kind_of
from webhook.inputs.snapshots.format import recorded_revision
from webhook.inputs.snapshots.nodes import node_from
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.defaults import stored_spec, without_nulls
from webhook.kube.kinds import Kind
from webhook.kube.node import Node
from webhook.kube.objects import LimitRange, Namespace, PriorityClass, RuntimeClass
from webhook.kube.revision import Revision
from webhook.kube.running_pod import RunningPod
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet

Key = tuple[str, str]
M = TypeVar("M", bound=BaseModel)

_NAME_LABEL = "kubernetes.io/metadata.name"


@dataclass(frozen=True)
class State:
    cluster: Cluster
    # Of the DaemonSets, by namespace and name. Only those from files have a location.
    revisions: Mapping[Key, Revision]
    locations: Mapping[Key, Location]


class StateBuilder:
    """Reduces each object as it arrives. Of two with one name, the later one counts."""

    def __init__(self) -> None:
        self.listed: set[Kind] = set()
        self.unreadable: dict[Kind, str] = {}
        self._nodes: list[Node] = []
        self._daemon_sets: dict[Key, DaemonSet] = {}
        self._revisions: dict[Key, Revision] = {}
        self._locations: dict[Key, Location] = {}
        self._namespaces: dict[str, Namespace] = {}
        self._runtime_classes: dict[str, RuntimeClass] = {}
        self._priority_classes: dict[str, PriorityClass] = {}
        self._limit_ranges: dict[Key, LimitRange] = {}
        self._pods: dict[Key, RunningPod] = {}

    def add(self, kind: Kind, document: Document) -> None:
        match kind:
            case kinds.POD:
                self._add_pod(document)
            case kinds.NODE:
                self._nodes.append(node_from(document))
            case kinds.DAEMON_SET:
                self._add_daemon_set(document)
            case kinds.NAMESPACE:
                self._add_namespace(_read(Namespace, document))
            case kinds.RUNTIME_CLASS:
                runtime_class = _read(RuntimeClass, document)
                self._runtime_classes[runtime_class.name] = runtime_class
            case kinds.PRIORITY_CLASS:
                priority_class = _read(PriorityClass, document)
                self._priority_classes[priority_class.name] = priority_class
            case kinds.LIMIT_RANGE:
                limit_range = _read(LimitRange, document)
                self._limit_ranges[limit_range.namespace, limit_range.name] = limit_range

    def build(self, companions: Iterable[Document] = ()) -> State:
        """Companions are about to be applied, so they go on top. They make no kind listed."""
        for document in companions:
            if (kind := kind_of(document)) is kinds.NAMESPACE:
                self._apply_namespace(_read(Namespace, document))
            elif kind:
                self.add(kind, document)
        limit_ranges: dict[str, list[LimitRange]] = {}
        for (namespace, _), limit_range in sorted(self._limit_ranges.items()):
            limit_ranges.setdefault(namespace, []).append(limit_range)
        cluster = Cluster(
            fleet=Fleet(self._nodes) if kinds.NODE in self.listed else None,
            daemon_sets=dict(sorted(self._daemon_sets.items())),
            namespaces=self._namespaces,
            runtime_classes=self._runtime_classes,
            priority_classes=self._priority_classes,
            limit_ranges=limit_ranges,
            pods=tuple(self._pods.values()),
            listed=frozenset(self.listed),
            unreadable=self.unreadable,
        )
        return State(cluster, self._revisions, self._locations)

    def _add_pod(self, document: Document) -> None:
        try:
            pod = RunningPod.from_raw(document.value)
        except ValueError:
            # Only a pod that was written by hand has nulls, so the others are spared the copy.
            try:
                pod = RunningPod.from_raw(without_nulls(document.value))
            except ValueError as error:
                raise document.error(f"cannot read this Pod: {error}") from None
        self._pods[pod.namespace, pod.name] = pod

    def _add_daemon_set(self, document: Document) -> None:
        stored: dict[str, Any] = {
            "metadata": without_nulls(document.value.get("metadata")),
            "spec": stored_spec(document.value.get("spec")),
            "status": without_nulls(document.value.get("status")) or None,
        }
        daemon_set = validated(DaemonSet, document.with_value(stored))
        key = daemon_set.key
        self._daemon_sets[key] = daemon_set
        self._revisions[key] = recorded_revision(document) or Revision.of(stored["spec"])
        if (location := document.locate()).line:
            self._locations[key] = location

    def _add_namespace(self, namespace: Namespace) -> None:
        labels = namespace.labels | {_NAME_LABEL: namespace.name}
        self._namespaces[namespace.name] = namespace.model_copy(update={"labels": labels})

    def _apply_namespace(self, namespace: Namespace) -> None:
        """`kubectl apply` keeps the labels and annotations that a manifest does not mention."""
        if existing := self._namespaces.get(namespace.name):
            given = namespace.model_dump(exclude_unset=True)
            labels = existing.labels | namespace.labels
            namespace = existing.model_copy(update=given | {"labels": labels})
        self._add_namespace(namespace)


def _read(model: type[M], document: Document) -> M:
    return validated(model, document.with_value(without_nulls(document.value)))
