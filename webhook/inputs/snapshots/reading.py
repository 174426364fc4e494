"""A cluster's state from files: our own snapshots, or whatever `kubectl get` prints."""

from collections.abc import Sequence
from typing import Any

from webhook.common.errors import InputError, Location
from webhook.inputs.files.documents import Document, read_objects
from webhook.inputs.files.encoding import source_name
from webhook.inputs.files.validation import described
from webhook.inputs.identity import kind_of
from webhook.inputs.snapshots.format import kinds_listed_by
from webhook.inputs.snapshots.state import State, StateBuilder
from webhook.kube import kinds

_HOW_TO_MAKE_ONE = "a snapshot comes from `daemonguard snapshot` or `kubectl get nodes -o yaml`"


def read_snapshots(paths: Sequence[str], companions: Sequence[Document] = ()) -> State:
    """A kind counts as listed if a file has an object of it, or says that there are none."""
    builder = StateBuilder()
    for path in paths:
        _read_file(builder, path)
    return builder.build(companions)


def _read_file(builder: StateBuilder, path: str) -> None:
    is_empty = True

    def on_list(fields: Document) -> None:
        nonlocal is_empty
        is_empty = False
        _note_list(builder, fields)

    for document in read_objects(path, on_list):
        is_empty = False
        _add(builder, document)
    if is_empty:
        raise InputError(f"this file is empty; {_HOW_TO_MAKE_ONE}", Location(source_name(path)))


def _note_list(builder: StateBuilder, fields: Document) -> None:
    metadata = fields.value.get("metadata")
    if isinstance(metadata, dict) and metadata.get("continue"):
        cause = "this is one page of a longer list; `kubectl get ... -o yaml` fetches all of it"
        raise InputError(cause, fields.locate("metadata", "continue"))
    for kind, lacking in kinds_listed_by(fields).items():
        builder.listed.add(kind)
        builder.uncaptured.update((kind, field) for field in lacking)


def _add(builder: StateBuilder, document: Document) -> None:
    value = document.value
    if not isinstance(value, dict):
        found = described(value)
        raise document.error(f"expected a Kubernetes object, found {found}; {_HOW_TO_MAKE_ONE}")
    if value.get("kind"):
        kind = kind_of(document)
    elif _looks_like_a_node(value):
        kind = kinds.NODE
    else:
        raise document.error(f"this object has no kind; {_HOW_TO_MAKE_ONE}")
    if kind:
        builder.listed.add(kind)
        builder.add(kind, document)


def _looks_like_a_node(value: dict[str, Any]) -> bool:
    """Go programs that print a NodeList leave out every kind."""
    status = value.get("status")
    return isinstance(status, dict) and ("nodeInfo" in status or "allocatable" in status)
