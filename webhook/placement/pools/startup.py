"""The startup taints that a cluster's pools declare, and the live nodes that have them."""

from collections.abc import Mapping
from typing import NamedTuple

from webhook.common.memo import memoized
from webhook.kube import kinds
from webhook.kube.providers import provider_of
from webhook.kube.taints import PREFER_NO_SCHEDULE, Taint, TaintPattern
from webhook.placement.bitsets import NodeSet
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.placement.pools.fleet import PoolFleet


class PoolStartupTaint(NamedTuple):
    # Karpenter tells taints apart by key and effect.
    taint: TaintPattern
    # The label, and its value, that the pool's nodes have.
    label: str
    pool: str

    def nodes(self, fleet: Fleet) -> NodeSet:
        tainted = fleet.with_taint(self.taint)
        return tainted and tainted & fleet.with_label(self.label, self.pool)


@memoized
def pool_startup_taints(cluster: Cluster) -> frozenset[PoolStartupTaint]:
    """One that the same pool also lists under `taints` stays, and is left out."""
    found = set()
    for pool in cluster.of(kinds.NODE_POOL).values():
        lasting = {(taint.key, taint.effect) for taint in pool.taints}
        for taint in pool.startup_taints:
            if (taint.key, taint.effect) not in lasting:
                pattern = TaintPattern(taint.key, None, taint.effect)
                found.add(PoolStartupTaint(pattern, provider_of(pool).pool_label, pool.name))
    return frozenset(found)


@memoized
def startup_taints_of(pools: PoolFleet) -> Mapping[Taint, NodeSet]:
    """The possible nodes that are launched with each startup taint."""
    nodes: dict[Taint, NodeSet] = {}
    for name, samples in pools.pools.items():
        for taint in samples.labels.pool.startup_taints if samples.labels else ():
            if taint.effect != PREFER_NO_SCHEDULE:
                nodes[taint] = nodes.get(taint, 0) | pools.of_pool[name]
    return nodes
