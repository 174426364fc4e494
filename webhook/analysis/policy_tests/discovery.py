"""Finds the test files among policies, manifests and snapshots."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from webhook.common.errors import InputError, Location
from webhook.inputs.files.disk import decode, files_under, read_bytes

_CASES = re.compile(r"^cases *:", re.MULTILINE)


def find_tests(paths: Sequence[str]) -> tuple[list[str], list[InputError]]:
    """Each file itself, and the tests in each folder and its subfolders, in name order."""
    files: list[str] = []
    errors: list[InputError] = []
    unreadable: list[InputError] = []
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for some names)
            files.append(path)
        elif tests := [str(file) for file in files_under(path, unreadable) if _is_test(file)]:
            files += tests
        else:
            errors.append(InputError("no tests found; name them *.test.yaml", Location(path)))
    if unreadable:
        raise unreadable[0]
    return list(dict.fromkeys(files)), errors


def _is_test(file: Path) -> bool:
    """Told without parsing, so that a test with broken YAML is reported rather than missed."""
    if file.suffix not in (".yaml", ".yml"):
        return False
    if file.stem.endswith(".test"):
        return True
    return bool(_CASES.search(decode(read_bytes(str(file)), str(file))))
