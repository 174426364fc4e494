"""`check --prune`: the DaemonSets that a change removes, and the rules that require them."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime

from webhook.checks.sdk.audit_check import AuditCheck
from webhook.common.text import named
from webhook.inputs.manifests.reading import Manifest, ManifestSet
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import Key
from webhook.placement.cluster import Cluster
from webhook.placement.notes import Note
from webhook.policy.change import Change
from webhook.policy.finishing import Locate, finish
from webhook.policy.judge import with_audit_findings, without_rules
from webhook.policy.policy import Policy
from webhook.results.needs import Needs
from webhook.results.verdict import Result


def pruned(manifests: ManifestSet, old: ManifestSet) -> list[Manifest]:
    kept = {each.daemon_set.key for each in manifests.daemon_sets}
    return list(
        {it.daemon_set.key: it for it in old.daemon_sets if it.daemon_set.key not in kept}.values()
    )


def without_pruned(cluster: Cluster, keys: Collection[Key]) -> Cluster:
    """Their pods go with them, so a renamed DaemonSet does not compete with its former self."""
    return replace(
        cluster,
        daemon_sets={key: each for key, each in cluster.daemon_sets.items() if key not in keys},
        pods=[pod for pod in cluster.pods if (pod.namespace, pod.daemon_set) not in keys],
    )


def removal(
    policy: Policy,
    cluster: Cluster,
    change: Change,
    now: datetime,
    needs: Needs,
    locate: Locate | None = None,
) -> Result:
    """`cluster` is as it will be, and the change's DaemonSet is the one that goes."""
    blank, active = without_rules(policy, cluster, change, now), cluster.active_daemon_sets()
    findings = {
        rule: check.removal(blank.context, [it for it in active if check.applies_to(it, cluster)])
        for rule in policy.rules
        if isinstance(check := rule.check, AuditCheck)
        and check.applies_to(change.daemon_set, cluster)
    }
    result = finish(with_audit_findings(blank, findings), needs.without_fixes, locate)
    before = result.desired
    return result._replace(deleted=True, desired=None if before is None else 0, old_desired=before)


def orphaned_rules(policy: Policy, cluster: Cluster, removed: DaemonSet) -> Iterator[Note]:
    """A rename takes a DaemonSet out from under the rules that name it, and no finding says so."""
    active = cluster.active_daemon_sets()
    names = [
        rule.name
        for rule in policy.rules
        if rule.check.expected_nodes()
        and not rule.check.audit_only
        and rule.check.applies_to(removed, cluster)
        and (
            str(removed) in rule.check.for_
            or not any(rule.check.applies_to(it, cluster) for it in active)
        )
    ]
    if names:
        yield Note(
            "escapes-rule",
            f"{removed} is removed, and so escapes the {named('rule', names)}; "
            "only a `running` rule denies a removal",
        )
