"""A cluster with some pools added or changed, and so with the nodes that they would launch."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from webhook.inputs.node_edits import NodeEdit
from webhook.kube import kinds
from webhook.kube.node import Node
from webhook.kube.node_pool import NodePool
from webhook.kube.providers import provider_of
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.placement.pools.labels import PoolLabels, live_nodes


def with_proposed_pools(
    before: Cluster, pools: Sequence[NodePool], deleted: Collection[str] = ()
) -> tuple[Cluster, Cluster]:
    """The cluster before the pools are applied, and after. Rules judge them on both sides."""
    if not (pools or deleted):
        return before, before
    before = replace(before, proposed_pools=frozenset([*deleted, *(pool.name for pool in pools)]))
    fleet, standing = before.fleet or Fleet(()), before.of(kinds.NODE_POOL)
    applied = {name: pool for name, pool in standing.items() if name not in deleted}
    relaunched: list[Node] = []
    for pool, live in zip(pools, live_nodes(pools, fleet), strict=True):
        if (old := standing.get(pool.name)) != pool:
            applied[pool.name] = PoolLabels(pool, live).replacing(old) if old else pool
            labels, members = PoolLabels(applied[pool.name], live), _members(pool, fleet)
            relaunched += (
                new
                for node in fleet.members(members)
                if (new := _relaunched(node, old, labels)) != node
            )
    gone = 0
    # A new pool beside a deleted one likely takes its place, with nodes that we cannot count.
    for name in deleted if applied.keys() <= standing.keys() else ():
        gone |= _members(standing[name], fleet)
    after = before.with_objects(kinds.NODE_POOL, applied)
    if relaunched or gone:
        kept = fleet.members(without(fleet.everyone, gone))
        after = replace(after, fleet=Fleet([*kept, *relaunched], fleet))
    return before, after


def _members(pool: NodePool, fleet: Fleet) -> NodeSet:
    return fleet.with_label(provider_of(pool).pool_label, pool.name)


def _relaunched(node: Node, old: NodePool | None, new: PoolLabels) -> Node:
    """A node once its pool's change has reached it. What others have set on it stays."""
    labels: dict[str, str | None] = dict(node.labels)
    for key in map(new.stable, new.pool.declared_keys):
        possible = new.possible(key)
        if not all(condition.holds(labels.get(key)) for condition in possible.conditions):
            aliases = [alias for alias in node.labels if new.stable(alias) == key]
            labels |= dict.fromkeys([key, *aliases], next(iter(possible.told_apart_by(())), None))
    old_taints = old.taints if old else ()
    new_taints = new.pool.taints
    kept = [taint for taint in node.taints if taint in new_taints or taint not in old_taints]
    added = [taint for taint in new_taints if taint not in (*kept, *old_taints)]
    present = {key: value for key, value in labels.items() if value is not None}
    return node.model_copy(update={"labels": present, "taints": (*kept, *added)})


def without_pool(cluster: Cluster, name: str) -> Cluster:
    others = {key: pool for key, pool in cluster.of(kinds.NODE_POOL).items() if key != name}
    return cluster.with_objects(kinds.NODE_POOL, others)


def edited(pool: NodePool, edit: NodeEdit) -> NodePool:
    """A label that is set or removed also ends the pool's requirements on its key."""
    required = {requirement.key: "*" for requirement in pool.requirements}
    node = edit.applied_to(Node(name=pool.name, labels=required | pool.labels, taints=pool.taints))
    untouched = {key for key, value in node.labels.items() if value == "*"}
    return pool.model_copy(
        update={
            "labels": {key: value for key, value in node.labels.items() if value != "*"},
            "requirements": tuple(kept for kept in pool.requirements if kept.key in untouched),
            "taints": node.taints,
        }
    )
