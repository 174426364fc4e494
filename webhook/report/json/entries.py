"""The parts that several commands' JSON has in common."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from webhook.common.errors import InputError, Location
from webhook.common.times import day_or_time
from webhook.placement.bitsets import NodeSet
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Note
from webhook.report.findings import detail_lines
from webhook.report.fixes import json_patch, no_fix_text
from webhook.results.coverage import PoolCoverage
from webhook.results.report import Report
from webhook.results.verdict import ExemptionSummary, Result, RuleFinding

VERSION = 1

Entry = dict[str, Any]


def report_fields(report: Report) -> Entry:
    errors = [{"message": error.cause, **_place(error.location)} for error in report.errors]
    return {"notes": list(map(note_entry, report.notes)), "errors": errors}


def document(**fields: object) -> str:
    return json.dumps({"version": VERSION, **fields}, indent=2)


def cluster_entry(name: str, error: InputError | None) -> Entry:
    return {"name": name, "error": error and str(error)}


def note_entry(note: Note) -> Entry:
    return {"code": note.code, "message": note.message, **_place(note.location)}


def _place(location: Location | None) -> Entry:
    return {"file": location and location.file, "line": location and location.line}


def caveat_entries(caveats: Iterable[Note]) -> list[Entry]:
    return [{"code": caveat.code, "message": caveat.message} for caveat in caveats]


def pool_entries(pools: Mapping[str, PoolCoverage]) -> dict[str, Entry]:
    return {
        name: {
            "covered": covered,
            "causes": [cause._asdict() for cause in causes],
            "needs": needs or None,
        }
        for name, (covered, causes, needs, _) in pools.items()
    }


def node_names(fleet: Fleet | None, nodes: NodeSet) -> list[str]:
    return fleet.names(nodes) if fleet else []


def result_entry(result: Result) -> Entry:
    return {
        "namespace": result.daemon_set.namespace,
        "name": result.daemon_set.name,
        "cluster": result.cluster,
        "verdict": result.verdict,
        "findings": [finding_entry(result, finding) for finding in result.findings],
        "fix": result.fix and json_patch(result.fix),
        "noFix": no_fix_text(result.no_fix),
        "notEvaluated": caveat_entries(result.not_evaluated),
        "message": result.message or None,
    }


def finding_entry(result: Result, finding: RuleFinding) -> Entry:
    return {
        "rule": finding.rule.name,
        "check": finding.rule.check,
        "code": finding.code,
        "action": finding.action,
        "because": finding.because,
        "message": "\n  ".join([finding.headline, *detail_lines(result, finding)]),
        "nodes": node_names(result.fleet, finding.nodes),
        "pools": finding.pools,
        **_place(finding.location),
        "fix": finding.fix and json_patch(finding.fix),
        "noFix": no_fix_text(finding.no_fix),
        "confirmDrop": finding.confirm_drop,
        "leaves": finding.leaves,
        "denyFrom": finding.rule.deny_from and finding.rule.deny_from.isoformat(),
        "exemption": finding.exemption and _exemption(finding.exemption),
    }


def _exemption(exemption: ExemptionSummary) -> Entry:
    citation, reason, _, expires = exemption
    return {"at": citation, "reason": reason, "expiresSoon": expires and day_or_time(expires)}
