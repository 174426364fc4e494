"""The latest audit as gauges. They are made on each scrape, so no series outlives its DaemonSet."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from webhook.analysis.audit import policy_observations
from webhook.results.audit import Audit
from webhook.results.required import OUTCOMES
from webhook.server.background.auditor import Auditor

_DAEMON_SET = ("namespace", "daemonset")


class AuditCollector(Collector):
    def __init__(self, auditor: Auditor) -> None:
        self._auditor = auditor

    def collect(self) -> Iterator[Metric]:
        audit = self._auditor.latest
        yield GaugeMetricFamily(
            "daemonguard_audit_success",
            "0 while there is no current audit. The audit's other series are then absent.",
            audit is not None,
        )
        if audit:
            yield GaugeMetricFamily(
                "daemonguard_audit_timestamp_seconds",
                "When the latest audit began.",
                audit.now.timestamp(),
            )
            yield from _node_gauges(audit)
            yield from _rule_gauges(audit)
            yield _findings(audit)
            yield _policy_observations(audit)


def _node_gauges(audit: Audit) -> list[GaugeMetricFamily]:
    def gauge(word: str, meaning: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"daemonguard_daemonset_{word}_nodes", meaning, labels=_DAEMON_SET)

    expected = gauge("expected", "Nodes that it covers, and those that it should and does not.")
    covered = gauge("covered", "Nodes that get a pod, once their temporary taints are gone.")
    blocked = gauge("blocked", "Covered nodes on which the pod cannot run.")
    for entry in audit.daemon_sets:
        if coverage := entry.coverage:
            expected.add_metric(entry.daemon_set.key, coverage.expected.bit_count())
            covered.add_metric(entry.daemon_set.key, coverage.covered.bit_count())
            blocked.add_metric(entry.daemon_set.key, coverage.blockage.count)
    ready = gauge("ready", "Nodes with a Ready pod, by its status. 0 if it is required and absent.")
    counts = {entry.daemon_set.key: 0 for entry in audit.daemon_sets if entry.absent}
    for entry in audit.daemon_sets:
        if status := entry.daemon_set.status:
            counts[entry.daemon_set.key] = status.number_ready
    for key, count in counts.items():
        ready.add_metric(key, count)
    return [expected, covered, blocked, ready]


def _rule_gauges(audit: Audit) -> list[GaugeMetricFamily]:
    sizes = GaugeMetricFamily(
        "daemonguard_rule_counted_nodes",
        "The size of the set on which a rule requires a DaemonSet.",
        labels=["rule"],
    )
    outcomes = GaugeMetricFamily(
        "daemonguard_rule_running",
        "1 for the outcome of a `running` rule, by the DaemonSets' statuses, and 0 for the others.",
        labels=["rule", "outcome"],
    )
    for rule, group in groupby(audit.required_sets, key=lambda required: required.rule.name):
        sets = list(group)
        sizes.add_metric([rule], max(required.counted.bit_count() for required in sets))
        if found := [required.readiness.outcome for required in sets if required.readiness]:
            for outcome in OUTCOMES:
                outcomes.add_metric([rule, outcome], outcome == min(found, key=OUTCOMES.index))
    return [sizes, outcomes]


def _findings(audit: Audit) -> Metric:
    family = GaugeMetricFamily(
        "daemonguard_daemonset_findings",
        "What a rule finds in a DaemonSet. A rule that finds nothing has no series.",
        labels=[*_DAEMON_SET, "rule", "action"],
    )
    counts = Counter(
        (*entry.daemon_set.key, finding.rule.name, finding.action)
        for entry in audit.daemon_sets
        for finding in entry.result.findings
    )
    for labels, count in counts.items():
        family.add_metric(labels, count)
    return family


def _policy_observations(audit: Audit) -> Metric:
    family = GaugeMetricFamily(
        "daemonguard_policy_observations",
        "Names in the policy that match no DaemonSet, and exemptions that are expired or unneeded.",
        labels=["code"],
    )
    for code in policy_observations.CODES:
        family.add_metric([code], sum(note.code == code for note in audit.policy_observations))
    return family
