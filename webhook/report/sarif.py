"""Results as SARIF 2.1.0, in the form that GitHub's code scanning reads."""

import json
import linecache
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from webhook import __version__
from webhook.common.errors import Location
from webhook.common.text import shortened
from webhook.report.annotations import (
    NEEDS,
    Annotation,
    annotations_of,
    as_checked,
    repository_root,
)
from webhook.report.evidence import evidence_fields
from webhook.report.fixes import json_patch
from webhook.report.verdicts import SEVERITIES
from webhook.results.audit import Audit, Audits
from webhook.results.needs import SEVEREST_FIRST
from webhook.results.verdict import Checked, RuleSummary

__all__ = ["NEEDS", "render_audit", "render_audits", "render_check"]

# Past either, GitHub refuses the whole file.
_LONGEST_DESCRIPTION = 1024
_MOST_RESULTS = 25_000


def render_audit(audit: Audit) -> str:
    return _log(as_checked(audit), properties=evidence_fields(audit.evidence))


def render_audits(audits: Audits) -> str:
    evidence = [evidence_fields(each.evidence) for each in audits.by_cluster.values()]
    return _log(audits.checked, properties={"audits": evidence})


def render_check(checked: Checked) -> str:
    return _log(checked)


def _log(checked: Checked, **more: object) -> str:
    linecache.clearcache()
    found = annotations_of(checked)
    rules = [*(rule for it in checked.results for rule in it.rules), *(it.rule for it in found)]
    invocation = _invocation(checked, found)
    if len(found) > _MOST_RESULTS:
        found = sorted(found, key=lambda it: SEVEREST_FIRST.index(it.action))[:_MOST_RESULTS]
    driver = {
        "name": "daemonguard",
        "version": __version__,
        "rules": [_rule(rule) for rule in {rule.name: rule for rule in rules}.values()],
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "results": list(map(_result, found)),
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run | more]}, indent=2)


def _invocation(checked: Checked, found: Sequence[Annotation]) -> dict[str, Any]:
    notifications = [
        {"level": "error", "message": _message(it.lines[0])}
        | ({"locations": [_physical(it.location)]} if it.location else {})
        for it in found
        if not it.shared
    ]
    notes = [
        f"{it.daemon_set}: {why.message}" for it in checked.results for why in it.not_evaluated
    ]
    if len(found) > _MOST_RESULTS:
        notes.append(f"the {len(found) - _MOST_RESULTS} mildest results are left out")
    notifications += [{"level": "note", "message": _message(it)} for it in dict.fromkeys(notes)]
    # GitHub drops an unsuccessful run with all its results, so an error is a result too.
    successful = bool(checked.results) or not checked.errors
    return {"executionSuccessful": successful, "toolExecutionNotifications": notifications}


def _rule(rule: RuleSummary) -> dict[str, Any]:
    return {
        "id": rule.name,
        "name": rule.check,
        "shortDescription": _description(rule.description),
        "fullDescription": _description(f"{rule.description} {rule.message}".strip()),
        "help": _message(rule.message or rule.description),
        "defaultConfiguration": {"level": SEVERITIES[rule.action]},
    }


def _result(annotation: Annotation) -> dict[str, Any]:
    place = _physical(annotation.some_location)
    entry = {
        "ruleId": annotation.rule.name,
        "level": SEVERITIES[annotation.action],
        "message": _message("\n".join(annotation.lines)),
        "locations": [place],
        # GitHub reads only the second. Its own would merge the findings that share a line.
        "partialFingerprints": {
            "finding/v1": annotation.identity,
            "primaryLocationLineHash": f"{annotation.fingerprint}:1",
        },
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
