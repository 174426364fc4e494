"""Where DaemonSets' pods go, and why not elsewhere."""

from collections.abc import Sequence

from webhook.analysis.explain.reaching import steps_to_reach
from webhook.analysis.explain.subjects import Subject, subject_of, with_kinds_joined
from webhook.analysis.failed_create import failed_create
from webhook.analysis.pools.coverage import pool_caveats, pool_coverage
from webhook.analysis.readiness import ready_nodes, why_not_ready
from webhook.analysis.requirements import require_daemon_sets, require_fleet, require_node
from webhook.checks.sdk.context import ClusterSettings
from webhook.checks.shared.details import hints
from webhook.common.errors import InputError
from webhook.inputs.manifests.reading import ManifestSet
from webhook.placement.bitsets import without
from webhook.placement.causes import first_causes, nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement, place
from webhook.placement.deadlocks import deadlocks, never_finish_joining, skips_with
from webhook.placement.details import Detail
from webhook.placement.scheduler.predict import forecast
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
    admitted = (policy.as_admitted(each) if policy else each for each in manifests.daemon_sets)
    written = [Subject(each.daemon_set) for each in admitted]
    installed = [subject_of(name, namespace, cluster) for name in with_kinds_joined(names)]
    if node_alone := not (written or installed):
        standing = require_daemon_sets(cluster)
        installed = [Subject(each) for each in standing if namespace in (None, each.namespace)]
        if not installed:
            raise InputError(f"no DaemonSet found in {namespace}")
    cluster = cluster.with_applied(each.daemon_set for each in written + installed)
    fleet = require_fleet(cluster)
    explanations = []
    for at, (daemon_set, own_node) in enumerate(written + installed):
        placement = place(daemon_set, fleet, cluster, settings.conventions)
        explained = _explanation(placement, node or own_node)
        if explained.node is None:
            caveats = [*explained.forecast.caveats, *pool_caveats(cluster, settings, judging=False)]
            explained = explained._replace(
                forecast=explained.forecast._replace(caveats=caveats),
                pools=pool_coverage(daemon_set, cluster, settings),
            )
        if at >= len(written):
            explained = explained._replace(
                ready=ready_nodes(placement),
                not_ready=why_not_ready(placement),
                is_installed=True,
                node_alone=node_alone,
            )
        explanations.append(explained)
    return explanations


def _explanation(placement: Placement, node: str | None) -> Explanation:
    fleet, tolerated = placement.fleet, {}
    stuck = deadlocks(placement)
    all_skips, covered = skips_with(stuck, placement), without(placement.covered, nodes_of(stuck))
    to_reach: list[str] = []
    if node is None:
        skips = first_causes(all_skips, without(fleet.everyone, covered))
    else:
        skips = [cause for cause in all_skips if cause.nodes & fleet.named(node)]
        for taint in require_node(fleet, node).taints:
            if toleration := placement.tolerations.first(taint):
                tolerated[taint] = toleration
        if not placement.desired & fleet.named(node):
            to_reach += steps_to_reach(placement, require_node(fleet, node))
    sets = placement.desired, covered, placement.kept, placement.judged
    found = list(hints(placement, skips[:MOST_CAUSES_EXPLAINED]))
    if never_finish_joining(placement):
        found.append(Detail("the nodes will never finish joining, as they wait for this agent"))
    return Explanation(
        placement.daemon_set,
        fleet,
        node,
        *sets,
        all_skips,
        forecast(placement),
        found,
        tolerated,
        list(failed_create(placement.daemon_set, placement.cluster)),
        to_reach,
    )
