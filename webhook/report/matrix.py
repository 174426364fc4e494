"""DaemonSets by groups of nodes: what runs where. The page and the terminal show the same one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from click import style

from webhook.analysis.audit.audit import Audit, Audited
from webhook.analysis.audit.node_states import FAULTS, NodeStates, State
from webhook.common.text import printable, shortened
from webhook.report.groups import Group, groups_of

_MARKS: dict[State, tuple[str, str]] = {
    "covered": ("+", "green"),
    "missed": ("X", "red"),
    "blocked": ("!", "yellow"),
    "unwanted": ("?", "magenta"),
    "waiting": ("~", "blue"),
    "not-expected": (".", "bright_black"),
}
# One node that waits must not hide a hundred that are covered; one that is missed must.
_MOST_TELLING_FIRST: tuple[State, ...] = (*FAULTS, "covered", "waiting", "not-expected")
_LONGEST_NAME = 72
_LONGEST_HEADING = 60


class Cell(NamedTuple):
    # The most telling state among the group's nodes, and how many are in it.
    state: State
    nodes: int


class Row(NamedTuple):
    audited: Audited
    node_states: NodeStates
    cells: Sequence[Cell]

    @property
    def share(self) -> str:
        """As in `15/17`: of the expected nodes, those that are covered and not blocked."""
        served = self.node_states.placed.covered ^ self.node_states.states["blocked"]
        return f"{served.bit_count()}/{self.node_states.expected.bit_count()}"


class Matrix(NamedTuple):
    groups: Sequence[Group]
    # Worst first. There are none if the nodes are unknown.
    rows: Sequence[Row]

    @property
    def is_coarse(self) -> bool:
        """Whether a cell holds for only some of its group's nodes."""
        sizes = [group.nodes.bit_count() for group in self.groups]
        return any([cell.nodes for cell in row.cells] != sizes for row in self.rows)

    @property
    def states(self) -> list[State]:
        """Those that a legend must explain."""
        shown = {cell.state for row in self.rows for cell in row.cells}
        return [state for state in _MARKS if state in shown]


def matrix_of(audit: Audit) -> Matrix:
    placed = [(each, each.node_states) for each in worst_first(audit) if each.node_states]
    presences = [node_states for _, node_states in placed]
    groups = groups_of(presences[0].placed.fleet, presences) if presences else []
    rows = [
        Row(audited, node_states, [_cell(node_states, group) for group in groups])
        for audited, node_states in placed
    ]
    return Matrix(groups, rows)


def worst_first(audit: Audit) -> list[Audited]:
    return sorted(
        audit.daemon_sets,
        key=lambda each: (["deny", "warn", "admit"].index(each.verdict.outcome), not has_gap(each)),
    )


def has_gap(audited: Audited) -> bool:
    node_states = audited.node_states
    return node_states is not None and any(node_states.states[state] for state in FAULTS)


def state_words(state: State) -> str:
    return state.replace("-", " ")


def _cell(node_states: NodeStates, group: Group) -> Cell:
    return next(
        Cell(state, common.bit_count())
        for state in _MOST_TELLING_FIRST
        if (common := node_states.states[state] & group.nodes)
    )


def matrix_lines(matrix: Matrix) -> Iterator[str]:
    """Headings form a staircase, so that a column is one character wide and keeps its name."""
    names = [
        shortened(printable(str(row.audited.daemon_set)), _LONGEST_NAME) for row in matrix.rows
    ]
    width = max(map(len, names)) + 2
    for column, group in enumerate(matrix.groups):
        heading = shortened(printable(str(group)), _LONGEST_HEADING)
        yield f"{' ' * width}{style('| ' * column, dim=True)}{heading} ({group.nodes.bit_count()})"
    for name, row in zip(names, matrix.rows, strict=True):
        marks = " ".join(_mark(cell.state) for cell in row.cells)
        yield f"{name:<{width}}{marks}  {row.share}"
    yield " " * width + "  ".join(f"{_mark(each)} {state_words(each)}" for each in matrix.states)
    if matrix.is_coarse:
        yield " " * width + "where a group's nodes differ, any gap among them is shown"


def _mark(state: State) -> str:
    mark, colour = _MARKS[state]
    return style(mark, fg=colour, bold=state in FAULTS)
