"""Results as JSON. Keys and codes are promised; messages are not."""

from collections.abc import Iterable, Sequence

from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause
from webhook.placement.fleet import Fleet
from webhook.report.json.audit import render_audit
from webhook.report.json.entries import (
    Entry,
    caveat_entries,
    cluster_entry,
    document,
    finding_entry,
    pool_entries,
    report_fields,
    result_entry,
)
from webhook.results.authoring import Manual
from webhook.results.needs import Needs
from webhook.results.placement import STRANDED_NOTE, Effect, Explanation, WhatIf
from webhook.results.report import Report

__all__ = ["render_audit"]

NEEDS = Needs(fix=("deny",), fix_for_each_finding=True)


def render_check(report: Report) -> str:
    return document(
        daemonSets=[
            result_entry(result) | {"deleted": result.deleted} for result in report.results
        ],
        clusters=[cluster_entry(name, error) for name, error in report.clusters.items()],
        **report_fields(report),
    )


def render_list_checks(manuals: Sequence[Manual]) -> str:
    checks = [
        {
            "name": manual.name,
            "summary": manual.summary,
            "description": manual.description,
            "defaultAction": manual.default_action,
            "parameters": [parameter._asdict() for parameter in manual.parameters],
            "example": manual.example.text,
        }
        for manual in manuals
    ]
    return document(checks=checks)


def render_explain(explanations: Sequence[Explanation], report: Report) -> str:
    return document(
        daemonSets=[_explanation(explained) for explained in explanations], **report_fields(report)
    )


def _explanation(explained: Explanation) -> Entry:
    fleet, coverage = explained.fleet, explained.coverage
    shown = fleet.everyone if explained.node is None else fleet.named(explained.node)
    desired = coverage.desired & shown
    return {
        "namespace": explained.daemon_set.namespace,
        "name": explained.daemon_set.name,
        "desired": fleet.names(desired),
        "covered": fleet.names(coverage.covered & shown),
        "skipped": _by_node(coverage.reasons["not-expected"], without(shown, desired), fleet),
        "blocked": _by_node(coverage.blockage.causes, coverage.states["blocked"] & shown, fleet),
        "notReady": _by_node(coverage.causes("not-ready"), shown, fleet),
        "contested": [
            {
                "code": contest.code,
                "message": contest.message,
                "nodes": fleet.names(contest.nodes),
                "willRun": contest.will_run,
                "atMost": contest.at_most,
            }
            for contest in coverage.blockage.contests
            if contest.nodes & shown
        ],
        "observations": [
            {"code": note.code, "message": f"{explained.daemon_set} {note.message}"}
            for note in explained.observations
        ],
        "toReach": explained.to_reach,
        "pools": pool_entries(explained.pools),
        "notEvaluated": caveat_entries(explained.not_evaluated),
    }


def _by_node(causes: Iterable[Cause], nodes: NodeSet, fleet: Fleet) -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = {}
    for cause in causes:
        for node in fleet.members(cause.nodes & nodes):
            reason = {"code": cause.code, "message": cause.message_for(node)}
            found.setdefault(node.name, []).append(reason)
    return dict(sorted(found.items()))


def render_what_if(what_if: WhatIf, report: Report) -> str:
    effects = [_effect(effect, what_if.fleet) for effect in what_if.effects]
    return document(
        daemonSets=effects, nodes=what_if.fleet.names(what_if.changed), **report_fields(report)
    )


def _effect(effect: Effect, fleet: Fleet) -> Entry:
    stranded = [STRANDED_NOTE] if effect.may_lose_stranded_pods else []
    entry: Entry = {
        "namespace": effect.daemon_set.namespace,
        "name": effect.daemon_set.name,
        "gained": fleet.names(effect.gained),
        "lost": fleet.names(effect.lost),
        "lostAtOnce": fleet.names(effect.lost_at_once),
        "lostAtRollout": fleet.names(effect.lost_at_rollout),
        "missing": fleet.names(effect.missing),
        "blocked": fleet.names(effect.blocked),
        "pools": pool_entries(effect.pools),
        "notEvaluated": caveat_entries([*effect.not_evaluated, *stranded]),
    }
    if result := effect.result:
        entry["findings"] = [
            finding_entry(result, finding) | {"failsToday": effect.fails_today(finding)}
            for finding in result.findings
        ]
    return entry
