"""The terminal's table of DaemonSets by clusters, and the table of marks that it can shrink to."""

from collections.abc import Iterator, Sequence

from click import style

from webhook.common.text import printable, shortened
from webhook.report.verdicts import cluster_rows
from webhook.results.report import Report

_WIDEST = 120
_LONGEST_NAME = 72
_MARKS = {
    "denied": ("X", "red"),
    "unchecked": ("?", "magenta"),
    "warned": ("!", "yellow"),
    "ok": ("+", "green"),
    "not there": (".", "bright_black"),
    "covered": ("+", "green"),
    "missed": ("X", "red"),
    "blocked": ("!", "yellow"),
    "unwanted": ("?", "magenta"),
    "not ready": ("v", "red"),
    "waiting": ("~", "blue"),
    "not expected": (".", "bright_black"),
}


def cluster_table(report: Report, *, if_missing: str) -> list[str]:
    clusters = [fitted(name) for name in report.clusters]
    rows = [(fitted(name), cells) for name, cells in cluster_rows(report, if_missing=if_missing)]
    if not rows:
        return []
    margin = max(len(name) for name, _ in rows) + 2
    widths = [
        max(len(cluster), *(len(str(cells[column])) for _, cells in rows)) + 2
        for column, cluster in enumerate(clusters)
    ]
    if margin + sum(widths) > _WIDEST:
        words = [(name, [cell.word for cell in cells], "") for name, cells in rows]
        return list(marks_table(clusters, words))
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


def marks_table(
    headings: Sequence[str], rows: Sequence[tuple[str, list[str], str]]
) -> Iterator[str]:
    """A row is a name, a word for each column, and what follows those. The headings form a
    staircase, so that a column is one character wide and keeps its name."""
    margin = max(len(name) for name, _, _ in rows) + 2
    used = {word for _, words, _ in rows for word in words}
    marks = {
        word: style(mark, fg=colour) for word, (mark, colour) in _MARKS.items() if word in used
    }
    for column, heading in enumerate(headings):
        yield f"{' ' * margin}{style('| ' * column, dim=True)}{heading}"
    for name, words, figure in rows:
        yield f"{name:<{margin}}{' '.join(marks[word] for word in words)}  {figure}".rstrip()
    yield " " * margin + "  ".join(f"{mark} {word}" for word, mark in marks.items())


def fitted(name: object) -> str:
    return shortened(printable(str(name)), _LONGEST_NAME)
