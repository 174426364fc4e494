"""Verdicts as JSON. Keys and codes are promised; messages are not."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from webhook.placement.forecast import Caveat
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.policy.fixes import fix_for
from webhook.report.fixes import json_patch
from webhook.report.rulings import detail_lines

JSON_VERSION = 1

Entry = dict[str, Any]


def json_text(entries: Iterable[Entry], extra: Mapping[str, Any] | None = None) -> str:
    """The envelope of every command's `-o json`."""
    envelope = {"version": JSON_VERSION, "daemonSets": list(entries), **(extra or {})}
    return json.dumps(envelope, indent=2)


def verdict_entry(verdict: Evaluation) -> Entry:
    daemon_set = verdict.change.daemon_set
    fix = fix_for(verdict, verdict.with_action("deny"))
    return {
        "namespace": daemon_set.namespace,
        "name": daemon_set.name,
        "verdict": verdict.outcome,
        "findings": [finding_entry(verdict, ruling) for ruling in verdict.rulings],
        "fix": fix and json_patch(fix),
        "notEvaluated": caveat_entries(verdict.caveats),
    }


def finding_entry(verdict: Evaluation, ruling: Ruling) -> Entry:
    finding, fleet = ruling.finding, verdict.context.cluster.fleet
    fix = fix_for(verdict, [ruling])
    return {
        "rule": ruling.rule.name,
        "check": ruling.rule.check.check,
        "code": finding.code,
        "action": ruling.action,
        "because": ruling.because,
        "message": "\n  ".join([finding.headline, *detail_lines(verdict, ruling)]),
        "nodes": fleet.names(finding.nodes) if fleet else [],
        "pools": verdict.context.settings.pools.names(finding.pools),
        "fix": fix and json_patch(fix),
        "confirmDrop": finding.confirmation and finding.confirmation(),
    }


def caveat_entries(caveats: Iterable[Caveat]) -> list[Entry]:
    return [{"code": caveat.code, "message": caveat.message} for caveat in caveats]
