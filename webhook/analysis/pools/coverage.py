"""Whether a DaemonSet covers each pool always, sometimes or never."""

from collections.abc import Iterator, Mapping, Sequence

from webhook.checks.findings.pools import no_room_reserved
from webhook.checks.sdk import ClusterSettings, edits
from webhook.checks.sdk.placed import JudgedPools
from webhook.common.flow_yaml import flow_yaml
from webhook.common.text import some_of
from webhook.inputs.snapshots.items import raw_object
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.providers import KARPENTER_POOL_LABEL
from webhook.kube.taints import Taint
from webhook.placement.bitsets import without
from webhook.placement.causes import Cause, first_causes
from webhook.placement.cluster import Cluster
from webhook.placement.controller import place
from webhook.placement.notes import Note
from webhook.placement.pools.fleet import PoolFleet
from webhook.placement.pools.sampling import added_requirements
from webhook.placement.pools.wording import part_of, why_unknown
from webhook.placement.taint_table import TEMPORARY_TAINT
from webhook.results.coverage import PoolCause, PoolCoverage


def pool_coverage(
    daemon_set: DaemonSet, cluster: Cluster, settings: ClusterSettings
) -> Mapping[str, PoolCoverage]:
    """Every pool that can have nodes, whether or not rules judge it."""
    sampler = settings._replace(discovers_pools=True).sampler(cluster)
    added = added_requirements(daemon_set, cluster, settings.conventions)
    fleet = sampler.fleet_for([daemon_set.pod], added) if sampler else settings.pools
    if not fleet.everyone:
        return {}
    placement = place(daemon_set, fleet, cluster, settings.conventions)
    placed = JudgedPools(placement, settings)
    return {name: _coverage(placed, name) for name in sorted(fleet.pools)}


def _coverage(placed: JudgedPools, pool: str) -> PoolCoverage:
    fleet, placement = placed.fleet, placed.placement
    members = fleet.of_pool[pool]
    lasting = [cause for cause in placed.lasting_taints if cause.nodes & members]
    taints = [part for cause in lasting for part in first_causes([cause], members)]
    selected, served = placement.selected & members, placed.served_in(pool)
    skipped = fleet.certain(members ^ selected)
    skips = first_causes(placement.selection_skips, skipped) if skipped else []
    misses = tuple(_miss(fleet, pool, cause) for cause in skips)
    blocked = 0 if taints else without(selected, served)
    obstacles = placed.why_not_running(blocked) if blocked else []
    barriers = tuple(PoolCause(cause.code, cause.message) for cause in [*taints, *obstacles])
    word = placed.word_for(pool)
    if word == "always":
        return PoolCoverage(word, tuple(_delays(placed, pool)))
    if word == "unknown":
        code, message, *_ = why_unknown(fleet, pool, served)
        advice = (PoolCause("no-room-reserved", text) for text in no_room_reserved(placed, pool))
        return PoolCoverage(word, (*barriers, *misses, PoolCause(code, message), *advice))
    keeps_away = not (selected or members & fleet.incomplete)
    causes = misses + barriers if keeps_away else barriers + misses
    return PoolCoverage(word, causes, _needs(placed, skips, taints), keeps_away)


def _miss(fleet: PoolFleet, pool: str, cause: Cause) -> PoolCause:
    part = part_of(fleet, pool, cause)
    return PoolCause(cause.code, f"misses {part}: {cause.message}" if part else cause.message)


def _needs(placed: JudgedPools, skips: Sequence[Cause], taints: Sequence[Cause]) -> str:
    needs = []
    if keys := {skip.subject.key: None for skip in skips if skip.subject}:
        needs.append(f"the pool and its selector to agree on {some_of([*keys])}")
    elif skips:
        needs.append("the pool to match its selectors")
    pod = placed.placement.daemon_set.pod
    missing = [cause.subject for cause in taints if isinstance(cause.subject, Taint)]
    if missing and (tolerant := next(edits.tolerating(pod, missing), None)):
        added = [
            raw_object(toleration)
            for toleration in tolerant.tolerations
            if toleration not in pod.tolerations
        ]
        needs.append(f"the tolerations {flow_yaml(added)}")
    return ", and ".join(needs)


def _delays(placed: JudgedPools, pool: str) -> list[PoolCause]:
    labels, tolerations = placed.fleet.pools[pool].labels, placed.placement.tolerations
    taints = labels.pool.startup_taints if labels else ()
    return [
        PoolCause(TEMPORARY_TAINT, f"once the startup taint {taint} has gone")
        for taint in taints
        if not tolerations.first(taint)
    ]


def pool_caveats(cluster: Cluster, settings: ClusterSettings) -> Iterator[Note]:
    """What is to be said of the pools as a whole."""
    if (missing := cluster.why_missing(kinds.NODE_POOL)) and missing.error:
        yield Note("no-pools", f"not evaluated: pools that could not be read: {missing.error}")
    elif kinds.NODE_POOL not in cluster.other_kinds and _has_nodes_of_karpenter(cluster):
        message = "not evaluated: the cluster's pools; take the snapshot again, or add them to it"
        yield Note("no-pools", message)
    sampler = settings._replace(discovers_pools=True).sampler(cluster)
    if sampler and sampler.empty:
        message = f"no node can meet the requirements of the pool {some_of(sampler.empty)}"
        yield Note("empty-pool", message)


def _has_nodes_of_karpenter(cluster: Cluster) -> bool:
    return bool(cluster.fleet and cluster.fleet.with_key(KARPENTER_POOL_LABEL))


def unjudged_pools(cluster: Cluster, settings: ClusterSettings) -> Iterator[Note]:
    judged = settings.pools.pools.keys() | cluster.proposed_pools
    names = sorted(cluster.of(kinds.NODE_POOL).keys() - judged)
    if names and not settings.discovers_pools:
        message = (
            f"no rule judges the discovered pools ({some_of(names)}), as `discoverPools` is false"
        )
        yield Note("pools-not-judged", message)
