"""A report's notes, gathered from wherever they arose. Each is said once for a run."""

from collections.abc import Iterator
from dataclasses import replace

from webhook.placement.notes import Note, across_clusters
from webhook.report.caveats import caveat_texts
from webhook.report.clusters import said_once
from webhook.report.matrix import limits
from webhook.results.audit import Audit
from webhook.results.report import Report


def notes_of(report: Report) -> list[Note]:
    """Those of the run, and an audit's observations."""
    observed = {audit.cluster: observations_of(audit) for audit in report.audits}
    return [*report.notes, *across_clusters(observed, len(observed))]


def observations_of(audit: Audit) -> Iterator[Note]:
    for audited in audit.daemon_sets:
        for note in audited.observations:
            yield replace(note, message=f"{audited.daemon_set} {note.message}")
    yield from audit.policy_observations


def caveats_of(report: Report) -> list[str]:
    """What could not be taken into account."""
    if report.audits:
        return said_once({audit.cluster: limits(audit) for audit in report.audits})
    by_cluster: dict[str, dict[str, list[Note]]] = {}
    for result in report.results:
        by_name = by_cluster.setdefault(result.cluster or "", {})
        by_name.setdefault(str(result.daemon_set), []).extend(result.not_evaluated)
    return said_once({cluster: caveat_texts(notes) for cluster, notes in by_cluster.items()})
