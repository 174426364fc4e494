"""Which nodes have each label. Keys and values are in the order of their first nodes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from webhook.common import deadline
from webhook.kube.node import Node
from webhook.placement.bitsets import NodeSet, lowest_positions, set_of

# A label on fewer nodes is kept as a list of positions. A NodeSet is as wide as the fleet, so
# one for each hostname would take memory in the square of the fleet's size.
_RARE = 4

Holders = NodeSet | list[int]


class LabelIndex(NamedTuple):
    by_key: Mapping[str, NodeSet]
    by_value: Mapping[str, Mapping[str, Holders]]


def label_index(nodes: Sequence[Node]) -> LabelIndex:
    positions: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, node in enumerate(deadline.checking(nodes)):
        for key, value in node.labels.items():
            positions[key][value].append(position)
    by_key: dict[str, NodeSet] = {}
    by_value: dict[str, dict[str, Holders]] = {}
    for key, groups in positions.items():
        deadline.check()
        common = {value: set_of(group) for value, group in groups.items() if len(group) >= _RARE}
        by_value[key] = {**groups, **common}
        by_key[key] = set_of(
            [at for group in groups.values() if len(group) < _RARE for at in group]
        )
        for of_value in common.values():
            by_key[key] |= of_value
    return LabelIndex(by_key, by_value)


def relabelled(
    index: LabelIndex, nodes: Sequence[Node], replaced: Mapping[int, Node]
) -> LabelIndex:
    """The index of `nodes`, given that of a fleet which had `replaced` at those positions."""
    by_key = dict(index.by_key)
    edited: dict[str, dict[str, Holders]] = {}
    for position, old in replaced.items():
        deadline.check()
        # A label that came or went flips the node's bit. A new value flips that of its key twice.
        for key, value in old.labels.items() ^ nodes[position].labels.items():
            if key not in edited:
                edited[key] = dict(index.by_value.get(key, {}))
            by_key[key] = by_key.get(key, 0) ^ (1 << position)
            holders = edited[key].pop(value, 0)
            if flipped := as_set(holders) ^ (1 << position):
                is_rare = flipped.bit_count() < _RARE
                edited[key][value] = lowest_positions(flipped, _RARE) if is_rare else flipped
    by_value = dict(index.by_value)
    for key, values in edited.items():
        by_value[key] = dict(sorted(values.items(), key=lambda item: _first(item[1])))
    firsts = sorted({_first(holders) for holders in by_key.values() if holders})
    keys = dict.fromkeys(key for position in firsts for key in nodes[position].labels)
    return LabelIndex({key: by_key[key] for key in keys}, {key: by_value[key] for key in keys})


def as_set(holders: Holders) -> NodeSet:
    return set_of(holders) if isinstance(holders, list) else holders


def _first(holders: Holders) -> int:
    return (holders if isinstance(holders, list) else lowest_positions(holders, 1))[0]
