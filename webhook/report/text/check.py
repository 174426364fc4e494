"""`check` as text. Findings start as a compiler's do: `file:line: error:`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from click import style

from webhook.common.text import counted, printable
from webhook.report.caveats import run_notes
from webhook.report.clusters import by_daemon_set, shared_findings
from webhook.report.findings import policy_message
from webhook.report.fixes import fix_lines
from webhook.report.text.cluster_table import cluster_table
from webhook.report.verdicts import SEVERITIES, VERDICT_WORDS
from webhook.results.verdict import Checked, Result, RuleFinding

_COLOURS = {"deny": "red", "warn": "yellow", "audit": "cyan", "none": "cyan", "admit": "green"}


def render_check(checked: Checked) -> str:
    results, lines = checked.results, list[str]()
    if len(checked.clusters) > 1:
        return _of_several_clusters(checked)
    for result in results:
        found = list(result_lines(result))
        if found and lines and lines[-1]:
            lines.append("")
        lines += [*found, _verdict_line(result), *([""] if found else [])]
    lines += [*_caveat_lines(results), *policy_message(results)]
    lines += [_tally(results)] if results[1:] else []
    return "\n".join(lines).rstrip("\n")


def _of_several_clusters(checked: Checked) -> str:
    results = checked.results
    sections = [
        *(list(result_lines(*each, names_clusters=True)) for each in by_daemon_set(results)),
        [*_caveat_lines(results), *policy_message(results)],
        cluster_table(checked, if_missing="unchecked"),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def result_lines(*results: Result, names_clusters: bool = False) -> Iterator[str]:
    """Of one DaemonSet, in one cluster or several. Denials come last, and then the fix."""
    found = shared_findings(results, names_clusters=names_clusters)
    for shared in sorted(found, key=lambda each: each.finding.action == "deny"):
        first, *rest = shared.lines()
        yield opening(shared.finding) + first
        if shared.finding.action != "none":
            yield from rest
    yield from (style(it, fg="green") for it in fix_lines(results[0].fix, results[0].no_fix))


def _caveat_lines(results: Sequence[Result]) -> list[str]:
    return [style(f"note: {note}", dim=True) for note in run_notes(results)]


def _tally(results: Sequence[Result]) -> str:
    verdicts = Counter(result.verdict for result in results)
    parts = [f"{verdicts[key]} {words}" for key, words in VERDICT_WORDS.items() if verdicts[key]]
    return f"{counted(len(results), 'DaemonSet')}: {', '.join(parts)}"


def opening(finding: RuleFinding) -> str:
    word, colour = SEVERITIES[finding.action], _COLOURS[finding.action]
    place = style(printable(f"{finding.location}: "), bold=True) if finding.location else ""
    return place + style(f"{word}: ", fg=colour, bold=True)


def _verdict_line(result: Result) -> str:
    words, colour = VERDICT_WORDS[result.verdict], _COLOURS[result.verdict]
    words = f"removal {words}" if result.deleted else words
    line = f"{printable(str(result.daemon_set))}: {style(words, fg=colour, bold=True)}"
    if result.deleted or result.desired is None or result.fleet is None:
        return line
    served, blocked = result.desired.bit_count(), 0
    if result.coverage:
        served, blocked = result.coverage.unblocked_count, result.coverage.blockage.count
    line += f"; {served} of {counted(len(result.fleet), 'node')} would get a pod"
    return f"{line} that can run, and {blocked} would be blocked" if blocked else line
