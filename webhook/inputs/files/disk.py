"""Files as bytes: read within a limit, found in folders, and replaced whole."""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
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


def files_under(folder: str, errors: list[InputError], exclude: Sequence[str] = ()) -> list[Path]:
    """In name order, without hidden ones. A folder that cannot be read is added to `errors`.

    Linked folders come after the real ones, so each folder is read once, and by its own name.
    """

    def note(error: OSError) -> None:
        errors.append(InputError(f"cannot be read: {error.strerror}", Location(error.filename)))

    def wanted(parent: str, names: list[str]) -> list[Path]:
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        return [path for path in paths if not is_excluded(path, exclude)]

    files, roots = [], [Path(folder)]
    # A link to a folder above would take in all that lies beside this one.
    seen = set(Path(folder).resolve().parents)
    for root in roots:
        for parent, subfolders, names in os.walk(root, onerror=note):
            if (real := Path(parent).resolve()) in seen:
                subfolders.clear()
                continue
            seen.add(real)
            children = wanted(parent, subfolders)
            subfolders[:] = [child.name for child in children]
            roots += filter(os.path.islink, children)
            files += wanted(parent, names)
    return sorted(files)


def is_excluded(path: Path, patterns: Sequence[str]) -> bool:
    """A pattern is matched from the end, so it fits the same file in another checkout."""
    return any(path.absolute().match(pattern) for pattern in patterns if Path(pattern).parts)


def replace_file(file: Path, content: Iterable[bytes]) -> None:
    """A failure leaves the old file as it was.

    A symbolic link is followed, and the mode and, if we may, the owner are kept.
    """
    try:
        if file.exists() and not file.is_file():  # a pipe or a device must stay what it is
            with file.open("wb") as stream:
                stream.writelines(content)
        else:
            _replace(Path(os.path.realpath(file)), content)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", Location(str(file))) from None


def _replace(target: Path, content: Iterable[bytes]) -> None:
    draft = target.with_name(f".daemonguard-{os.urandom(4).hex()}")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                with suppress(OSError, AttributeError):  # Windows has no chown.
                    shutil.chown(draft, target.stat().st_uid, target.stat().st_gid)
                shutil.copymode(target, draft)
            stream.writelines(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
