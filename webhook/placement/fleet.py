"""A cluster's nodes, indexed so that a selector is a few ANDs and ORs.

Each look-up checks the deadline, which so bounds every loop over a template's selectors.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from functools import partial
from typing import TypeVar

from webhook.common import deadline
from webhook.common.memo import Memo
from webhook.kube.labels import Requirement, as_int64
from webhook.kube.node import Node
from webhook.kube.taints import Taint, TaintPattern
from webhook.kube.well_known import HOSTNAME_LABEL
from webhook.placement.bitsets import (
    NodeSet,
    Ranking,
    lowest_positions,
    positions_in,
    set_of,
    without,
)
from webhook.placement.taint_values import TaintValues

K = TypeVar("K", bound=Hashable)

# A label on fewer nodes is kept as a list of positions. A NodeSet is as wide as the fleet, so
# one for each hostname would take memory in the square of the fleet's size.
_RARE = 4
_PAUSES = 64
# So many nodes take about a third of a millisecond to index.
_BURST = 64


class Fleet:
    """Immutable. Of two nodes with one name, the later one counts."""

    def __init__(self, nodes: Iterable[Node], pause: Callable[[], None] = lambda: None) -> None:
        """`pause` is called about a hundred times, to let more urgent work run."""
        by_name = {node.name: node for node in _pausing(nodes, pause, 4 * _BURST)}
        names = sorted(by_name)
        pause()
        self.nodes: tuple[Node, ...] = tuple(map(by_name.__getitem__, names))
        self.everyone: NodeSet = (1 << len(self.nodes)) - 1
        self.memo = Memo()

        self.positions = dict(zip(names, range(len(names)), strict=True))
        self._resources: set[str] = set()
        labels: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        taints: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        # Nearly every review needs these rankings, and the first should not have to wait for them.
        sizes: dict[str, dict[int, list[int]]] = {it: defaultdict(list) for it in ("cpu", "memory")}
        burst = max(_BURST, len(names) // _PAUSES)
        for position, node in enumerate(_pausing(self.nodes, pause, burst)):
            for key, value in node.labels.items():
                labels[key][value].append(position)
            for taint in node.taints:
                group = taints[taint.key, taint.effect][taint.value]
                if position not in group[-1:]:
                    group.append(position)
            if allocatable := node.allocatable:
                self._resources.update(allocatable)
                for resource, by_size in sizes.items():
                    by_size[allocatable.get(resource, 0)].append(position)

        self._labels: dict[str, dict[str, NodeSet | list[int]]] = {}
        self._keys: dict[str, NodeSet] = {}
        for number, (key, groups) in enumerate(labels.items()):
            if number < _PAUSES:
                pause()
            self._index_label(key, groups)

        # By key, in order, and then one entry for each effect.
        self.taints: dict[str, list[TaintValues]] = {}
        for key, effect in sorted(taints):
            self.taints.setdefault(key, []).append(TaintValues(key, effect, taints[key, effect]))
        for resource, by_size in sizes.items():
            pause()
            self.memo.get(("allocatable", resource), partial(Ranking, by_size))

    def __len__(self) -> int:
        return len(self.nodes)

    def members(self, nodes: NodeSet) -> Iterator[Node]:
        """In name order."""
        return map(self.nodes.__getitem__, positions_in(nodes))

    def names(self, nodes: NodeSet, limit: int | None = None) -> list[str]:
        positions = positions_in(nodes) if limit is None else lowest_positions(nodes, limit)
        return [self.nodes[position].name for position in positions]

    def named(self, name: str) -> NodeSet:
        deadline.check()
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
        deadline.check()
        return self._keys.get(key, 0)

    def with_label(self, key: str, value: str) -> NodeSet:
        deadline.check()
        values = self._labels.get(key)
        nodes = values.get(value, 0) if values else 0
        return set_of(nodes) if isinstance(nodes, list) else nodes

    def with_taint(self, taint: Taint | TaintPattern) -> NodeSet:
        nodes = 0
        for values in self.taints.get(taint.key, ()):
            if taint.effect in (None, values.effect):
                nodes |= values.nodes if taint.value is None else values.with_value(taint.value)
        return nodes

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
        ranking = self._ranking(("label", key), lambda node: as_int64(node.labels.get(key, "")))
        bound = int(requirement.values[0])
        return ranking.above(bound) if operator == "Gt" else ranking.below(bound)

    def matching(self, requirements: Iterable[Requirement]) -> NodeSet:
        nodes = self.everyone
        for requirement in requirements:
            nodes &= self.satisfying(requirement)
        return nodes

    def allocatable(self, resource: str) -> Ranking:
        """The nodes ranked by how much of it they have. One with no allocatable is left out."""
        deadline.check()
        # All resources that no node has share one ranking, so templates cannot grow the memo.
        known = resource if resource in self._resources else ""
        return self._ranking(
            ("allocatable", known),
            lambda node: node.allocatable.get(known, 0) if node.allocatable else None,
        )

    def grouped(self, nodes: NodeSet, key_of: Callable[[Node], K | None]) -> dict[K, list[int]]:
        """The positions of these nodes by their key. A node whose key is None is left out."""
        deadline.check()
        groups = defaultdict(list)
        for position in positions_in(nodes):
            if (key := key_of(self.nodes[position])) is not None:
                groups[key].append(position)
        return groups

    def _ranking(self, name: Hashable, number_of: Callable[[Node], int | None]) -> Ranking:
        return self.memo.get(name, lambda: Ranking(self.grouped(self.everyone, number_of)))

    def _index_label(self, key: str, groups: dict[str, list[int]]) -> None:
        common = {value: set_of(group) for value, group in groups.items() if len(group) >= _RARE}
        nodes = set_of([at for group in groups.values() if len(group) < _RARE for at in group])
        for of_value in common.values():
            nodes |= of_value
        self._labels[key] = {**groups, **common}
        self._keys[key] = nodes


def _pausing(nodes: Iterable[Node], pause: Callable[[], None], every: int) -> Iterator[Node]:
    for count, node in enumerate(nodes, 1):
        if not count % every:
            pause()
        yield node
