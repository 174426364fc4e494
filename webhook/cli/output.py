"""What the commands write: results to stdout, and all else to stderr."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

import click

from webhook.common.errors import InputError, internal_fault
from webhook.common.text import printable, without_commands

if TYPE_CHECKING:
    from webhook.placement.notes import Note
    from webhook.results.report import Report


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


def tell_error(error: InputError) -> None:
    place = f"{error.location}: " if error.location else ""
    tell(f"{place}error: {error.cause}")


def tell_notes(notes: Iterable["Note"]) -> None:
    """Each is told right away, as the run may yet fail, and is kept for its report."""
    told = _told_notes()
    for note in notes:
        if note in told:
            continue
        told[note] = None
        place = f"{note.location}: " if note.location else ""
        tell(f"{place}{'warning' if note.is_warning else 'note'}: {note.message}")


def _told_notes() -> dict["Note", None]:
    notes: dict[Note, None] = click.get_current_context().meta.setdefault(f"{__name__}.notes", {})
    return notes


def tell_fault(error: BaseException, where: str = "") -> None:
    tell(f"internal error{where}: {internal_fault(error)}")


def present(
    report: "Report", render: Callable[["Report"], str | bytes], *, err: bool = False
) -> NoReturn:
    """Prints it with all the run's notes. Exits with 1 for a denial, else 2 for an error."""
    tell_notes(report.notes)
    for error in report.errors:
        tell_error(error)
    if text := render(report._replace(notes=list(_told_notes()))):
        show(text, err=err)
    faults = dict(fault for result in report.results for fault in result.faults)
    for where, fault in faults.items():
        tell_fault(fault, f" in {where}")
    is_denied = any(result.verdict == "deny" for result in report.results)
    raise SystemExit(1 if is_denied else 2 if report.errors or faults else 0)


@contextmanager
def progress(doing: str) -> Iterator[Callable[[str], None]]:
    """On a terminal, shows what is being done. It gives a function that changes the words."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task(printable(doing), total=None)
        yield lambda words: display.update(task, description=printable(words))
