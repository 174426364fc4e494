"""Results as JSON. Keys and codes are promised; messages are not."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

from webhook.common.errors import InputError
from webhook.kube.quantity import format_quantity
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Caveat
from webhook.report.evidence import evidence_fields
from webhook.report.findings import detail_line, detail_lines
from webhook.report.fixes import json_patch, no_fix_text
from webhook.results.audit import Audit, Audited, Audits, NodeStates, Observation, PoolOverhead
from webhook.results.authoring import Manual
from webhook.results.evidence import Evidence
from webhook.results.needs import GAP_STATES, Needs
from webhook.results.placement import STRANDED_CAVEAT, Effect, Explanation, WhatIf
from webhook.results.pools import PoolCoverage
from webhook.results.required import RequiredSet
from webhook.results.verdict import Checked, ExemptionSummary, Result, RuleFinding

NEEDS = Needs(fix=("deny",), fix_for_each_finding=True, causes_of_states=GAP_STATES)
VERSION = 1

Entry = dict[str, Any]


def render_check(checked: Checked) -> str:
    return _text(
        daemonSets=[_result(each) | {"deleted": each.deleted} for each in checked.results],
        clusters=[_cluster(name, error) for name, error in checked.clusters.items()],
    )


def render_explain(explanations: Sequence[Explanation]) -> str:
    return _text(daemonSets=[_explanation(each) for each in explanations])


def render_audit(audit: Audit) -> str:
    return _text(**evidence_fields(audit.evidence), **_audit_lists(audit))


def render_audits(audits: Audits) -> str:
    """The keys of one audit, with the lists joined, so that the same queries serve."""
    lists: dict[str, list[Entry]] = {"daemonSets": []}
    clusters = []
    for name, error in audits.clusters.items():
        audit = audits.by_cluster.get(name)
        facts = evidence_fields(audit.evidence if audit else Evidence())["cluster"]
        clusters.append(facts | _cluster(name, error))
        for key, entries in _audit_lists(audit).items() if audit else ():
            lists.setdefault(key, []).extend(each | {"cluster": name} for each in entries)
    evidence = next((each.evidence for each in audits.by_cluster.values()), Evidence())
    shared = evidence._replace(cluster_name=None, cluster_id=None, taken_at=None)
    return _text(**evidence_fields(shared), clusters=clusters, **lists)


def _cluster(name: str, error: InputError | None) -> Entry:
    return {"name": name, "error": error and str(error)}


def _audit_lists(audit: Audit) -> dict[str, list[Entry]]:
    return {
        "daemonSets": [_audited(each) for each in audit.daemon_sets],
        "observations": [
            {"code": code, "message": message, "file": location.file, "line": location.line}
            for code, message, location in audit.policy_observations
        ],
        "notEvaluated": _caveats(audit.not_evaluated),
        "declaredPools": [
            {"name": pool.name, "labels": pool.labels, "taints": list(map(str, pool.taints))}
            for pool in audit.declared_pools
        ],
        "requiredSets": [_required_set(each, audit.fleet) for each in audit.required_sets],
        "rules": [
            {
                "name": rule.name,
                "action": rule.action,
                "findings": findings,
                "daemonSets": by_action,
            }
            for rule, findings, by_action in audit.rule_counts
        ],
        "overhead": [_overhead(each) for each in audit.overhead],
    }


def render_what_if(what_if: WhatIf) -> str:
    effects = [_effect(each, what_if.fleet) for each in what_if.effects]
    return _text(daemonSets=effects, nodes=what_if.fleet.names(what_if.changed))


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
    return _text(checks=checks)


def _text(**fields: object) -> str:
    return json.dumps({"version": VERSION, **fields}, indent=2)


def _overhead(overhead: PoolOverhead) -> Entry:
    resources = {
        share.resource: {
            "requested": format_quantity(share.requested),
            "allocatable": format_quantity(share.allocatable),
            "percent": round(share.percent, 1),
        }
        for share in overhead.shares
    }
    return {"pool": overhead.pool, "node": overhead.node, "resources": resources}


def _caveats(caveats: Iterable[Caveat]) -> list[Entry]:
    return [{"code": caveat.code, "message": caveat.message} for caveat in caveats]


def _pools(pools: Mapping[str, PoolCoverage]) -> dict[str, Entry]:
    return {
        name: {
            "covered": covered,
            "causes": [cause._asdict() for cause in causes],
            "needs": needs or None,
        }
        for name, (covered, causes, needs, _) in pools.items()
    }


def _names(fleet: Fleet | None, nodes: NodeSet) -> list[str]:
    return fleet.names(nodes) if fleet else []


def _result(result: Result) -> Entry:
    return {
        "namespace": result.daemon_set.namespace,
        "name": result.daemon_set.name,
        "cluster": result.cluster,
        "verdict": result.verdict,
        "findings": [_finding(result, finding) for finding in result.findings],
        "fix": result.fix and json_patch(result.fix),
        "noFix": no_fix_text(result.no_fix),
        "notEvaluated": _caveats(result.not_evaluated),
        "message": result.message or None,
    }


def _finding(result: Result, finding: RuleFinding) -> Entry:
    return {
        "rule": finding.rule.name,
        "check": finding.rule.check,
        "code": finding.code,
        "action": finding.action,
        "because": finding.because,
        "message": "\n  ".join([finding.headline, *detail_lines(result, finding)]),
        "nodes": _names(result.fleet, finding.nodes),
        "pools": finding.pools,
        "file": finding.location and finding.location.file,
        "line": finding.location and finding.location.line,
        "fix": finding.fix and json_patch(finding.fix),
        "noFix": no_fix_text(finding.no_fix),
        "confirmDrop": finding.confirm_drop,
        "leaves": finding.leaves,
        "denyFrom": _day(finding.rule.deny_from),
        "exemption": finding.exemption and _exemption(finding.exemption),
    }


def _exemption(exemption: ExemptionSummary) -> Entry:
    citation, reason, _, last_day = exemption
    return {"at": citation, "reason": reason, "expiresSoon": _day(last_day)}


def _day(day: date | None) -> str | None:
    return day.isoformat() if day else None


def _audited(audited: Audited) -> Entry:
    result, node_states, status = audited.result, audited.node_states, audited.daemon_set.status
    return _result(result) | {
        "notEvaluated": _caveats(audited.not_evaluated),
        "absent": audited.absent,
        "counts": node_states and _counts(node_states),
        "status": status and status.model_dump(by_alias=True),
        "gaps": node_states and _gaps(node_states, result.fleet),
        "observations": [_observation(result, each) for each in audited.observations],
        "pools": _pools(audited.pools),
    }


def _required_set(required: RequiredSet, fleet: Fleet | None) -> Entry:
    def by_cause(causes: Iterable[Cause]) -> list[Entry]:
        return [
            {"code": it.code, "message": it.message, "nodes": _names(fleet, it.nodes)}
            for it in causes
        ]

    readiness = required.readiness
    return {
        "rule": required.rule.name,
        "nodeSet": required.name,
        "daemonSets": ["/".join(key) for key in required.daemon_sets],
        "size": required.counted.bit_count(),
        "leftOut": by_cause(required.left_out),
        "running": readiness
        and {
            "outcome": readiness.outcome,
            "min": readiness.minimum,
            "source": readiness.source,
            "atLeast": readiness.at_least,
            "atMost": readiness.at_most,
            "missing": by_cause(readiness.missing),
        },
    }


def _counts(node_states: NodeStates) -> dict[str, int]:
    sets = {
        "expected": node_states.expected,
        "covered": node_states.covered,
        "desired": node_states.desired,
        "missed": node_states.states["missed"],
        "blocked": node_states.states["blocked"],
    }
    return {name: nodes.bit_count() for name, nodes in sets.items()}


def _gaps(node_states: NodeStates, fleet: Fleet | None) -> list[Entry]:
    return [
        {
            "state": state,
            "code": cause.code,
            "message": cause.message,
            "nodes": _names(fleet, cause.nodes),
            "required": required,
        }
        for state, cause, required in node_states.gaps
    ]


def _observation(result: Result, observation: Observation) -> Entry:
    details = [detail_line(each, result.fleet) for each in observation.details]
    return {
        "code": observation.code,
        "message": "\n  ".join([f"{result.daemon_set} {observation.message}", *details]),
        "nodes": _names(result.fleet, observation.nodes),
        "fix": None,
    }


def _explanation(explained: Explanation) -> Entry:
    fleet, forecast = explained.fleet, explained.forecast
    shown = fleet.everyone if explained.node is None else fleet.named(explained.node)
    desired = explained.desired & shown
    return {
        "namespace": explained.daemon_set.namespace,
        "name": explained.daemon_set.name,
        "desired": fleet.names(desired),
        "covered": fleet.names(explained.covered & shown),
        "skipped": _by_node(explained.skips, without(shown, desired), fleet),
        "blocked": _by_node(forecast.causes, desired, fleet),
        "contested": [
            {
                "code": contest.code,
                "message": contest.message,
                "nodes": fleet.names(contest.nodes),
                "willRun": contest.will_run,
                "atMost": contest.at_most,
            }
            for contest in forecast.contests
            if contest.nodes & shown
        ],
        "observations": [
            {"code": each.code, "message": f"{explained.daemon_set} {each.message}"}
            for each in explained.observations
        ],
        "toReach": explained.to_reach,
        "pools": _pools(explained.pools),
        "notEvaluated": _caveats(forecast.caveats),
    }


def _by_node(causes: Iterable[Cause], nodes: NodeSet, fleet: Fleet) -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = {}
    for cause in causes:
        for node in fleet.members(cause.nodes & nodes):
            reason = {"code": cause.code, "message": cause.message_for(node)}
            found.setdefault(node.name, []).append(reason)
    return dict(sorted(found.items()))


def _effect(effect: Effect, fleet: Fleet) -> Entry:
    stranded = [STRANDED_CAVEAT] if effect.may_lose_stranded_pods else []
    entry: Entry = {
        "namespace": effect.daemon_set.namespace,
        "name": effect.daemon_set.name,
        "gained": fleet.names(effect.gained),
        "lost": fleet.names(effect.lost),
        "lostAtOnce": fleet.names(effect.lost_at_once),
        "lostAtRollout": fleet.names(effect.lost_at_rollout),
        "missing": fleet.names(effect.missing),
        "blocked": fleet.names(effect.blocked),
        "pools": _pools(effect.pools),
        "notEvaluated": _caveats([*effect.not_evaluated, *stranded]),
    }
    if result := effect.result:
        entry["findings"] = [
            _finding(result, each) | {"failsToday": effect.fails_today(each)}
            for each in result.findings
        ]
    return entry
