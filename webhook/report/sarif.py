"""Verdicts as SARIF 2.1.0, which code hosts show beside the lines of a change."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from webhook import __version__
from webhook.common.errors import InputError, Location
from webhook.policy.evaluation import Ruling
from webhook.policy.fixes import fix_for
from webhook.policy.policy import Rule
from webhook.report.fixes import fix_lines, json_patch
from webhook.report.located import Located
from webhook.report.rulings import ruling_lines

_LEVELS = {"deny": "error", "warn": "warning", "audit": "note", "none": "note"}


def sarif_text(results: Sequence[Located], errors: Sequence[InputError] = ()) -> str:
    rules = {rule.name: rule for result in results for rule in result.verdict.rules}
    notifications = [_notification("error", error.cause, error.location) for error in errors]
    notifications += [
        _notification("note", f"{result.verdict.change.daemon_set}: {caveat.message}")
        for result in results
        for caveat in result.verdict.caveats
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
        "results": [_result(each, ruling) for each in results for ruling in each.verdict.rulings],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(rule: Rule) -> dict[str, Any]:
    summary = (type(rule.check).__doc__ or rule.check.check).splitlines()[0]
    return {
        "id": rule.name,
        "name": rule.check.check,
        "shortDescription": _message(summary),
        "help": _message(rule.check.message or summary),
        "defaultConfiguration": {"level": _LEVELS[rule.action]},
    }


def _result(located: Located, ruling: Ruling) -> dict[str, Any]:
    verdict = located.verdict
    fix = fix_for(verdict, [ruling])
    name = str(verdict.change.daemon_set)
    place = {"logicalLocations": [{"fullyQualifiedName": name, "kind": "resource"}]}
    result = {
        "ruleId": ruling.rule.name,
        "level": _LEVELS[ruling.action],
        "message": _message(
            "\n".join(ruling_lines(verdict, ruling) + (fix_lines(fix) if fix else []))
        ),
        "locations": [_physical(located.location_of(ruling)) | place],
        "partialFingerprints": {"finding/v1": f"{name}:{ruling.rule.name}:{ruling.finding.code}"},
        "properties": {"because": ruling.because, "fix": fix and json_patch(fix)},
    }
    if ruling.exemption:
        result["suppressions"] = [{"kind": "external", "justification": ruling.exemption.reason}]
    return result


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
