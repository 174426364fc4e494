"""The latest audit as gauges. They are made on each scrape, so no series outlives its DaemonSet."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from prometheus_client.core import Metric

from webhook.analysis import policy_observations
from webhook.results.audit import Audit
from webhook.results.required import OUTCOMES
from webhook.server.metrics import gauge, gauges


def audit_metrics(audit: Audit | None) -> Iterator[Metric]:
    meaning = "0 while there is no current audit. The audit's other series are then absent."
    yield gauge("audit_success", meaning, audit is not None)
    if audit is None:
        return
    yield gauge("audit_timestamp_seconds", "When the latest audit began.", audit.now.timestamp())
    yield from _node_gauges(audit)
    yield from _rule_gauges(audit)
    yield gauges(
        "daemonset_findings",
        "What a rule finds in a DaemonSet. A rule that finds nothing has no series.",
        "namespace daemonset rule action",
        Counter(
            (*result.daemon_set.key, finding.rule.name, finding.action)
            for result in audit.results
            for finding in result.findings
        ),
    )
    observed = Counter(note.code for note in audit.policy_observations)
    yield gauges(
        "policy_observations",
        "Names in the policy that match no DaemonSet, and exemptions that are expired or unneeded.",
        "code",
        {code: observed[code] for code in policy_observations.CODES},
    )


def _node_gauges(audit: Audit) -> Iterator[Metric]:
    expected, covered, blocked = {}, {}, {}
    ready = {audited.daemon_set.key: 0 for audited in audit.daemon_sets if audited.absent}
    for audited in audit.daemon_sets:
        key = audited.daemon_set.key
        if coverage := audited.coverage:
            expected[key] = coverage.expected.bit_count()
            covered[key] = coverage.covered.bit_count()
            blocked[key] = coverage.blockage.count
        if status := audited.daemon_set.status:
            ready[key] = status.number_ready
    for word, counts, meaning in (
        ("expected", expected, "Nodes that it covers, and those that it should and does not."),
        ("covered", covered, "Nodes that get a pod, once their temporary taints are gone."),
        ("blocked", blocked, "Covered nodes on which the pod cannot run."),
        ("ready", ready, "Nodes with a Ready pod, by its status. 0 if it is required and absent."),
    ):
        yield gauges(f"daemonset_{word}_nodes", meaning, "namespace daemonset", counts)


def _rule_gauges(audit: Audit) -> Iterator[Metric]:
    sizes, outcomes = {}, {}
    for rule, group in groupby(audit.required_sets, key=lambda required: required.rule.name):
        sets = list(group)
        sizes[rule] = max(required.counted.bit_count() for required in sets)
        if found := [required.readiness.outcome for required in sets if required.readiness]:
            for outcome in OUTCOMES:
                outcomes[rule, outcome] = outcome == min(found, key=OUTCOMES.index)
    meaning = "The size of the set on which a rule requires a DaemonSet."
    yield gauges("rule_counted_nodes", meaning, "rule", sizes)
    meaning = (
        "1 for the outcome of a `running` rule, by the DaemonSets' statuses, and 0 for others."
    )
    yield gauges("rule_running", meaning, "rule outcome", outcomes)
