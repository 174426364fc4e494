"""The tables of `audit --verbose`: DaemonSets by groups of nodes, and overhead."""

from collections.abc import Iterator, Sequence

from webhook.report.audit_wording import (
    MOST_POOLS,
    OVERHEAD_HEADINGS,
    OVERHEAD_TITLE,
    overhead_rows,
)
from webhook.report.matrix import Matrix, state_words
from webhook.report.text.tables import fitted, marks_table
from webhook.results.audit import PoolOverhead


def matrix_table(matrix: Matrix) -> Iterator[str]:
    if not matrix.rows:
        return
    headings = [f"{fitted(group)} ({group.nodes.bit_count()})" for group in matrix.groups]
    rows = [
        (
            fitted(row.audited.daemon_set),
            [state_words(cell.state) for cell in row.cells],
            row.share,
        )
        for row in matrix.rows
    ]
    yield from marks_table(headings, rows)
    if matrix.is_coarse:
        yield "where a group's nodes differ, any gap among them is shown"


def overhead_table(overheads: Sequence[PoolOverhead]) -> Iterator[str]:
    if not overheads:
        return
    rows = [list(OVERHEAD_HEADINGS), *overhead_rows(overheads)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield f"{OVERHEAD_TITLE}:"
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()
    if hidden := len(overheads[MOST_POOLS:]):
        yield f"  and {hidden} more: see `-o json`"
