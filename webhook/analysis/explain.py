"""Where DaemonSets' pods go, and why not elsewhere."""

from collections.abc import Sequence

from webhook.analysis.check import with_applied
from webhook.analysis.failed_create import failed_create
from webhook.analysis.requirements import require_fleet, require_node
from webhook.checks.shared.details import hints
from webhook.common.errors import InputError, did_you_mean
from webhook.inputs.manifests.reading import ManifestSet
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import DAEMON_SET
from webhook.placement.bitsets import without
from webhook.placement.causes import first_causes, nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement, place
from webhook.placement.conventions import Conventions
from webhook.placement.deadlocks import deadlocks, never_finish_joining, skips_with
from webhook.placement.scheduler.predict import forecast
from webhook.policy.policy import Policy
from webhook.results.placement import MOST_CAUSES_EXPLAINED, Explanation
from webhook.results.verdict import Detail


def explain(
    cluster: Cluster,
    policy: Policy | None,
    manifests: ManifestSet,
    names: Sequence[str],
    node: str | None,
) -> list[Explanation]:
    """The manifests, and then the cluster's DaemonSets with these names."""
    conventions = policy.settings.conventions if policy else Conventions()
    admitted = (policy.as_admitted(each) if policy else each for each in manifests.daemon_sets)
    daemon_sets = [each.daemon_set for each in admitted]
    daemon_sets += [_named(name, cluster) for name in names]
    cluster = with_applied(cluster, daemon_sets)
    fleet = require_fleet(cluster)
    return [_explanation(place(each, fleet, cluster, conventions), node) for each in daemon_sets]


def _named(name: str, cluster: Cluster) -> DaemonSet:
    known = {str(daemon_set): daemon_set for daemon_set in cluster.daemon_sets.values()}
    if name in known:
        return known[name]
    if DAEMON_SET not in cluster.listed and known:
        hint = did_you_mean(name, known)
        raise InputError(f"{name} is neither a file nor among the DaemonSets that were read{hint}")
    if DAEMON_SET not in cluster.listed:
        reason = cluster.unreadable.get(DAEMON_SET, "the snapshot has none")
        raise InputError(f"{name} is not a file, and no DaemonSets were read: {reason}")
    raise InputError(f"{name} is neither a file nor a DaemonSet{did_you_mean(name, known)}")


def _explanation(placement: Placement, node: str | None) -> Explanation:
    fleet, tolerated = placement.fleet, {}
    stuck = deadlocks(placement)
    all_skips, covered = skips_with(stuck, placement), without(placement.covered, nodes_of(stuck))
    if node is None:
        skips = first_causes(all_skips, without(fleet.everyone, covered))
    else:
        skips = [cause for cause in all_skips if cause.nodes & fleet.named(node)]
        for taint in require_node(fleet, node).taints:
            if toleration := placement.tolerations.first(taint):
                tolerated[taint] = toleration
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
    )
