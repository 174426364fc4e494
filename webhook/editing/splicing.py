"""Changes objects of a YAML or JSON text, and no character that need not change."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

from webhook.editing.outline import Entry, Node, outline
from webhook.editing.spelling import Habits, block_entry, flow, flow_key, scalar
from webhook.editing.steps import Step, steps
from webhook.inputs.files.document import dotted
from webhook.inputs.files.documents import BYTE_ORDER_MARKS

_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_NEXT_LINE = re.compile(r"(?:\r\n|\r|\n)([ \t]*)[^\r\n]*")
_COMMA = re.compile(r"(?:\s++|#[^\r\n]*+)*+(,)[ \t]*")
_ENDS_LINE = re.compile(r"[ \t]*(,)?[ \t]*(#[^\r\n]*)?(?=[\r\n])")

UNUSUAL = "it is written in a way that cannot be edited safely"


class UneditableError(Exception):
    """Says why a fix cannot be written safely."""


class _Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


def spliced(text: str, changes: Mapping[int, tuple[Any, Any]]) -> tuple[str, dict[int, str]]:
    """The text in which the object at each position, now the first value, is the second.

    Also says why for each that could not be changed, and the text is then of no use. Even with
    no refusal, the caller must check that it parses to the new values.
    """
    refused = {}
    # The text is parsed once for the first step of every object, once for the second, and so on.
    for turn in zip_longest(*(steps(old, new) for old, new in changes.values())):
        bare = BYTE_ORDER_MARKS.sub("", text)
        objects, splices = outline(bare), []
        for position, step in zip(changes, turn, strict=True):
            try:
                if position >= len(objects):
                    raise UneditableError(UNUSUAL)
                if step and position not in refused:
                    splices += _Editor(bare, objects[position]).take(step)
            except UneditableError as why:
                refused[position] = str(why)
        text = _applied(text, splices)
    return text, refused


def _applied(text: str, splices: list[_Splice]) -> str:
    # The parser must not see byte order marks, so the splices' offsets leave them out.
    found = [index for run in BYTE_ORDER_MARKS.finditer(text) for index in range(*run.span())]
    marks = [index - earlier for earlier, index in enumerate(found)]
    pieces, done = list[str](), 0
    for start, end, added in sorted(splices):
        start += bisect_right(marks, start)
        pieces += (text[done:start], added)
        done = max(start, end + bisect_left(marks, end))
    return "".join([*pieces, text[done:]])


class _Editor:
    def __init__(self, text: str, root: Node) -> None:
        self._text, self._root = text, root
        line_break = _LINE_BREAK.search(text, root.start) or _LINE_BREAK.search(text)
        self._line_break = line_break[0] if line_break else "\n"

    def take(self, step: Step) -> list[_Splice]:
        # A chart's values may have such text for `tpl`, and are no template themselves.
        is_manifest = step.path[0] == "metadata" or step.path[:2] == ("spec", "template")
        if is_manifest and re.search(r"\{[{%]", self._text[self._root.start : self._root.end]):
            raise UneditableError("it looks like a template ({{ ... }})")
        *parents, last = step.path
        parent = self._root
        for depth in range(len(step.path)):
            at = parent.position(step.path[depth])
            if parent.is_shared or (
                at is None and (depth < len(parents) or step.action != "insert")
            ):
                field = dotted(step.path[: depth + (not parent.is_shared)]) or "the whole object"
                raise UneditableError(f"{field} is shared through a YAML anchor and alias")
            if at is not None and depth < len(parents):
                parent = parent.entries[at].value
        if step.action == "insert":
            return self._insert(parent, last, step.value)
        assert at is not None
        if step.action == "remove":
            return self._remove(parent, at)
        if parent.entries[at].value.is_shared:
            raise UneditableError(f"{dotted(step.path)} is shared through a YAML anchor and alias")
        return self._set(parent, parent.entries[at], last, step.value)

    def _set(self, parent: Node, entry: Entry, step: str | int, value: Any) -> list[_Splice]:
        old, habits = entry.value, self._habits()
        if old.entries and (value or entry.key is None):
            raise UneditableError(UNUSUAL)
        if old.entries and entry.key:
            return [_Splice(entry.key.end, old.end, f":{habits.space}{flow(value, None, habits)}")]
        if not value or not isinstance(value, dict | list):
            space = " " if old.start == old.end else ""
            return [_Splice(old.start, old.end, space + scalar(value, old, habits))]
        if parent.is_flow:
            lines = self._flow_lines(value, None, spread=self._starts_line(entry.start))
            return [_Splice(old.start, old.end, self._joined(lines, entry))]
        # `tolerations: []` becomes a block below its key, and a comment after it stays.
        _, *lines = block_entry(step, value, None, habits)
        start = entry.start + len(self._text[entry.start : old.start].rstrip())
        end = self._line_end(old.end)
        return [_Splice(start, end, self._joined([self._text[old.end : end], *lines], entry))]

    def _insert(self, parent: Node, step: str | int, value: Any) -> list[_Splice]:
        at = step if isinstance(step, int) else _place_for(step, parent)
        neighbour = parent.entries[max(at - 1, 0)]
        is_like = isinstance(step, int) or not isinstance(value, dict | list)
        like = neighbour.value if is_like else None
        if parent.is_flow:
            return self._insert_in_flow(parent, at, step, value, like)
        lines = block_entry(step, value, like, self._habits(parent))
        if at == 0:
            return [
                _Splice(neighbour.start, neighbour.start, self._joined([*lines, ""], neighbour))
            ]
        # Comments that are indented under the neighbour belong to it.
        end, margin = self._line_end(neighbour.value.end), len(self._margin(neighbour.start))
        while (line := _NEXT_LINE.match(self._text, end)) and len(line[1]) > margin:
            end = line.end()
        return [_Splice(end, end, self._joined(["", *lines], neighbour))]

    def _insert_in_flow(
        self, parent: Node, at: int, step: str | int, value: Any, like: Node | None
    ) -> list[_Splice]:
        neighbour, habits = parent.entries[max(at - 1, 0)], self._habits()
        own_line = self._starts_line(neighbour.start)
        is_spread = not (like and like.entries) or self._starts_line(like.entries[0].start)
        lines = self._flow_lines(value, like, spread=own_line and is_spread)
        if isinstance(step, str):
            lines[0] = flow_key(step, habits) + lines[0]
        new = self._joined(lines, neighbour)
        gap = self._joined(["", ""], neighbour) if own_line else habits.space
        end = neighbour.value.end
        if at == 0:
            return [_Splice(neighbour.start, neighbour.start, f"{new},{gap}")]
        if own_line and (rest := _ENDS_LINE.match(self._text, end)):
            added = f"{rest[0]}{gap}{new}," if rest[1] else f",{rest[0]}{gap}{new}"
            return [_Splice(end, rest.end(), added)]
        return [_Splice(end, end, f",{gap}{new}")]

    def _remove(self, parent: Node, at: int) -> list[_Splice]:
        entry, text = parent.entries[at], self._text
        end, own_line = entry.value.end, self._starts_line(entry.start)
        if not parent.is_flow:
            if own_line:
                return [self._lines_of(entry)]
            if at + 1 == len(parent.entries):
                raise UneditableError(UNUSUAL)
            # It shares its line with a dash, which the next entry takes over.
            following = parent.entries[at + 1].start
            between = text[self._line_end(end) : following]
            return [_Splice(entry.start, following, between.lstrip())]
        after = _COMMA.match(text, end)
        before = _COMMA.match(text, parent.entries[at - 1].value.end) if at else None
        comma = after or before
        assert comma
        if own_line and (rest := _ENDS_LINE.match(text, end)):
            return [self._lines_of(entry), *([] if rest[1] else [_Splice(*comma.span(1))])]
        return [_Splice(entry.start, end), _Splice(comma.start(1), comma.end())]

    def _lines_of(self, entry: Entry) -> _Splice:
        """With the line break before them, as the file may not end with one."""
        start = self._line_start(entry.start)
        start -= 2 if self._text.endswith("\r\n", 0, start) else 1
        return _Splice(start, self._line_end(entry.value.end))

    def _flow_lines(self, value: Any, like: Node | None, *, spread: bool) -> list[str]:
        habits = self._habits()
        line = flow(value, like, habits)
        if habits.is_json and spread:
            return json.dumps(json.loads(line), indent=habits.indent).split("\n")
        return [line]

    def _habits(self, near: Node | None = None) -> Habits:
        """Charts mix styles, so the lists `near` a change count first."""
        indent, list_indent, dash = "", None, "- "
        pending = [self._root, near or self._root]
        while pending and list_indent is None:
            for entry in pending.pop().entries:
                pending.append(value := entry.value)
                if entry.key and value.entries and self._starts_line(value.entries[0].start):
                    first = value.entries[0]
                    extra = self._margin(first.start)[len(self._margin(entry.start)) :]
                    if value.kind is dict:
                        indent = indent or extra
                    elif not value.is_flow and list_indent is None:
                        list_indent, written = extra, self._text[first.start : first.value.start]
                        dash = written if re.fullmatch("- +", written) else dash
        key, value = self._root.entries[0].key, self._root.entries[0].value
        assert key
        is_json = self._root.is_flow and key.style == '"'
        space = "" if is_json and value.start == key.end + 1 else " "
        return Habits(is_json, indent or "  ", list_indent or "", dash, space)

    def _joined(self, lines: list[str], entry: Entry) -> str:
        """With all lines but the first indented as far as the entry."""
        return (self._line_break + self._margin(entry.start)).join(lines)

    def _margin(self, index: int) -> str:
        return re.sub(r"\S", " ", self._text[self._line_start(index) : index])

    def _starts_line(self, index: int) -> bool:
        return not self._text[self._line_start(index) : index].strip()

    def _line_start(self, index: int) -> int:
        return self._text.rfind(self._line_break[-1], 0, index) + 1

    def _line_end(self, index: int) -> int:
        rest = _REST_OF_LINE.match(self._text, index)
        return rest.end() if rest else index


def _place_for(key: str, mapping: Node) -> int:
    """In order if the keys are sorted, and else last. Never first, where a dash may be."""
    keys = [entry.key.text for entry in mapping.entries if entry.key]
    return (keys == sorted(keys) and bisect_left(keys, key)) or len(keys)
