"""A progress display for reading a large cluster. Only a terminal gets one."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from webhook.kube.kinds import Kind


@contextmanager
def listing_progress() -> Iterator[Callable[[Kind, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), TextColumn("{task.description}"), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("connecting", total=None)
        yield lambda kind, count: display.update(
            task, description=f"reading {kind.plural}: {count:,}"
        )
