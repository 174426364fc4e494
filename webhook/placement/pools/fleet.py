"""The possible nodes that stand for some pools, as a Fleet."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from webhook.kube.node import Node
from webhook.kube.node_pool import UNKNOWN
from webhook.kube.taints import NO_EXECUTE, NO_SCHEDULE, Taint
from webhook.kube.tolerations import Tolerations
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.fleet import Fleet
from webhook.placement.pools.labels import Condition, PoolLabels

# A label's key, and something that a selector asks of it.
Question = tuple[str, Condition]


class Samples(NamedTuple):
    """The nodes that stand for one pool."""

    pool: str
    # The nodes of one inner list differ only in labels that we cannot know, so one of them is real.
    alternatives: Sequence[Sequence[Node]]
    # None for a policy's pool, which is one node.
    labels: PoolLabels | None = None
    # The keys in which the nodes differ.
    keys: Sequence[str] = ()
    # False if there were too many. Those that are here are still possible nodes.
    complete: bool = True


def _with_each_effect(taints: Sequence[Taint]) -> list[Taint]:
    return [
        taint.model_copy(update={"effect": effect})
        for taint in taints
        for effect in (NO_SCHEDULE, NO_EXECUTE)
        if taint.effect in (effect, UNKNOWN)
    ]


class PoolFleet(Fleet):
    def __init__(self, pools: Iterable[Samples], questions: frozenset[Question] = frozenset()):
        self.pools: Mapping[str, Samples] = {samples.pool: samples for samples in pools}
        # A complete pool has a node for each combination of answers to these.
        self.questions = questions
        super().__init__(
            node
            for samples in self.pools.values()
            for nodes in samples.alternatives
            for node in nodes
        )
        self.of_pool: dict[str, NodeSet] = defaultdict(int)
        self.discovered: NodeSet = 0
        self.incomplete: NodeSet = 0
        self._pool_at: dict[int, str] = {}
        self._alternatives: list[NodeSet] = []
        for name, samples in sorted(self.pools.items()):
            for nodes in samples.alternatives:
                self._pool_at |= {self.positions[node.name]: name for node in nodes}
                members = self.all_named(node.name for node in nodes)
                self.of_pool[name] |= members
                self._alternatives += [members] if nodes[1:] else []
            self.discovered |= self.of_pool[name] if samples.labels else 0
            self.incomplete |= 0 if samples.complete else self.of_pool[name]
        self._in_doubt = sum(self._alternatives)
        self._unknown_taints = {
            name: _with_each_effect(samples.labels.pool.unknown_taints)
            for name, samples in self.pools.items()
            if samples.labels and samples.labels.pool.unknown_taints
        }

    @classmethod
    def declared(cls, nodes: Iterable[Node]) -> "PoolFleet":
        """A policy's pools, each a node with the pool's name."""
        return cls(Samples(node.name, [[node]]) for node in nodes)

    def pools_of(self, nodes: NodeSet) -> list[str]:
        """The pools that have any of these nodes, in name order."""
        names = []
        while nodes:
            names.append(self._pool_at[nodes.bit_length() - 1])
            nodes = without(nodes, self.of_pool[names[-1]])
        return sorted(names)

    def whole(self, nodes: NodeSet) -> NodeSet:
        """All the nodes of those pools."""
        return sum(map(self.of_pool.__getitem__, self.pools_of(nodes)))

    def may_repel(self, tolerations: Tolerations) -> NodeSet:
        """The pools that may have a taint which a plan does not show, and that is not tolerated."""
        return sum(
            self.of_pool[name]
            for name, taints in self._unknown_taints.items()
            if not all(map(tolerations.first, taints))
        )

    def certain(self, nodes: NodeSet) -> NodeSet:
        """Those that are in this set whatever the labels that we cannot know turn out to be."""
        if nodes & self._in_doubt:
            for alternatives in self._alternatives:
                if nodes & alternatives != alternatives:
                    nodes = without(nodes, alternatives)
        return nodes
