"""How many of some nodes have a Ready pod, and why the others have none."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.checks.sdk import Detail, JudgedPlacement
from webhook.kube.kinds import Key
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause


class Tally(NamedTuple):
    at_least: int
    at_most: int
    # Known to have a Ready pod, and known to have none. Each node has its first cause.
    ready: NodeSet
    missing: Sequence[Cause]
    # What a status shows without naming the nodes, by DaemonSet.
    short: dict[Key, Detail]
    # A rollout is replacing the pod on these nodes or, by the status, on up to so many.
    replacing: NodeSet = 0
    may_be_replacing: int = 0


def why_no_pod(placements: Sequence[JudgedPlacement], nodes: NodeSet) -> Iterator[Cause]:
    """A DaemonSet that selects a node has the better reason for not being on it."""
    for placed in placements:
        placement = placed.placement
        yield from placed.why_not_running(without(nodes & placement.selected, placement.desired))
        if desired := nodes & placement.desired:
            yield from (it._replace(nodes=it.nodes & desired) for it in placed.forecast.causes)
            yield Cause("no-pod", "the controller has made no pod", desired)
    for placed in placements:
        yield from placed.why_not_running(nodes)
