"""What the commands write: results to stdout, and all else to stderr."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NoReturn

import click

from webhook.common.errors import InputError, internal_fault
from webhook.common.text import printable, without_commands

if TYPE_CHECKING:
    from webhook.placement.notes import Note
    from webhook.results.verdict import Result


def show(text: str | bytes, *, err: bool = False) -> None:
    """A result. Bytes go as they are. Colour survives only on a terminal, without NO_COLOR."""
    color = (sys.stderr if err else sys.stdout).isatty() and not os.environ.get("NO_COLOR")
    if isinstance(text, str):
        text = without_commands(text if color else click.unstyle(text))
    click.echo(text, err=err, color=color)


def discard_unwritable_output() -> None:
    """Python flushes both streams as it exits. If that fails, it complains and exits with 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def tell(text: str) -> None:
    """Anything that is not a result."""
    click.echo(without_commands(printable(text)), err=True)


def tell_error(error: InputError, severity: str = "error") -> None:
    tell(f"{f'{error.location}: ' if error.location else ''}{severity}: {error.cause}")


def tell_notes(notes: Iterable["Note"]) -> None:
    for note in notes:
        place = f"{note.location}: " if note.location else ""
        tell(f"{place}{'warning' if note.is_warning else 'note'}: {note.message}")


def tell_fault(error: BaseException, where: str = "") -> None:
    tell(f"internal error{where}: {internal_fault(error)}")


def conclude(results: Sequence["Result"], errors: Sequence[InputError]) -> NoReturn:
    """Tells of any fault of ours, and exits: with 1 for a denial, else with 2 for any error."""
    faults = dict(fault for result in results for fault in result.faults)
    for where, error in faults.items():
        tell_fault(error, f" in {where}")
    denied = any(result.verdict == "deny" for result in results)
    raise SystemExit(1 if denied else 2 if errors or faults else 0)
