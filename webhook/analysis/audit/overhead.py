"""How much of each pool's smallest node the DaemonSets take."""

from webhook.kube.requests import CPU, MEMORY, PODS
from webhook.placement.bitsets import positions_in, union, without
from webhook.placement.cluster import Cluster
from webhook.placement.conventions import Conventions
from webhook.placement.daemon_requests import Totals, daemon_requests, sure_part
from webhook.placement.fleet import Fleet
from webhook.placement.membership import leaving_nodes
from webhook.placement.pools.members import members_by_pool
from webhook.results.audit import PoolOverhead, ResourceShare


def overhead_by_pool(cluster: Cluster, conventions: Conventions) -> list[PoolOverhead]:
    """Fullest first. Nodes that do not say their size, are virtual or are leaving do not count."""
    if not (fleet := cluster.fleet):
        return []
    totals = sure_part(daemon_requests(cluster, fleet, conventions), cluster)
    virtual = conventions.virtual
    named = members_by_pool(fleet, virtual.select(fleet))
    pools = [*named.items(), (None, without(fleet.everyone, union(named.values())))]
    sized = fleet.allocatable(MEMORY).above(0) | fleet.allocatable(CPU).above(0)
    sized = without(sized, virtual.select(fleet) | leaving_nodes(fleet))

    def size(position: int) -> tuple[int, ...]:
        allocatable = fleet.nodes[position].allocatable
        # Of equal nodes, the one that has the most on it.
        load = (-totals.asked(resource, position) for resource in (MEMORY, CPU, PODS))
        return allocatable.get(MEMORY, 0), allocatable.get(CPU, 0), *load

    overheads = [
        _on(min(positions_in(nodes & sized), key=size), name, totals, fleet)
        for name, nodes in pools
        if nodes & sized
    ]
    return sorted(
        overheads,
        key=lambda overhead: (
            -max(share.percent for share in overhead.shares),
            overhead.pool or "",
        ),
    )


def _on(position: int, pool: str | None, totals: Totals, fleet: Fleet) -> PoolOverhead:
    node = fleet.nodes[position]
    shares = [
        ResourceShare(resource, totals.asked(resource, position), node.allocatable[resource])
        for resource in (CPU, MEMORY, PODS)
        if node.allocatable.get(resource, 0) > 0
    ]
    return PoolOverhead(pool, node.name, shares)
