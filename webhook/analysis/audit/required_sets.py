"""The rules that require a DaemonSet on a set of nodes, each held against the whole cluster."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from webhook.checks.sdk import Finding
from webhook.checks.sdk.audit_check import AuditCheck
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import Key
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import without
from webhook.placement.causes import first_causes, nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.membership import never_counted
from webhook.policy.change import DaemonSetChange
from webhook.policy.evaluation import Evaluation
from webhook.policy.judge import with_audit_findings, without_rules
from webhook.policy.policy import Policy, Rule
from webhook.policy.scopes import reaches_namespace
from webhook.results.required import RequiredSet


class RequiredSets:
    def __init__(self, policy: Policy, cluster: Cluster, now: datetime) -> None:
        self._policy, self._cluster, self._now = policy, cluster, now
        self._sets: list[tuple[Rule, RequiredSet]] = []
        # For each DaemonSet, the rules that only audits judge, with what they found.
        self._findings: dict[Key, dict[Rule, Finding | None]] = {}
        active = cluster.active_daemon_sets()
        for rule in policy.rules:
            if name := rule.check.expected_nodes():
                daemon_sets = [each for each in active if rule.check.applies_to(each, cluster)]
                self._sets += ((rule, each) for each in self._required(rule, name, daemon_sets))
        self._unmatched = [rule for rule, each in self._sets if not each.daemon_sets]

    def concerning(self, namespace: str | None) -> list[RequiredSet]:
        return [
            required
            for rule, required in self._sets
            if not namespace
            or any(key[0] == namespace for key in required.daemon_sets)
            or (not required.daemon_sets and reaches_namespace(rule.check.for_, namespace))
        ]

    def completed(self, evaluation: Evaluation) -> Evaluation:
        """With the rules that only audits judge."""
        findings = self._findings.get(evaluation.change.daemon_set.key, {})
        return with_audit_findings(
            evaluation, {r: f for r, f in findings.items() if r not in self._unmatched}
        )

    def absent(self, namespace: str | None) -> Iterator[Evaluation]:
        """One for each pattern of a rule that matches no DaemonSet, named as that pattern."""
        for (space, name), findings in sorted(self._findings.items()):
            theirs = {rule: each for rule, each in findings.items() if rule in self._unmatched}
            if theirs and reaches_namespace([space], namespace):
                change = DaemonSetChange(
                    daemon_set=DaemonSet(namespace=space, name=name, pod=PodSpec())
                )
                blank = without_rules(self._policy, self._cluster, change, self._now)
                yield with_audit_findings(blank, theirs)

    def _required(
        self, rule: Rule, name: str, daemon_sets: Sequence[DaemonSet]
    ) -> Iterator[RequiredSet]:
        cluster, settings = self._cluster, self._policy.settings
        keys = [each.key for each in daemon_sets]
        if isinstance(rule.check, AuditCheck):
            findings, readiness, counted, left_out = rule.check.assess(
                daemon_sets, cluster, settings, cluster.taken_at or self._now
            )
            for key in keys or findings:
                self._findings.setdefault(key, {})[rule] = findings.get(key)
            absent = [] if keys else list(findings)
            yield RequiredSet(rule.summary, name, keys, counted, left_out, readiness, absent)
        elif fleet := cluster.fleet:
            causes = never_counted(settings.node_sets[name], fleet, settings.conventions)
            counted = without(fleet.everyone, nodes_of(causes))
            yield RequiredSet(
                rule.summary, name, keys, counted, first_causes(causes, fleet.everyone)
            )
