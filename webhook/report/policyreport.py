"""An audit as PolicyReports, one for each DaemonSet. The same body is an openreports.io Report."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from webhook.common.text import counted
from webhook.kube.kinds import Key
from webhook.report.audit_wording import ready_text, scope_text, taken_text
from webhook.report.findings import detail_lines, headline, safe_line
from webhook.results.audit import Audit, Audited
from webhook.results.needs import Needs
from webhook.results.report import Report
from webhook.results.required import RequiredSet
from webhook.results.verdict import Result, RuleFinding, RuleSummary

NEEDS = Needs(not_evaluated=False, observations=False)

OUR_LABELS = {"app.kubernetes.io/managed-by": "daemonguard"}
TAKEN_AT_ANNOTATION = "daemonguard/taken-at"

Entry = dict[str, Any]

_RESULTS = {"deny": "fail", "warn": "warn", "audit": "warn", "none": "skip"}
_SEVERITIES = {"deny": "high", "warn": "medium", "audit": "low"}
# For an absent DaemonSet whose namespace is absent too, or is a pattern.
_LAST_RESORT_NAMESPACE = "kube-system"
_LONGEST_PREFIX = 200
_MOST_NOTES = 20


def render_audit(report: Report) -> str:
    (audit,) = report.audits
    items = reports_of(audit)
    if notes := "\n".join(safe_line(str(note)) for note in report.notes[:_MOST_NOTES]):
        for item in items:
            item["metadata"]["annotations"]["daemonguard/notes"] = notes
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=2)


def reports_of(audit: Audit) -> list[Entry]:
    required: dict[Key, dict[str, RequiredSet]] = defaultdict(dict)
    for node_set in audit.required_sets:
        for key in node_set.daemon_sets or node_set.absent:
            required[key][node_set.rule.name] = node_set
    return [
        _report(audit, audited, [*_results(audited, required[audited.daemon_set.key])])
        for audited in audit.daemon_sets
        if audited.result.rules
    ]


def _report(audit: Audit, audited: Audited, results: list[Entry]) -> Entry:
    daemon_set, evidence = audited.daemon_set, audit.evidence
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": daemon_set.name}
    owner |= {"uid": daemon_set.uid} if daemon_set.uid else {}
    annotations = {
        "daemonguard/cluster-name": evidence.cluster_name,
        "daemonguard/cluster-id": evidence.cluster_id,
        TAKEN_AT_ANNOTATION: taken_text(evidence),
        "daemonguard/policy-digest": evidence.policy_digest,
        "daemonguard/scope": scope_text(evidence),
        "daemonguard/version": evidence.version,
    }
    taken_at = evidence.taken_at
    stamp = {"timestamp": {"seconds": int(taken_at.timestamp()), "nanos": 0}} if taken_at else {}
    totals = Counter(entry["result"] for entry in results)
    return {
        "apiVersion": "wgpolicyk8s.io/v1alpha2",
        "kind": "PolicyReport",
        "metadata": {
            "name": _name(audited),
            "namespace": _namespace(audit, audited),
            "labels": OUR_LABELS,
            "annotations": {key: value for key, value in annotations.items() if value},
            **({"ownerReferences": [owner]} if daemon_set.uid else {}),
        },
        "scope": owner | {"namespace": daemon_set.namespace},
        "summary": {word: totals[word] for word in ("pass", "fail", "warn", "error", "skip")},
        "results": [entry | stamp for entry in results],
    }


def _name(audited: Audited) -> str:
    """The digest keeps apart names that are cut or cleaned alike."""
    daemon_set = audited.daemon_set
    stem = re.sub(r"[^a-z0-9]+", "-", f"daemonguard-{daemon_set.name}")[:_LONGEST_PREFIX]
    return f"{stem.rstrip('-')}-{_digest(daemon_set, audited.absent)[:8]}"


def _namespace(audit: Audit, audited: Audited) -> str:
    namespace, known = audited.daemon_set.namespace, audit.namespaces
    exists = namespace in known if known else "*" not in namespace
    return namespace if exists or not audited.absent else _LAST_RESORT_NAMESPACE


def _results(audited: Audited, required: Mapping[str, RequiredSet]) -> Iterator[Entry]:
    result = audited.result
    for rule in result.rules:
        nodes = required.get(rule.name)
        findings = [finding for finding in result.findings if finding.rule.name == rule.name]
        outcomes = [
            (_word_for(finding), _message(result, finding), finding.code) for finding in findings
        ] or [(*_without_a_finding(rule, nodes), "")]
        seen = Counter[str]()
        for word, message, code in outcomes:
            seen[code] += 1
            # With no id, Policy Reporter would notify again whenever a count in the message moves.
            result_id = _digest(audited.daemon_set, rule.name, code, seen[code], word)[:20]
            properties = {"resultID": result_id, "code": code, **_set_properties(nodes)}
            yield {
                "source": "daemonguard",
                "category": "DaemonSet coverage",
                "policy": rule.name,
                "rule": rule.check,
                "result": word,
                "severity": _SEVERITIES[rule.action],
                "scored": True,
                "message": message,
                "properties": {key: value for key, value in properties.items() if value},
            }


def _message(result: Result, finding: RuleFinding) -> str:
    return "; ".join([headline(finding), *detail_lines(result, finding)])


def _word_for(finding: RuleFinding) -> str:
    return "error" if finding.because == "unchecked" else _RESULTS[finding.action]


def _without_a_finding(rule: RuleSummary, required: RequiredSet | None) -> tuple[str, str]:
    if rule.judges_changes_only:
        return "skip", "this rule judges changes only"
    if not (required and required.readiness):
        return "pass", "the rule finds nothing"
    if required.readiness.outcome != "met":
        return "skip", "the rule is not met; see the report of another of its DaemonSets"
    nodes = counted(required.counted.bit_count(), "node")
    return "pass", f"{nodes} counted; with a Ready pod: {ready_text(required.readiness)}"


def _set_properties(required: RequiredSet | None) -> dict[str, str]:
    if required is None:
        return {}
    left_out = (f"{cause.nodes.bit_count()} {cause.message}" for cause in required.left_out)
    return {
        "nodeSet": required.name,
        "size": str(required.counted.bit_count()),
        "leftOut": "; ".join(left_out),
        "ready": ready_text(required.readiness) if required.readiness else "",
    }


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii([str(part) for part in parts]).encode()).hexdigest()
