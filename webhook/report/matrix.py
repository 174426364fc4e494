"""DaemonSets by groups of nodes: what runs where. The page and the terminal show the same one."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.report.groups import Group, groups_of
from webhook.results.audit import Audit, Audited
from webhook.results.coverage import FAULTS, GAP_STATES, Coverage, NodeState
from webhook.results.verdict import WORST_FIRST

_LEGEND_ORDER: tuple[NodeState, ...] = ("covered", *FAULTS, "waiting", "not-expected")
# One node that waits must not hide a hundred that are covered; one that is missed must.
MOST_TELLING_FIRST: tuple[NodeState, ...] = (*FAULTS, "covered", "waiting", "not-expected")


class Cell(NamedTuple):
    # The most telling state among the group's nodes, and how many are in it.
    state: NodeState
    nodes: int
    # It is a gap, and breaks no rule.
    is_allowed: bool = False


class Row(NamedTuple):
    audited: Audited
    coverage: Coverage
    cells: Sequence[Cell]

    @property
    def share(self) -> str:
        """As in `15/17`: of the expected nodes, those with no pod missed, blocked or not Ready."""
        return f"{self.coverage.served_count}/{self.coverage.expected.bit_count()}"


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
    def states(self) -> list[NodeState]:
        """Those that a legend must explain."""
        shown = {cell.state for row in self.rows for cell in row.cells}
        return [state for state in _LEGEND_ORDER if state in shown]


def matrix_of(audit: Audit) -> Matrix:
    placed = [(audited, audited.coverage) for audited in worst_first(audit) if audited.coverage]
    known = [coverage for _, coverage in placed]
    groups = groups_of(audit.fleet, audit.virtual_nodes, known) if audit.fleet and known else []
    rows = [
        Row(audited, coverage, [_cell(coverage, group) for group in groups])
        for audited, coverage in placed
    ]
    return Matrix(groups, rows)


def worst_first(audit: Audit) -> list[Audited]:
    return sorted(
        audit.daemon_sets,
        key=lambda audited: (WORST_FIRST.index(audited.result.verdict), not audited.has_gap),
    )


def state_words(state: NodeState) -> str:
    return state.replace("-", " ")


def _cell(coverage: Coverage, group: Group) -> Cell:
    """A gap that breaks a rule comes first, so that a harmless one does not hide it."""
    required = coverage.required & group.nodes
    shown = required or group.nodes
    state = next(state for state in MOST_TELLING_FIRST if coverage.states[state] & shown)
    count = (coverage.states[state] & group.nodes).bit_count()
    return Cell(state, count, state in GAP_STATES and not required)
