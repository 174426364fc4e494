"""Pods that arrived before their node's taint. An update removes them, and none comes back."""

from collections.abc import Iterator
from functools import partial

from webhook.checks.dropped_nodes.losses import Losses
from webhook.checks.sdk import Context, Detail, Finding
from webhook.checks.shared.details import by_cause, counts
from webhook.checks.shared.rollouts import stall_in, stall_text
from webhook.common.text import counted
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import nodes_of
from webhook.placement.daemon_pods import Bounds


def stranded_pods(context: Context, old: Context, lost: Losses) -> Iterator[Finding]:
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
    # A policy that has no rule for stalls should not leave the worse half of this untold.
    stall = stall_in(context) if nodes & context.nodes.covered else None
    if stall and nodes & nodes_of(stall.causes):
        yield Detail(f"the rollout {stall_text(stall, context)}")
