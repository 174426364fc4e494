"""JSON through the standard library's C decoder, an item at a time, with lines found on demand."""

import json
import math
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from json import JSONDecodeError
from typing import Any, NamedTuple

from webhook.common.errors import InputError, Location
from webhook.common.text import shortened
from webhook.inputs.files.document import Document, FieldPath, Part, Written
from webhook.inputs.files.limits import (
    MAX_DEPTH,
    MAX_UNREAD_DEPTH,
    TOO_DEEP,
    UNREAD_FIELD,
    UNREAD_FIELD_LEVEL,
    depth_of,
)
from webhook.inputs.files.scalars import json_number

_SPACE = re.compile(r"[ \t\r\n]*")
_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+"?)(?P<colon>\s*+:)?|[][{}]')


class _DuplicateKeyError(Exception):
    """The decoder's hook cannot see where it is, so the place is looked for afterwards."""


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) != len(pairs):
        raise _DuplicateKeyError
    return mapping


def _finite(text: str) -> int | float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return json_number(number)


_decode = json.JSONDecoder(
    object_pairs_hook=_mapping, parse_float=_finite, parse_constant=_finite
).raw_decode


def _after_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


class _Cursor:
    """Steps through the members of objects and arrays, and leaves their values to the decoder."""

    def __init__(self, text: str, position: int) -> None:
        self.text = text
        self.position = _after_space(text, position)

    def at(self, token: str) -> bool:
        return self.text.startswith(token, self.position)

    def value(self) -> Any:
        value, end = _decode(self.text, self.position)
        self.position = _after_space(self.text, end)
        return value

    def skip(self) -> None:
        """Pass a value of any depth that the API server allows, without building it."""
        if not self.at_container():
            self.value()
            return
        depth = 0
        for token in _TOKEN.finditer(self.text, self.position):
            if not token["string"]:
                depth += 1 if token[0] in "[{" else -1
            if depth > MAX_UNREAD_DEPTH:
                raise RecursionError
            if depth == 0:
                self.position = _after_space(self.text, token.end())
                return
        raise JSONDecodeError("Expecting value", self.text, len(self.text))

    def at_container(self) -> bool:
        return self.text.startswith(("{", "["), self.position)

    def members(self) -> Iterator[tuple[str | int, int]]:
        """Each key or index and where it starts. The caller reads its value before the next."""
        closer = "}" if self.at("{") else "]"
        self._take(self.text[self.position])
        index = 0
        while not self.at(closer):
            if index:
                self._take(",")
            start = self.position
            yield (self._key() if closer == "}" else index), start
            index += 1
        self._take(closer)

    def _key(self) -> str:
        if not self.at('"'):
            raise JSONDecodeError("Expecting a key in double quotes", self.text, self.position)
        key: str = self.value()
        self._take(":")
        return key

    def _take(self, token: str) -> None:
        if not self.at(token):
            raise JSONDecodeError(f"Expecting '{token}'", self.text, self.position)
        self.position = _after_space(self.text, self.position + 1)


class _Start(NamedTuple):
    text: str
    position: int
    line: int

    def find(self, path: FieldPath) -> Written:
        cursor, found = _Cursor(self.text, self.position), self.position
        for step in path:
            if (start := _seek(cursor, step)) is None:
                break
            found = start
        return Written(self.line + self.text.count("\n", self.position, found))


def _seek(cursor: _Cursor, step: str | int) -> int | None:
    if cursor.at_container():
        for member, start in cursor.members():
            if member == step:
                return start
            cursor.skip()
    return None


def parse_json(text: str, source: str, *, split_lists: bool) -> Iterator[Part]:
    """The parts of one or more concatenated values. Bad syntax raises JSONDecodeError."""
    return _Reader(text, source).parts(split_lists)


class _Reader:
    def __init__(self, text: str, source: str) -> None:
        self._text = text
        self._source = source
        self._cursor = _Cursor(text, 0)
        self._latest = _Start(text, 0, 1)

    def parts(self, split_lists: bool) -> Iterator[Part]:
        while self._cursor.position < len(self._text):
            start = self._here()
            if split_lists and self._cursor.at("{"):
                last = yield from self._split(start)
                yield last
            elif (value := self._value(depth=0)) is not None:
                yield Part("whole", Document(value, self._source, start))

    def _split(self, start: _Start) -> Generator[Part, None, Part]:
        fields: dict[str | int, Any] = {}
        is_list = False
        for key, _ in self._cursor.members():
            if key in fields:
                raise self._duplicate_key(start.position)
            if key != "items" or not self._cursor.at("["):
                fields[key] = self._value(depth=1)
                continue
            yield Part("head", Document(dict(fields), self._source, start))
            fields[key], is_list = [], True
            for _ in self._cursor.members():
                item_start = self._here()
                if (item := self._value(depth=2)) is not None:
                    yield Part("item", Document(item, self._source, item_start))
        return Part("tail" if is_list else "whole", Document(fields, self._source, start))

    def _here(self) -> _Start:
        text, before, line = self._latest
        position = self._cursor.position
        self._latest = _Start(text, position, line + text.count("\n", before, position))
        return self._latest

    def _value(self, depth: int) -> Any:
        start = self._cursor.position
        try:
            return self._value_within_limit(depth)
        except JSONDecodeError:
            raise
        except _DuplicateKeyError:
            raise self._duplicate_key(start) from None
        except RecursionError:
            raise InputError(TOO_DEEP, self._location(start)) from None
        except ValueError:
            cause = "this value holds a number that Kubernetes cannot represent"
            raise InputError(cause, self._location(start)) from None

    def _value_within_limit(self, depth: int) -> Any:
        cursor, text, start = self._cursor, self._text, self._cursor.position
        with suppress(RecursionError):
            value = cursor.value()
            end = cursor.position
            brackets = text.count("{", start, end) + text.count("[", start, end)
            if depth + brackets <= MAX_DEPTH or depth + depth_of(value) <= MAX_DEPTH:
                return value
        if depth >= UNREAD_FIELD_LEVEL:
            raise RecursionError
        # Too deep somewhere. Go through it again, to see if that is only in the unread field.
        cursor.position = start
        pairs: list[tuple[Any, Any]] = []
        for key, _ in cursor.members():
            if key == UNREAD_FIELD:
                cursor.skip()
            else:
                pairs.append((key, self._value_within_limit(depth + 1)))
        return _mapping(pairs) if text[start] == "{" else [item for _, item in pairs]

    def _duplicate_key(self, start: int) -> InputError:
        open_objects: list[dict[str, int]] = []
        for token in _TOKEN.finditer(self._text, start):
            if token[0] == "{":
                open_objects.append({})
            elif token[0] == "}":
                open_objects.pop()
            elif token["colon"]:
                key = json.loads(token["string"])
                first = open_objects[-1].setdefault(key, token.start())
                if first != token.start():
                    first_line = self._location(first).line
                    cause = f"duplicate key {shortened(key, 80)}, first on line {first_line}"
                    return InputError(cause, self._location(token.start()))
        return InputError("duplicate key", self._location(start))

    def _location(self, position: int) -> Location:
        return Location(self._source, self._text.count("\n", 0, position) + 1)
