"""`audit` of several clusters as text."""

from collections.abc import Iterator

from click import style

from webhook.common.text import printable
from webhook.report.clusters import by_daemon_set
from webhook.report.evidence import evidence_line
from webhook.report.findings import policy_message, safe_line
from webhook.report.matrix import limits, summary
from webhook.report.text.audit import render_audit
from webhook.report.text.check import result_lines
from webhook.report.text.cluster_table import cluster_table
from webhook.results.audit import Audits

_HINT = "--verbose gives each cluster's whole report, with the gaps that break no rule"


def render_audits(audits: Audits, *, verbose: bool = False) -> str:
    checked = audits.checked
    if verbose:
        sections = [
            [style(printable(f"== cluster {name} =="), bold=True), render_audit(each, verbose=True)]
            for name, each in audits.by_cluster.items()
        ]
    else:
        groups = [
            it
            for it in by_daemon_set(checked.results)
            if {each.verdict for each in it} != {"admit"}
        ]
        sections = [list(result_lines(*it, names_clusters=True)) for it in groups]
        sections += [
            list(_notes(audits)),
            policy_message(checked.results),
            list(_summaries(audits)),
        ]
    return "\n\n".join(
        "\n".join(lines)
        for lines in [*sections, cluster_table(checked, if_missing="not there")]
        if lines
    )


def _notes(audits: Audits) -> Iterator[str]:
    """Each once, with its clusters' names unless it is of them all."""
    notes: dict[tuple[str, str], list[str]] = {}
    for name, audit in audits.by_cluster.items():
        own = [(f"{it.location}: ", it.message) for it in audit.policy_observations]
        for note in [*own, *(("", line) for line in limits(audit))]:
            notes.setdefault(note, []).append(name)
    for (place, text), names in notes.items():
        where = "" if len(names) == len(audits.by_cluster) else f"[{', '.join(names)}] "
        yield style(printable(f"{place}note: {where}") + safe_line(text), dim=True)
    if audits.by_cluster:
        yield style(_HINT, dim=True)


def _summaries(audits: Audits) -> Iterator[str]:
    for name, audit in audits.by_cluster.items():
        yield f"{printable(name)}: {summary(audit)}"
        yield style(f"  {evidence_line(audit.evidence)}", dim=True)
