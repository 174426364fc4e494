"""JSON from the API server, which may nest too deeply to parse, or take too much memory.

`managedFields` may nest 10,000 levels, and the parser stops at 200. Nothing that we read lies
deep, so a deep part is replaced by its digest: two documents still differ where they did.
"""

import hashlib
import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

KEPT_DEPTH = 100

# By `_parsed_size`, the costliest review of an object that etcd can store takes about 160 MB.
MAX_PARSED_BYTES = 192 * 2**20

# About what CPython spends on the thing that each mark begins. A string has two quotes.
_BYTES_BY_MARK = {b"{": 64, b"[": 88, b":": 120, b",": 24}
_BYTES_BY_QUOTE = 28
_ALWAYS_AFFORDABLE = MAX_PARSED_BYTES // 64
_SLICE = 2**18

_UP_TO_A_BRACKET = re.compile(
    rb'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+"|\{\}|\[\])*+(?:([\[{])|[\]}])', re.DOTALL
)


class TooCrowdedError(ValueError):
    """The document holds more values than memory allows."""


def parse_json(data: bytes | bytearray) -> Any:
    """The document's value. Raises ValueError, with the cause, when it has none."""
    if len(data) > _ALWAYS_AFFORDABLE and _parsed_size(data) > MAX_PARSED_BYTES:
        raise TooCrowdedError(f"it would take more than {MAX_PARSED_BYTES >> 20} MiB once parsed")
    try:
        return from_json(data, allow_inf_nan=False)
    except ValueError as error:
        if "recursion limit" not in str(error):
            raise
    return from_json(_pruned(data), allow_inf_nan=False)


def holds_more_than(limit: int, value: object) -> bool:
    """Whether a parsed value has more than `limit` values inside it, at any depth."""
    unopened = [value]
    while unopened:
        container = unopened.pop()
        if isinstance(container, dict | list):
            limit -= len(container)
            if limit < 0:
                return True
            unopened.extend(container.values() if isinstance(container, dict) else container)
    return False


def _pruned(data: bytes | bytearray) -> bytearray:
    # No view is kept in a variable: in a traceback it would stop the caller clearing `data`.
    kept = bytearray()
    depth = position = copied = 0
    while bracket := _UP_TO_A_BRACKET.match(data, position):
        position = bracket.end()
        if bracket.lastindex:
            depth += 1
            if depth == KEPT_DEPTH + 1:
                kept += memoryview(data)[copied : position - 1]
                copied = position - 1
        else:
            if depth == KEPT_DEPTH + 1:
                digest = hashlib.sha256(memoryview(data)[copied:position]).hexdigest()
                kept += f'"sha256:{digest}"'.encode()
                copied = position
            depth -= 1
            if depth <= 0:
                break
    if depth > KEPT_DEPTH:
        raise ValueError("a bracket is never closed")
    kept += memoryview(data)[copied:]
    return kept


def _parsed_size(data: bytes | bytearray) -> int:
    size = 0
    in_string = False
    for text in _without_escaped_quotes(data):
        pieces = text.split(b'"')
        marks = b"".join(pieces[in_string::2])
        # One wide character makes a whole string take four bytes a character.
        size += 4 * (len(text) - 5 * text.count(b"\\u"))
        size += _BYTES_BY_QUOTE * (len(pieces) - 1)
        size += sum(cost * marks.count(mark) for mark, cost in _BYTES_BY_MARK.items())
        if size > MAX_PARSED_BYTES:
            break
        in_string ^= len(pieces) % 2 == 0
    return size


def _without_escaped_quotes(data: bytes | bytearray) -> Iterator[bytes]:
    """The document in slices, so that measuring it takes little memory."""
    unfinished_escape = b""
    for start in range(0, len(data), _SLICE):
        text = (unfinished_escape + data[start : start + _SLICE]).replace(b"\\\\", b"_")
        unfinished_escape = b"\\" if text.endswith(b"\\") else b""
        yield text.replace(b'\\"', b"_")
