"""Our own snapshots: a v1 List in JSON, sorted, with one object on each line.

So a diff shows the objects that changed, and any tool that reads YAML or JSON can read it.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import AwareDatetime, Field

from webhook.common.times import time_text
from webhook.inputs.files.documents import Document, validated
from webhook.inputs.snapshots.items import raw_object, raw_pod
from webhook.kube import kinds
from webhook.kube.kinds import Key, Kind
from webhook.kube.model import KubeModel
from webhook.kube.revision import Revision
from webhook.placement.cluster import Cluster

VERSION = 1

# The key of our own data, on the List and on its items. No object from a cluster has it.
_OURS = "daemonguard"

_compact = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode


class Origin(KubeModel):
    """The cluster's id is with its namespaces, where a dump has it too."""

    name: str | None = None
    taken_at: AwareDatetime | None = None


class _Header(KubeModel):
    version: int
    listed: list[str]
    # The kinds of which it has some objects, but not all.
    partial: list[str] = Field(default_factory=list)
    # By kind, why some may be missing.
    withheld: dict[str, str] = Field(default_factory=dict)
    # By kind, which of its `later_fields` were captured.
    later_fields: dict[str, list[str]] = Field(default_factory=dict)
    cluster: Origin | None = None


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
        if fields := [field for field in kind.later_fields if cluster.knows(kind, field)]:
            header.setdefault("laterFields", {})[kind.name] = fields
    yield f'{{"apiVersion":"v1","kind":"List","{_OURS}":{_compact(header)},"items":['
    separator = "\n"
    for kind, raw in _items(cluster, revisions):
        yield separator + _compact({"apiVersion": kind.api_version, "kind": kind.name} | raw)
        separator = ",\n"
    yield "\n]}\n"


def kinds_listed_by(fields: Document) -> dict[Kind, set[str]]:
    """The kinds that a List holds in full, even if there are none, with the fields it lacks."""
    if _OURS not in fields.value:
        named = fields.value.get("apiVersion"), fields.value.get("kind")
        return {
            kind: set() for kind in kinds.ALL if named == (kind.api_version, f"{kind.name}List")
        }
    version = fields.child(_OURS, "version").value
    if type(version) is int and version != VERSION:
        raise fields.error(
            f"this snapshot has version {version}, and this daemonguard reads version {VERSION}; "
            "upgrade daemonguard, or take the snapshot again",
            _OURS,
        )
    header = validated(_Header, fields.child(_OURS))
    return {
        kind: set(kind.later_fields).difference(header.later_fields.get(kind.name, ()))
        for kind in kinds.ALL
        if kind.name in header.listed
    }


def kinds_partial_in(fields: Document) -> set[Kind]:
    """The kinds of which a snapshot says that it holds only some objects."""
    names = validated(_Header, fields.child(_OURS)).partial if _OURS in fields.value else ()
    return {kind for kind in kinds.ALL if kind.name in names}


def is_snapshot(fields: Document) -> bool:
    return _OURS in fields.value


def origin_of(fields: Document) -> Origin | None:
    return validated(_Header, fields.child(_OURS)).cluster if _OURS in fields.value else None


def kinds_withheld_in(fields: Document) -> dict[Kind, str]:
    reasons = validated(_Header, fields.child(_OURS)).withheld if _OURS in fields.value else {}
    return {kind: reasons[kind.name] for kind in kinds.ALL if kind.name in reasons}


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
