"""The parts of a policy that do not fit the cluster, or have outlived their reason."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime

from webhook.checks.sdk import Context
from webhook.common.errors import Location, did_you_mean
from webhook.common.globs import Globs
from webhook.common.text import some_of
from webhook.kube.well_known import OS_LABEL
from webhook.placement.queries import node_queries
from webhook.policy.evaluation import Evaluation
from webhook.policy.policy import Exemption, Policy
from webhook.results.audit import PolicyObservation

UNMATCHED_NAME = "unmatched-name"
EXEMPTION_EXPIRED = "exemption-expired"
EXEMPTION_UNNEEDED = "exemption-unneeded"
EMPTY_NODE_SET = "empty-node-set"
UNLABELLED_POOL = "unlabelled-pool"
CODES = (UNMATCHED_NAME, EMPTY_NODE_SET, UNLABELLED_POOL, EXEMPTION_EXPIRED, EXEMPTION_UNNEEDED)


def policy_observations_of(
    policy: Policy, evaluations: Sequence[Evaluation], now: datetime, namespace: str | None
) -> list[PolicyObservation]:
    """Those that concern the namespace, if one is given. Every DaemonSet must be evaluated."""
    names = {str(each.change.daemon_set) for each in evaluations}
    found: list[PolicyObservation] = []
    for rule in policy.rules:
        found += _unmatched(f"rule {rule.name}", rule.check.for_, rule.location, names, namespace)
    if evaluations and not evaluations[0].context.why_no_nodes:
        found += _about_nodes(policy, evaluations[0].context)
    matching, needed = _exemptions_in_use(evaluations)
    for exemption in policy.exemptions:
        scope, location = exemption.scope.patterns, exemption.location
        title = f"the exemption for {some_of(scope)}"
        if not _concerns(scope, namespace):
            continue
        if exemption.has_expired(now):
            message = f"{title} expired on {exemption.expires} ({exemption.reason})"
            found.append(PolicyObservation(EXEMPTION_EXPIRED, message, location))
        # One for a requester waits for a change that someone may yet make.
        elif exemption not in needed and exemption.is_for(None):
            why = "it waives no finding" if exemption in matching else "it matches no DaemonSet"
            message = f"{title} is no longer needed: {why} ({exemption.reason})"
            found.append(PolicyObservation(EXEMPTION_UNNEEDED, message, location))
        else:
            found += _unmatched("an exemption", scope, location, names, namespace)
    return found


def _concerns(scope: Iterable[str], namespace: str | None) -> bool:
    return not namespace or namespace in Globs(pattern.partition("/")[0] for pattern in scope)


def _unmatched(
    owner: str, scope: Iterable[str], at: Location, names: Collection[str], namespace: str | None
) -> Iterator[PolicyObservation]:
    for name in sorted(set(scope)):
        if "*" not in name and name not in names and _concerns([name], namespace):
            message = f"{owner} is for {name}, which does not exist{did_you_mean(name, names)}"
            yield PolicyObservation(UNMATCHED_NAME, message, at)


def _about_nodes(policy: Policy, context: Context) -> Iterator[PolicyObservation]:
    # A built-in set may well be empty. One of the policy's own may hold a typo.
    built_in = node_queries({})
    for name, location in policy.node_set_locations.items():
        if name not in built_in and not any(placed.in_set(name) for placed in context.placements):
            message = f"the node set {name} matches no node and no pool"
            yield PolicyObservation(EMPTY_NODE_SET, message, location)
    for pool in policy.settings.pools.nodes:
        if OS_LABEL not in pool.labels and context.nodes.fleet.with_key(OS_LABEL):
            message = (
                f"the pool {pool.name} has no label {OS_LABEL}, so what selects by it skips it"
            )
            yield PolicyObservation(UNLABELLED_POOL, message, policy.pool_locations[pool.name])


def _exemptions_in_use(evaluations: Iterable[Evaluation]) -> tuple[set[Exemption], set[Exemption]]:
    """Those that match a DaemonSet, and those of them that waive something or may yet."""
    matching, needed = set(), set()
    for evaluation in evaluations:
        on_updates = {rule.name for rule in evaluation.rules if rule.check.needs_old_version}
        for exemption in evaluation.exemptions:
            matching.add(exemption)
            waives = any(exemption.waives(ruling.rule) for ruling in evaluation.rulings)
            if waives or on_updates & exemption.rules:
                needed.add(exemption)
    return matching, needed
