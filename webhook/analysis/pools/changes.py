"""A cluster and its policy with some pools added or changed."""

from collections.abc import Iterator, Sequence

from webhook.checks.sdk.context import ClusterSettings
from webhook.inputs.node_edits import NodeEdit
from webhook.kube import kinds
from webhook.kube.node import Node
from webhook.kube.node_pool import NodePool, PoolTaint
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.placement.pools.fleet import PoolFleet
from webhook.placement.pools.labels import PoolLabels
from webhook.placement.pools.live_nodes import live_nodes


def with_pools(cluster: Cluster, pools: Sequence[NodePool]) -> Cluster:
    found = dict(today := cluster.of(kinds.NODE_POOL))
    for pool, live in zip(pools, live_nodes(pools, cluster.fleet or Fleet(())), strict=True):
        old = today.get(pool.name)
        found[pool.name] = PoolLabels(pool, live).replacing(old) if old else pool
    return cluster.with_objects(kinds.NODE_POOL, found)


def without_pool(cluster: Cluster, name: str) -> Cluster:
    others = {key: pool for key, pool in cluster.of(kinds.NODE_POOL).items() if key != name}
    return cluster.with_objects(kinds.NODE_POOL, others)


def settings_of_both_sides(
    settings: ClusterSettings, names: Sequence[str]
) -> Iterator[ClusterSettings]:
    """Before the change and after, when these pools replace the policy's own of that name."""
    yield (settings := settings._replace(proposed_pools=frozenset(names)))
    kept = (each for each in settings.pools.pools.values() if each.pool not in names)
    yield settings._replace(pools=PoolFleet(kept)) if names else settings


def edited(pool: NodePool, edit: NodeEdit) -> NodePool:
    """A label that is set or removed also ends the pool's requirements on its key."""
    required = {each.key: "*" for each in pool.requirements}
    taints = tuple(each.plain() for each in pool.taints)
    node = edit.applied_to(Node(name=pool.name, labels=required | pool.labels, taints=taints))
    untouched = {key for key, value in node.labels.items() if value == "*"}
    return pool.model_copy(
        update={
            "labels": {key: value for key, value in node.labels.items() if value != "*"},
            "requirements": tuple(each for each in pool.requirements if each.key in untouched),
            "taints": tuple(PoolTaint(**dict(each)) for each in node.taints),
        }
    )
