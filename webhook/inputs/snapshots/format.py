"""Our own snapshots: a v1 List in JSON, sorted, with one object on each line.

So a diff shows the objects that changed, and any tool that reads YAML or JSON can read it.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from webhook.inputs.files.documents import Document, validated
from webhook.inputs.snapshots.items import raw_object, raw_pod
from webhook.kube import kinds
from webhook.kube.kinds import Kind
from webhook.kube.model import KubeModel
from webhook.kube.revision import Revision
from webhook.placement.cluster import Cluster

VERSION = 1

# Holds what is ours, on the List and on each DaemonSet. No object from a cluster can have it.
_OURS = "daemonguard"
_KINDS = (*kinds.WATCHED, kinds.POD)

_compact = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode


class _Header(BaseModel):
    model_config = ConfigDict(defer_build=True)

    version: int
    listed: list[str]


class _Digests(BaseModel):
    model_config = ConfigDict(defer_build=True)

    spec: str
    template: str
    restart: str = ""


def snapshot_text(cluster: Cluster, revisions: Mapping[tuple[str, str], Revision]) -> Iterator[str]:
    """The file's content, in pieces."""
    header = {
        "version": VERSION,
        "listed": [kind.name for kind in _KINDS if kind in cluster.listed],
    }
    yield f'{{"apiVersion":"v1","kind":"List","{_OURS}":{_compact(header)},"items":['
    separator = "\n"
    for kind, raw in _items(cluster, revisions):
        yield separator + _compact({"apiVersion": kind.api_version, "kind": kind.name} | raw)
        separator = ",\n"
    yield "\n]}\n"


def kinds_listed_by(fields: Document) -> list[Kind]:
    """The kinds that a List says it holds in full, even if it has none of them."""
    if _OURS not in fields.value:
        named = fields.value.get("apiVersion"), fields.value.get("kind")
        return [kind for kind in _KINDS if named == (kind.api_version, f"{kind.name}List")]
    version = fields.child(_OURS, "version").value
    if type(version) is int and version != VERSION:
        raise fields.error(
            f"this snapshot has version {version}, and this daemonguard reads version {VERSION}; "
            "upgrade daemonguard, or take the snapshot again",
            _OURS,
        )
    header = validated(_Header, fields.child(_OURS))
    return [kind for kind in _KINDS if kind.name in header.listed]


def recorded_revision(daemon_set: Document) -> Revision | None:
    """A snapshot keeps too little of a spec for its revision to be computed again."""
    if _OURS not in daemon_set.value:
        return None
    digests = validated(_Digests, daemon_set.child(_OURS, "revision"))
    return Revision(digests.spec, digests.template, digests.restart)


def _items(
    cluster: Cluster, revisions: Mapping[tuple[str, str], Revision]
) -> Iterator[tuple[Kind, dict[str, Any]]]:
    for node in cluster.fleet.nodes if cluster.fleet else ():
        yield kinds.NODE, raw_object(node)
    for key, daemon_set in sorted(cluster.daemon_sets.items()):
        revision = {name: text for name, text in revisions[key]._asdict().items() if text}
        ours = {_OURS: {"revision": revision}}
        yield kinds.DAEMON_SET, raw_object(daemon_set) | ours
    by_kind: dict[Kind, Mapping[str, KubeModel]] = {
        kinds.NAMESPACE: cluster.namespaces,
        kinds.RUNTIME_CLASS: cluster.runtime_classes,
        kinds.PRIORITY_CLASS: cluster.priority_classes,
    }
    for kind, by_name in by_kind.items():
        yield from ((kind, raw_object(by_name[name])) for name in sorted(by_name))
    for namespace in sorted(cluster.limit_ranges):
        yield from (
            (kinds.LIMIT_RANGE, raw_object(each)) for each in cluster.limit_ranges[namespace]
        )
    for pod in sorted(cluster.pods, key=lambda pod: (pod.namespace, pod.name)):
        yield kinds.POD, raw_pod(pod)
