"""The files in a folder."""

import os
from collections.abc import Sequence
from pathlib import Path

from webhook.common.errors import InputError, Location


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
