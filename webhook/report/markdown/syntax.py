"""Users' text goes into code spans and fences, where nothing becomes a link, a tag or a mention."""

import re
from collections.abc import Iterable, Sequence

from webhook.common.text import printable, without_commands


def code(text: object) -> str:
    shown = without_commands(printable(str(text)))
    ticks = _more_backticks_than_in(shown, 1)
    return f"{ticks} {shown} {ticks}" if "`" in shown or not shown else f"`{shown}`"


def fenced(lines: Iterable[str]) -> str:
    text = without_commands("\n".join(map(printable, lines)))
    fence = _more_backticks_than_in(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Empty if there are no rows."""
    lines = [_row(row) for row in rows]
    return "\n".join([_row(headings), "|---" * len(headings) + "|", *lines]) if lines else ""


def _row(cells: Sequence[object]) -> str:
    # Parsers disagree on whether `\\|` ends a cell, so no backslash is left before a bar.
    escaped = (str(cell).replace("\\|", "\\ |").replace("|", "\\|") for cell in cells)
    return f"| {' | '.join(escaped)} |"


def _more_backticks_than_in(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
