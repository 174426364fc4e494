"""A manifest file, with the fixes that are waiting to be written into it."""

import difflib
import json
import os
import re
import stat
from codecs import BOM_UTF8
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from webhook.common.atomic import replace_file
from webhook.common.errors import InputError, Location
from webhook.editing.splicing import UNUSUAL, UneditableError, spliced
from webhook.editing.steps import patched
from webhook.inputs.files.documents import Document, parse_objects, read_bytes
from webhook.inputs.files.encoding import STDIN, source_name
from webhook.report.fixes import json_patch
from webhook.results.verdict import Fix

_DOCUMENT_START = re.compile(rb"(?m)^(?=---\s)")


class EditedFile(NamedTuple):
    source: str
    original: bytes
    content: bytes

    @classmethod
    def open(cls, source: str, *, to_write: bool) -> "EditedFile":
        path = Path(os.path.realpath(source))
        is_stream = source in (source_name(STDIN), "/dev/stdin") or source.startswith("/dev/fd/")
        if is_stream or not path.is_file():
            raise UneditableError("it was read from standard input or a pipe")
        # `os.access` says yes to root, whatever the mode.
        is_writable = path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)
        if to_write and not is_writable:
            raise UneditableError("the file is read-only")
        content = read_bytes(source)
        if not json.detect_encoding(content).startswith("utf-8"):
            raise UneditableError("the file is not UTF-8")
        # This raises if a later document is broken.
        list(parse_objects(content, source))
        return cls(source, content, content)

    def with_fix(self, document: Document, fix: Fix) -> tuple["EditedFile", Document]:
        """Also gives the fixed object. Raises unless the text reads back as just that change."""
        # Only its own YAML document is parsed again, as a file may have hundreds.
        has_directives = re.search(rb"(?m)^%", self.content.removeprefix(BOM_UTF8))
        parts = [self.content] if has_directives else _DOCUMENT_START.split(self.content)
        own = next((at for at, it in enumerate(parts) if document.value in _values(it)), None)
        if own is None:
            raise UneditableError("the file has changed since it was read")
        values = list(_values(parts[own]))
        at = values.index(document.value)
        values[at] = patched(document.value, json_patch(fix))
        parts[own] = spliced(parts[own].decode(), at, document.value, values[at]).encode()
        if list(read_back := _values(parts[own])) != values:
            raise UneditableError(UNUSUAL)
        return self._replace(content=b"".join(parts)), document.with_value(read_back[at])

    def write(self) -> None:
        if read_bytes(self.source) != self.original:
            raise InputError("has changed since it was read", Location(self.source))
        replace_file(Path(self.source), [self.content])

    def diff(self) -> bytes:
        """For `git apply` or `patch -p1` in the current folder. Neither follows a link."""
        name = Path(os.path.relpath(os.path.realpath(self.source))).as_posix()
        before, after = BytesIO(self.original).readlines(), BytesIO(self.content).readlines()
        names = _in_header(f"a/{name}"), _in_header(f"b/{name}")
        return b"".join(
            line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
            for line in difflib.diff_bytes(difflib.unified_diff, before, after, *names)
        )


@lru_cache(maxsize=4096)
def _values(text: bytes) -> tuple[Any, ...]:
    """Empty if the text cannot be read."""
    try:
        return tuple(each.value for each in parse_objects(text, ""))
    except InputError:
        return ()


def _in_header(name: str) -> bytes:
    """As git quotes a name."""
    plain = os.fsencode(name)
    escaped = re.sub(rb'[\x00-\x1f\x7f"\\]', lambda found: b"\\%03o" % ord(found[0]), plain)
    return b'"%s"' % escaped if escaped != plain or b" " in plain else plain
