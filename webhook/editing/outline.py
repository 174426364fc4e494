"""Where each value of a YAML or JSON text starts and ends, in characters."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from webhook.inputs.files.json_documents import TOKEN
from webhook.inputs.files.yaml_parser import Parser

_DASH = re.compile(r"(?:\s++|#[^\r\n]*+|[&!]\S*+)*+(-)")


class Entry(NamedTuple):
    """A mapping's key and value, or a list's item. In a block list it starts at the dash."""

    start: int
    key: "Node | None"
    value: "Node"


@dataclass(eq=False)
class Node:
    # dict, list, or str for any scalar or alias.
    kind: type
    start: int
    end: int
    # A scalar's text, and its quote, `|` or `>`.
    text: str = ""
    style: str = ""
    is_flow: bool = False
    # It is an alias, or an alias repeats it.
    is_shared: bool = False
    entries: list[Entry] = field(default_factory=list)

    def position(self, step: str | int) -> int | None:
        """Of the entry with this key or index. Of a key written twice, the last one counts."""
        if isinstance(step, int):
            return step if step < len(self.entries) else None
        keys = [entry.key and entry.key.text for entry in self.entries]
        return max((index for index, key in enumerate(keys) if key == step), default=None)

    def get(self, step: str | int) -> "Node | None":
        at = self.position(step)
        return None if at is None else self.entries[at].value


def outline(text: str) -> list[Node]:
    """The objects, in the order of `read_objects`. Broken YAML has none."""
    try:
        roots = list(_yaml_roots(text))
    except yaml.YAMLError:
        if not text.lstrip().startswith(("{", "[")):
            return []
        # JSON that is not also YAML: values one after another, or escaped surrogate pairs.
        roots = list(_json_roots(text))
    return [node for root in roots for node in _objects_in(root)]


def _objects_in(node: Node) -> Iterator[Node]:
    items = node if node.kind is list else node.get("items")
    if items and (items.kind is list or _is_null(items)):
        for entry in items.entries:
            yield from _objects_in(entry.value)
    elif not _is_null(node):
        yield node


def _is_null(node: Node) -> bool:
    return node.kind is str and not node.style and node.text.lower() in ("", "~", "null")


class _Tree:
    """Nodes in the order of the text, put under their parents."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.open: list[Node] = []
        self._keys: dict[Node, Node] = {}

    def add(self, node: Node) -> Iterator[Node]:
        """Takes a finished node, and yields it if it is a root."""
        if not self.open:
            yield node
            return
        parent = self.open[-1]
        if parent.kind is list:
            after = parent.entries[-1].value.end if parent.entries else parent.start
            dash = None if parent.is_flow else _DASH.match(self._text, after)
            parent.entries.append(Entry(dash.start(1) if dash else node.start, None, node))
        elif key := self._keys.pop(parent, None):
            parent.entries.append(Entry(key.start, key, node))
        else:
            self._keys[parent] = node

    def close(self, end: int) -> Iterator[Node]:
        node = self.open.pop()
        # The parser ends a block after the comments that follow it.
        node.end = end if node.is_flow else node.entries[-1].value.end
        return self.add(node)


def _yaml_roots(text: str) -> Iterator[Node]:
    tree, anchors = _Tree(text), dict[str | None, Node]()
    event: Any
    for event in iter(Parser(text).get_event, None):
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            anchors[event.anchor].is_shared = True
            yield from tree.add(Node(str, start, end, "*", is_shared=True))
        elif isinstance(event, yaml.ScalarEvent):
            if event.style in ("|", ">"):
                end = _end_of_block_scalar(text[start:end], event.value) + start
            anchors[event.anchor] = Node(str, start, end, event.value, event.style or "")
            yield from tree.add(anchors[event.anchor])
        elif isinstance(event, yaml.CollectionStartEvent):
            kind = dict if isinstance(event, yaml.MappingStartEvent) else list
            anchors[event.anchor] = Node(kind, start, end, is_flow=bool(event.flow_style))
            tree.open.append(anchors[event.anchor])
        elif isinstance(event, yaml.CollectionEndEvent):
            yield from tree.close(end)


def _end_of_block_scalar(written: str, value: str) -> int:
    """Before its last line break. Blank lines after it count only if its value keeps them."""
    if value.endswith("\n\n"):
        return len(written.removesuffix("\n").removesuffix("\r"))
    return len(written.rstrip())


def _json_roots(text: str) -> Iterator[Node]:
    tree = _Tree(text)
    for token in TOKEN.finditer(text):
        if token["string"]:
            yield from tree.add(Node(str, *token.span("string"), json.loads(token["string"]), '"'))
        elif token[0] in "[{":
            tree.open.append(Node(list if token[0] == "[" else dict, *token.span(), is_flow=True))
        elif token[0] in "]}":
            yield from tree.close(token.end())
        else:
            yield from tree.add(Node(str, *token.span(), token[0]))
