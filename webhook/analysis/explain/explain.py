"""Where DaemonSets' pods go, and why not elsewhere."""

from collections.abc import Sequence

from webhook.analysis.explain.names import Named, named_by, with_kinds_joined
from webhook.analysis.explain.steps_to_a_node import steps_to_reach
from webhook.analysis.failed_create import failed_create
from webhook.analysis.pools.coverage import pool_caveats, pool_coverage
from webhook.analysis.requirements import require_daemon_sets, require_fleet, require_node
from webhook.checks.details.causes import hints
from webhook.checks.sdk import ClusterSettings, Context
from webhook.common.errors import InputError
from webhook.inputs.manifests.reading import ManifestSet
from webhook.kube import kinds
from webhook.placement.cluster import Cluster
from webhook.placement.deadlocks import never_finish_joining
from webhook.placement.details import Detail
from webhook.placement.fleet import Fleet
from webhook.policy.policy import Policy
from webhook.results.placement import MOST_CAUSES_EXPLAINED, Explanation


def explain(
    cluster: Cluster,
    policy: Policy | None,
    manifests: ManifestSet,
    names: Sequence[str],
    node: str | None,
    namespace: str | None = None,
) -> list[Explanation]:
    """The manifests, and then the cluster's DaemonSets with these names. With neither, all."""
    settings = policy.settings if policy else ClusterSettings.built_in()
    admitted = (
        policy.as_admitted(manifest) if policy else manifest for manifest in manifests.daemon_sets
    )
    written = [Named(manifest.daemon_set) for manifest in admitted]
    installed = [named_by(name, namespace, cluster) for name in with_kinds_joined(names)]
    if node_alone := not (written or installed):
        standing = require_daemon_sets(cluster)
        installed = [
            Named(daemon_set)
            for daemon_set in standing
            if namespace in (None, daemon_set.namespace)
        ]
        if not installed:
            raise InputError(f"no DaemonSet found in {namespace}")
    cluster = cluster.with_applied(subject.daemon_set for subject in written + installed)
    has_pools = bool(settings.pools.everyone or cluster.of(kinds.NODE_POOL))
    fleet = (cluster.fleet or Fleet(())) if has_pools and not node else require_fleet(cluster)
    return [
        _explanation(
            Context(subject.daemon_set, cluster, settings),
            fleet,
            node or subject.node,
            is_installed=at >= len(written),
            node_alone=node_alone,
        )
        for at, subject in enumerate(written + installed)
    ]


def _explanation(
    context: Context, fleet: Fleet, name: str | None, *, is_installed: bool, node_alone: bool
) -> Explanation:
    daemon_set, cluster, settings = context.daemon_set, context.cluster, context.settings
    placed = context.even_if_joining(fleet)
    placement, pods = placed.placement, placed.pods
    coverage = placed.observed_coverage if is_installed else placed.coverage
    not_evaluated, tolerated, to_reach = [*placed.forecast.caveats], {}, []
    not_evaluated += pods.caveats if is_installed else ()
    if name is None:
        skips = coverage.causes("not-expected")
        not_evaluated += pool_caveats(cluster, settings, judging=False)
    else:
        node = require_node(fleet, name)
        skips = [cause for cause in placed.skips if cause.nodes & fleet.named(name)]
        for taint in node.taints:
            if toleration := placement.tolerations.first(taint):
                tolerated[taint] = toleration
        if not placement.desired & fleet.named(name):
            to_reach = list(steps_to_reach(placement, node))
    found = list(hints(placement, skips[:MOST_CAUSES_EXPLAINED]))
    if never_finish_joining(placement):
        found.append(Detail("the nodes will never finish joining, as they wait for this agent"))
    status = pods.status if is_installed and not pods.shows_ready else None
    return Explanation(
        daemon_set=daemon_set,
        fleet=fleet,
        coverage=coverage,
        kept=placement.kept & pods.present if pods.were_read else placement.kept,
        judged=placement.judged,
        hints=found,
        observations=list(failed_create(daemon_set, cluster)),
        not_evaluated=not_evaluated,
        pools=pool_coverage(daemon_set, cluster, settings) if name is None else {},
        ready_by_status=(status and status.number_ready) or None,
        node=name,
        node_alone=node_alone,
        tolerated=tolerated,
        to_reach=to_reach,
    )
