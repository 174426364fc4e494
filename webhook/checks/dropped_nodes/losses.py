"""The nodes that lose their pod to an update."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from webhook.checks.details.causes import by_cause, counts
from webhook.checks.findings.lower_bounds import stand_ins
from webhook.checks.sdk import Context, Detail, Finding, JudgedPlacement
from webhook.checks.sdk.placed import JudgedPools
from webhook.checks.stalled_rollout import stall_in, stall_text
from webhook.common.text import counted
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import nodes_of
from webhook.placement.daemon_pods import Bounds
from webhook.placement.membership import leaving_nodes


class Losses(NamedTuple):
    # What the old version covers, and the new one does not.
    uncovered: NodeSet
    pools: NodeSet
    # Pods that outlived a taint, which the controller now deletes at once.
    deleted: Bounds
    # Nodes that compete for too few pods, as under a quota. Which of them lose is up to chance.
    outnumbered: Bounds
    # How many nodes have a pod of the old version, or would get one.
    had: int

    @property
    def nodes(self) -> NodeSet:
        return self.uncovered | self.deleted.nodes | self.outnumbered.nodes

    @property
    def total(self) -> int:
        return self.uncovered.bit_count() + self.deleted.at_least + self.outnumbered.at_least


def lost_pools(old: Context, new: Context, pools: JudgedPools) -> NodeSet:
    # A discovered pool's temporary taints are startup taints, which only delay a pod.
    kept = (pools.runnable & pools.fleet.discovered) | stand_ins(new, pools)
    return without(_uncovered(old.pools, pools), kept) if old.pools else 0


def losses(old: Context, new: Context, pools: NodeSet) -> Losses:
    had = (_with_a_pod(old.nodes) & old.nodes.real).bit_count()
    deleted, handed_over = Bounds(), stand_ins(new, new.nodes)
    if not new.replaces and without(old.nodes.placement.kept, new.nodes.placement.kept):
        stranded = old.nodes.pods.staying_stranded
        lasting = stranded.fewest_within(without(stranded.nodes, old.nodes.covered))
        deleted = lasting.fewest_within(
            without(lasting.nodes, new.nodes.placement.kept | handed_over)
        )
        had += lasting.at_least
    return Losses(
        without(_uncovered(old.nodes, new.nodes), handed_over),
        pools,
        deleted,
        _outnumbered(old.nodes, new.nodes),
        had,
    )


def _outnumbered(old: JudgedPlacement, new: JudgedPlacement) -> Bounds:
    lost = Bounds()
    for contest in new.sure_blockage.contests:
        nodes = contest.nodes & old.runnable & new.runnable
        lacked_one = old.sure_blockage.count - old.sure_blockage.blocked.bit_count()
        if (count := nodes.bit_count() - lacked_one - contest.at_most) > lost.at_least:
            lost = Bounds(nodes, count, count)
    return lost


def _with_a_pod(old: JudgedPlacement) -> NodeSet:
    """Its pods may be older than what would block new ones, unless the status shows none."""
    status = old.placement.daemon_set.status
    return old.runnable if status and not status.current_number_scheduled else old.suitable


def _uncovered(old: JudgedPlacement, new: JudgedPlacement) -> NodeSet:
    had = _with_a_pod(old) & old.real
    # A node that stays covered still loses its pod to a temporary taint, unless it is going anyway.
    if waiting := had & without(old.placement.desired, new.placement.desired):
        waiting = without(waiting, leaving_nodes(old.fleet))
    return without(had, new.suitable) | without(had & old.runnable, new.runnable) | waiting


def stranded_pods(context: Context, old: Context, lost: Losses) -> Iterator[Finding]:
    """Pods that arrived before their node's taint. An update removes them, and none comes back."""
    stranded, placement = old.nodes.pods.staying_stranded, context.nodes.placement
    if not context.daemon_set.rolls:
        # Without a rollout they stay, unless they are on nodes that the update turns away from.
        if not lost.deleted.at_least and (
            nodes := without(stranded.nodes, placement.kept | lost.nodes)
        ):
            yield Finding(
                "misscheduled",
                f"{context.daemon_set}: this update may delete pods that arrived before a taint, "
                f"on {counted(nodes.bit_count(), 'node')}",
                nodes=nodes,
                details=partial(by_cause, context.nodes, nodes, "may lose a pod"),
                advisory=True,
            )
        return
    nodes = without(stranded.nodes, placement.desired)
    # The status gives only a count. It cannot exceed the nodes that still get no new pod.
    count = min(stranded.at_least, nodes.bit_count())
    if not count:
        return
    # A node that is only down, or has another temporary taint, gets a pod again afterwards.
    removed, surely = Bounds(nodes, count, count), nodes == stranded.nodes
    if (for_good := removed.fewest_within(without(nodes, placement.covered))).at_least:
        what = f"for good {_pods_on(for_good, surely=surely)}"
    else:
        what = f"{_pods_on(removed, surely=surely)}; none is replaced while a taint lasts"
    yield Finding(
        "misscheduled",
        f"{context.daemon_set}: this rollout removes {what}",
        nodes=nodes,
        details=partial(_details, context, nodes),
        advisory=True,
    )


def _pods_on(stranded: Bounds, *, surely: bool) -> str:
    pods = f"{counted(stranded.at_least, 'pod')} that arrived before a taint"
    nodes = stranded.nodes.bit_count()
    if stranded.at_least == nodes:
        return f"{pods}, on {counted(nodes, 'node')}"
    where = f"among {nodes} tainted nodes; the status does not say which"
    return f"{'' if surely else 'up to '}{pods}, {where}"


def _details(context: Context, nodes: NodeSet) -> Iterator[Detail]:
    yield from counts(context.nodes.why_not_running(nodes), "would get no new pod")
    # Say that the rollout stalls too, since the policy may have no rule for that.
    stall = stall_in(context) if nodes & context.nodes.covered else None
    if stall and nodes & nodes_of(stall.causes):
        yield Detail(f"the rollout {stall_text(stall, context)}")
