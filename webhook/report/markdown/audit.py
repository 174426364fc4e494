"""An audit as a document to hand over: what it is of, what runs where, and what it leaves out."""

from collections.abc import Iterator, Sequence

from webhook.common.text import some_of
from webhook.placement.causes import Cause
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Note
from webhook.report.audit_wording import ready_text, scope_text, summary, taken_text
from webhook.report.findings import detail_line, whole_message
from webhook.report.layout import told_once
from webhook.report.markdown.syntax import code, fenced, table
from webhook.report.notes import audit_caveats, observations_of
from webhook.report.pools import pool_summaries
from webhook.report.verdicts import cluster_rows
from webhook.results.audit import Audit, Audited
from webhook.results.report import Report
from webhook.results.required import RequiredSet

_NAMES_SHOWN = 20
_OUTCOMES = {"met": "met", "unmet": "**not met**", "unchecked": "**not checked**"}
_VERDICTS = {"deny": "**denied**", "warn": "warned", "admit": "passes"}


def render_audit(report: Report) -> str:
    """Several clusters get an overview, and then each a report that is evidence by itself."""
    errors = f"**Not checked:**\n\n{fenced(map(str, report.errors))}" if report.errors else ""
    if not report.has_several_clusters:
        blocks = ["# daemonguard audit", errors, *_of_cluster(report.audits[0], report.notes)]
        return "\n\n".join(filter(None, blocks))
    rows = cluster_rows(report, if_missing="not there")
    headings = ["DaemonSet", *map(code, report.clusters)]
    blocks = [
        f"# daemonguard audit of {len(report.clusters)} clusters",
        errors,
        table(headings, ([code(name), *(cell.word for cell in cells)] for name, cells in rows)),
        fenced(map(str, report.notes)) if report.notes else "",
    ]
    for audit in report.audits:
        blocks += [f"# Cluster {code(audit.cluster)}", *_of_cluster(audit)]
    return "\n\n".join(filter(None, blocks))


def _of_cluster(audit: Audit, notes_of_run: Sequence[Note] = ()) -> Iterator[str]:
    notes = [*notes_of_run, *observations_of(audit)]
    sections = {
        "Required nodes": list(_required_sets(audit)),
        "Findings": [
            f"### {code(result.daemon_set)}\n\n"
            + fenced(whole_message(told_once(result)).splitlines())
            for result in audit.results
            if result.findings
        ],
        "DaemonSets": [
            _daemon_sets([audited for audited in audit.daemon_sets if not audited.absent])
        ],
        "Pools of the policy": [_pools(audit)],
        "Pools, for any node that they may launch": [_pool_coverage(audit)],
        "Notes": [fenced(_note_lines(notes, audit.fleet))] if notes else [],
        "Not evaluated": [fenced(lines)] if (lines := audit_caveats(audit)) else [],
    }
    yield from (f"{summary(audit)}.", _evidence(audit))
    for title, content in sections.items():
        if any(content):
            yield from (f"## {title}", *content)


def _note_lines(notes: Sequence[Note], fleet: Fleet | None) -> Iterator[str]:
    for note in notes:
        yield str(note)
        yield from (f"  {detail_line(detail, fleet)}" for detail in note.details)


def _evidence(audit: Audit) -> str:
    evidence = audit.evidence
    name, uid = (
        code(fact) if fact else "unknown" for fact in (evidence.cluster_name, evidence.cluster_id)
    )
    rows = [
        ("Cluster", name),
        ("Cluster id", uid),
        ("Data taken", taken_text(evidence)),
        ("Policy", code(evidence.policy_digest)),
        ("Scope", code(scope) if (scope := scope_text(evidence)) else "every rule and namespace"),
        ("daemonguard", evidence.version),
    ]
    return table(("Evidence", "Value"), rows)


def _pool_coverage(audit: Audit) -> str:
    lines = []
    for headline, gaps in pool_summaries(audit, in_full=True):
        lines += [headline, *(f"  {names}: {cause}" for cause, names in gaps)]
    return fenced(lines) if lines else ""


def _required_sets(audit: Audit) -> Iterator[str]:
    headings = "Rule", "DaemonSets", "Set", "Nodes counted", "With a Ready pod", "Result"
    yield table(headings, (_required_row(required, audit) for required in audit.required_sets))
    rows = [
        (code(required.rule.name), word, cause.nodes.bit_count(), *_cause_cells(cause, audit.fleet))
        for required in audit.required_sets
        for word, causes in (
            ("**no Ready pod**", required.readiness.missing if required.readiness else ()),
            ("not counted", required.left_out),
        )
        for cause in causes
    ]
    yield table(("Rule", "State", "Nodes", "Why", "Names"), rows)


def _required_row(required: RequiredSet, audit: Audit) -> Sequence[object]:
    keys = required.daemon_sets or required.absent
    names = some_of([code("/".join(key)) for key in keys], limit=5) or "none"
    if readiness := required.readiness:
        ready = ready_text(readiness)
        result = f"{_OUTCOMES[readiness.outcome]} (min {readiness.minimum})"
    else:
        has_findings = any(
            count.findings for count in audit.rule_counts if count.rule.name == required.rule.name
        )
        ready = "not asked by this rule"
        result = "**see findings**" if has_findings else "no finding"
    size = required.counted.bit_count()
    return code(required.rule.name), names, code(required.name), size, ready, result


def _cause_cells(cause: Cause, fleet: Fleet | None) -> tuple[str, str]:
    names = [code(name) for name in fleet.names(cause.nodes, _NAMES_SHOWN)] if fleet else []
    return code(cause.message), some_of(names, cause.nodes.bit_count(), _NAMES_SHOWN)


def _daemon_sets(daemon_sets: Sequence[Audited]) -> str:
    def row(audited: Audited) -> Sequence[object]:
        coverage, status, result = audited.coverage, audited.daemon_set.status, audited.result
        counts: list[object] = ["unknown"] * 3
        if coverage:
            missed = coverage.states["missed"].bit_count()
            counts = [coverage.expected.bit_count(), missed, coverage.blockage.count]
        verdict = _VERDICTS[result.verdict] if result.rules else "no rule applies"
        if result.verdict == "admit" and result.findings:
            verdict = "recorded" if result.with_action("audit") else "exempt"
        ready = status.number_ready if status else "unknown"
        return code(audited.daemon_set), verdict, *counts, ready

    headings = "DaemonSet", "Verdict", "Expected nodes", "Missed", "Blocked", "Ready, by its status"
    return table(headings, map(row, daemon_sets))


def _pools(audit: Audit) -> str:
    rows = [
        (
            code(pool.name),
            ", ".join(code(f"{key}={value}") for key, value in pool.labels.items()),
            ", ".join(map(code, pool.taints)),
        )
        for pool in audit.declared_pools
    ]
    return table(("Pool", "Labels", "Taints"), rows)
