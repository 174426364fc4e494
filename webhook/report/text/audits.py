"""`audit` of several clusters as text."""

from collections.abc import Iterator

from click import style

from webhook.common.text import printable
from webhook.report.clusters import by_daemon_set, said_once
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
    notes = {
        name: [
            *(safe_line(f"{it.location}: {it.message}") for it in audit.policy_observations),
            *limits(audit),
        ]
        for name, audit in audits.by_cluster.items()
    }
    yield from (style(f"note: {line}", dim=True) for line in said_once(notes))
    if audits.by_cluster:
        yield style(_HINT, dim=True)


def _summaries(audits: Audits) -> Iterator[str]:
    for name, audit in audits.by_cluster.items():
        yield f"{printable(name)}: {summary(audit)}"
        yield style(f"  {evidence_line(audit.evidence)}", dim=True)
