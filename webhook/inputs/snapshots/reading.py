"""A cluster's state from files: our own snapshots, or what kubectl prints or dumps."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from webhook.common.errors import InputError, Location
from webhook.inputs.cloud_pools import cloud_pools_in
from webhook.inputs.cloud_pools.clusters import PoolOwners
from webhook.inputs.files.disk import STDIN, source_name
from webhook.inputs.files.documents import Document, read_objects
from webhook.inputs.objects import kind_of, refuse_lost_values
from webhook.inputs.snapshots.format import Header, header_of, is_snapshot
from webhook.inputs.snapshots.state import USE_CLUSTER, State, StateBuilder
from webhook.kube import kinds
from webhook.kube.kinds import Kind
from webhook.kube.raw import field_at
from webhook.placement.notes import Note

_HOW_TO_MAKE_ONE = "a snapshot comes from `daemonguard snapshot` or `kubectl get nodes -o yaml`"
_PARTIAL = (
    "this has the DaemonSets of some namespaces only, so the others, and all pods, are unknown; "
    "`kubectl cluster-info dump --all-namespaces --output-directory DIR` has them all"
)

# Of the kinds that we read, `kubectl cluster-info dump` writes these one namespace at a time.
_BY_NAMESPACE = frozenset((kinds.DAEMON_SET, kinds.EVENT, kinds.POD))

# Every cluster has these. A dump with the last two was made with --all-namespaces.
_BUILT_IN_NAMESPACES = frozenset(("default", "kube-system", "kube-node-lease", "kube-public"))


@dataclass(kw_only=True)
class _Contents:
    """What one file or folder tells of the cluster."""

    # It has objects of these kinds, or says that there are none.
    found: set[Kind] = field(default_factory=set)
    # Of these it has only some objects, and we cannot tell which are missing.
    partial: set[Kind] = field(default_factory=set)
    # Of these it has all the objects in some namespaces.
    only_in: dict[Kind, set[str]] = field(default_factory=dict)
    # A dump has none, and snapshots that were joined have several.
    headers: list[Header] = field(default_factory=list)
    # They wait until the cluster's name is known, as a file may define those of several.
    cloud_pools: list[Document] = field(default_factory=list)


def read_snapshots(paths: Sequence[str], cluster_name: str | None = None) -> State:
    builder = StateBuilder()
    parts = {path: _read(builder, path) for path in paths}
    everywhere: set[Kind] = set()
    for part in parts.values():
        builder.listed |= part.found - part.partial
        everywhere |= part.found - part.partial - part.only_in.keys()
    for part in parts.values():
        for kind in part.only_in.keys() - part.partial - everywhere:
            builder.only_in.setdefault(kind, set()).update(part.only_in[kind])
    partial = [path for path, part in parts.items() if part.partial]
    if partial and kinds.DAEMON_SET not in builder.listed:
        location = Location(source_name(partial[0]))
        builder.warnings.append(Note("partial-dump", _PARTIAL, is_warning=True, location=location))

    headers = [header for part in parts.values() for header in part.headers]
    names = dict.fromkeys(header.cluster_name for header in headers if header.cluster_name)
    builder.name, *others = names or [None]
    if others:
        raise InputError(
            f"these snapshots are of two clusters, {builder.name} and {others[0]}; {USE_CLUSTER}"
        )
    pools = [pool for part in parts.values() for pool in part.cloud_pools]
    owners = PoolOwners(pools, [name := cluster_name or builder.name])
    if error := owners.error():
        raise error
    builder.warnings += owners.notes()
    for pool in owners.of_cluster(name, pools):
        builder.add(kinds.NODE_POOL, pool)
    # The data is as old as its oldest part, and of unknown age if any part is.
    times = [header.taken_at for header in headers if header.taken_at]
    if len(times) == len(headers) and all(part.headers for part in parts.values()):
        builder.taken_at = min(times, default=None)
    return builder.build()


def _read(builder: StateBuilder, path: str) -> _Contents:
    if path == STDIN or not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir may raise)
        return _read_file(builder, path)
    return _read_dump_folder(builder, path)


def _read_file(builder: StateBuilder, path: str) -> _Contents:
    contents, is_empty = _Contents(), True
    list_kinds: set[str] = set()
    unread: list[Note] = []
    # By namespace, the kinds of its objects. None stands for any that we skip.
    namespaces: dict[str, set[Kind | None]] = {}

    def on_list(fields: Document) -> None:
        list_kinds.add(str(fields.value.get("kind")))
        _note_list(builder, fields, contents)

    for document in read_objects(path, on_list):
        is_empty = False
        if defined := cloud_pools_in(document):
            refuse_lost_values(document, is_read=bool(defined.pools))
            contents.found.update([kinds.NODE_POOL] if defined.pools else ())
            contents.cloud_pools += defined.pools
            unread += defined.notes
            continue
        kind = _kind(document)
        refuse_lost_values(document, is_read=kind is not None)
        if kind:
            contents.found.add(kind)
            builder.add(kind, document)
        if namespace := field_at(document.value, "metadata", "namespace"):
            namespaces.setdefault(str(namespace), set()).add(kind)
    builder.warnings += unread
    if unread and not contents.found:
        raise InputError(unread[0].message, unread[0].location)
    if not contents.found:
        what = "is empty" if is_empty else "holds no kind that daemonguard reads"
        raise InputError(f"this file {what}; {_HOW_TO_MAKE_ONE}", Location(source_name(path)))
    if list_kinds >= {"EventList", "ReplicationControllerList"}:  # as `cluster-info dump` prints
        contents.partial.update(_BY_NAMESPACE)
    if len(namespaces) == 1 and not contents.headers:  # as from `kubectl get` without -A
        ((namespace, its_kinds),) = namespaces.items()
        contents.only_in = {kind: {namespace} for kind in its_kinds if kind}
    return contents


def _note_list(builder: StateBuilder, fields: Document, contents: _Contents) -> None:
    if field_at(fields.value, "metadata", "continue"):
        cause = "this is one page of a longer list; `kubectl get ... -o yaml` fetches all of it"
        raise InputError(cause, fields.locate("metadata", "continue"))
    if not is_snapshot(fields):
        named = fields.value.get("apiVersion"), fields.value.get("kind")
        typed = (kind for kind in kinds.ALL if named == (kind.api_version, f"{kind.name}List"))
        contents.found.update(typed)
        return
    contents.headers.append(header := header_of(fields))
    for kind in kinds.ALL:
        if kind.name in header.listed:
            contents.found.add(kind)
            lacking = set(kind.later_fields).difference(header.later_fields.get(kind.name, ()))
            builder.uncaptured.update((kind, later_field) for later_field in lacking)
        if kind.name in header.only_in:
            contents.only_in[kind] = set(header.only_in[kind.name])
        if kind.name in header.partial:
            contents.partial.add(kind)
        if kind.name in header.withheld:
            builder.unreadable[kind] = header.withheld[kind.name]


def _kind(document: Document) -> Kind | None:
    value = document.value
    if not isinstance(value, dict):
        raise document.error(f"expected a Kubernetes object, found plain text; {_HOW_TO_MAKE_ONE}")
    if value.get("kind"):
        return kind_of(document)
    if _looks_like_a_node(value):
        return kinds.NODE
    raise document.error(f"this object has no kind; {_HOW_TO_MAKE_ONE}")


def _looks_like_a_node(value: dict[str, Any]) -> bool:
    """Go programs that print a NodeList leave out every kind."""
    status = value.get("status")
    return isinstance(status, dict) and ("nodeInfo" in status or "allocatable" in status)


def _read_dump_folder(builder: StateBuilder, folder: str) -> _Contents:
    """That of `kubectl cluster-info dump`: all nodes, and the lists of some namespaces."""
    root = Path(folder)
    try:
        nodes = _lists(root, kinds.NODE.plural)
        namespaces = [path for path in sorted(root.iterdir()) if path.is_dir()]
        daemon_sets, events, pods = (
            [file for namespace in namespaces for file in _lists(namespace, plural)]
            for plural in ("daemonsets", "events", "pods")
        )
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", Location(error.filename)) from None
    if not nodes:
        raise InputError(
            "this is a folder, and a file is needed; the folder of "
            "`kubectl cluster-info dump --output-directory` will do, but it has a nodes.json",
            Location(folder),
        )
    # A namespace's events are written first and its pods last, so this shows an interruption.
    finished = {file.parent.name for file in pods}
    begun = {file.parent.name for file in events}
    is_whole = finished >= _BUILT_IN_NAMESPACES | begun
    files = [*nodes, *daemon_sets, *events, *(pods if is_whole else ())]
    return _Contents(
        found={kind for file in files for kind in _read_file(builder, str(file)).found},
        partial=set(() if is_whole else _BY_NAMESPACE),
    )


def _lists(folder: Path, plural: str) -> list[Path]:
    files = (folder / f"{plural}{suffix}" for suffix in (".json", ".yaml"))
    return [file for file in files if file.is_file()]
