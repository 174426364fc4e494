"""Findings for a terminal. They start as a compiler's do: `file:line: error:`."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from click import style

from webhook.common.text import counted, named, printable
from webhook.report.findings import citation, detail_lines, safe_line
from webhook.report.fixes import fix_lines
from webhook.report.layout import finding_blocks
from webhook.report.verdicts import SEVERITIES, worst_verdict
from webhook.results.report import Report, by_daemon_set
from webhook.results.verdict import WORST_FIRST, Result, RuleFinding, Verdict

COLOURS = {"deny": "red", "warn": "yellow", "audit": "cyan", "none": "cyan", "admit": "green"}

_MOST_HEADLINES = 3
_MOST_DETAILS = 5

# The findings of one cause, in each DaemonSet that has it.
_Alike = Sequence[tuple[Result, RuleFinding]]


def result_lines(*results: Result, names_clusters: bool = False) -> Iterator[str]:
    """Of one DaemonSet, in one cluster or several. Denials come last, and then the fix."""
    blocks = finding_blocks(results, names_clusters=names_clusters)
    for finding, (first, *rest) in sorted(blocks, key=lambda block: block[0].action == "deny"):
        yield from (_opening(finding) + first, *rest)
    yield from _fix_lines(results[0])


def violations(report: Report, *, verbose: bool) -> list[list[str]]:
    """An audit's findings, denials first. Unless `verbose`, it leaves out those that neither deny
    nor warn, and DaemonSets that share a cause are told together."""
    results, several = report.results, report.has_several_clusters
    blocks: list[tuple[str, list[str]]] = []
    if not verbose:
        alike = [] if several else _alike(results)
        blocks += [(found[0][1].action, list(_alike_lines(found))) for found in alike]
        told = {finding for found in alike for _, finding in found}
        results = [_without_told(result, told) for result in results]
    for group in by_daemon_set(results):
        if any(result.findings for result in group):
            lines = list(result_lines(*group, names_clusters=several))
            blocks.append((worst_verdict(group), lines))
    return [lines for verdict in WORST_FIRST for word, lines in blocks if word == verdict]


def _without_told(result: Result, told: set[RuleFinding]) -> Result:
    left = [finding for finding in _loud(result) if finding not in told]
    if any(finding in told for finding in _severest(result)):
        # The fix is for all the severest findings, and would make no sense beside only some.
        verdict: Verdict = "deny" if left and left[0].action == "deny" else "warn"
        return replace(result, findings=left, verdict=verdict, fix=None, no_fix=())
    return replace(result, findings=left)


def _loud(result: Result) -> list[RuleFinding]:
    return result.with_action("deny") + result.with_action("warn")


def _severest(result: Result) -> list[RuleFinding]:
    return result.with_action("deny") or result.with_action("warn")


def _alike(results: Sequence[Result]) -> list[_Alike]:
    by_cause: dict[Hashable, list[tuple[Result, RuleFinding]]] = {}
    for result in results:
        for finding in _loud(result):
            cause = finding.details[0].text if finding.details else None
            # Most rules go unchecked for one and the same reason, such as that there are no nodes.
            rule = None if finding.because == "unchecked" else citation(finding)
            key = finding.action, rule, finding.code, cause
            by_cause.setdefault(key, []).append((result, finding))
    return [found for found in by_cause.values() if len(dict(found)) > 1]


def _alike_lines(found: _Alike) -> Iterator[str]:
    _, first = found[0]
    headlines = {str(result.daemon_set): finding.headline for result, finding in found}
    names, fate = list(headlines), f"break one rule {citation(first)}"
    if first.because == "unchecked":
        rules = list(dict.fromkeys(finding.rule.name for _, finding in found))
        fate = f"were not checked by {named('rule', rules, limit=len(rules))}"
    yield _opening(first) + safe_line(f"{len(names)} DaemonSets {fate}")
    yield from (f"  {safe_line(headlines[name])}" for name in names[:_MOST_HEADLINES])
    if others := names[_MOST_HEADLINES:]:
        yield printable(f"  and {', '.join(others)}")

    details = [detail_lines(result, finding) for result, finding in found]
    shared = [line for line in details[0] if all(line in others for others in details)]
    if not shared and first.details:
        shared = [f"{printable(names[0])}, for one: {details[0][0]}"]
    yield from (f"  {line}" for line in shared[:_MOST_DETAILS])
    if hidden := len(shared[_MOST_DETAILS:]):
        yield f"  and {counted(hidden, 'more line')}"

    # A result's fix is for all its severest findings, so it may not be this one's alone.
    fixes = {
        tuple(_fix_lines(result)) if _severest(result) == [finding] else ()
        for result, finding in found
    }
    if len(fixes) == 1:
        yield from fixes.pop()


def _fix_lines(result: Result) -> list[str]:
    return [style(line, fg="green") for line in fix_lines(result.fix, result.no_fix)]


def _opening(finding: RuleFinding) -> str:
    place = style(printable(f"{finding.location}: "), bold=True) if finding.location else ""
    return place + style(f"{SEVERITIES[finding.action]}: ", fg=COLOURS[finding.action], bold=True)
