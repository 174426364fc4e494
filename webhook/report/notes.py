"""A report's notes, gathered from wherever they arose. Each is said once for a run.

A caveat is a note on what could not be taken into account.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from webhook.common.text import printable, some_of, with_clusters
from webhook.kube import kinds
from webhook.kube.pod import PodSpec, host_ports
from webhook.placement.notes import Note, across_clusters
from webhook.report.findings import safe_line
from webhook.results.report import Report
from webhook.results.verdict import Result

if TYPE_CHECKING:
    from webhook.results.audit import Audit

_DEPENDS_ON = {
    kinds.POD: "the pods that are on the nodes already",
    kinds.DAEMON_SET: "the other DaemonSets",
    kinds.NAMESPACE: "namespaces' settings",
    kinds.RUNTIME_CLASS: "RuntimeClasses",
    kinds.PRIORITY_CLASS: "PriorityClasses",
    kinds.LIMIT_RANGE: "default CPU and memory (LimitRanges)",
    kinds.RESOURCE_QUOTA: "quotas",
    kinds.SERVICE_ACCOUNT: "service accounts",
}
# These kinds can only block more pods, so reading them would not lift a denial.
_ONLY_BLOCK = (kinds.POD, kinds.LIMIT_RANGE, kinds.RESOURCE_QUOTA, kinds.SERVICE_ACCOUNT)
_READ_PODS = "give --pods, here or when you take the snapshot"
_READ_ALL = "read the live cluster, or a file from `daemonguard snapshot`"


def notes_of(report: Report) -> list[Note]:
    """Those of the run, and an audit's observations."""
    observed = {audit.cluster: observations_of(audit) for audit in report.audits}
    return [*report.notes, *across_clusters(observed, len(observed))]


def observations_of(audit: "Audit") -> Iterator[Note]:
    for audited in audit.daemon_sets:
        for note in audited.observations:
            yield replace(note, message=f"{audited.daemon_set} {note.message}")
    yield from audit.policy_notes


def caveats_of(report: Report) -> list[str]:
    """All those of an audit, or else those that could change a verdict. JSON has the rest."""
    if report.audits:
        return said_once({audit.cluster: audit_caveats(audit) for audit in report.audits})
    by_cluster: dict[str, dict[str, list[Note]]] = {}
    for result in report.results:
        by_name = by_cluster.setdefault(result.cluster or "", {})
        by_name.setdefault(str(result.daemon_set), []).extend(caveats_of_verdict(result))
    return said_once({cluster: caveat_texts(notes) for cluster, notes in by_cluster.items()})


def caveats_of_verdict(result: Result) -> list[Note]:
    beside_the_point: Sequence[kinds.Kind] = ()
    if result.verdict == "deny":
        beside_the_point = _ONLY_BLOCK
    elif not _depends_on_other_pods(result.daemon_set.pod):
        beside_the_point = [kinds.POD]
    return [
        note
        for note in result.not_evaluated
        if not (note.missing and note.missing.kind in beside_the_point)
    ]


def _depends_on_other_pods(pod: PodSpec) -> bool:
    """Beyond needing free room, which is true of every pod and so tells nothing of this one."""
    terms = pod.required_pod_affinity or pod.required_pod_anti_affinity
    return bool(terms or pod.topology_spread_constraints or host_ports(pod))


def audit_caveats(audit: "Audit") -> list[str]:
    by_name = {str(audited.daemon_set): audited.not_evaluated for audited in audit.daemon_sets}
    return caveat_texts(by_name, *audit.not_evaluated)


def said_once(lines: Mapping[str, Iterable[str]]) -> list[str]:
    """Takes each cluster's lines. One that is not of them all starts with its clusters' names."""
    return [printable(prefix) + line for line, prefix in with_clusters(lines, len(lines)).items()]


def caveat_texts(caveats: Mapping[str, Iterable[Note]], *of_run: Note) -> list[str]:
    """Takes each DaemonSet's own. All that was not read is one note, which comes last."""
    concerned: dict[str, list[str]] = {}
    unread = [note for note in of_run if is_about_pods(note)]
    for name, theirs in caveats.items():
        for caveat in dict.fromkeys(theirs):
            if caveat.missing:
                unread.append(caveat)
            else:
                concerned.setdefault(caveat.message, []).append(name)
    notes = [
        message if len(names) == len(caveats) else f"{message} ({some_of(names)})"
        for message, names in concerned.items()
    ]
    notes += [note.message for note in of_run if not is_about_pods(note)]
    return [safe_line(note) for note in notes + ([_unread_note(unread)] if unread else [])]


def is_about_pods(note: Note) -> bool:
    return note.missing is not None and note.missing.kind is kinds.POD


def _unread_note(caveats: Iterable[Note]) -> str:
    refusals = {note.missing.kind: note.missing.error for note in caveats if note.missing}
    by_remedy: dict[str, list[str]] = {}
    for kind in sorted(kinds.ALL, key=lambda kind: kind is not kinds.POD):
        if kind in refusals:
            remedy = _READ_PODS if kind is kinds.POD else _READ_ALL
            remedy = f"cannot be read: {refusals[kind]}" if refusals[kind] else remedy
            by_remedy.setdefault(remedy, []).append(_DEPENDS_ON.get(kind, kind.plural))
    parts = [f"{', '.join(things)} ({remedy})" for remedy, things in by_remedy.items()]
    return f"not evaluated: {'; '.join(parts)}"
