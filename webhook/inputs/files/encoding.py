"""Bytes from a file or a pipe, and the text that they hold."""

import json
import os
import re
import sys
from pathlib import Path
from typing import BinaryIO

from webhook.common.errors import InputError, Location
from webhook.inputs.files.limits import MAX_FILE_BYTES, MIB

STDIN = "-"
# Files that were joined with `cat` have a mark at the start of each.
BYTE_ORDER_MARKS = re.compile("(?m)^\ufeff+")
_TOO_LARGE = f"larger than the limit of {MAX_FILE_BYTES // MIB} MiB"


def source_name(path: str) -> str:
    """What messages call the file."""
    return "<stdin>" if path == STDIN else path


def read_bytes(path: str) -> bytes:
    """The content of a file, or of standard input for `-`."""
    location = Location(source_name(path))
    try:
        if path == STDIN:
            if sys.stdin is None:
                raise InputError("standard input is closed", location)
            return _read_within_limit(sys.stdin.buffer, location)
        with Path(path).open("rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise InputError(_TOO_LARGE, location)
            return _read_within_limit(file, location)
    except FileNotFoundError:
        raise InputError("no such file", location) from None
    except IsADirectoryError:
        raise InputError("this is a folder, and a file is needed", location) from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}", location) from None


def decode(data: bytes, source: str) -> str:
    """UTF-8, or the UTF-16 that PowerShell's `>` writes, without byte order marks."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = f"this is not {error.encoding.upper()} text; save the file as UTF-8"
        raise InputError(cause, Location(source, line)) from None
    return BYTE_ORDER_MARKS.sub("", text) if "\ufeff" in text else text


def _read_within_limit(stream: BinaryIO, location: Location) -> bytes:
    chunks, size = [], 0
    while chunk := stream.read(8 * MIB):
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_FILE_BYTES:
            raise InputError(_TOO_LARGE, location)
    return b"".join(chunks)
