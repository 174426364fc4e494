"""The nodes that lose their pod to an update."""

from typing import NamedTuple

from webhook.checks.sdk import Context, JudgedPlacement
from webhook.checks.sdk.context import JudgedPools
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.stranded import Stranded, leaving_nodes, staying_pods


class Losses(NamedTuple):
    # What the old version covers, and the new one does not.
    uncovered: NodeSet
    pools: NodeSet
    # Pods that outlived a taint, which the controller now deletes at once.
    deleted: Stranded
    # How many nodes have a pod of the old version, or would get one.
    had: int

    @property
    def nodes(self) -> NodeSet:
        return self.uncovered | self.deleted.nodes

    @property
    def total(self) -> int:
        return self.uncovered.bit_count() + self.deleted.pods


def lost_pools(old: Context, new: JudgedPools) -> NodeSet:
    # A discovered pool's temporary taints are startup taints, which only delay a pod.
    return (
        without(_uncovered(old.pools, new), new.running & new.fleet.discovered) if old.pools else 0
    )


def losses(old: Context, new: Context, pools: NodeSet) -> Losses:
    had = (old.nodes.running & old.nodes.real).bit_count()
    deleted = Stranded(0, 0)
    if not new.replaces and without(old.nodes.placement.kept, new.nodes.placement.kept):
        stranded = staying_pods(old.nodes.placement)
        lasting = stranded.surely_on(without(stranded.nodes, old.nodes.covered))
        deleted = lasting.surely_on(without(lasting.nodes, new.nodes.placement.kept))
        had += lasting.pods
    return Losses(_uncovered(old.nodes, new.nodes), pools, deleted, had)


def _uncovered(old: JudgedPlacement, new: JudgedPlacement) -> NodeSet:
    had = old.running & old.real
    # A node that stays covered still loses its pod to a temporary taint, unless it is going anyway.
    if waiting := had & without(old.placement.desired, new.placement.desired):
        waiting = without(waiting, leaving_nodes(old.fleet))
    return without(had, new.running) | waiting
