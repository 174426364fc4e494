"""A cluster's nodes, indexed so that a selector is a few ANDs and ORs.

Each look-up checks the deadline, which so bounds every loop over a template's selectors.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from functools import partial
from itertools import count
from typing import TypeVar

from webhook.common import deadline
from webhook.common.globs import Globs
from webhook.common.memo import Memo
from webhook.kube.labels import Requirement, as_int64
from webhook.kube.node import Node
from webhook.kube.requests import CPU, MEMORY
from webhook.kube.taints import Taint, TaintPattern
from webhook.kube.well_known import HOSTNAME_LABEL
from webhook.placement.bitsets import (
    NodeSet,
    Ranking,
    lowest_positions,
    positions_in,
    set_of,
    union,
    without,
)
from webhook.placement.label_index import LabelIndex, as_set, label_index, relabelled
from webhook.placement.taint_values import TaintValues, taint_index

K = TypeVar("K", bound=Hashable)


class Fleet:
    """Immutable. Of two nodes with one name, the later one counts."""

    def __init__(self, nodes: Iterable[Node], earlier: "Fleet | None" = None) -> None:
        """If an `earlier` fleet has the same names, only what differs from it is indexed again."""
        by_name = {node.name: node for node in deadline.checking(nodes)}
        if earlier and earlier.positions.keys() != by_name.keys():
            earlier = None
        self.positions: dict[str, int] = (
            earlier.positions if earlier else dict(zip(sorted(by_name), count()))
        )
        self.nodes: tuple[Node, ...] = tuple(map(by_name.__getitem__, self.positions))
        self.everyone: NodeSet = (1 << len(self.nodes)) - 1
        self.memo = Memo()

        before = earlier.nodes if earlier else ()
        replaced = {at: old for at, old in enumerate(before) if old is not self.nodes[at]}
        self._labels: LabelIndex = (
            relabelled(earlier._labels, self.nodes, replaced)
            if earlier
            else label_index(self.nodes)
        )
        same_taints = all(old.taints == self.nodes[at].taints for at, old in replaced.items())
        # By key, in order, and then one entry for each effect.
        self.taints: dict[str, list[TaintValues]] = (
            earlier.taints if earlier and same_taints else taint_index(self.nodes)
        )
        same_status = all(old.status == self.nodes[at].status for at, old in replaced.items())
        # For what depends on nothing but each node's `status`.
        self.status_memo: Memo = earlier.status_memo if earlier and same_status else Memo()
        self._resources = self.status_memo.get("resources", self._resource_names)
        # Nearly every review needs these rankings, and the first should not have to wait for them.
        for resource in (CPU, MEMORY) if self.nodes else ():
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
        return self._labels.by_key.keys()

    def label_values(self, key: str) -> Collection[str]:
        return self._labels.by_value.get(key, {}).keys()

    def with_key(self, key: str) -> NodeSet:
        deadline.check()
        return self._labels.by_key.get(key, 0)

    def with_label(self, key: str, value: str) -> NodeSet:
        deadline.check()
        values = self._labels.by_value.get(key)
        return as_set(values.get(value, 0)) if values else 0

    def with_taint(self, taint: Taint | TaintPattern) -> NodeSet:
        nodes = 0
        for values in self.taints.get(taint.key, ()):
            if taint.effect in (None, values.effect):
                nodes |= values.nodes if taint.value is None else values.with_value(taint.value)
        return nodes

    def with_taint_among(self, keys: Globs) -> NodeSet:
        return union(
            values.nodes for key in self.taints if key in keys for values in self.taints[key]
        )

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
        ranking = self.memo.get(
            ("label", key), lambda: self.ranking(lambda node: as_int64(node.labels.get(key, "")))
        )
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
        return self.status_memo.get(("allocatable", known), partial(self._by_allocatable, known))

    def grouped(self, nodes: NodeSet, key_of: Callable[[Node], K | None]) -> dict[K, list[int]]:
        """The positions of these nodes by their key. A node whose key is None is left out."""
        groups = defaultdict(list)
        for position in deadline.checking(positions_in(nodes)):
            if (key := key_of(self.nodes[position])) is not None:
                groups[key].append(position)
        return groups

    def by_status(self, field: str) -> dict[str, NodeSet]:
        """The nodes by a field of their status: by its text, or by each text that it lists."""
        return self.status_memo.get(field, lambda: self._indexed(field))

    def ranking(self, number_of: Callable[[Node], int | None]) -> Ranking:
        return Ranking(self.grouped(self.everyone, number_of))

    def _indexed(self, field: str) -> dict[str, NodeSet]:
        positions = defaultdict(list)
        for position, node in enumerate(deadline.checking(self.nodes)):
            found = getattr(node, field)
            for text in [found] if isinstance(found, str) else found:
                positions[text].append(position)
        return {text: set_of(group) for text, group in positions.items()}

    def _by_allocatable(self, resource: str) -> Ranking:
        return self.ranking(
            lambda node: node.allocatable.get(resource, 0) if node.allocatable else None
        )

    def _resource_names(self) -> set[str]:
        return set().union(*(node.allocatable for node in deadline.checking(self.nodes)))
