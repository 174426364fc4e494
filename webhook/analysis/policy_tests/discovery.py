"""Finds the test files among policies, manifests and snapshots."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from webhook.common.errors import InputError, Location
from webhook.inputs.files.encoding import decode, read_bytes

_CASES = re.compile(r"^cases *:", re.MULTILINE)


def find_tests(path: str) -> list[str]:
    """The file itself, or the tests in a folder and its subfolders, in name order."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for some names)
        return [path]
    return [str(file) for file in sorted(_yaml_files(path)) if _is_test(file)]


def _yaml_files(path: str) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"cannot be read: {error.strerror}", Location(error.filename))

    for folder, subfolders, names in os.walk(path, onerror=refuse):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        for name in names:
            if name.endswith((".yaml", ".yml")) and not name.startswith("."):
                yield Path(folder, name)


def _is_test(file: Path) -> bool:
    """Told without parsing, so that a test with broken YAML is reported rather than missed."""
    if file.stem.endswith(".test"):
        return True
    return bool(_CASES.search(decode(read_bytes(str(file)), str(file))))
