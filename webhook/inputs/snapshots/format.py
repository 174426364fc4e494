"""Our own snapshots: a v1 List in JSON, sorted, with one object on each line.

So a diff shows the objects that changed, and any tool that reads YAML or JSON can read it.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import AwareDatetime

from webhook.common.times import time_text
from webhook.inputs.files.documents import Document, validated
from webhook.inputs.snapshots.items import raw_object, raw_pod
from webhook.kube import kinds
from webhook.kube.kinds import Key, Kind
from webhook.kube.model import KubeModel, at
from webhook.kube.revision import Revision
from webhook.placement.cluster import Cluster

VERSION = 1

# The key of our own data, on the List and on its items. No object from a cluster has it.
_OURS = "daemonguard"

_compact = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode


class Header(KubeModel):
    """Kinds are given by name, and a later release may have written some that we do not know."""

    version: int
    listed: list[str]
    # By listed kind, the namespaces that it is limited to.
    only_in: dict[str, list[str]] = at("onlyIn", default={})
    # The kinds of which it has some objects, but not all.
    partial: tuple[str, ...] = ()
    # By kind, why some may be missing.
    withheld: dict[str, str] = at("withheld", default={})
    # By kind, which of its `later_fields` were captured.
    later_fields: dict[str, list[str]] = at("laterFields", default={})
    cluster_name: str | None = at("cluster", "name", default=None)
    taken_at: AwareDatetime | None = at("cluster", "takenAt", default=None)


class _Digests(KubeModel):
    spec: str
    template: str
    restart: str = ""


def snapshot_text(cluster: Cluster, revisions: Mapping[Key, Revision]) -> Iterator[str]:
    """The file's content, in pieces."""
    listed = [kind for kind in kinds.SAVED if kind in cluster.listed]
    header: dict[str, Any] = {"version": VERSION, "listed": [kind.name for kind in listed]}
    if partial := [kind.name for kind in kinds.SAVED if kind not in listed and cluster.of(kind)]:
        header["partial"] = partial
    origin = {"name": cluster.name, "takenAt": cluster.taken_at and time_text(cluster.taken_at)}
    if known := {key: value for key, value in origin.items() if value}:
        header["cluster"] = known
    if withheld := {kind.name: why for kind, why in cluster.unreadable.items() if kind.custom}:
        header["withheld"] = withheld
    for kind in listed:
        if namespaces := cluster.only_in.get(kind):
            header.setdefault("onlyIn", {})[kind.name] = sorted(namespaces)
        if fields := [field for field in kind.later_fields if cluster.knows(kind, field)]:
            header.setdefault("laterFields", {})[kind.name] = fields
    yield f'{{"apiVersion":"v1","kind":"List","{_OURS}":{_compact(header)},"items":['
    separator = "\n"
    for kind, raw in _items(cluster, revisions):
        yield separator + _compact({"apiVersion": kind.api_version, "kind": kind.name} | raw)
        separator = ",\n"
    yield "\n]}\n"


def is_snapshot(list_fields: Document) -> bool:
    return _OURS in list_fields.value


def header_of(snapshot: Document) -> Header:
    version = snapshot.child(_OURS, "version").value
    if type(version) is int and version != VERSION:
        raise snapshot.error(
            f"this snapshot has version {version}, and this daemonguard reads version {VERSION}; "
            "upgrade daemonguard, or take the snapshot again",
            _OURS,
        )
    return validated(Header, snapshot.child(_OURS))


def recorded_revision(daemon_set: Document) -> Revision | None:
    """A snapshot keeps too little of a spec for its revision to be computed again."""
    if _OURS not in daemon_set.value:
        return None
    digests = validated(_Digests, daemon_set.child(_OURS, "revision"))
    return Revision(digests.spec, digests.template, digests.restart)


def _items(
    cluster: Cluster, revisions: Mapping[Key, Revision]
) -> Iterator[tuple[Kind, dict[str, Any]]]:
    for node in cluster.fleet.nodes if cluster.fleet else ():
        yield kinds.NODE, raw_object(node)
    for key, daemon_set in sorted(cluster.daemon_sets.items()):
        revision = {name: text for name, text in revisions[key]._asdict().items() if text}
        ours = {_OURS: {"revision": revision}}
        yield kinds.DAEMON_SET, raw_object(daemon_set) | ours
    for kind in filter(cluster.other_kinds.__contains__, kinds.SAVED):
        for _, entry in sorted(cluster.of(kind).items()):
            models = entry if isinstance(entry, list) else [entry]
            yield from ((kind, raw_object(model)) for model in models)
    for pod in sorted(cluster.pods, key=lambda pod: (pod.namespace, pod.name)):
        yield kinds.POD, raw_pod(pod)
