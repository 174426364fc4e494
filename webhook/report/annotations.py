"""Findings and errors as remarks on a repository's lines: what SARIF, GitHub and GitLab share."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from webhook.common.errors import InputError, Location
from webhook.report.caveats import caveat_texts
from webhook.report.clusters import SharedFinding, by_daemon_set, shared_findings
from webhook.report.findings import policy_message, safe_line
from webhook.report.fixes import fix_lines
from webhook.results.audit import Audit
from webhook.results.needs import AppliedAction, Needs
from webhook.results.verdict import Checked, RuleSummary

NEEDS = Needs(fix_for_each_finding=True, locations=True, observations=False)

_NOT_CHECKED = RuleSummary(
    "daemonguard/not-checked",
    "not-checked",
    "deny",
    "built in",
    "Every manifest and cluster must be readable, or it is not checked.",
    "",
)


class Annotation(NamedTuple):
    rule: RuleSummary
    action: AppliedAction
    lines: list[str]
    # From the repository's root, if it is in there. None if there is no file to point at.
    location: Location | None
    # Holds no line, count or cluster, so a finding keeps it from one commit to the next.
    identity: str
    # None for an error.
    shared: SharedFinding | None = None

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.identity.encode(errors="replace")).hexdigest()[:32]

    @property
    def some_location(self) -> Location:
        """For the formats that must have one: its own, else the rule's."""
        return self.location or _in_repository(self.rule.location) or Location(".")


def as_checked(audit: Audit) -> Checked:
    return Checked([each.result for each in audit.daemon_sets], audit.errors)


def annotations_of(checked: Checked) -> list[Annotation]:
    """Exempt findings are left out: a code host would show them as open."""
    repeats, unique = Counter[str](), []
    for each in (*_of_findings(checked), *map(_of_error, checked.errors)):
        repeats[each.identity] += 1
        count = repeats[each.identity]
        unique.append(each._replace(identity=f"{each.identity}:{count}") if count > 1 else each)
    return unique


def _of_findings(checked: Checked) -> Iterator[Annotation]:
    for results in by_daemon_set(checked.results):
        for shared in shared_findings(results, names_clusters=len(checked.clusters) > 1):
            finding, name = shared.finding, str(shared.result.daemon_set)
            if finding.action == "none":
                continue
            found_in = [result for result, _ in shared.occurrences]
            caveats = [caveat for result in found_in for caveat in result.not_evaluated]
            lines = [*shared.lines(), *fix_lines(finding.fix, finding.no_fix)]
            lines += [f"note: {it}" for it in caveat_texts({name: dict.fromkeys(caveats)})]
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


def repository_root() -> Path:
    here = Path.cwd()
    return next((it for it in (here, *here.parents) if (it / ".git").exists()), here)


def _in_repository(location: Location | None) -> Location | None:
    if location is None or location.file.startswith(("<stdin>", "/dev/")):
        return None
    path, root = Path(os.path.normpath(Path.cwd() / location.file)), repository_root()
    path = path.relative_to(root) if path.is_relative_to(root) else path
    return Location(path.as_posix(), location.line)
