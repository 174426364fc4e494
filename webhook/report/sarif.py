"""Results as SARIF 2.1.0, in the form that GitHub's code scanning reads."""

import json
import linecache
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from webhook import __version__
from webhook.common.errors import Location
from webhook.common.text import shortened
from webhook.report.annotations import NEEDS, Annotation, annotations_of, repository_root
from webhook.report.audit_wording import evidence_fields
from webhook.report.fixes import json_patch
from webhook.report.notes import caveats_of
from webhook.report.verdicts import SEVERITIES
from webhook.results.needs import SEVEREST_FIRST
from webhook.results.report import Report
from webhook.results.verdict import RuleSummary

__all__ = ["NEEDS", "render"]

# Past either, GitHub refuses the whole file.
_LONGEST_DESCRIPTION = 1024
_MOST_RESULTS = 25_000


def render(report: Report) -> str:
    linecache.clearcache()
    annotations = annotations_of(report)
    found = [annotation for annotation in annotations if not annotation.is_note]
    rules = {rule.name: rule for result in report.results for rule in result.rules}
    rules |= {annotation.rule.name: annotation.rule for annotation in found}
    notes = caveats_of(report)
    if len(found) > _MOST_RESULTS:
        notes.append(f"the {len(found) - _MOST_RESULTS} mildest results are left out")
        found.sort(key=lambda annotation: SEVEREST_FIRST.index(annotation.action))
    invocation = {
        # GitHub drops an unsuccessful run with all its results, so an error is a result too.
        "executionSuccessful": bool(report.results) or not report.errors,
        "toolExecutionNotifications": [
            *(_notification(annotation) for annotation in annotations if not annotation.shared),
            *({"level": "note", "message": _message(note)} for note in notes),
        ],
    }
    driver = {"name": "daemonguard", "version": __version__, "rules": [*map(_rule, rules.values())]}
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "results": list(_results(found[:_MOST_RESULTS])),
    }
    if evidence := [evidence_fields(audit.evidence) for audit in report.audits]:
        run["properties"] = {"audits": evidence} if report.has_several_clusters else evidence[0]
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _notification(annotation: Annotation) -> dict[str, Any]:
    place = {"locations": [_physical(annotation.location)]} if annotation.location else {}
    return {
        "level": SEVERITIES[annotation.action],
        "message": _message(annotation.lines[0]),
        **place,
    }


def _rule(rule: RuleSummary) -> dict[str, Any]:
    return {
        "id": rule.name,
        "name": rule.check,
        "shortDescription": _description(rule.description),
        "fullDescription": _description(f"{rule.description} {rule.message}".strip()),
        "help": _message(rule.message or rule.description),
        "defaultConfiguration": {"level": SEVERITIES[rule.action]},
    }


def _results(found: Sequence[Annotation]) -> Iterator[dict[str, Any]]:
    """GitHub's upload action fingerprints a result by its line, and warns if we gave another
    value. So we give one only where that would merge two of a rule's findings into one alert."""
    taken = set()
    for annotation in found:
        entry, place = _result(annotation), (annotation.rule.name, annotation.some_location)
        if place in taken:
            entry["partialFingerprints"]["primaryLocationLineHash"] = f"{annotation.fingerprint}:1"
        taken.add(place)
        yield entry


def _result(annotation: Annotation) -> dict[str, Any]:
    place = _physical(annotation.some_location)
    entry = {
        "ruleId": annotation.rule.name,
        "level": SEVERITIES[annotation.action],
        "message": _message("\n".join(annotation.lines)),
        "locations": [place],
        "partialFingerprints": {"finding/v1": annotation.identity},
    }
    if shared := annotation.shared:
        name, fix = str(shared.result.daemon_set), shared.finding.fix
        place["logicalLocations"] = [{"fullyQualifiedName": name, "kind": "resource"}]
        entry["properties"] = {
            "because": shared.finding.because,
            "fix": fix and json_patch(fix),
            "clusters": shared.clusters,
        }
    return entry


def _message(text: str) -> dict[str, str]:
    # Viewers read `[text](target)` as a link, and `{0}` as a placeholder.
    return {"text": text.replace("](", "] (").replace("{", "{{").replace("}", "}}")}


def _description(text: str) -> dict[str, str]:
    return _message(shortened(text, _LONGEST_DESCRIPTION // 2))  # Escapes may double it.


def _physical(location: Location) -> dict[str, Any]:
    path, line = Path(location.file), location.line or 1
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    file = repository_root() / path
    text = linecache.getline(str(file), line).rstrip() if file.is_file() else ""
    # One line, since a pull request shows an alert only if it edits all the alert's lines.
    region = {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": len(text) + 1}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
