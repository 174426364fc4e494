"""Groups of nodes that behave alike, with names that their owners would recognise."""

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
from webhook.results.coverage import Coverage

# More columns than this cannot be read at a glance.
MOST_GROUPS = 20

_LEAVING = Globs(well_known.LEAVING_TAINTS)
_MOST_TRAITS = 2


class Group(NamedTuple):
    name: str
    # What tells it from the rest of its pools, if it is only a part of them.
    qualifier: str
    nodes: NodeSet
    # Every pool that has a node in it, the one with the most first.
    pools: Sequence[str]

    def __str__(self) -> str:
        return f"{self.name} [{self.qualifier}]" if self.qualifier else self.name


def groups_of(fleet: Fleet, virtual: NodeSet, daemon_sets: Sequence[Coverage]) -> list[Group]:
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
