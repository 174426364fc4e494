"""Sets of nodes as integers: bit N stands for the Nth node of a fleet, in name order."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import or_

NodeSet = int

_FEW = 8
_CHECKPOINTS = 128


def set_of(positions: Sequence[int]) -> NodeSet:
    if len(positions) < _FEW:
        return sum(1 << position for position in positions)
    octets = bytearray(max(positions) // 8 + 1)
    for position in positions:
        octets[position >> 3] |= 1 << (position & 7)
    return int.from_bytes(octets, "little")


def union(sets: Iterable[NodeSet]) -> NodeSet:
    return reduce(or_, sets, 0)


def without(nodes: NodeSet, others: NodeSet) -> NodeSet:
    """`nodes & ~others`, which is several times slower: it copies a negative number twice."""
    return nodes ^ (nodes & others) if others else nodes


def lowest_positions(nodes: NodeSet, limit: int) -> list[int]:
    """For the few names in a message, this is quicker than `positions_in`."""
    positions: list[int] = []
    while nodes and len(positions) < limit:
        rest = nodes & (nodes - 1)
        positions.append((nodes ^ rest).bit_length() - 1)
        nodes = rest
    return positions


def positions_in(nodes: NodeSet) -> Iterator[int]:
    """Lowest first."""
    octets = nodes.to_bytes((nodes.bit_length() + 7) // 8, "little")
    occupied = octets.translate(_ZERO_OR_ONE)
    index = occupied.find(1)
    while index >= 0:
        for bit in _BITS[octets[index]]:
            yield index * 8 + bit
        index = occupied.find(1, index + 1)


_ZERO_OR_ONE = b"\0" + b"\1" * 255
_BITS = [[bit for bit in range(8) if octet >> bit & 1] for octet in range(256)]


class Ranking:
    """Nodes ordered by a number, so that "fewer than N" costs the same however many differ."""

    def __init__(self, positions: Mapping[int, Sequence[int]]) -> None:
        self.values = sorted(positions)
        self._groups = [positions[value] for value in self.values]
        self._stride = len(self.values) // _CHECKPOINTS + 1
        self._checkpoints = [0]
        for start in range(0, len(self.values), self._stride):
            self._checkpoints.append(
                self._checkpoints[-1] | self._span(start, start + self._stride)
            )
        self.ranked: NodeSet = self._checkpoints[-1]

    def below(self, bound: int) -> NodeSet:
        return self._lowest(bisect_left(self.values, bound))

    def above(self, bound: int) -> NodeSet:
        return self.ranked ^ self._lowest(bisect_right(self.values, bound))

    def least_among(self, nodes: NodeSet) -> NodeSet:
        """Those of these nodes that have the lowest number."""
        counts = range(len(self.values))
        count = bisect_left(counts, True, key=lambda taken: bool(self._lowest(taken) & nodes))
        return self._lowest(count) & nodes

    def _lowest(self, count: int) -> NodeSet:
        checkpoint, rest = divmod(count, self._stride)
        nodes = self._checkpoints[checkpoint]
        return nodes | self._span(count - rest, count) if rest else nodes

    def _span(self, start: int, stop: int) -> NodeSet:
        return set_of([position for group in self._groups[start:stop] for position in group])
