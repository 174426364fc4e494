"""The parts of a policy that do not fit the cluster, or have outlived their reason."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from webhook.checks.dropped_nodes import DroppedNodes
from webhook.checks.sdk.context import Context
from webhook.common.errors import Location, did_you_mean
from webhook.common.globs import Globs
from webhook.common.text import some_of
from webhook.kube.well_known import OS_LABEL
from webhook.placement.fleet import Fleet
from webhook.placement.queries import node_queries
from webhook.policy.evaluation import Evaluation
from webhook.policy.policy import Exemption, Policy


class PolicyObservation(NamedTuple):
    # These appear in JSON output and in metrics, so they never change.
    code: str
    message: str
    location: Location
    # The patterns of the DaemonSets that it is about.
    scope: Sequence[str]

    def concerns(self, namespace: str) -> bool:
        return namespace in Globs(pattern.partition("/")[0] for pattern in self.scope)


UNMATCHED_NAME = "unmatched-name"
EXEMPTION_EXPIRED = "exemption-expired"
EXEMPTION_UNNEEDED = "exemption-unneeded"
EMPTY_NODE_SET = "empty-node-set"
UNLABELLED_POOL = "unlabelled-pool"
CODES = (UNMATCHED_NAME, EMPTY_NODE_SET, UNLABELLED_POOL, EXEMPTION_EXPIRED, EXEMPTION_UNNEEDED)


def policy_observations_of(
    policy: Policy, verdicts: Sequence[Evaluation], now: datetime
) -> Iterator[PolicyObservation]:
    """The verdicts must be those of every DaemonSet in the cluster."""
    names = {str(verdict.change.daemon_set) for verdict in verdicts}

    def unmatched(owner: str, scope: Globs, location: Location) -> Iterator[PolicyObservation]:
        for name in sorted(scope.literals - names):
            message = f"{owner} is for {name}, which does not exist{did_you_mean(name, names)}"
            yield PolicyObservation(UNMATCHED_NAME, message, location, [name])

    for rule in policy.rules:
        yield from unmatched(f"rule {rule.name}", Globs(rule.check.for_), rule.location)
    if verdicts and not verdicts[0].context.why_no_nodes:
        yield from _empty_sets(policy, verdicts[0].context)
        yield from _unlabelled_pools(policy, verdicts[0].context.nodes.fleet)
    for exemption in policy.exemptions:
        scope, location = exemption.scope, exemption.location
        title = f"the exemption for {some_of(scope.patterns)}"
        if exemption.has_expired(now):
            message = f"{title} expired on {exemption.expires} ({exemption.reason})"
            yield PolicyObservation(EXEMPTION_EXPIRED, message, location, scope.patterns)
        elif why := _why_unneeded(exemption, verdicts):
            message = f"{title} is no longer needed: {why} ({exemption.reason})"
            yield PolicyObservation(EXEMPTION_UNNEEDED, message, location, scope.patterns)
        else:
            yield from unmatched("an exemption", scope, location)


def _empty_sets(policy: Policy, context: Context) -> Iterator[PolicyObservation]:
    """A built-in set may well be empty. One of the policy's own may hold a typo."""
    built_in = node_queries({})
    for name, location in policy.node_set_locations.items():
        if name not in built_in and not any(placed.in_set(name) for placed in context.placements):
            message = f"the node set {name} matches no node and no pool"
            yield PolicyObservation(EMPTY_NODE_SET, message, location, ["*"])


def _unlabelled_pools(policy: Policy, fleet: Fleet) -> Iterator[PolicyObservation]:
    for pool in policy.settings.pools.nodes:
        if OS_LABEL not in pool.labels and fleet.with_key(OS_LABEL):
            message = (
                f"the pool {pool.name} has no label {OS_LABEL}, so what selects by it skips it"
            )
            yield PolicyObservation(
                UNLABELLED_POOL, message, policy.pool_locations[pool.name], ["*"]
            )


def _why_unneeded(exemption: Exemption, verdicts: Sequence[Evaluation]) -> str | None:
    # These wait for a change that someone may yet make, and an audit sees no changes.
    if exemption.users or exemption.groups:
        return None
    within = [each for each in verdicts if str(each.change.daemon_set) in exemption.scope]
    for verdict in within:
        if any(
            exemption.is_about(each.rule, verdict.change.daemon_set) for each in verdict.rulings
        ):
            return None
        if any(
            isinstance(rule.check, DroppedNodes) and rule.name in exemption.rules
            for rule in verdict.rules
        ):
            return None
    return "it waives no finding" if within else "it matches no DaemonSet"
