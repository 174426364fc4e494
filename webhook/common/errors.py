"""Errors in what a user gave us, and where they are."""

from collections.abc import Collection, Iterable
from pathlib import Path
from traceback import extract_tb
from typing import NamedTuple

from webhook.common.spelling import most_similar
from webhook.common.text import some_of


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


class NoClusterError(InputError):
    """Nothing names a cluster. That differs from a cluster that we cannot read."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suffix for an error message that names the closest known word, or nothing."""
    match = most_similar(word, known, at_least=0.7)
    return f"; did you mean {match}?" if match else ""


def unknown_name(what: str, name: str, known: Collection[str]) -> str:
    listing = f"; the {what}s are {some_of(sorted(known), limit=20)}" if known else ""
    return f"there is no {what} called {name}{did_you_mean(name, known) or listing}"


def internal_fault(error: BaseException) -> str:
    """A bug of our own in one line, with the last place in this package that it passed."""
    package, place = Path(__file__).parents[1], ""
    for frame in extract_tb(error.__traceback__):
        if (file := Path(frame.filename)).is_relative_to(package):
            place = f" ({file.relative_to(package.parent)}:{frame.lineno})"
    return f"{type(error).__name__}: {error}{place}"
