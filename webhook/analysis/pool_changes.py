"""A cluster and its policy with some pools added or changed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from webhook.checks.sdk.context import ClusterSettings, Context
from webhook.checks.shared.details import label_requirements
from webhook.inputs.identity import kind_of
from webhook.inputs.manifests.reading import ManifestSet
from webhook.inputs.node_edits import NodeEdit
from webhook.kube import kinds
from webhook.kube.node import Node
from webhook.kube.node_pool import NodePool, PoolTaint
from webhook.kube.raw import field_at
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.placement.pools.fleet import PoolFleet
from webhook.placement.pools.labels import PoolLabels
from webhook.placement.pools.live_nodes import live_nodes
from webhook.results.verdict import Result


def with_pools(cluster: Cluster, pools: Sequence[NodePool]) -> Cluster:
    found = dict(today := cluster.of(kinds.NODE_POOL))
    for pool, live in zip(pools, live_nodes(pools, cluster.fleet or Fleet(())), strict=True):
        old = today.get(pool.name)
        found[pool.name] = PoolLabels(pool, live).replacing(old) if old else pool
    return replace(cluster, other_kinds={**cluster.other_kinds, kinds.NODE_POOL: found})


def without_pool(cluster: Cluster, name: str) -> Cluster:
    others = {key: pool for key, pool in cluster.of(kinds.NODE_POOL).items() if key != name}
    return replace(cluster, other_kinds={**cluster.other_kinds, kinds.NODE_POOL: others})


def judging(settings: ClusterSettings, names: Sequence[str]) -> Iterator[ClusterSettings]:
    """For today, and for then. A proposed pool takes the place even of the policy's own."""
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


def carried_over(nodes: NodeSet, today: Context, then: Context) -> NodeSet:
    """A set of today's possible nodes, among those that stand for the pools then.

    Where it is a part of a pool, it becomes the part that the template cannot tell from it.
    """
    if not (nodes and today.pools and then.pools):
        return 0
    old, new, moved = today.pools.fleet, then.pools.fleet, 0
    asked = [each for _, each in label_requirements(then.daemon_set.pod)]

    def answers(node: Node) -> tuple[bool, ...]:
        return tuple(each.matches(node.labels) for each in asked)

    for name in old.pools_of(nodes):
        members = new.of_pool.get(name, 0)
        if without(old.of_pool[name], nodes):
            seen = set(map(answers, old.members(nodes & old.of_pool[name])))
            members = new.all_named(it.name for it in new.members(members) if answers(it) in seen)
        moved |= members
    return moved


def changed_pool_notes(new: ManifestSet, old: ManifestSet, results: Sequence[Result]) -> list[str]:
    """`check` judges both versions of a DaemonSet on the new pools, so it blames no pool."""
    before, after = (
        {
            field_at(each.value, "metadata", "name"): field_at(each.value, "spec")
            for each in manifests.companions
            if kind_of(each) is kinds.NODE_POOL
            and isinstance(field_at(each.value, "metadata", "name"), str)
        }
        for manifests in (old, new)
    )
    allowed = [it for result in results for it in result.findings if it.because == "existing"]
    return [
        f'pool {name} is not as in --old, and "no worse than before" compares only the DaemonSets; '
        "`what-if -f` judges a change of a pool"
        for name in dict.fromkeys(pool for finding in allowed for pool in finding.pools)
        if name in after and after[name] != before.get(name)
    ]
