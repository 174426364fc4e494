"""DaemonSets by groups of nodes: what runs where. The page and the terminal show the same one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from webhook.common.globs import Globs
from webhook.common.text import some_of
from webhook.kube import well_known
from webhook.kube.taints import TaintPattern
from webhook.placement.bitsets import NodeSet, set_of, without
from webhook.placement.fleet import Fleet
from webhook.placement.pools.members import members_by_pool
from webhook.results.audit import Audit, Audited
from webhook.results.coverage import FAULTS, GAP_STATES, Coverage, NodeState
from webhook.results.verdict import WORST_FIRST

# More columns than this cannot be read at a glance.
MOST_GROUPS = 20

_LEAVING = Globs(well_known.LEAVING_TAINTS)
_MOST_TRAITS = 2
_LEGEND_ORDER: tuple[NodeState, ...] = ("covered", *FAULTS, "waiting", "not-expected")
# One node that waits must not hide a hundred that are covered; one that is missed must.
MOST_TELLING_FIRST: tuple[NodeState, ...] = (*FAULTS, "covered", "waiting", "not-expected")


class Group(NamedTuple):
    """Nodes that behave alike, with a name that their owners would recognise."""

    name: str
    # What tells it from the rest of its pools, if it is only a part of them.
    qualifier: str
    nodes: NodeSet
    # Every pool that has a node in it, the one with the most first.
    pools: Sequence[str]

    def __str__(self) -> str:
        return f"{self.name} [{self.qualifier}]" if self.qualifier else self.name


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
    groups = _groups_of(audit.fleet, audit.virtual_nodes, known) if audit.fleet and known else []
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


def _groups_of(fleet: Fleet, virtual: NodeSet, daemon_sets: Sequence[Coverage]) -> list[Group]:
    """In name order. Where exact groups would be too many, they are made coarser."""
    pools = members_by_pool(fleet, virtual)
    exact = [nodes for coverage in daemon_sets for nodes in coverage.states.values()]
    lasting = [
        nodes
        for coverage in daemon_sets
        for state, nodes in coverage.states.items()
        if state not in ("waiting", "covered", "not-ready")
    ]
    parts = _split(fleet, exact) or _split(fleet, lasting) or _by_pool(fleet, pools, lasting)
    parts.sort(key=lambda nodes: (-nodes.bit_count(), nodes))
    rest = parts[MOST_GROUPS - 1 :] if len(parts) > MOST_GROUPS else []
    groups = [_named(nodes, fleet, pools) for nodes in parts[: len(parts) - len(rest)]]
    groups.sort(key=lambda group: group.name)
    if rest:
        groups.append(Group("all other nodes", "", sum(rest), _pools_in(sum(rest), pools)))
    return groups


def _split(fleet: Fleet, sets: Iterable[NodeSet]) -> list[NodeSet]:
    """The fleet cut so that each part is inside or outside each set; none if that takes many."""
    parts = [fleet.everyone]
    for nodes in set(sets):
        parts = [half for part in parts for half in (part & nodes, without(part, nodes)) if half]
        if len(parts) > MOST_GROUPS:
            return []
    return parts


def _by_pool(fleet: Fleet, pools: dict[str, NodeSet], sets: Sequence[NodeSet]) -> list[NodeSet]:
    """Whole pools, joined where they look the same. Nodes of no pool go by platform and taints."""
    unpooled = defaultdict(list)
    for node in fleet.members(without(fleet.everyone, sum(pools.values()))):
        platform = node.labels.get(well_known.OS_LABEL), node.labels.get(well_known.ARCH_LABEL)
        taints = frozenset(taint.key for taint in node.taints)
        unpooled[platform, taints].append(fleet.positions[node.name])
    alike: dict[tuple[bool, ...], NodeSet] = defaultdict(int)
    for part in (*pools.values(), *map(set_of, unpooled.values())):
        alike[tuple(bool(part & nodes) for nodes in sets)] |= part
    return list(alike.values())


def _pools_in(nodes: NodeSet, pools: dict[str, NodeSet]) -> list[str]:
    names = [name for name, members in pools.items() if members & nodes]
    return sorted(names, key=lambda name: (-(pools[name] & nodes).bit_count(), name))


def _named(nodes: NodeSet, fleet: Fleet, pools: dict[str, NodeSet]) -> Group:
    names = _pools_in(nodes, pools)
    whole = sum(pools[name] for name in names)
    if nodes == fleet.everyone:
        return Group("all nodes", "", nodes, names)
    if not without(nodes, whole):
        return Group(some_of(names, limit=2), _telling(nodes, whole ^ nodes, fleet), nodes, names)
    traits = _telling(nodes, fleet.everyone ^ nodes, fleet)
    return Group(traits or some_of(fleet.names(nodes, 1), nodes.bit_count()), "", nodes, names)


def _telling(nodes: NodeSet, others: NodeSet, fleet: Fleet) -> str:
    """The few things that all of these nodes have, and the fewest of the others."""
    shared = [(text, having) for text, having in _traits(nodes, fleet) if nodes & having == nodes]
    chosen: list[str] = []
    while shared and others and len(chosen) < _MOST_TRAITS:
        text, having = min(shared, key=lambda trait: (trait[1] & others).bit_count())
        if having & others == others:
            break
        chosen.append(text)
        others &= having
    return ", ".join(chosen)


def _traits(nodes: NodeSet, fleet: Fleet) -> Iterator[tuple[str, NodeSet]]:
    """Those of the first node. Of two that tell as much, the earlier is the likelier reason."""
    node = next(fleet.members(nodes))
    for taint in node.taints:
        tainted = fleet.with_taint(TaintPattern(taint.key, None, None))
        yield _taint_words(taint.key), tainted
    for key, value in sorted(node.labels.items(), key=lambda label: (len(label[0]), label)):
        if key not in well_known.DEPRECATED_LABELS and not fleet.is_name(value):
            yield f"{_short(key)}={value}".removesuffix("="), fleet.with_label(key, value)
    yield node.name, fleet.named(node.name)


def _taint_words(key: str) -> str:
    if key in well_known.JOINING_TAINTS:
        return "joining"
    return "leaving" if key in _LEAVING else f"taint {_short(key)}"


def _short(key: str) -> str:
    return key.rpartition("/")[2]
