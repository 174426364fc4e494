"""The nodes that have one taint key with one effect, by the taint's value.

Some clusters give each node a value of its own, such as its name or a time. So nothing here holds
a NodeSet for each value, and no look-up goes through all of them.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from webhook.common import deadline
from webhook.common.memo import lazy
from webhook.kube.node import Node
from webhook.kube.taints import Taint
from webhook.kube.tolerations import Toleration, canonical_int
from webhook.placement.bitsets import NodeSet, Ranking, set_of, without

# With more values than this, a key's taints are handled and reported as one, `key=*:effect`.
MOST_VALUES = 32
# No real taint has this value, which is not a legal one.
ANY_VALUE = "*"

# A value on at least this many nodes keeps its NodeSet, which would be slow to make each time.
_COMMON = 32


class TaintValues:
    def __init__(self, key: str, effect: str, positions: Mapping[str, Sequence[int]]) -> None:
        self.key = key
        self.effect = effect
        self._positions = positions
        self._value_at = {at: value for value, group in positions.items() for at in group}
        self.nodes = set_of(list(self._value_at))
        sizes = list(map(len, positions.values()))
        self._largest = max(sizes)
        # The API server allows a node one taint for each key and effect. A file may have more.
        self.many = len(sizes) > MOST_VALUES and sum(sizes) == len(self._value_at)
        self._sets = {
            value: set_of(group)
            for value, group in positions.items()
            if len(group) >= _COMMON or not self.many
        }

    def taint(self, value: str) -> Taint:
        return Taint(key=self.key, value=value, effect=self.effect)

    def values(self) -> list[str]:
        return sorted(self._positions)

    def with_value(self, value: str) -> NodeSet:
        return self._sets.get(value) or set_of(self._positions.get(value, ()))

    def tolerated_by(self, toleration: Toleration) -> NodeSet:
        """`Toleration.tolerates`, for all values at once."""
        deadline.check()
        if toleration.key not in ("", self.key) or toleration.effect not in ("", self.effect):
            return 0
        operator = toleration.operator
        if operator == "Exists":
            return self.nodes
        if operator in ("", "Equal"):
            return self.with_value(toleration.value)
        bound = canonical_int(toleration.value)
        if bound is None or operator not in ("Gt", "Lt"):
            return 0
        return self._ranking.above(bound) if operator == "Gt" else self._ranking.below(bound)

    def few_values_on(self, nodes: NodeSet) -> list[str] | None:
        """The values that these tainted nodes have, or None if there are more than MOST_VALUES."""
        if nodes.bit_count() > MOST_VALUES * self._largest:
            return None
        values: list[str] = []
        while nodes and len(values) < MOST_VALUES:
            values.append(self._value_at[nodes.bit_length() - 1])
            nodes = without(nodes, self.with_value(values[-1]))
        return None if nodes else sorted(values)

    @lazy
    def _ranking(self) -> Ranking:
        numbered = ((canonical_int(value), group) for value, group in self._positions.items())
        return Ranking({number: group for number, group in numbered if number is not None})


def taint_index(nodes: Sequence[Node]) -> dict[str, list[TaintValues]]:
    positions: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, node in enumerate(deadline.checking(nodes)):
        for taint in node.taints:
            group = positions[taint.key, taint.effect][taint.value]
            if position not in group[-1:]:
                group.append(position)
    by_key: dict[str, list[TaintValues]] = {}
    for key, effect in deadline.checking(sorted(positions)):
        by_key.setdefault(key, []).append(TaintValues(key, effect, positions[key, effect]))
    return by_key
