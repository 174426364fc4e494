"""Bytes from a file or a pipe, and the text that they hold."""

import json
import sys
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

from webhook.common.errors import InputError, Location
from webhook.inputs.files.limits import MAX_FILE_BYTES, MIB

STDIN = "-"


def source_name(path: str) -> str:
    """What messages call the file."""
    return "<stdin>" if path == STDIN else path


def read_bytes(path: str) -> bytes:
    """The content of a file, or of standard input for `-`."""
    location = Location(source_name(path))
    if path == STDIN and sys.stdin is None:
        raise InputError("standard input is closed", location)
    too_large = InputError(f"larger than the limit of {MAX_FILE_BYTES // MIB} MiB", location)
    try:
        if path != STDIN and Path(path).stat().st_size > MAX_FILE_BYTES:
            raise too_large
        with nullcontext(sys.stdin.buffer) if path == STDIN else Path(path).open("rb") as file:
            # In pieces, because `read` takes as much memory at once as it is asked for.
            pieces = iter(lambda: file.read(MIB), b"")
            data = b"".join(islice(pieces, MAX_FILE_BYTES // MIB + 1))
    except FileNotFoundError:
        raise InputError("no such file", location) from None
    except IsADirectoryError:
        raise InputError("this is a folder, and a file is needed", location) from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}", location) from None
    if len(data) > MAX_FILE_BYTES:
        raise too_large
    return data


def decode(data: bytes, source: str) -> str:
    """UTF-8, or the UTF-16 that PowerShell's `>` writes, with or without a byte order mark."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = f"this is not {error.encoding.upper()} text; save the file as UTF-8"
        raise InputError(cause, Location(source, line)) from None
