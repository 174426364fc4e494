"""Where DaemonSets' pods go, why not elsewhere, and what it would take to reach a node."""

from collections.abc import Iterator, Sequence

from webhook.analysis.audit.observations import failed_create
from webhook.analysis.daemon_set_names import Named, named_by, with_kinds_joined
from webhook.analysis.pools.coverage import pool_caveats, pool_coverage
from webhook.analysis.requirements import require_daemon_sets, require_fleet, require_node
from webhook.checks.details.causes import hints
from webhook.checks.sdk import Context, edits
from webhook.common.errors import InputError
from webhook.inputs.manifests.reading import ManifestSet
from webhook.kube import kinds
from webhook.kube.labels import Requirement
from webhook.kube.node import Node
from webhook.kube.well_known import PLATFORM_LABELS
from webhook.placement.causes import Cause
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement, place
from webhook.placement.deadlocks import deadlocks, never_finish_joining
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Detail
from webhook.placement.scheduler.predict import forecast
from webhook.placement.selection import NODE_AFFINITY, NODE_NAME, NODE_SELECTOR
from webhook.policy.policy import Policy
from webhook.results.placement import MOST_CAUSES_EXPLAINED, Explanation


def explain(
    cluster: Cluster,
    policy: Policy,
    manifests: ManifestSet,
    names: Sequence[str],
    node: str | None,
    namespace: str | None = None,
) -> list[Explanation]:
    """The manifests, and then the cluster's DaemonSets with these names. With neither, all."""
    settings = policy.settings
    written = [Named(policy.as_admitted(manifest).daemon_set) for manifest in manifests.daemon_sets]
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
        not_evaluated += pool_caveats(cluster, settings)
    else:
        node = require_node(fleet, name)
        skips = [cause for cause in placed.skips if cause.nodes & fleet.named(name)]
        for taint in node.taints:
            if toleration := placement.tolerations.first(taint):
                tolerated[taint] = toleration
        if not placement.desired & fleet.named(name):
            to_reach = list(_steps_to_reach(placement, node))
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


def _steps_to_reach(placement: Placement, node: Node) -> Iterator[str]:
    """All of them are needed. No policy has judged them: the node may be skipped on purpose."""
    bit, pod = placement.fleet.named(node.name), placement.daemon_set.pod
    if placement.conventions.virtual.select(placement.fleet) & bit:
        yield "nothing would help: a virtual node takes no daemon pods"
        return
    yield from (_selecting(cause) for cause in placement.selection_skips if cause.nodes & bit)

    in_the_way = [part for tainted in placement.untolerated for part in tainted.on(bit)]
    awaiting_it = {cause.subject for cause in deadlocks(placement)}
    passing = [
        tainted.taint
        for tainted in in_the_way
        if tainted.temporary and tainted.taint not in awaiting_it
    ]
    lasting = [tainted.taint for tainted in in_the_way if tainted.taint not in passing]
    tolerant = next(edits.tolerating(pod, lasting))
    for toleration in tolerant.tolerations:
        if toleration not in pod.tolerations:
            yield f"add the toleration {toleration}"
    yield from (f"wait until the temporary taint {taint.key} is gone" for taint in passing)

    anywhere = edits.with_terms(tolerant, ()).model_copy(
        update={"node_selector": {}, "node_name": ""}
    )
    daemon_set = placement.daemon_set.model_copy(update={"pod": anywhere})
    then = place(daemon_set, placement.fleet, placement.cluster, placement.conventions)
    for cause in forecast(then).causes:
        if cause.nodes & bit:
            yield f"even then its pod would be blocked: {cause.message_for(node)}"


def _selecting(cause: Cause) -> str:
    field = "nodeSelector" if cause.code == NODE_SELECTOR else "node affinity"
    if isinstance(wanted := cause.subject, Requirement):
        if wanted.key in PLATFORM_LABELS:
            return f"take {wanted.key} out of the {field}, if the image is built for this node"
        if wanted.operator == "In" and len(wanted.values) == 1:
            label = f"{wanted.key}={wanted.values[0]}"
            return f"label the node {label}, or take that out of the {field}"
        return f"label the node so that {wanted} holds, or take that out of the {field}"
    if cause.code == NODE_NAME:
        return "remove nodeName"
    if cause.code == NODE_AFFINITY:
        return "add a node affinity term that this node matches"
    return "widen the node selector of its namespace"
