"""The parts of a policy that do not fit the cluster, or have outlived their reason."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

from webhook.analysis.idle_rules import (
    UNMATCHED_NAME,
    UNMATCHED_NODES,
    UNMATCHED_SCOPE,
    idle_rules,
    near_miss_of_set,
)
from webhook.common.errors import Location, did_you_mean
from webhook.common.text import some_of
from webhook.kube import kinds
from webhook.kube.well_known import OS_LABEL
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Note
from webhook.placement.queries import node_queries
from webhook.placement.taint_table import taint_table
from webhook.policy.evaluation import Evaluation
from webhook.policy.policy import Exemption, Policy
from webhook.policy.scopes import reaches_namespace

EXEMPTION_EXPIRED = "exemption-expired"
EXEMPTION_EXPIRING = "exemption-expiring"
EXEMPTION_UNNEEDED = "exemption-unneeded"
EMPTY_NODE_SET = "empty-node-set"
UNLABELLED_POOL = "unlabelled-pool"
UNGUARDED_MEMBER = "unguarded-member"
CODES = (
    *(UNMATCHED_NAME, UNMATCHED_SCOPE, UNMATCHED_NODES, EMPTY_NODE_SET, UNLABELLED_POOL),
    *(EXEMPTION_EXPIRED, EXEMPTION_EXPIRING, EXEMPTION_UNNEEDED, UNGUARDED_MEMBER),
)


class ExemptionUse:
    def __init__(self) -> None:
        # Those that match a DaemonSet, and those of them that waive something or may yet.
        self.matching: set[Exemption] = set()
        self.needed: set[Exemption] = set()

    def add(self, evaluation: Evaluation) -> None:
        on_updates = {rule.name for rule in evaluation.rules if rule.check.needs_old_version}
        for exemption in evaluation.exemptions:
            self.matching.add(exemption)
            waives = any(exemption.waives(ruling.rule) for ruling in evaluation.rulings)
            if waives or on_updates & exemption.rules:
                self.needed.add(exemption)


def policy_observations_of(
    policy: Policy,
    cluster: Cluster,
    use: ExemptionUse,
    now: datetime,
    namespace: str | None,
) -> list[Note]:
    """Those that concern the namespace, if one is given. `use` is of every DaemonSet."""
    names = {str(daemon_set) for daemon_set in cluster.active_daemon_sets()}
    found = list(idle_rules(policy, cluster, namespace))
    if not policy.is_whole:
        return found
    found += _about_agents(policy, cluster, namespace)
    if cluster.fleet and not policy.settings.why_no_nodes(cluster):
        found += _about_nodes(policy, cluster, cluster.fleet)
    for exemption in policy.exemptions:
        scope, location = exemption.scope.patterns, exemption.location
        title = f"the exemption for {some_of(scope)}"
        if not reaches_namespace(scope, namespace):
            continue
        if exemption.has_expired(now):
            message = f"{title} expired {exemption.end} ({exemption.reason})"
            found.append(Note(EXEMPTION_EXPIRED, message, location=location))
        elif exemption not in use.needed and not _may_be_needed(exemption, cluster):
            why = "it waives no finding" if exemption in use.matching else "it matches no DaemonSet"
            message = f"{title} is no longer needed: {why} ({exemption.reason})"
            found.append(Note(EXEMPTION_UNNEEDED, message, location=location))
        else:
            found += _unmatched(scope, location, names, namespace)
            if exemption.expires_soon(now):
                ends = "ends" if isinstance(exemption.expires, datetime) else "has its last day"
                message = f"{title} {ends} {exemption.end} ({exemption.reason})"
                found.append(Note(EXEMPTION_EXPIRING, message, location=location))
    return found


def _may_be_needed(exemption: Exemption, cluster: Cluster) -> bool:
    """For a change that someone may yet make, or in a namespace whose labels were not read."""
    unknown = exemption.namespaces is not None and not cluster.knows(kinds.NAMESPACE)
    return unknown or exemption.is_for_one_change


def _unmatched(
    scope: Iterable[str], at: Location, names: Collection[str], namespace: str | None
) -> Iterator[Note]:
    for name in sorted(set(scope)):
        if "*" not in name and name not in names and reaches_namespace([name], namespace):
            message = f"an exemption is for {name}, which does not exist{did_you_mean(name, names)}"
            yield Note(UNMATCHED_NAME, message, location=at)


def _about_agents(policy: Policy, cluster: Cluster, namespace: str | None) -> Iterator[Note]:
    agents, active = policy.settings.agents, cluster.active_daemon_sets()
    for name, location in policy.agent_locations.items():
        if not reaches_namespace(agents.scopes[name].patterns, namespace):
            continue
        members = [member for member in active if agents.name_of(member) == name]
        if not members:
            yield Note(UNMATCHED_SCOPE, f"the agent {name} has no DaemonSet", location=location)
        for rule in (rule for rule in policy.rules if rule.check.expected_nodes()):
            left_out = [str(one) for one in members if not rule.check.applies_to(one, cluster)]
            if 0 < len(left_out) < len(members):
                message = (
                    f"rule {rule.name} counts on {some_of(left_out)} as part of the agent {name}, "
                    "but judges no change to it; add it to the rule's `for`"
                )
                yield Note(UNGUARDED_MEMBER, message, is_warning=True, location=rule.location)


def _about_nodes(policy: Policy, cluster: Cluster, fleet: Fleet) -> Iterator[Note]:
    judged = taint_table(fleet, policy.settings.conventions, cluster).judged
    # A built-in set may well be empty. One of the policy's own may hold a typo.
    built_in = node_queries({})
    for name, location in policy.node_set_locations.items():
        query = policy.settings.node_sets[name]
        pools = policy.settings.pools_for(cluster, query.requirements)
        if name not in built_in and not (query.select(fleet) & judged or query.select(pools)):
            hint = near_miss_of_set(name, policy, fleet)
            message = f"the node set {name} matches no node and no pool{hint}"
            yield Note(EMPTY_NODE_SET, message, location=location)
    for pool in policy.settings.pools.nodes:
        if OS_LABEL not in pool.labels and fleet.with_key(OS_LABEL):
            message = (
                f"the pool {pool.name} has no label {OS_LABEL}, so selectors on it skip the pool"
            )
            yield Note(UNLABELLED_POOL, message, location=policy.pool_locations[pool.name])
