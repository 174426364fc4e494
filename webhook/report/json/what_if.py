"""`what-if` as JSON."""

from webhook.placement.fleet import Fleet
from webhook.report.json.entries import (
    Entry,
    caveat_entries,
    document,
    finding_entry,
    pool_entries,
    report_fields,
)
from webhook.results.placement import STRANDED_NOTE, Effect, WhatIf
from webhook.results.report import Report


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
