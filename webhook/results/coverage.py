"""How one DaemonSet covers every node and pool, with the causes. Every command prints from this."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes, nodes_of
from webhook.placement.forecast import Blockage

NodeState = Literal[
    "missed", "blocked", "unwanted", "not-ready", "waiting", "covered", "not-expected"
]
Covered = Literal["always", "sometimes", "never", "unknown"]

GAP_STATES: tuple[NodeState, ...] = ("missed", "blocked", "unwanted")
# Gaps are of placement. A pod may also be missing or down where placement is right.
FAULTS: tuple[NodeState, ...] = (*GAP_STATES, "not-ready")


class Gap(NamedTuple):
    state: NodeState
    cause: Cause
    # A rule objects to it, and no exemption waives that rule.
    required: bool
    # Fewer than the cause's nodes, where they compete and only some lose.
    size: int


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """Every node is in one state. Only a policy makes any `missed` or `unwanted`."""

    # Worst first.
    states: Mapping[NodeState, NodeSet]
    # What puts nodes in each state, the most telling first. A node may have several causes, and a
    # cause may also hold of nodes in other states.
    reasons: Mapping[NodeState, Sequence[Cause]]
    # The controller creates a pod here now.
    desired: NodeSet
    # The judged nodes that get a pod once their temporary taints are gone.
    covered: NodeSet
    # Of the covered nodes. Its count is the one that every output gives. The state `blocked` may
    # hold more nodes: those that are still joining, and all those of a contest.
    blockage: Blockage
    # How many of the desired nodes have a pod that nothing is known to block.
    unblocked_count: int
    # The nodes on which a Ready pod was seen.
    ready: NodeSet = 0
    # Pods that the status says are missing or not Ready, on nodes that it does not name.
    unready_by_status: int = 0
    # For each of an audit's findings, in their order: the nodes with a gap that it objects to.
    objections: Sequence[NodeSet] = ()
    # The nodes with a gap that a rule objects to, where no exemption waives that rule.
    required: NodeSet = 0

    @property
    def expected(self) -> NodeSet:
        return self.covered | self.states["missed"]

    @property
    def served_count(self) -> int:
        """How many covered nodes are not known to be blocked, or to lack a Ready pod."""
        sound = without(self.covered, self.states["not-ready"]).bit_count()
        return max(sound - self.blockage.count - self.unready_by_status, 0)

    @property
    def has_fault(self) -> bool:
        return bool(self.unready_by_status) or any(self.states[state] for state in FAULTS)

    @property
    def gaps(self) -> Iterator[Gap]:
        losers = {cause.message: count for cause, count in self.blockage.lost_contests()}
        for state in GAP_STATES:
            for cause in self.causes(state):
                required = cause.nodes & self.required
                for nodes in filter(None, (required, cause.nodes ^ required)):
                    size = min(nodes.bit_count(), losers.get(cause.message, nodes.bit_count()))
                    yield Gap(state, cause.among(nodes), nodes == required, size)

    def state_of(self, node: NodeSet) -> NodeState:
        return next(state for state, nodes in self.states.items() if nodes & node)

    def causes(self, state: NodeState) -> list[Cause]:
        """The state's nodes, split by their first cause."""
        return first_causes(self.reasons[state], self.states[state])

    def causes_on(self, node: NodeSet) -> list[Cause]:
        """Every cause that keeps a pod from running on one node. A contest is none."""
        if not self.desired & node:
            later = self.blockage.causes if self.states["blocked"] & node else ()
            causes = [*self.reasons["not-expected"], *later]
        elif self.states["not-ready"] & node:
            causes = first_causes(self.reasons["not-ready"], node)
        else:
            causes = list(self.blockage.causes)
        return [cause for cause in causes if cause.nodes & node]

    def with_policy(self, *, expected: NodeSet, unwanted: Sequence[Cause]) -> "Coverage":
        """Given where the rules expect a pod, and where they want none."""
        forbidden = nodes_of(unwanted)
        missed = without(self.states["not-expected"] & expected, forbidden)
        intruding = without(forbidden & self.covered, self.states["blocked"])
        states = {state: without(nodes, missed | intruding) for state, nodes in self.states.items()}
        return replace(
            self,
            states={**states, "missed": missed, "unwanted": intruding},
            reasons={**self.reasons, "unwanted": unwanted},
        )


class PoolCause(NamedTuple):
    code: str
    message: str


class PoolCoverage(NamedTuple):
    """How a DaemonSet stands to a pool's possible nodes."""

    covered: Covered
    # For `always`, these are the startup taints that it waits for.
    causes: tuple[PoolCause, ...]
    # What would make it `always`, in words that follow "needs".
    needs: str = ""
    # Its selectors match none of the pool, so it is likely meant for other nodes.
    keeps_away: bool = False

    @property
    def is_gap(self) -> bool:
        return self.covered != "always" and not self.keeps_away
