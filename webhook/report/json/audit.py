"""`audit` as JSON."""

from collections.abc import Iterable

from webhook.kube.quantity import format_quantity
from webhook.placement.causes import Cause
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Note
from webhook.report.audit_wording import evidence_fields
from webhook.report.findings import detail_line
from webhook.report.json.entries import (
    Entry,
    caveat_entries,
    cluster_entry,
    document,
    node_names,
    note_entry,
    pool_entries,
    report_fields,
    result_entry,
)
from webhook.results.audit import Audit, Audited, Evidence, PoolOverhead
from webhook.results.coverage import Coverage
from webhook.results.report import Report
from webhook.results.required import RequiredSet
from webhook.results.verdict import Result


def render_audit(report: Report) -> str:
    """Several clusters have the keys of one, with the lists joined, so that one query serves."""
    evidence = report.audits[0].evidence if report.audits else Evidence()
    if not report.has_several_clusters:
        lists = _audit_lists(report.audits[0])
        return document(**evidence_fields(evidence), **lists, **report_fields(report))
    lists, clusters = {"daemonSets": []}, []
    audits = {audit.cluster: audit for audit in report.audits}
    for name, error in report.clusters.items():
        audit = audits.get(name)
        facts = evidence_fields(audit.evidence if audit else Evidence())["cluster"]
        clusters.append(facts | cluster_entry(name, error))
        for key, entries in _audit_lists(audit).items() if audit else ():
            lists.setdefault(key, []).extend(entry | {"cluster": name} for entry in entries)
    shared = evidence._replace(cluster_name=None, cluster_id=None, taken_at=None)
    return document(**evidence_fields(shared), clusters=clusters, **lists, **report_fields(report))


def _audit_lists(audit: Audit) -> dict[str, list[Entry]]:
    return {
        "daemonSets": [_audited(audited) for audited in audit.daemon_sets],
        "observations": [note_entry(note) for note in audit.policy_observations],
        "notEvaluated": caveat_entries(audit.not_evaluated),
        "declaredPools": [
            {"name": pool.name, "labels": pool.labels, "taints": list(map(str, pool.taints))}
            for pool in audit.declared_pools
        ],
        "requiredSets": [_required_set(required, audit.fleet) for required in audit.required_sets],
        "rules": [
            {
                "name": rule.name,
                "action": rule.action,
                "findings": findings,
                "daemonSets": by_action,
            }
            for rule, findings, by_action in audit.rule_counts
        ],
        "overhead": [_overhead(pool) for pool in audit.overhead],
    }


def _audited(audited: Audited) -> Entry:
    result, coverage, status = audited.result, audited.coverage, audited.daemon_set.status
    return result_entry(result) | {
        "notEvaluated": caveat_entries(audited.not_evaluated),
        "absent": audited.absent,
        "counts": coverage and _counts(coverage),
        "status": status and status.model_dump(by_alias=True),
        "gaps": coverage and _gaps(coverage, result.fleet),
        "observations": [_observation(result, note) for note in audited.observations],
        "pools": pool_entries(audited.pools),
    }


def _required_set(required: RequiredSet, fleet: Fleet | None) -> Entry:
    def by_cause(causes: Iterable[Cause]) -> list[Entry]:
        return [
            {"code": cause.code, "message": cause.message, "nodes": node_names(fleet, cause.nodes)}
            for cause in causes
        ]

    readiness = required.readiness
    return {
        "rule": required.rule.name,
        "nodeSet": required.name,
        "daemonSets": ["/".join(key) for key in required.daemon_sets],
        "size": required.counted.bit_count(),
        "leftOut": by_cause(required.left_out),
        "running": readiness
        and {
            "outcome": readiness.outcome,
            "min": readiness.minimum,
            "source": readiness.source,
            "atLeast": readiness.at_least,
            "atMost": readiness.at_most,
            "missing": by_cause(readiness.missing),
        },
    }


def _counts(coverage: Coverage) -> dict[str, int]:
    sets = {
        "expected": coverage.expected,
        "covered": coverage.covered,
        "desired": coverage.desired,
        "missed": coverage.states["missed"],
    }
    counts = {name: nodes.bit_count() for name, nodes in sets.items()}
    return counts | {"blocked": coverage.blockage.count}


def _gaps(coverage: Coverage, fleet: Fleet | None) -> list[Entry]:
    return [
        {
            "state": state,
            "code": cause.code,
            "message": cause.message,
            "nodes": node_names(fleet, cause.nodes),
            "required": required,
        }
        for state, cause, required, _ in coverage.gaps
    ]


def _observation(result: Result, observation: Note) -> Entry:
    details = [detail_line(detail, result.fleet) for detail in observation.details]
    return {
        "code": observation.code,
        "message": "\n  ".join([f"{result.daemon_set} {observation.message}", *details]),
        "nodes": node_names(result.fleet, observation.nodes),
        "fix": None,
    }


def _overhead(overhead: PoolOverhead) -> Entry:
    resources = {
        share.resource: {
            "requested": format_quantity(share.requested),
            "allocatable": format_quantity(share.allocatable),
            "percent": round(share.percent, 1),
        }
        for share in overhead.shares
    }
    return {"pool": overhead.pool, "node": overhead.node, "resources": resources}
