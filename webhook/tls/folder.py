"""The files of a certificate folder. They are named like the keys of a Kubernetes TLS Secret."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from webhook.common.errors import InputError, Location

CERTIFICATE = "tls.crt"
KEY = "tls.key"
AUTHORITIES = "ca.crt"
AUTHORITY_KEY = "ca.key"


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", Location(str(path))) from error


def has_files(folder: Path, files: Mapping[str, bytes]) -> bool:
    try:
        return all((folder / name).read_bytes() == content for name, content in files.items())
    except FileNotFoundError:
        return False


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replaces each file that differs, whole. Only the owner can read a key, at any moment."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            if not has_files(folder, {name: content}):
                _replace(folder / name, content)
    except OSError as error:
        cause = f"cannot write certificates here: {error.strerror}"
        raise InputError(cause, Location(str(folder))) from error


def _replace(path: Path, content: bytes) -> None:
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=path.suffix)
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        if path.suffix != ".key":
            draft.chmod(0o644)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
