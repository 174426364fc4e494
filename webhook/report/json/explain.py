"""`explain` as JSON."""

from collections.abc import Iterable, Sequence

from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause
from webhook.placement.fleet import Fleet
from webhook.report.json.entries import (
    Entry,
    caveat_entries,
    document,
    pool_entries,
    report_fields,
)
from webhook.results.placement import Explanation
from webhook.results.report import Report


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
