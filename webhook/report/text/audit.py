"""`audit` as text."""

from collections.abc import Iterable, Iterator

from click import style

from webhook.common.text import counted, printable, shortened, some_of
from webhook.report import overhead, required
from webhook.report.evidence import evidence_line
from webhook.report.findings import detail_line, policy_message, safe_line
from webhook.report.matrix import Matrix, limits, matrix_of, state_words, summary, worst_first
from webhook.report.pools import pool_summaries
from webhook.report.text.audit_brief import NOTE, pod_notes, unrequired_gaps, violations
from webhook.report.text.check import result_lines
from webhook.results.audit import Audit, Audited, RuleCount
from webhook.results.coverage import FAULTS, NodeState
from webhook.results.required import RequiredSet

_MARKS: dict[NodeState, tuple[str, str]] = {
    "covered": ("+", "green"),
    "missed": ("X", "red"),
    "blocked": ("!", "yellow"),
    "unwanted": ("?", "magenta"),
    "not-ready": ("v", "red"),
    "waiting": ("~", "blue"),
    "not-expected": (".", "bright_black"),
}
_OUTCOMES = {"met": "green", "unmet": "red", "unchecked": "yellow"}
_OF_NODES = ("waiting", "stuck-taint")
_ACTIONS = {"deny": "denied", "warn": "warned", "audit": "recorded", "none": "exempt"}
_MOST_POOL_GAPS = 3
_FULLEST_POOLS = 3
_LONGEST_NAME = 72
_LONGEST_HEADING = 60


def render_audit(audit: Audit, *, verbose: bool = False) -> str:
    sections = _in_full(audit) if verbose else _in_brief(audit)
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _in_brief(audit: Audit) -> list[list[str]]:
    """What breaks a rule comes first, and DaemonSets that share a cause are told together."""
    not_shown = [
        it for it in audit.rule_counts if it.daemon_sets["audit"] or it.daemon_sets["none"]
    ]
    told = {
        it.rule.name for it in audit.rule_counts if it.daemon_sets["deny"] or it.daemon_sets["warn"]
    }
    running = [it for it in audit.required_sets if it.readiness and it.rule.name not in told]
    hint = style(
        "--verbose gives every finding, note and fix, the nodes that rules count, and the matrix",
        dim=True,
    )
    return [
        *violations(audit),
        list(_required_lines(audit, running)),
        list(unrequired_gaps(audit)),
        list(_pool_lines(audit, in_full=False)),
        list(pod_notes(audit)),
        list(_overhead_lines(audit, _FULLEST_POOLS)),
        _policy_lines(audit) + _limit_lines(audit),
        policy_message(each.result for each in audit.daemon_sets),
        [hint, _evidence_line(audit), *_rule_lines(not_shown), summary(audit)],
    ]


def _in_full(audit: Audit) -> list[list[str]]:
    """The details come first, so that the matrix and the tally are what stays on the screen."""
    matrix = matrix_of(audit)
    return [
        *(list(_daemon_set_lines(each)) for each in worst_first(audit)),
        list(_waiting_lines(audit)),
        list(_pool_lines(audit, in_full=True)),
        list(_required_lines(audit, audit.required_sets)),
        _policy_lines(audit),
        [*_limit_lines(audit), _evidence_line(audit)],
        list(_overhead_lines(audit, overhead.MOST_POOLS)),
        list(_matrix_lines(matrix)) if matrix.rows else [],
        policy_message(each.result for each in audit.daemon_sets),
        [*_rule_lines(audit.rule_counts), summary(audit)],
    ]


def _pool_lines(audit: Audit, *, in_full: bool) -> Iterator[str]:
    for headline, gaps in pool_summaries(audit, in_full=in_full):
        yield NOTE + headline
        shown = gaps if in_full else gaps[:_MOST_POOL_GAPS]
        for cause, names in shown:
            yield from (f"  {cause}", f"    {names}")
        if hidden := len(gaps) - len(shown):
            yield f"  and {counted(hidden, 'more cause')}"


def _evidence_line(audit: Audit) -> str:
    return style(evidence_line(audit.evidence), dim=True)


def _required_lines(audit: Audit, required_sets: Iterable[RequiredSet]) -> Iterator[str]:
    """A node that leaves a set takes its gap with it, so what is left out is always told."""
    if not (fleet := audit.fleet):
        return
    for each in required_sets:
        rule = printable(f"rule {each.rule.name}")
        if each.readiness:
            outcome = style(each.readiness.outcome, fg=_OUTCOMES[each.readiness.outcome])
            yield f"{rule} is {outcome}: {required.statement(each)}"
        else:
            yield f"{rule} {required.size(each, fleet)}"
        yield from (f"  {line}" for line in required.left_out(each, fleet))


def _policy_lines(audit: Audit) -> list[str]:
    return [
        style(printable(f"{each.location}: "), bold=True) + NOTE + safe_line(each.message)
        for each in audit.policy_observations
    ]


def _limit_lines(audit: Audit) -> list[str]:
    return [style(f"note: {line}", dim=True) for line in limits(audit)]


def _daemon_set_lines(audited: Audited) -> Iterator[str]:
    yield from result_lines(audited.result)
    for note in audited.observations:
        code, message, details = note.code, note.message, note.details
        if code not in _OF_NODES:
            yield NOTE + safe_line(f"{audited.daemon_set} {message}")
            yield from (f"  {detail_line(each, audited.result.fleet)}" for each in details)


def _rule_lines(rule_counts: Iterable[RuleCount]) -> Iterator[str]:
    for rule, findings, by_action in rule_counts:
        if findings:
            parts = [f"{count} {_ACTIONS[action]}" for action, count in by_action.items() if count]
            total = counted(sum(by_action.values()), "DaemonSet")
            found = f"{counted(findings, 'finding')} in {total}"
            yield f"rule {rule.name}: {found} ({', '.join(parts)})"


def _waiting_lines(audit: Audit) -> Iterator[str]:
    """One draining node concerns most DaemonSets, so those that wait alike are told together."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for audited in audit.daemon_sets:
        for observation in audited.observations:
            if observation.code in _OF_NODES:
                lines = [detail_line(each, audit.fleet) for each in observation.details]
                alike.setdefault((observation.message, *lines), []).append(str(audited.daemon_set))
    for (message, *details), names in alike.items():
        subject = f"each of {some_of(names)}" if names[1:] else names[0]
        yield NOTE + safe_line(f"{subject} {message}")
        yield from (f"  {line}" for line in details)


def _overhead_lines(audit: Audit, most: int) -> Iterator[str]:
    if not audit.overhead:
        return
    rows = [list(overhead.HEADINGS), *overhead.overhead_rows(audit.overhead)[:most]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield f"{overhead.TITLE}:"
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()
    if hidden := len(audit.overhead[most:]):
        yield f"  and {hidden} more: see `-o json`"


def _matrix_lines(matrix: Matrix) -> Iterator[str]:
    """Headings form a staircase, so that a column is one character wide and keeps its name."""
    names = [
        shortened(printable(str(row.audited.daemon_set)), _LONGEST_NAME) for row in matrix.rows
    ]
    width = max(map(len, names)) + 2
    for column, group in enumerate(matrix.groups):
        heading = shortened(printable(str(group)), _LONGEST_HEADING)
        yield f"{' ' * width}{style('| ' * column, dim=True)}{heading} ({group.nodes.bit_count()})"
    for name, row in zip(names, matrix.rows, strict=True):
        marks = " ".join(_mark(cell.state) for cell in row.cells)
        yield f"{name:<{width}}{marks}  {row.share}"
    yield " " * width + "  ".join(f"{_mark(each)} {state_words(each)}" for each in matrix.states)
    if matrix.is_coarse:
        yield " " * width + "where a group's nodes differ, any gap among them is shown"


def _mark(state: NodeState) -> str:
    mark, colour = _MARKS[state]
    return style(mark, fg=colour, bold=state in FAULTS)
