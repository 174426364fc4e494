"""The way in for every file: YAML or JSON in, documents that know their lines out."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from json import JSONDecodeError
from typing import Any

from webhook.common.errors import InputError
from webhook.inputs.files.builder import Builder, Part, parse_yaml
from webhook.inputs.files.disk import decode, read_bytes, source_name
from webhook.inputs.files.document import Document, DuplicateKey, members
from webhook.inputs.files.json_events import JsonParser
from webhook.inputs.files.limits import MIB
from webhook.inputs.files.syntax_errors import json_syntax_error, refuse_kubectl_text
from webhook.inputs.files.validation import validated

__all__ = [
    "Document",
    "parse_documents",
    "read_bytes",
    "read_documents",
    "read_objects",
    "validated",
]

ListListener = Callable[[Document], None]

_LIST_KEYS = ("apiVersion", "kind", "items")
# YAML lets each document of a stream start with this mark, as when files are joined with `cat`.
BYTE_ORDER_MARKS = re.compile("(?m)^\ufeff+")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


def parse_documents(data: bytes, source: str) -> Iterator[Document]:
    """Each document that is not empty. For our own formats, of which we read every part."""
    for _, document in _parse(decode(data, source), source, split_lists=False):
        document.refuse_duplicate_keys()
        yield document


def read_documents(path: str) -> Iterator[Document]:
    return parse_documents(read_bytes(path), source_name(path))


def read_objects(path: str, on_list: ListListener | None = None) -> Iterator[Document]:
    """Each document, with Lists replaced by their items, which are parsed one at a time.

    `on_list` is shown a List's own fields: those known before its items, then all of them.
    Duplicate keys are the caller's to refuse, as only it knows which objects are read.
    """
    return parse_objects(read_bytes(path), source_name(path), on_list)


def parse_objects(
    data: bytes, source: str, on_list: ListListener | None = None
) -> Iterator[Document]:
    refuse_kubectl_text(data, source)
    return _unwrapped(_parse(decode(data, source), source, split_lists=True), on_list)


def _objects_in(document: Document, on_list: ListListener | None) -> Iterator[Document]:
    """The document itself or, if it is a List or an array, the objects in it."""
    value = document.value
    if isinstance(value, list):
        for item in document.items():
            yield from _objects_in(item, on_list)
    elif _is_list(value):
        _refuse_merged_list(document)
        if on_list:
            on_list(document)
        for item in document.items("items"):
            yield from _objects_in(_typed(item, value), on_list)
    elif value is not None:
        yield document


def _parse(text: str, source: str, *, split_lists: bool) -> Iterator[Part]:
    if "\ufeff" in text:
        text = BYTE_ORDER_MARKS.sub("", text)
    if not _JSON_START.match(text):
        yield from parse_yaml(text, source, split_lists=split_lists)
        return
    done, events = 0, JsonParser(text, source).events(prebuild=True)
    try:
        for part in Builder(text, source, split_lists=split_lists).parts(events):
            yield part
            done += 1
    except JSONDecodeError as error:
        # YAML can start like JSON, and go on with a comment or `---`. A large dump never does.
        if len(text) > 8 * MIB:
            raise json_syntax_error(error, source) from None
        try:
            yield from islice(parse_yaml(text, source, split_lists=split_lists), done, None)
        except InputError:
            if error.doc.startswith("---", error.pos):
                raise
            raise json_syntax_error(error, source) from None


def _unwrapped(parts: Iterable[Part], on_list: ListListener | None) -> Iterator[Document]:
    fields: dict[str, Any] = {}
    untyped: list[Document] = []
    for role, document in parts:
        if role == "whole":
            yield from _objects_in(document, on_list)
        elif role != "item":
            fields = document.value
            if role == "tail":
                _refuse_merged_list(document)
            if on_list:
                on_list(document)
            for item in untyped:
                yield from _objects_in(_typed(item, fields), on_list)
            untyped = []
        elif "kind" in fields or (_has_kind(document.value) and not untyped):
            yield from _objects_in(_typed(document, fields), on_list)
        else:
            # Sorted keys put a typed list's kind after the items that depend on it.
            untyped.append(document)


def _refuse_merged_list(fields: Document) -> None:
    """A List's own fields say what its items are, so none of them may be lost."""
    _, detail = fields.written()
    for key, _ in members(detail):
        if isinstance(key, DuplicateKey) and key.key in _LIST_KEYS:
            raise key.error(fields.source)


def _is_list(value: Any) -> bool:
    if not isinstance(value, dict) or "items" not in value:
        return False
    items = value["items"]
    return isinstance(items, list) or (items is None and str(value.get("kind")).endswith("List"))


def _has_kind(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.get("kind"))


def _typed(item: Document, list_fields: dict[str, Any]) -> Document:
    """The API leaves kind and apiVersion off the items of a typed list, such as a NodeList."""
    if _has_kind(item.value) or not isinstance(item.value, dict):
        return item
    kind = list_fields.get("kind")
    if not isinstance(kind, str) or kind == "List" or not kind.endswith("List"):
        return item
    inherited = {"apiVersion": list_fields.get("apiVersion"), "kind": kind.removesuffix("List")}
    return item.with_value(item.value | inherited)
