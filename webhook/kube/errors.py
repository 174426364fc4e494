"""Errors in what a user gave us, and where they are."""

from collections.abc import Iterable
from typing import NamedTuple


class Location(NamedTuple):
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class InputError(Exception):
    """Bad input. The command line prints it without a traceback and exits with 2."""

    def __init__(self, cause: str, location: Location | None = None) -> None:
        super().__init__(f"{location}: {cause}" if location else cause)
        self.cause = cause
        self.location = location


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suffix for an error message that names the closest known word, or nothing."""
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    matches = get_close_matches(word[:300].lower(), by_lower_case, n=1, cutoff=0.7)
    return f"; did you mean {by_lower_case[matches[0]]}?" if matches else ""
