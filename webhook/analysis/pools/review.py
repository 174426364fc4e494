"""The required DaemonSets that a pool would be without, if it were applied."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from webhook.analysis.pools.changes import with_proposed_pools
from webhook.checks.coverage import Coverage
from webhook.checks.running import Running
from webhook.kube.node_pool import NodePool
from webhook.placement.cluster import Cluster
from webhook.policy.change import Change
from webhook.policy.evaluate import evaluate
from webhook.policy.finishing import finish
from webhook.policy.policy import Policy, Rule
from webhook.results.needs import Needs
from webhook.results.verdict import Result, RuleFinding

_NEEDS = Needs(details=("warn",), not_evaluated=False)


def missing_from(
    pool: NodePool, policy: Policy, cluster: Cluster, now: datetime
) -> Iterator[Result]:
    """One for each DaemonSet that the pool makes worse off, with warnings only."""
    rules = [
        _as_warning(rule)
        for rule in policy.rules
        if rule.check.expected_nodes() and rule.action != "audit"
    ]
    if not rules:
        return
    before, after = with_proposed_pools(cluster, [pool])
    for evaluation in evaluate(
        replace(policy, rules=rules), Change(before=before, after=after), now
    ):
        if not evaluation.reported:
            continue
        result = finish(evaluation, _NEEDS)
        if missed := [
            _about(pool.name, finding, result)
            for finding in result.with_action("warn")
            if finding.code == "too-few"
        ]:
            yield replace(result, findings=missed)


def _about(pool: str, finding: RuleFinding, result: Result) -> RuleFinding:
    """Its gaps on other nodes and pools are no news to the pool's author."""
    if pool not in finding.pools:
        return finding
    causes = [detail for detail in finding.details if pool in detail.pools]
    return replace(finding, headline=f"{result.daemon_set} would miss pool {pool}", details=causes)


def _as_warning(rule: Rule) -> Rule:
    """Nothing runs yet on nodes to come, so there `running` can only ask for coverage."""
    check = rule.check
    if isinstance(check, Running):
        check = Coverage.model_construct(**dict(check))
    return replace(rule, check=check, action="warn")
