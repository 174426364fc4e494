"""Replaces a file whole, so that a failure leaves the old one as it was."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from webhook.common.errors import InputError, Location


def replace_file(file: Path, content: Iterable[bytes]) -> None:
    """A symbolic link is followed, and the mode and, if we may, the owner are kept."""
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
