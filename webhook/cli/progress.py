"""A progress display for long reads and audits. Only a terminal gets one."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from webhook.common.text import printable


@contextmanager
def progress(doing: str) -> Iterator[Callable[[str], None]]:
    """Shows what is being done, and for how long. It gives a function that changes the words."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task(printable(doing), total=None)
        yield lambda words: display.update(task, description=printable(words))
