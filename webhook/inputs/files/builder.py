"""Values, and the lines that they stand on, built from a parser's events.

PyYAML's own loaders read scalars differently from kubectl, lose line numbers, hide duplicate
keys, follow aliases without bound, recurse, and are ten times slower.

No error quotes the text: while it is parsed, we cannot know whether it is a Secret.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

import yaml
from yaml.events import (
    AliasEvent,
    DocumentEndEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from webhook.common.errors import InputError, Location
from webhook.common.memo import lazy
from webhook.inputs.files import limits
from webhook.inputs.files.document import Document, DuplicateKey, Lines
from webhook.inputs.files.scalars import key_text, plain_value, tagged_value
from webhook.inputs.files.syntax_errors import yaml_error, yaml_syntax_error

_MERGE = object()
_MERGE_TAG = "tag:yaml.org,2002:merge"


class Part(NamedTuple):
    """Asked to split lists, the builder never holds all the `items` of one.

    A list then comes as its `head` (the fields before `items`), each `item`, and its `tail` (all
    its fields, with `items` empty). Anything else is one `whole`.
    """

    role: Literal["whole", "head", "item", "tail"]
    document: Document


class Prebuilt:
    """An event that stands for a whole value. Its own events are read if a message needs a line."""

    def __init__(self, value: Any, line: int, events: Callable[[], Iterable[Any]]) -> None:
        self.value, self.line, self._events = value, line, events

    @lazy
    def detail(self) -> Any:
        (part,) = Builder("", "", split_lists=False).parts(self._events())
        return part.document.written()[1]


class _Anchored(NamedTuple):
    value: Any
    detail: Any
    characters: int


class _Open:
    """A mapping or list whose end has not been read yet."""

    def __init__(self, start: Any, aliased_before: int) -> None:
        is_mapping = type(start) is MappingStartEvent
        self.value: Any = {} if is_mapping else []
        self.detail: Any = {} if is_mapping else []
        self.start = start
        self.aliased_before = aliased_before
        self.key: Any = None
        self.key_line = 0
        self.repeats = False
        self.merged: set[str] = set()


def yaml_events(text: str) -> Iterator[Any]:
    return iter(yaml.CBaseLoader(text).get_event, None)


def parse_yaml(text: str, source: str, *, split_lists: bool) -> Iterator[Part]:
    builder = Builder(text, source, split_lists=split_lists)
    try:
        yield from builder.parts(yaml_events(text))
    except yaml.YAMLError as error:
        raise yaml_syntax_error(error, text, source) from None
    except ValueError as error:
        raise yaml_error(str(error), text, Location(source, builder.line)) from None


class Builder:
    """Keeps its own stack, so that depth is bounded by our limit and not by Python's."""

    def __init__(self, text: str, source: str, *, split_lists: bool) -> None:
        self.line = 1
        self._text = text
        self._source = source
        self._split_lists = split_lists
        self._stack: list[_Open] = []
        self._anchors: dict[str, _Anchored] = {}
        self._aliased = 0
        self._items: _Open | None = None
        self._has_duplicates = False
        self._previous_end = 0
        self._comments = ""

    def parts(self, events: Iterable[Any]) -> Iterator[Part]:
        stack = self._stack
        for event in events:
            kind = type(event)
            if kind is ScalarEvent:
                value, detail = self._scalar(event)
            elif kind is MappingStartEvent or kind is SequenceStartEvent:
                if self._open(event):
                    yield self._head()
                continue
            elif kind is MappingEndEvent or kind is SequenceEndEvent:
                value, detail = self._close(event)
            elif kind is AliasEvent:
                value, detail = self._alias(event)
            elif kind is Prebuilt:
                value, detail, self.line = event.value, event, event.line + 1
            else:
                if kind is DocumentEndEvent:
                    self._previous_end = event.end_mark.index
                    self._anchors.clear()
                    self._items = None
                    self._has_duplicates = False
                continue

            if stack and stack[-1] is not self._items:
                self._add(stack[-1], value, detail, event)
            elif value is not None:
                lines = Lines(self.line, detail, self._has_duplicates)
                document = Document(value, self._source, lines, (), self._comments)
                yield Part("item" if stack else "tail" if self._items else "whole", document)

    def _scalar(self, event: Any) -> tuple[Any, str | None]:
        self.line = event.start_mark.line + 1
        value = text = event.value
        if event.tag:
            value = tagged_value(text, event.tag)
        elif not event.style:
            value = plain_value(text)
        spelling = None if value is text else text
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, spelling, len(text))
        return value, spelling

    def _open(self, event: Any) -> bool:
        """Start a mapping or a list, and say whether it is the `items` to be split."""
        stack = self._stack
        if not stack:
            self._comments = self._text[self._previous_end : event.start_mark.index]
        stack.append(_Open(event, self._aliased))
        if len(stack) > limits.MAX_DEPTH and not self._may_go_deeper():
            raise InputError(limits.TOO_DEEP, Location(self._source, event.start_mark.line + 1))
        if len(stack) != 2 or not self._split_lists or stack[0].key != "items":
            return False
        if type(event) is not SequenceStartEvent or event.anchor or stack[0].repeats:
            return False
        self._items = stack[1]
        return True

    def _may_go_deeper(self) -> bool:
        keys = [parent.key for parent in self._stack[: limits.UNREAD_FIELD_LEVEL]]
        return limits.UNREAD_FIELD in keys and len(self._stack) <= limits.MAX_UNREAD_DEPTH

    def _head(self) -> Part:
        root = self._stack[0]
        lines = Lines(root.start.start_mark.line + 1, root.detail, self._has_duplicates)
        return Part("head", Document(dict(root.value), self._source, lines))

    def _close(self, event: Any) -> tuple[Any, Any]:
        closed = self._stack.pop()
        start = closed.start
        self.line = start.start_mark.line + 1
        if len(self._stack) >= limits.MAX_DEPTH:  # Only managedFields gets here.
            closed.value = closed.detail = None
        if start.anchor:
            written = event.end_mark.index - start.start_mark.index
            characters = written + self._aliased - closed.aliased_before
            self._anchors[start.anchor] = _Anchored(closed.value, closed.detail, characters)
        return closed.value, closed.detail

    def _alias(self, event: Any) -> tuple[Any, Any]:
        self.line = event.start_mark.line + 1
        if (anchored := self._anchors.get(event.anchor)) is None:
            raise ValueError(
                "this alias has no finished anchor before it in its document; "
                "text that starts with * needs quotes"
            )
        self._aliased += anchored.characters
        if self._aliased > limits.alias_allowance(self._text):
            raise ValueError(limits.TOO_ALIASED)
        if len(self._stack) + limits.depth_of(anchored.value) > limits.MAX_DEPTH:
            raise ValueError(limits.TOO_DEEP)
        return anchored.value, anchored.detail

    def _add(self, parent: _Open, value: Any, detail: Any, event: Any) -> None:
        key = parent.key
        if key is _MERGE:
            _merge(parent, value, detail)
            parent.key = None
        elif key is not None:
            if parent.repeats:
                self._note_duplicate(parent, value)
            parent.value[key] = value
            parent.detail[key] = (parent.key_line, detail)
            parent.key = None
        elif type(parent.value) is list:
            parent.value.append(value)
            parent.detail.append((self.line, detail))
        else:
            if type(value) is not str or value in parent.value or value == "<<":
                value = _unusual_key(parent, value, event)
            parent.key = value
            parent.key_line = self.line

    def _note_duplicate(self, parent: _Open, value: Any) -> None:
        key, parent.repeats = parent.key, False
        first_line, line = parent.detail[key][0], parent.key_line
        if key == "items" and self._items and parent is self._stack[0]:
            # The first items have been handed on, and cannot be taken back.
            raise DuplicateKey(line, first_line, key).error(self._source)
        if duplicate := DuplicateKey.of(key, (first_line, line), parent.value[key], value):
            parent.detail[duplicate] = (line, None)
            self._has_duplicates = True


def _unusual_key(parent: _Open, value: Any, event: Any) -> object:
    if isinstance(value, dict | list):
        raise ValueError("a key must be text, not a mapping or a list")
    if value == "<<" and type(event) is ScalarEvent:
        is_plain = not event.style and not event.tag
        if is_plain or event.tag == _MERGE_TAG:
            return _MERGE
    key = key_text(value)
    if key in parent.merged:
        parent.merged.remove(key)
    elif key in parent.value:
        parent.repeats = True
    return key


def _merge(parent: _Open, value: Any, detail: Any) -> None:
    """As in kubectl, and against the YAML specification, `<<` overrides the keys above it."""
    if not isinstance(value, list):
        value, detail = [value], [(0, detail)]
    for mapping, (_, lines) in zip(reversed(value), reversed(detail), strict=True):
        if not isinstance(mapping, dict):
            raise ValueError("<< needs a mapping or a list of mappings")
        parent.merged.update(key for key in mapping if key not in parent.value)
        parent.value.update(mapping)
        parent.detail.update(lines)
