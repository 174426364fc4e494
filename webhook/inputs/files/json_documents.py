"""JSON, decoded by `json`. A List is decoded an item at a time, and lines are found on demand."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from json import JSONDecodeError
from typing import Any

from webhook.common.errors import InputError, Location
from webhook.common.memo import lazy
from webhook.inputs.files import limits
from webhook.inputs.files.document import Document, DuplicateKey, FieldPath, Part, Written
from webhook.inputs.files.scalars import json_number

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_SPACE = re.compile(r"[ \t\r\n]*")
TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+"?)(?P<key>\s*+:)?|[][{}]|[^][{}",\s]++')


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) != len(pairs):
        raise KeyError
    return mapping


def _finite(text: str) -> int | float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return json_number(number)


_decode = json.JSONDecoder(
    object_pairs_hook=_without_duplicates, parse_float=_finite, parse_constant=_finite
).raw_decode
_decode_keeping_last = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).raw_decode


class _Source:
    """Where a value starts. `json` keeps no lines, so the first message about it has to look."""

    def __init__(self, text: str, start: int, line: int) -> None:
        self.text, self.start, self.line = text, start, line
        self.has_duplicates = False

    def find(self, path: FieldPath) -> Written:
        while path and path not in self._lines:
            path = path[:-1]
        return Written(self._lines[path] if path else self.line)

    def duplicate_keys(self, path: FieldPath) -> Sequence[DuplicateKey]:
        return self._duplicates.get(path, ()) if self.has_duplicates else ()

    def tokens(self) -> Iterator[tuple[list[Any], re.Match[str], int]]:
        """Each token of the value, with the path of the field that it belongs to and its line."""
        path: list[Any] = []
        line, position = self.line, self.start
        for token in TOKEN.finditer(self.text, position):
            line += self.text.count("\n", position, token.start())
            position = token.start()
            if token[0] in "]}":
                path.pop()
            elif path and type(path[-1]) is int:
                path[-1] += 1
            elif path and token["key"]:
                with suppress(ValueError):
                    path[-1] = json.loads(token["string"])
            yield path, token, line
            if token[0] in "[{":
                path.append(-1 if token[0] == "[" else "")
            if not path:
                return

    @lazy
    def _lines(self) -> dict[FieldPath, int]:
        lines: dict[FieldPath, int] = {}
        for path, token, line in self.tokens():
            if token["key"] and self.has_duplicates:
                lines[tuple(path[: limits.MAX_DEPTH])] = line
            lines.setdefault(tuple(path[: limits.MAX_DEPTH]), line)
        return lines

    @lazy
    def _duplicates(self) -> dict[FieldPath, list[DuplicateKey]]:
        """Each is listed under the path of every value that holds it."""
        found: dict[FieldPath, list[DuplicateKey]] = {}
        # For the open mapping at each depth: each key's line, and where its value starts.
        seen: dict[int, dict[str, tuple[int, int]]] = {}
        for path, token, line in self.tokens():
            if token[0] == "{":
                seen[len(path) + 1] = {}
            elif token["key"] and limits.UNREAD_FIELD not in path[: limits.UNREAD_FIELD_LEVEL]:
                keys, key = seen[len(path)], path[-1]
                if key in keys:
                    first_line, start = keys[key]
                    values = self._value_at(start), self._value_at(token.end())
                    if duplicate := DuplicateKey.of(key, (first_line, line), *values):
                        for length in range(len(path)):
                            found.setdefault(tuple(path[:length]), []).append(duplicate)
                keys[key] = line, token.end()
        return found

    def _value_at(self, position: int) -> Any:
        try:
            return _decode_keeping_last(self.text, _after_space(self.text, position))[0]
        except (RecursionError, ValueError):
            return position  # Equal to no other value that we could not read.


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _decoded(text: str, start: int, source: _Source) -> tuple[Any, int]:
    try:
        return _decode(text, start)
    except KeyError:
        source.has_duplicates = True
        return _decode_keeping_last(text, start)


class JsonReader:
    """One or more concatenated values. Bad syntax raises JSONDecodeError."""

    def __init__(self, text: str, file: str) -> None:
        self._text, self._file = text, file
        self._latest = _Source(text, 0, 1)
        self._move_to(0)

    def parts(self, *, split_lists: bool) -> Iterator[Part]:
        while self._position < len(self._text):
            if split_lists and self._at("{"):
                yield from self._split()
            else:
                yield from self._part("whole", depth=0)

    def _split(self) -> Iterator[Part]:
        source, is_list = self._here(), False
        fields: dict[str, Any] = {}
        for _ in self._members("{", "}"):
            if not self._at('"'):
                raise JSONDecodeError("Expecting a quoted key", self._text, self._position)
            if (key := self._value(depth=1)) in fields:
                if key == "items" and is_list:
                    # The first items have been handed on, and cannot be taken back.
                    first_line = source.find(("items",)).line or source.line
                    raise DuplicateKey(self._latest.line, first_line, key).error(self._file)
                source.has_duplicates = True
            self._take(":")
            if key == "items" and self._at("["):
                yield Part("head", Document(dict(fields), self._file, source))
                fields[key], is_list = [], True
                for _ in self._members("[", "]"):
                    yield from self._part("item", depth=2)
            else:
                fields[key] = self._value(depth=1)
                source.has_duplicates |= self._latest.has_duplicates
        yield Part("tail" if is_list else "whole", Document(fields, self._file, source))

    def _part(self, role: Any, depth: int) -> Iterator[Part]:
        if (value := self._value(depth)) is not None:
            yield Part(role, Document(value, self._file, self._latest))

    def _value(self, depth: int) -> Any:
        source = self._here()
        try:
            value, end = self._decode_within_limit(source, depth)
        except JSONDecodeError:
            raise
        except ValueError:
            cause = "this value holds a number that Kubernetes cannot represent"
            lines = (line for _, token, line in source.tokens() if token[0] in _NOT_FINITE)
            raise InputError(cause, Location(self._file, next(lines, source.line))) from None
        self._move_to(end)
        return value

    def _decode_within_limit(self, source: _Source, depth: int) -> tuple[Any, int]:
        text, start, room = self._text, source.start, limits.MAX_DEPTH - depth
        with suppress(RecursionError):
            value, end = _decoded(text, start, source)
            brackets = text.count("{", start, end) + text.count("[", start, end)
            if brackets <= room or limits.depth_of(value) <= room:
                return value, end
        # Too deep. That is allowed inside managedFields, so try again with those emptied.
        kept, end = [], start
        for path, token, line in source.tokens():
            is_unread = limits.UNREAD_FIELD in path[: min(len(path) - 1, limits.UNREAD_FIELD_LEVEL)]
            if len(path) + (token[0] in "[{") > (limits.MAX_UNREAD_DEPTH if is_unread else room):
                raise InputError(limits.TOO_DEEP, Location(self._file, line))
            kept.append("" if is_unread else text[end : token.end()])
            end = token.end()
        try:
            return _decoded("".join(kept), 0, source)[0], end
        except JSONDecodeError as error:
            raise JSONDecodeError(error.msg, text, start) from None

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops at each member of an object or array, for the caller to read it."""
        self._take(opening)
        if not self._at(closing):
            yield
        while not self._at(closing):
            self._take(",")
            yield
        self._take(closing)

    def _here(self) -> _Source:
        lines = self._text.count("\n", self._latest.start, self._position)
        self._latest = _Source(self._text, self._position, self._latest.line + lines)
        return self._latest

    def _at(self, token: str) -> bool:
        return self._text.startswith(token, self._position)

    def _take(self, token: str) -> None:
        if not self._at(token):
            raise JSONDecodeError(f"Expecting '{token}'", self._text, self._position)
        self._move_to(self._position + 1)

    def _move_to(self, position: int) -> None:
        self._position = _after_space(self._text, position)
