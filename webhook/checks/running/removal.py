"""What removing one of a rule's DaemonSets would leave. This is a prediction, from templates."""

from collections.abc import Iterator, Sequence

from webhook.checks.sdk import Context, Detail, Finding
from webhook.checks.sdk.context import NO_NODES
from webhook.checks.sdk.parameters import Bound
from webhook.common.text import counted_in_set, some_of
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import nodes_of
from webhook.placement.membership import never_counted


def removal_finding(
    context: Context, remaining: Sequence[DaemonSet], node_set: str, minimum: Bound
) -> Finding | None:
    """Nodes that are down count here, so that the verdict does not hang on the day."""
    removed, cluster, settings = context.daemon_set, context.cluster, context.settings
    nodes = 0
    if not context.why_no_nodes:
        fleet = context.nodes.fleet
        left_out = never_counted(settings.node_sets[node_set], fleet, settings.conventions)
        nodes = without(fleet.everyone, nodes_of(left_out))
    if not remaining:
        where = f" on {counted_in_set(nodes.bit_count(), node_set)}" if nodes else ""
        headline = f"{removed} would be removed, but must run{where}"
        return Finding("absent", headline, nodes=nodes, details=lambda: _details(context, (), 0))
    if context.why_no_nodes:
        return Finding(
            NO_NODES, f"{removed} was not checked: {context.why_no_nodes}", unchecked=True
        )
    kept = 0
    for each in remaining:
        kept |= Context(each, cluster, settings).nodes.runnable & nodes
    lost = without(context.nodes.runnable & nodes, kept)
    if not lost or kept.bit_count() >= minimum.as_minimum(nodes.bit_count()):
        return None
    share = f"{kept.bit_count()} of {counted_in_set(nodes.bit_count(), node_set)}"
    return Finding(
        "too-few",
        f"{removed} would be removed, leaving a pod on {share}, under the minimum of {minimum}",
        nodes=lost,
        details=lambda: _details(context, remaining, lost),
    )


def _details(context: Context, remaining: Sequence[DaemonSet], lost: NodeSet) -> Iterator[Detail]:
    if remaining:
        others = some_of(list(map(str, remaining)))
        yield Detail(f"{lost.bit_count()} not covered by {others}", lost)
    if not context.cluster.knows(kinds.DAEMON_SET):
        yield Detail(
            "the cluster's DaemonSets were not read, so only a manifest can take its place"
        )
    yield Detail("if intended: change the rule, or add an exemption", kind="advice")
