"""Which pools break a rule, and of which that cannot be told."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from webhook.checks.details.causes import (
    MOST_CAUSES,
    label_requirements,
    pool_names,
    pools_by_cause,
)
from webhook.checks.sdk import Context, Detail, Finding
from webhook.checks.sdk.placed import JudgedPools
from webhook.common.text import some_of
from webhook.kube.providers import CLOUD_DOMAINS
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import nodes_of
from webhook.placement.pools.labels import PLATFORMS
from webhook.placement.pools.wording import why_unknown


def pools_where(
    context: Context, concerned: Callable[[JudgedPools], NodeSet]
) -> tuple[NodeSet, Sequence[Finding]]:
    """The possible nodes that are surely concerned, and an unchecked finding if others may be."""
    sure, unchecked = 0, []
    if reason := context.why_unknown_pools:
        headline = f"{context.daemon_set} was not checked against the cluster's pools: {reason}"
        unchecked.append(Finding("no-pools", headline, unchecked=True))
    if pools := context.pools:
        nodes = concerned(pools)
        sure = pools.fleet.certain(nodes)
        doubtful = (nodes ^ sure) | pools.incomplete
        if doubtful and (doubtful := without(doubtful, pools.fleet.whole(sure))):
            unchecked.append(
                Finding(
                    "unknown-pool",
                    f"{context.daemon_set} was not checked against {pool_names(pools, doubtful)}",
                    pools=pools.fleet.whole(doubtful),
                    details=partial(_details, pools, nodes, doubtful),
                    unchecked=True,
                )
            )
    return sure, unchecked


def _details(pools: JudgedPools, nodes: NodeSet, doubtful: NodeSet) -> Iterator[Detail]:
    by_reason: dict[str, NodeSet] = {}
    names = pools.fleet.pools_of(doubtful)[:MOST_CAUSES]
    for name in names:
        cause = why_unknown(pools.fleet, name, nodes)
        by_reason[cause.message] = by_reason.get(cause.message, 0) | cause.nodes
    yield from (
        Detail(why, kind="cause", outcome=pool_names(pools, among))
        for why, among in by_reason.items()
    )
    # An unknown label decides whether the pool counts, but a taint holds either way.
    tainted = nodes_of(pools.lasting_taints) & pools.placement.selected & nodes & doubtful
    yield from pools_by_cause(pools, tainted, "may be missed")
    yield from map(
        Detail, dict.fromkeys(advice for name in names for advice in no_room_reserved(pools, name))
    )


def no_room_reserved(placed: JudgedPools, pool: str) -> Iterator[str]:
    """Karpenter sizes a node for the DaemonSets that match the labels that it knows of."""
    labels = placed.fleet.pools[pool].labels
    if not (labels and labels.provider.is_karpenter):
        return
    keys = {
        requirement.key: None
        for _, requirement in label_requirements(placed.placement.daemon_set.pod)
        if not requirement.matches({})
        and not labels.possible(labels.stable(requirement.key)).known
        and labels.stable(requirement.key) not in PLATFORMS
        and labels.stable(requirement.key) not in labels.provider.picked
        and (requirement.key not in CLOUD_DOMAINS or labels.is_on_live_nodes(requirement.key))
    }
    if keys:
        yield (
            f"Karpenter reserves no room for a DaemonSet that selects on {some_of([*keys])}, "
            "so its pod may stay Pending; declare the label in the NodePool"
        )
