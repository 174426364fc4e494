"""The startup taints that a cluster's pools declare, and the live nodes that have them."""

from collections.abc import Mapping
from typing import NamedTuple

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


def pool_startup_taints(cluster: Cluster) -> frozenset[PoolStartupTaint]:
    """One that the same pool also lists under `taints` stays, and is left out."""

    def find() -> frozenset[PoolStartupTaint]:
        return frozenset(
            PoolStartupTaint(
                TaintPattern(taint.key, None, taint.effect), provider_of(pool).pool_label, pool.name
            )
            for pool in cluster.of(kinds.NODE_POOL).values()
            for taint in pool.startup_taints
            if all(
                (taint.key, taint.effect) != (lasting.key, lasting.effect)
                for lasting in pool.taints
            )
        )

    return cluster.memo.get(pool_startup_taints, find)


def pool_startup_keys(cluster: Cluster) -> list[str]:
    return sorted({startup.taint.key for startup in pool_startup_taints(cluster)})


def startup_taints_of(pools: PoolFleet) -> Mapping[Taint, NodeSet]:
    """The possible nodes that are launched with each startup taint."""

    def find() -> dict[Taint, NodeSet]:
        nodes: dict[Taint, NodeSet] = {}
        for name, samples in pools.pools.items():
            for taint in samples.labels.pool.startup_taints if samples.labels else ():
                if taint.effect != PREFER_NO_SCHEDULE:
                    nodes[taint.plain()] = nodes.get(taint.plain(), 0) | pools.of_pool[name]
        return nodes

    return pools.memo.get(startup_taints_of, find)
