"""Some nodes, split by the value of a label. Nodes without it are one more group."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import compress

from webhook.placement.bitsets import NodeSet, set_of, without
from webhook.placement.fleet import Fleet

# A NodeSet is as wide as the fleet, so only this many groups get one, the largest first.
_MOST_SETS = 64
_FLAGS = bytes.maketrans(b"01", b"\0\1")


class LabelGroups:
    """Counting takes a few ANDs, whether there are three zones or a hostname for each node."""

    def __init__(self, fleet: Fleet, members: NodeSet, key: str) -> None:
        self._fleet, self._members, self._key = fleet, members, key
        by_value = fleet.grouped(members, lambda node: (node.labels.get(key),))
        self.count = len(by_value)
        self.sizes = set(map(len, by_value.values()))
        shared = sorted((group for group in by_value.values() if group[1:]), key=len, reverse=True)
        self._alone = set_of([group[0] for group in by_value.values() if not group[1:]])
        self._large = [set_of(group) for group in shared[:_MOST_SETS]]
        self._small = shared[_MOST_SETS:]
        self._small_group_at = [-1] * len(fleet) if self._small else []
        for number, group in enumerate(self._small):
            for position in group:
                self._small_group_at[position] = number

    def failing(self, nodes: NodeSet, fails: Callable[[int, int], bool]) -> tuple[NodeSet, int]:
        """The nodes of the groups that fail, and how many groups those are.

        `fails` is given how many of `nodes` a group has, and its size.
        """
        if not without(self._members, nodes) and not any(fails(size, size) for size in self.sizes):
            return 0, 0
        failed = self._alone & nodes if fails(1, 1) else 0
        failed |= without(self._alone, nodes) if fails(0, 1) else 0
        count = failed.bit_count()
        for group in self._large:
            if fails((group & nodes).bit_count(), group.bit_count()):
                failed, count = failed | group, count + 1
        if self._small:
            flags = f"{nodes:b}".encode()[::-1].translate(_FLAGS)
            counts, fails = Counter(compress(self._small_group_at, flags)), cache(fails)
            groups = [
                group for at, group in enumerate(self._small) if fails(counts[at], len(group))
            ]
            failed |= set_of([position for group in groups for position in group])
            count += len(groups)
        return failed, count

    def among(self, nodes: NodeSet) -> Iterator[tuple[str | None, NodeSet]]:
        """The value and the whole group of each of these nodes, once."""
        fleet, key = self._fleet, self._key
        while nodes:
            value = fleet.nodes[(nodes & -nodes).bit_length() - 1].labels.get(key)
            unlabelled = without(self._members, fleet.with_key(key))
            group = unlabelled if value is None else fleet.with_label(key, value) & self._members
            yield value, group
            nodes = without(nodes, group)
