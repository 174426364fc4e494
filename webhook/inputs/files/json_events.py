"""JSON as the events of a YAML parser, so that one builder and one editor serve both.

Events are slow, so `json` decodes each item of a List whole. Only one in which it meets a
duplicate key, too many levels or a bad number is spelled out, for the builder to say where.
"""

import json
import math
import re
from collections.abc import Iterator
from json import JSONDecodeError
from typing import Any

import yaml

from webhook.common.errors import InputError, Location
from webhook.inputs.files.builder import Prebuilt
from webhook.inputs.files.limits import MAX_DEPTH, depth_of
from webhook.inputs.files.scalars import json_number

_SPACE = re.compile(r"[ \t\r\n]*")
_CLOSING = {"{": "}", "[": "]"}
_STARTS = {"{": yaml.MappingStartEvent, "[": yaml.SequenceStartEvent}
_ENDS = {"}": yaml.MappingEndEvent, "]": yaml.SequenceEndEvent}


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) != len(pairs):
        raise ValueError("duplicate key")
    return mapping


def _finite(text: str) -> int | float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return json_number(number)


_decode = json.JSONDecoder(
    object_pairs_hook=_without_duplicates, parse_float=_finite, parse_constant=_finite
).raw_decode


class JsonParser:
    """One or more concatenated values. Bad syntax raises JSONDecodeError."""

    def __init__(self, text: str, source: str, line: int = 0) -> None:
        self._text, self._source = text, source
        self._mark = yaml.Mark(source, 0, line, 0, None, 0)
        self._pass(0)

    def events(self, *, prebuild: bool = False) -> Iterator[Any]:
        unclosed: list[str] = []
        while unclosed or self._next:
            key = None
            if unclosed and unclosed[-1] == "}":
                if self._next != '"':
                    raise JSONDecodeError("Expecting a quoted key", self._text, self._mark.index)
                yield (key := self._scalar())
                self._take(":")
            depth = len(unclosed)
            is_split = depth == 0 or (depth == 1 and key is not None and key.value == "items")
            if (opening := self._next) not in _CLOSING:
                yield self._scalar()
            elif prebuild and not is_split and depth <= 2 and (whole := self._prebuilt(depth)):
                yield whole
            else:
                yield _STARTS[opening](None, None, True, *self._take(opening), flow_style=True)
                unclosed.append(_CLOSING[opening])
                if self._next != unclosed[-1]:
                    continue
            while unclosed and self._next == unclosed[-1]:
                yield _ENDS[self._next](*self._take(unclosed.pop()))
            if unclosed:
                self._take(",")
            else:
                yield yaml.DocumentEndEvent(self._mark, self._mark)

    def _scalar(self) -> yaml.ScalarEvent:
        try:
            value, end = _decode(self._text, self._mark.index)
        except JSONDecodeError:
            raise
        except ValueError:
            cause = "this value holds a number that Kubernetes cannot represent"
            raise InputError(cause, Location(self._source, self._mark.line + 1)) from None
        quote = '"' if isinstance(value, str) else None
        text = value if quote else self._text[self._mark.index : end]
        return yaml.ScalarEvent(None, None, (True, True), text, *self._pass(end), style=quote)

    def _prebuilt(self, depth: int) -> Prebuilt | None:
        text, start, line = self._text, self._mark.index, self._mark.line
        try:
            value, end = _decode(text, start)
        except JSONDecodeError:
            raise
        except (ValueError, RecursionError):
            return None
        brackets = text.count("{", start, end) + text.count("[", start, end)
        if depth + brackets > MAX_DEPTH and depth + depth_of(value) > MAX_DEPTH:
            return None
        self._pass(end)
        return Prebuilt(value, line, lambda: JsonParser(text[start:end], "", line).events())

    def _take(self, character: str) -> tuple[yaml.Mark, yaml.Mark]:
        if self._next != character:
            raise JSONDecodeError(f"Expecting '{character}'", self._text, self._mark.index)
        return self._pass(self._mark.index + 1)

    def _pass(self, end: int) -> tuple[yaml.Mark, yaml.Mark]:
        """Moves on to the next token, and gives the start and end of what it has passed."""
        start, space = self._mark, _SPACE.match(self._text, end)
        index = space.end() if space else end
        line = start.line + self._text.count("\n", start.index, index)
        self._mark = yaml.Mark(self._source, index, line, 0, None, 0)
        self._next = self._text[index : index + 1]
        return start, yaml.Mark(self._source, end, line, 0, None, 0)
