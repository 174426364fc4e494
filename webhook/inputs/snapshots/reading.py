"""A cluster's state from files: our own snapshots, or what kubectl prints or dumps."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from webhook.common.errors import InputError, Location
from webhook.inputs.cloud_pools import cloud_pools_in
from webhook.inputs.files.documents import Document, read_objects
from webhook.inputs.files.encoding import STDIN, source_name
from webhook.inputs.identity import kind_of, refuse_lost_values
from webhook.inputs.snapshots import cluster_info
from webhook.inputs.snapshots.format import (
    Origin,
    kinds_listed_by,
    kinds_partial_in,
    kinds_withheld_in,
    origin_of,
)
from webhook.inputs.snapshots.state import USE_CLUSTER, State, StateBuilder
from webhook.kube import kinds
from webhook.kube.kinds import Kind
from webhook.placement.notes import Note

_HOW_TO_MAKE_ONE = "a snapshot comes from `daemonguard snapshot` or `kubectl get nodes -o yaml`"
_PARTIAL = (
    "this has the DaemonSets of some namespaces only, so the others, and all pods, are unknown; "
    "`kubectl cluster-info dump --all-namespaces --output-directory DIR` has them all"
)


def read_snapshots(paths: Sequence[str]) -> State:
    """A kind counts as listed if a file has an object of it, or says that there are none.

    The exception is a dump of some namespaces, and a snapshot that was made from one.
    """
    builder, partial, origins = StateBuilder(), [], []
    for path in paths:
        is_folder = path != STDIN and os.path.isdir(path)  # noqa: PTH112 (Path.is_dir may raise)
        contents = _read_folder(builder, path) if is_folder else _read_file(builder, path)
        builder.listed |= contents.found - contents.partial
        origins += contents.origins or [Origin()]
        if contents.partial:
            partial.append(path)
    if partial and kinds.DAEMON_SET not in builder.listed:
        location = Location(source_name(partial[0]))
        builder.warnings.append(Note("partial-dump", _PARTIAL, is_warning=True, location=location))
    builder.name, *others = dict.fromkeys(each.name for each in origins if each.name) or [None]
    if others:
        raise InputError(
            f"these snapshots are of two clusters, {builder.name} and {others[0]}; {USE_CLUSTER}"
        )
    # The data is as old as its oldest part, and of unknown age if any part is.
    if len(times := [each.taken_at for each in origins if each.taken_at]) == len(origins):
        builder.taken_at = min(times, default=None)
    return builder.build()


class _Contents(NamedTuple):
    found: set[Kind]
    partial: set[Kind]
    origins: list[Origin]


def _read_folder(builder: StateBuilder, path: str) -> _Contents:
    dump = cluster_info.dump_in(path)
    found = {kind for file in dump.files for kind in _read_file(builder, file).found}
    return _Contents(found, set(() if dump.has_all_namespaces else cluster_info.BY_NAMESPACE), [])


def _read_file(builder: StateBuilder, path: str) -> _Contents:
    contents, is_empty = _Contents(set(), set(), []), True
    list_kinds: set[str] = set()
    unread: list[Note] = []

    def on_list(fields: Document) -> None:
        list_kinds.add(str(fields.value.get("kind")))
        _note_list(builder, fields, contents)

    for document in read_objects(path, on_list):
        is_empty = False
        defined = cloud_pools_in(document)
        kind = kinds.NODE_POOL if defined else _kind(document)
        objects = defined.pools if defined else [document]
        unread += defined.notes if defined else ()
        refuse_lost_values(document, is_read=bool(kind and objects))
        if kind and objects:
            contents.found.add(kind)
            for one in objects:
                builder.add(kind, one)
    builder.warnings += unread
    if unread and not contents.found:
        raise InputError(unread[0].message, unread[0].location)
    if not contents.found:
        what = "is empty" if is_empty else "holds no kind that daemonguard reads"
        raise InputError(f"this file {what}; {_HOW_TO_MAKE_ONE}", Location(source_name(path)))
    if cluster_info.is_stream(list_kinds):
        contents.partial.update(cluster_info.BY_NAMESPACE)
    return contents


def _note_list(builder: StateBuilder, fields: Document, contents: _Contents) -> None:
    metadata = fields.value.get("metadata")
    if isinstance(metadata, dict) and metadata.get("continue"):
        cause = "this is one page of a longer list; `kubectl get ... -o yaml` fetches all of it"
        raise InputError(cause, fields.locate("metadata", "continue"))
    for kind, lacking in kinds_listed_by(fields).items():
        contents.found.add(kind)
        builder.uncaptured.update((kind, field) for field in lacking)
    contents.partial.update(kinds_partial_in(fields))
    contents.origins.append(origin_of(fields) or Origin())
    builder.unreadable |= kinds_withheld_in(fields)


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
