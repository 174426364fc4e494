"""The parts of a short audit. Each tells a cause once, with all the DaemonSets that share it."""

from collections.abc import Hashable, Iterator, Sequence

from click import style

from webhook.common.text import counted, printable, some_of
from webhook.placement.causes import nodes_of
from webhook.report.findings import citation, detail_line, detail_lines, safe_line
from webhook.report.fixes import fix_lines
from webhook.report.matrix import state_words
from webhook.report.node_names import with_nodes
from webhook.report.text.check import opening
from webhook.results.audit import Audit
from webhook.results.coverage import Gap, NodeState
from webhook.results.verdict import Result, RuleFinding

NOTE = style("note: ", fg="cyan", bold=True)

_MOST_NAMED = 4
_MOST_GAPS = 8
_MOST_DETAILS = 5
# Observations that mean pods are lost or down.
_OF_PODS = (
    "stranded",
    "stuck-taint",
    "failed-create",
    "pods-missing",
    "pods-pending",
    "pods-not-ready",
)


def violations(audit: Audit) -> Iterator[list[str]]:
    """Denials, and then warnings."""
    for action in ("deny", "warn"):
        alike: dict[Hashable, list[tuple[Result, RuleFinding]]] = {}
        for audited in audit.daemon_sets:
            for finding in audited.result.with_action(action):
                cause = citation(finding), finding.code, *_first_cause(finding)
                alike.setdefault(cause, []).append((audited.result, finding))
        yield from (list(_violation_lines(found)) for found in alike.values())


def _first_cause(finding: RuleFinding) -> list[str]:
    return [detail.text for detail in finding.details[:1]]


def _violation_lines(found: Sequence[tuple[Result, RuleFinding]]) -> Iterator[str]:
    _, first = found[0]
    names = [str(result.daemon_set) for result, _ in found]
    said = {it.headline.removeprefix(name) for name, (_, it) in zip(names, found, strict=True)}
    if not found[1:]:
        yield opening(first) + safe_line(f"{first.headline} {citation(first)}")
    elif len(said) == 1:
        subject = f"each of {len(found)} DaemonSets"
        yield opening(first) + safe_line(f"{subject}{said.pop()} {citation(first)}")
        yield printable(f"  {', '.join(names)}")
    else:
        subject = f"{len(found)} DaemonSets break one rule"
        yield opening(first) + safe_line(f"{subject} {citation(first)}")
        yield from (f"  {safe_line(finding.headline)}" for _, finding in found)

    details = [detail_lines(result, finding) for result, finding in found]
    shared = [line for line in details[0] if all(line in others for others in details)]
    if not shared and first.details:
        shared = [f"{printable(names[0])}, for one: {details[0][0]}"]
    yield from (f"  {line}" for line in shared[:_MOST_DETAILS])
    if hidden := len(shared[_MOST_DETAILS:]):
        yield f"  and {counted(hidden, 'more line')}"

    fixes = {_own_fix(result, finding) for result, finding in found}
    if len(fixes) == 1:
        yield from (style(line, fg="green") for line in fixes.pop())


def _own_fix(result: Result, finding: RuleFinding) -> tuple[str, ...]:
    """The result's fix is for all its severest findings, so it may not be this one's alone."""
    severest = result.with_action("deny") or result.with_action("warn")
    is_alone = len(severest) == 1 and severest[0] is finding
    return tuple(fix_lines(result.fix, result.no_fix)) if is_alone else ()


def unrequired_gaps(audit: Audit) -> Iterator[str]:
    """Those that the most DaemonSets share come first."""
    alike: dict[tuple[NodeState, str], dict[str, Gap]] = {}
    for audited in audit.daemon_sets:
        for gap in audited.coverage.gaps if audited.coverage else ():
            if not gap.required:
                alike.setdefault((gap.state, gap.cause.message), {})[str(audited.daemon_set)] = gap
    if not (alike and audit.fleet):
        return
    broken = "none of the rules that --rule names" if audit.evidence.only_rules else "no rule"
    yield NOTE + f"these gaps break {broken}"
    commonest = sorted(alike.items(), key=lambda gap: -len(gap[1]))
    for (state, message), by_name in commonest[:_MOST_GAPS]:
        first, *others = by_name.values()
        nodes = nodes_of(gap.cause for gap in by_name.values())
        is_same = all(gap.cause.nodes == first.cause.nodes for gap in others)
        count = first.size if is_same else f"up to {nodes.bit_count()}"
        text = safe_line(f"{count} {state_words(state)}: {message}")
        yield f"  {with_nodes(text, audit.fleet, nodes)}"
        yield safe_line(f"    {some_of(list(by_name), limit=_MOST_NAMED)}")
    if hidden := len(commonest[_MOST_GAPS:]):
        yield f"  and {counted(hidden, 'more cause')}"


def pod_notes(audit: Audit) -> Iterator[str]:
    alike: dict[tuple[str, ...], list[str]] = {}
    for audited in audit.daemon_sets:
        for note in audited.observations:
            code, message, details = note.code, note.message, note.details
            if code in _OF_PODS:
                lines = [detail_line(each, audit.fleet) for each in details[:1]]
                alike.setdefault((message, *lines), []).append(str(audited.daemon_set))
    for (message, *lines), names in alike.items():
        subject = f"each of {some_of(names, limit=_MOST_NAMED)}" if names[1:] else names[0]
        yield NOTE + safe_line(f"{subject} {message}")
        yield from (f"  {line}" for line in lines)
