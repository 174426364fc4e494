"""An audit for a terminal, and as JSON."""

from collections import Counter
from collections.abc import Iterator

from click import style

from webhook.analysis.audit.audit import Audit, Audited
from webhook.analysis.audit.node_states import FAULTS, NodeStates
from webhook.analysis.audit.observations import MISSED, STRANDED, WAITING, Observation
from webhook.checks.shared.details import counts
from webhook.common.text import counted, printable, some_of
from webhook.kube import kinds
from webhook.placement.causes import Cause
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Caveat
from webhook.policy.fixes import Fix, fix_reaching
from webhook.report.fixes import fix_lines, json_patch
from webhook.report.located import Located
from webhook.report.matrix import matrix_lines, matrix_of, worst_first
from webhook.report.results import Entry, caveat_entries, json_text, verdict_entry
from webhook.report.rulings import caveat_texts, detail_line, safe_line
from webhook.report.terminal import finding_lines

_NOTE = style("note: ", fg="cyan", bold=True)


def audit_text(audit: Audit) -> str:
    """The details come first, so that the matrix and the tally are what stays on the screen."""
    matrix = matrix_of(audit)
    sections = [
        *(list(_daemon_set_lines(each)) for each in worst_first(audit)),
        list(_waiting_lines(audit)),
        [
            style(printable(f"{each.location}: "), bold=True) + _NOTE + safe_line(each.message)
            for each in audit.leftovers
        ],
        [style(f"note: {line}", dim=True) for line in limits(audit)],
        list(matrix_lines(matrix)) if matrix.rows else [],
        [summary(audit)],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _daemon_set_lines(audited: Audited) -> Iterator[str]:
    yield from finding_lines(Located(audited.verdict))
    for observation in audited.observations:
        if observation.code != WAITING:
            yield _NOTE + safe_line(f"{audited.daemon_set} {observation.message}")
            yield from (f"  {line}" for line in observation_details(audited, observation))
            if fix := observation_fix(audited, observation):
                yield from (style(line, fg="green") for line in fix_lines(fix))


def _waiting_lines(audit: Audit) -> Iterator[str]:
    """One draining node concerns most DaemonSets, so those that wait alike are told together."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for audited in audit.daemon_sets:
        for observation in audited.observations:
            if observation.code == WAITING:
                lines = (observation.message, *observation_details(audited, observation))
                alike.setdefault(lines, []).append(str(audited.daemon_set))
    for (message, *details), names in alike.items():
        subject = f"each of {some_of(names)}" if names[1:] else names[0]
        yield _NOTE + safe_line(f"{subject} {message}")
        yield from (f"  {line}" for line in details)


def observation_details(audited: Audited, observation: Observation) -> list[str]:
    fleet = audited.verdict.context.cluster.fleet
    word = "kept off" if observation.code == STRANDED else observation.code.removeprefix("pods-")
    return [detail_line(detail, fleet) for detail in counts(observation.causes, word)]


def observation_fix(audited: Audited, observation: Observation) -> Fix | None:
    if observation.code != MISSED:
        return None
    return fix_reaching(audited.verdict, observation.nodes)


def limits(audit: Audit) -> list[str]:
    """What the audit could not take into account."""
    lines = caveat_texts({str(each.daemon_set): each.caveats for each in audit.daemon_sets})
    return lines + [safe_line(caveat.message) for caveat in _uncompared(audit)]


def _uncompared(audit: Audit) -> Iterator[Caveat]:
    cluster = audit.cluster
    if kinds.POD not in cluster.listed:
        reason = cluster.unreadable.get(kinds.POD, "give --pods, or a snapshot that has them")
        yield Caveat("no-pods", f"not compared with the pods that really run: {reason}")
    if names := [str(one.daemon_set) for one in audit.daemon_sets if not one.daemon_set.status]:
        yield Caveat("no-status", f"not compared with a status, having none: {some_of(names)}")


def summary(audit: Audit) -> str:
    outcomes = Counter[str](each.verdict.outcome for each in audit.daemon_sets)
    words = {"deny": "denied", "warn": "with warnings", "admit": "within the policy"}
    parts = [f"{outcomes[key]} {text}" for key, text in words.items() if key in outcomes]
    where = f" on {counted(len(audit.cluster.fleet), 'node')}" if audit.cluster.fleet else ""
    return f"{counted(len(audit.daemon_sets), 'DaemonSet')}{where}: {', '.join(parts)}"


def audit_json(audit: Audit) -> str:
    leftovers = [
        {"code": code, "message": message, "file": location.file, "line": location.line}
        for code, message, location, _ in audit.leftovers
    ]
    extra = {"observations": leftovers, "notEvaluated": caveat_entries(_uncompared(audit))}
    return json_text(map(_entry, audit.daemon_sets), extra)


def _entry(audited: Audited) -> Entry:
    node_states, status = audited.node_states, audited.daemon_set.status
    return verdict_entry(audited.verdict) | {
        "notEvaluated": caveat_entries(audited.caveats),
        "counts": node_states and _counts(node_states),
        "status": status and status.model_dump(by_alias=True),
        "gaps": node_states and _gaps(node_states),
        "observations": [_observation_entry(audited, each) for each in audited.observations],
    }


def _counts(node_states: NodeStates) -> dict[str, int]:
    sets = {
        "expected": node_states.expected,
        "covered": node_states.placed.covered,
        "desired": node_states.placed.placement.desired,
        "missed": node_states.states["missed"],
        "blocked": node_states.states["blocked"],
    }
    return {name: nodes.bit_count() for name, nodes in sets.items()}


def _gaps(node_states: NodeStates) -> list[Entry]:
    return [
        {"state": state} | cause_entry(cause, node_states.placed.fleet)
        for state in FAULTS
        for cause in node_states.causes(state)
    ]


def cause_entry(cause: Cause, fleet: Fleet) -> Entry:
    return {"code": cause.code, "message": cause.message, "nodes": fleet.names(cause.nodes)}


def _observation_entry(audited: Audited, observation: Observation) -> Entry:
    headline = f"{audited.daemon_set} {observation.message}"
    fix = observation_fix(audited, observation)
    return {
        "code": observation.code,
        "message": "\n  ".join([headline, *observation_details(audited, observation)]),
        "nodes": audited.verdict.context.nodes.fleet.names(observation.nodes),
        "fix": fix and json_patch(fix),
    }
