"""The rules that require a DaemonSet on a set of nodes, each held against the whole cluster."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from webhook.checks.sdk import Finding
from webhook.checks.sdk.check import AuditCheck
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
        # The same, for each of their patterns that matches no DaemonSet.
        self._absent: dict[Key, dict[Rule, Finding | None]] = {}
        active = cluster.active_daemon_sets()
        for rule in policy.rules:
            if name := rule.check.expected_nodes():
                named = [own for own in active if rule.check.applies_to(own, cluster)]
                self._sets += ((rule, required) for required in self._required(rule, name, named))

    def concerning(self, namespace: str | None) -> list[RequiredSet]:
        def concerns(rule: Rule, required: RequiredSet) -> bool:
            spaces = [space for space, _ in required.daemon_sets or required.absent]
            return reaches_namespace(spaces or rule.check.for_, namespace)

        return [required for rule, required in self._sets if concerns(rule, required)]

    def completed(self, evaluation: Evaluation) -> Evaluation:
        """With the rules that only audits judge."""
        findings = self._findings.get(evaluation.change.daemon_set.key, {})
        return with_audit_findings(evaluation, findings)

    def absent(self, namespace: str | None) -> Iterator[Evaluation]:
        """One for each pattern of a rule that matches no DaemonSet, named as that pattern."""
        for (space, name), findings in sorted(self._absent.items()):
            if reaches_namespace([space], namespace):
                change = DaemonSetChange(
                    daemon_set=DaemonSet(namespace=space, name=name, pod=PodSpec())
                )
                blank = without_rules(self._policy, self._cluster, change, self._now)
                yield with_audit_findings(blank, findings)

    def _required(
        self, rule: Rule, name: str, daemon_sets: Sequence[DaemonSet]
    ) -> Iterator[RequiredSet]:
        cluster, settings = self._cluster, self._policy.settings
        if isinstance(rule.check, AuditCheck):
            now = cluster.taken_at or self._now
            for found in rule.check.assess(daemon_sets, cluster, settings, now):
                by_key = self._findings if found.daemon_sets else self._absent
                for key in found.daemon_sets or found.findings:
                    by_key.setdefault(key, {})[rule] = found.findings.get(key)
                yield RequiredSet(
                    rule=rule.summary,
                    name=name,
                    agent=found.agent,
                    daemon_sets=found.daemon_sets,
                    counted=found.counted,
                    left_out=found.left_out,
                    readiness=found.readiness,
                    absent=() if found.daemon_sets else list(found.findings),
                )
        elif fleet := cluster.fleet:
            causes = never_counted(settings.node_sets[name], fleet, settings.conventions)
            yield RequiredSet(
                rule=rule.summary,
                name=name,
                daemon_sets=[daemon_set.key for daemon_set in daemon_sets],
                counted=without(fleet.everyone, nodes_of(causes)),
                left_out=first_causes(causes, fleet.everyone),
            )
