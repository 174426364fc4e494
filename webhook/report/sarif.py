"""Results as SARIF 2.1.0, which code hosts show beside the lines of a change."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from webhook import __version__
from webhook.common.errors import Location
from webhook.report.evidence import evidence_fields
from webhook.report.findings import finding_lines
from webhook.report.fixes import fix_lines, json_patch
from webhook.results.audit import Audit
from webhook.results.needs import Needs
from webhook.results.verdict import Checked, Result, RuleFinding, RuleSummary

NEEDS = Needs(fix_for_each_finding=True, locations=True, observations=False)

_LEVELS = {"deny": "error", "warn": "warning", "audit": "note", "none": "note"}


def render_audit(audit: Audit) -> str:
    checked = Checked([each.result for each in audit.daemon_sets], audit.errors)
    return _log(checked, properties=evidence_fields(audit.evidence))


def render_check(checked: Checked) -> str:
    return _log(checked)


def _log(checked: Checked, **more: object) -> str:
    results, errors = checked.results, checked.errors
    rules = {rule.name: rule for result in results for rule in result.rules}
    notifications = [_notification("error", error.cause, error.location) for error in errors]
    notifications += [
        _notification("note", f"{result.daemon_set}: {caveat.message}")
        for result in results
        for caveat in result.not_evaluated
    ]
    driver = {
        "name": "daemonguard",
        "version": __version__,
        "rules": [_rule(rule) for rule in rules.values()],
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [
            {"executionSuccessful": not errors, "toolExecutionNotifications": notifications}
        ],
        "results": [_result(each, finding) for each in results for finding in each.findings],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run | more]}, indent=2)


def _rule(rule: RuleSummary) -> dict[str, Any]:
    return {
        "id": rule.name,
        "name": rule.check,
        "shortDescription": _message(rule.description),
        "help": _message(rule.message or rule.description),
        "defaultConfiguration": {"level": _LEVELS[rule.action]},
    }


def _result(result: Result, finding: RuleFinding) -> dict[str, Any]:
    name, fix = str(result.daemon_set), finding.fix
    place = {"logicalLocations": [{"fullyQualifiedName": name, "kind": "resource"}]}
    entry = {
        "ruleId": finding.rule.name,
        "level": _LEVELS[finding.action],
        "message": _message(
            "\n".join(finding_lines(result, finding) + fix_lines(fix, finding.no_fix))
        ),
        "locations": [_physical(finding.location) | place],
        "partialFingerprints": {"finding/v1": f"{name}:{finding.rule.name}:{finding.code}"},
        "properties": {"because": finding.because, "fix": fix and json_patch(fix)},
    }
    if finding.exemption and finding.action == "none":
        entry["suppressions"] = [{"kind": "external", "justification": finding.exemption.reason}]
    return entry


def _notification(level: str, text: str, location: Location | None = None) -> dict[str, Any]:
    places = {"locations": [_physical(location)]} if location else {}
    return {"level": level, "message": _message(text), **places}


def _message(text: str) -> dict[str, str]:
    # Viewers read `[text](target)` as a link.
    return {"text": text.replace("](", "\\](")}


def _physical(location: Location | None) -> dict[str, Any]:
    if location is None:
        return {}
    path = Path(location.file)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    region = {"region": {"startLine": location.line}} if location.line else {}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **region}}
