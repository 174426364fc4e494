"""A cluster's nodes, indexed so that a selector is a few ANDs and ORs."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from webhook.common.memo import Memo
from webhook.kube.labels import Requirement, as_int64
from webhook.kube.node import Node
from webhook.kube.taints import Taint
from webhook.kube.well_known import HOSTNAME_LABEL
from webhook.placement.bitsets import (
    NodeSet,
    Ranking,
    lowest_positions,
    positions_in,
    set_of,
    without,
)

# A set is as wide as the fleet, so one for each hostname would take memory by the square.
_RARE = 4
_PAUSES = 64


class _Census:
    """The positions of the nodes that have each name, label and taint."""

    def __init__(self) -> None:
        self.names: dict[str, int] = {}
        self.labels: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        self.taints: dict[tuple[str, str, str], tuple[Taint, list[int]]] = {}
        self.resources: set[str] = set()

    def add(self, position: int, node: Node) -> None:
        self.names[node.name] = position
        labels = self.labels
        for key, value in node.labels.items():
            labels[key][value].append(position)
        for taint in node.taints:
            group = self.taints.setdefault((taint.key, taint.value, taint.effect), (taint, []))[1]
            if position not in group[-1:]:
                group.append(position)
        self.resources.update(node.allocatable)


class Fleet:
    """Immutable. Of two nodes with one name, the later one counts."""

    def __init__(self, nodes: Iterable[Node], pause: Callable[[], None] = lambda: None) -> None:
        """`pause` is called about a hundred times, to let more urgent work run."""
        by_name = {node.name: node for node in nodes}
        self.nodes: tuple[Node, ...] = tuple(map(by_name.__getitem__, sorted(by_name)))
        self.everyone: NodeSet = (1 << len(self.nodes)) - 1
        self.memo = Memo()

        census = _Census()
        for position, node in enumerate(self.nodes):
            if position % (len(self.nodes) // _PAUSES + 1) == 0:
                pause()
            census.add(position, node)
        self.positions: dict[str, int] = census.names
        self._resources = census.resources

        self._labels: dict[str, dict[str, NodeSet | list[int]]] = {}
        self._keys: dict[str, NodeSet] = {}
        for number, (key, groups) in enumerate(census.labels.items()):
            if number < _PAUSES:
                pause()
            self._index_label(key, groups)

        self._taints = {
            key: (taint, set_of(at)) for key, (taint, at) in sorted(census.taints.items())
        }
        self.taints: tuple[tuple[Taint, NodeSet], ...] = tuple(self._taints.values())
        self._taints_by_key: dict[str, list[Taint]] = {}
        for taint, _ in self.taints:
            self._taints_by_key.setdefault(taint.key, []).append(taint)
        # Nearly every review needs these, and the first should not have to wait for them.
        for resource in ("cpu", "memory"):
            pause()
            self.allocatable(resource)

    def __len__(self) -> int:
        return len(self.nodes)

    def members(self, nodes: NodeSet) -> Iterator[Node]:
        """In name order."""
        return map(self.nodes.__getitem__, positions_in(nodes))

    def names(self, nodes: NodeSet, limit: int | None = None) -> list[str]:
        positions = positions_in(nodes) if limit is None else lowest_positions(nodes, limit)
        return [self.nodes[position].name for position in positions]

    def named(self, name: str) -> NodeSet:
        position = self.positions.get(name)
        return 0 if position is None else 1 << position

    def all_named(self, names: Iterable[str]) -> NodeSet:
        """Names that no node has are passed over."""
        return set_of([self.positions[name] for name in set(names) if name in self.positions])

    def is_name(self, text: str) -> bool:
        """Whether this is a node's name or its hostname, which may differ."""
        return text in self.positions or text in self.label_values(HOSTNAME_LABEL)

    def label_keys(self) -> Collection[str]:
        return self._keys.keys()

    def label_values(self, key: str) -> Collection[str]:
        return self._labels.get(key, {}).keys()

    def with_key(self, key: str) -> NodeSet:
        return self._keys.get(key, 0)

    def with_label(self, key: str, value: str) -> NodeSet:
        values = self._labels.get(key)
        nodes = values.get(value, 0) if values else 0
        return set_of(nodes) if isinstance(nodes, list) else nodes

    def with_taint(self, taint: Taint) -> NodeSet:
        return self._taints.get((taint.key, taint.value, taint.effect), (taint, 0))[1]

    def taints_with_key(self, key: str) -> Sequence[Taint]:
        return self._taints_by_key.get(key, ())

    def with_labels(self, labels: dict[str, str]) -> NodeSet:
        nodes = self.everyone
        for key, value in labels.items():
            nodes &= self.with_label(key, value)
        return nodes

    def satisfying(self, requirement: Requirement) -> NodeSet:
        """The nodes whose labels meet a requirement that has no flaw."""
        key, operator = requirement.key, requirement.operator
        if operator in ("In", "NotIn"):
            nodes = 0
            for value in requirement.values:
                nodes |= self.with_label(key, value)
            return nodes if operator == "In" else without(self.everyone, nodes)
        nodes = self.with_key(key)
        if operator == "DoesNotExist":
            return without(self.everyone, nodes)
        if operator == "Exists" or not nodes:
            return nodes
        ranking = self.memo.get(("label", key), lambda: self._rank_label(key))
        bound = int(requirement.values[0])
        return ranking.above(bound) if operator == "Gt" else ranking.below(bound)

    def matching(self, requirements: Iterable[Requirement]) -> NodeSet:
        nodes = self.everyone
        for requirement in requirements:
            nodes &= self.satisfying(requirement)
        return nodes

    def allocatable(self, resource: str) -> Ranking:
        """The nodes that report any allocatable at all, by their thousandths of this one."""
        known = resource if resource in self._resources else ""
        return self.memo.get(("allocatable", known), lambda: self._rank_allocatable(known))

    def _index_label(self, key: str, groups: dict[str, list[int]]) -> None:
        common = {value: set_of(group) for value, group in groups.items() if len(group) >= _RARE}
        nodes = set_of([at for group in groups.values() if len(group) < _RARE for at in group])
        for of_value in common.values():
            nodes |= of_value
        self._labels[key] = {**groups, **common}
        self._keys[key] = nodes

    def _rank_label(self, key: str) -> Ranking:
        positions = defaultdict(list)
        for position, node in enumerate(self.nodes):
            number = as_int64(node.labels.get(key, ""))
            if number is not None:
                positions[number].append(position)
        return Ranking(positions)

    def _rank_allocatable(self, resource: str) -> Ranking:
        positions = defaultdict(list)
        for position, node in enumerate(self.nodes):
            if node.allocatable:
                positions[node.allocatable.get(resource, 0)].append(position)
        return Ranking(positions)
