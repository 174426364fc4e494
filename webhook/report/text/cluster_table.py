"""The table of DaemonSets by clusters, which ends a report on several."""

from collections.abc import Iterator, Sequence

from click import style

from webhook.common.text import printable, shortened
from webhook.report.cluster_table import Cell, cluster_rows
from webhook.results.verdict import Checked

_WIDEST = 120
_LONGEST_NAME = 72
_MARKS = {
    "denied": ("X", "red"),
    "unchecked": ("?", "magenta"),
    "warned": ("!", "yellow"),
    "ok": ("+", "green"),
    "not there": (".", "bright_black"),
}

Rows = Sequence[tuple[str, Sequence[Cell]]]


def cluster_table(checked: Checked, *, if_missing: str) -> list[str]:
    clusters = [_fitted(name) for name in checked.clusters]
    rows = [(_fitted(name), cells) for name, cells in cluster_rows(checked, if_missing=if_missing)]
    if not rows:
        return []
    margin = max(len(name) for name, _ in rows) + 2
    widths = [
        max(len(cluster), *(len(str(cells[at])) for _, cells in rows)) + 2
        for at, cluster in enumerate(clusters)
    ]
    if margin + sum(widths) > _WIDEST:
        return list(_as_marks(clusters, rows, margin))
    lines = [" " * margin + "".join(map(str.ljust, clusters, widths))]
    for name, cells in rows:
        padded = (
            style(str(cell), fg=_MARKS[cell.word][1]) + " " * (width - len(str(cell)))
            for cell, width in zip(cells, widths, strict=True)
        )
        lines.append(name.ljust(margin) + "".join(padded))
    if any(cell.share for _, cells in rows for cell in cells):
        lines.append(" " * margin + style("(nodes that would get a pod / all nodes)", dim=True))
    return [line.rstrip() for line in lines]


def _as_marks(clusters: Sequence[str], rows: Rows, margin: int) -> Iterator[str]:
    """Headings form a staircase, as in an audit's matrix."""
    marks = {word: style(mark, fg=colour) for word, (mark, colour) in _MARKS.items()}
    for column, cluster in enumerate(clusters):
        yield f"{' ' * margin}{style('| ' * column, dim=True)}{cluster}"
    for name, cells in rows:
        yield name.ljust(margin) + " ".join(marks[cell.word] for cell in cells)
    used = {cell.word for _, cells in rows for cell in cells}
    yield " " * margin + "  ".join(f"{mark} {it}" for it, mark in marks.items() if it in used)


def _fitted(name: str) -> str:
    return shortened(printable(name), _LONGEST_NAME)
