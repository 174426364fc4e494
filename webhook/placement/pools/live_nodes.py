"""What a cluster's nodes tell of its pools. It changes far less often than the nodes do."""

from collections.abc import Iterable
from typing import NamedTuple

from webhook.kube.node_pool import NodePool
from webhook.kube.providers import REGION_LABEL, provider_of
from webhook.kube.well_known import ARCH_LABEL, OS_LABEL
from webhook.placement.fleet import Fleet


class LiveNodes(NamedTuple):
    """Of one pool."""

    # The keys that any of them has.
    keys: frozenset[str]
    # Their operating systems and architectures, each with its key.
    platforms: frozenset[tuple[str, str]]
    # That of every node in the cluster, if there is one.
    region: str | None


def live_nodes(pools: Iterable[NodePool], fleet: Fleet) -> list[LiveNodes]:
    keys = [(key, fleet.with_key(key)) for key in fleet.label_keys()]
    platforms = [
        ((key, value), fleet.with_label(key, value))
        for key in (OS_LABEL, ARCH_LABEL)
        for value in fleet.label_values(key)
    ]
    regions = fleet.label_values(REGION_LABEL)
    region = min(regions) if len(regions) == 1 else None
    members = (fleet.with_label(provider_of(pool).pool_label, pool.name) for pool in pools)
    return [
        LiveNodes(
            frozenset(key for key, nodes in keys if nodes & own),
            frozenset(label for label, nodes in platforms if nodes & own),
            region,
        )
        for own in members
    ]
