"""What could not be taken into account: once for a run, and with what would change that."""

from collections.abc import Iterable, Mapping

from webhook.common.text import some_of
from webhook.kube import kinds
from webhook.placement.notes import Note
from webhook.report.findings import safe_line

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
_READ_PODS = "give --pods, here or when you take the snapshot"
_READ_ALL = "read the live cluster, or a file from `daemonguard snapshot`"


def caveat_texts(caveats: Mapping[str, Iterable[Note]], *of_run: Note) -> list[str]:
    """Takes each DaemonSet's own. All that was not read is one note, which comes last."""
    concerned: dict[str, list[str]] = {}
    unread = [each for each in of_run if lacks_pods(each)]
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
    notes += [each.message for each in of_run if not lacks_pods(each)]
    return [safe_line(note) for note in notes + ([_unread_note(unread)] if unread else [])]


def lacks_pods(note: Note) -> bool:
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
