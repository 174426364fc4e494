"""Findings, errors and notes as remarks on files: what SARIF, GitHub and GitLab share."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from webhook.common.errors import InputError, Location
from webhook.placement.notes import Note
from webhook.report.findings import policy_message, safe_line
from webhook.report.fixes import fix_lines
from webhook.report.layout import SharedFinding, shared_findings, with_one_way_through
from webhook.report.notes import caveat_texts, caveats_of_verdict, notes_of
from webhook.results.needs import AppliedAction, Needs
from webhook.results.report import Report, by_daemon_set
from webhook.results.verdict import RuleSummary

NEEDS = Needs(fix_for_each_finding=True, locations=True)

_NOT_CHECKED = RuleSummary(
    "daemonguard/not-checked",
    "not-checked",
    "deny",
    "built in",
    "Every manifest and cluster must be readable, or it is not checked.",
    "",
)
_NOTE = RuleSummary("daemonguard/note", "note", "audit", "built in", "It changes no verdict.", "")


class Annotation(NamedTuple):
    rule: RuleSummary
    action: AppliedAction
    lines: list[str]
    # From the repository's root, if it is in there. None if there is no file to point at.
    location: Location | None
    # Holds no line, count or cluster, so a finding keeps it from one commit to the next.
    identity: str
    # None for an error or a note.
    shared: SharedFinding | None = None

    @property
    def is_note(self) -> bool:
        return self.rule is _NOTE

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.identity.encode(errors="replace")).hexdigest()[:32]

    @property
    def some_location(self) -> Location:
        """For the formats that must have one: its own, else the rule's."""
        return self.location or _in_repository(self.rule.location) or Location(".")


def annotations_of(report: Report) -> list[Annotation]:
    """Exempt findings are left out: a code host would show them as open."""
    repeats, unique = Counter[str](), []
    for annotation in (
        *_of_findings(report),
        *map(_of_error, report.errors),
        *map(_of_note, notes_of(report)),
    ):
        identity = annotation.identity
        repeats[identity] += 1
        suffix = f":{repeats[identity]}" if repeats[identity] > 1 else ""
        unique.append(annotation._replace(identity=identity + suffix))
    return unique


def _of_findings(report: Report) -> Iterator[Annotation]:
    for results in by_daemon_set(map(with_one_way_through, report.results)):
        for shared in shared_findings(results, names_clusters=report.has_several_clusters):
            finding, name = shared.finding, str(shared.result.daemon_set)
            if finding.action == "none":
                continue
            found_in = [result for result, _ in shared.occurrences]
            caveats = [caveat for result in found_in for caveat in caveats_of_verdict(result)]
            lines = [*shared.lines(), *fix_lines(finding.fix, finding.no_fix)]
            lines += [f"note: {text}" for text in caveat_texts({name: dict.fromkeys(caveats)})]
            lines += policy_message(found_in)
            # A removed DaemonSet is only in --old, which a code host cannot show.
            place = finding.rule.location if shared.result.deleted else finding.location
            location = _in_repository(place)
            identity = f"{name}:{finding.rule.name}:{finding.code}"
            yield Annotation(finding.rule, finding.action, lines, location, identity, shared)


def _of_error(error: InputError) -> Annotation:
    location = _in_repository(error.location)
    identity = f"{location.file if location else ''}:{_NOT_CHECKED.name}"
    return Annotation(_NOT_CHECKED, "deny", [safe_line(str(error))], location, identity)


def _of_note(note: Note) -> Annotation:
    location = _in_repository(note.location)
    identity = f"{location.file if location else ''}:{_NOTE.name}:{note.code}"
    return Annotation(_NOTE, "audit", [safe_line(str(note))], location, identity)


def repository_root() -> Path:
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def _in_repository(location: Location | None) -> Location | None:
    if location is None or location.file.startswith(("<stdin>", "/dev/")):
        return None
    path, root = Path(os.path.normpath(Path.cwd() / location.file)), repository_root()
    path = path.relative_to(root) if path.is_relative_to(root) else path
    return Location(path.as_posix(), location.line)
