"""Where each value of a YAML or JSON text starts and ends, in characters."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from json import JSONDecodeError
from typing import Any, NamedTuple

import yaml

from webhook.inputs.files.builder import yaml_events
from webhook.inputs.files.json_events import JsonParser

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
    """The objects, in the order of `read_objects`. Broken text has none."""
    try:
        roots = list(_roots(yaml_events(text), text))
    except yaml.YAMLError:
        # JSON that is not also YAML: values one after another, or escaped surrogate pairs.
        try:
            roots = list(_roots(JsonParser(text, "").events(), text))
        except JSONDecodeError:
            return []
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


def _roots(events: Iterable[Any], text: str) -> Iterator[Node]:
    anchors: dict[str | None, Node] = {}
    # Each mapping or list whose end is still to come, with its children so far.
    unclosed: list[tuple[Node, list[Node]]] = []
    for event in events:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.CollectionStartEvent):
            kind = dict if isinstance(event, yaml.MappingStartEvent) else list
            anchors[event.anchor] = Node(kind, start, end, is_flow=bool(event.flow_style))
            unclosed.append((anchors[event.anchor], []))
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            node, children = unclosed.pop()
            node.entries = list(_entries(node, children, text))
            # The parser ends a block after the comments that follow it.
            node.end = end if node.is_flow else children[-1].end
        elif isinstance(event, yaml.ScalarEvent):
            if event.style in ("|", ">"):
                end = _end_of_block_scalar(text[start:end], event.value) + start
            node = anchors[event.anchor] = Node(str, start, end, event.value, event.style or "")
        elif isinstance(event, yaml.AliasEvent):
            anchors[event.anchor].is_shared = True
            node = Node(str, start, end, "*", is_shared=True)
        else:
            continue
        if unclosed:
            unclosed[-1][1].append(node)
        else:
            yield node


def _entries(parent: Node, children: list[Node], text: str) -> Iterator[Entry]:
    if parent.kind is dict:
        for key, value in zip(children[::2], children[1::2], strict=True):
            yield Entry(key.start, key, value)
        return
    after = parent.start
    for item in children:
        dash = None if parent.is_flow else _DASH.match(text, after)
        yield Entry(dash.start(1) if dash else item.start, None, item)
        after = item.end


def _end_of_block_scalar(written: str, value: str) -> int:
    """Before its last line break. Blank lines after it count only if its value keeps them."""
    if value.endswith("\n\n"):
        return len(written.removesuffix("\n").removesuffix("\r"))
    return len(written.rstrip())
