"""`check` as text. Findings start as a compiler's do: `file:line: error:`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from click import style

from webhook.common.text import counted, printable
from webhook.report.caveats import caveat_texts
from webhook.report.findings import finding_lines, policy_message
from webhook.report.fixes import fix_lines
from webhook.results.verdict import Checked, Result, RuleFinding, Verdict

_SEVERITIES = {
    "deny": ("error", "red"),
    "warn": ("warning", "yellow"),
    "audit": ("note", "cyan"),
    "none": ("note", "cyan"),
}
_VERDICTS: dict[Verdict, tuple[str, str]] = {
    "deny": ("denied", "red"),
    "warn": ("admitted with warnings", "yellow"),
    "admit": ("admitted", "green"),
}


def render_check(checked: Checked) -> str:
    results, lines = checked.results, list[str]()
    for result in results:
        found = list(result_lines(result))
        if found and lines and lines[-1]:
            lines.append("")
        lines += [*found, _verdict_line(result), *([""] if found else [])]
    lines += [*_caveat_lines(results), *policy_message(results)]
    lines += [_tally(results)] if results[1:] else []
    return "\n".join(lines).rstrip("\n")


def result_lines(result: Result) -> Iterator[str]:
    """Denials come last, and then the fix."""
    for finding in sorted(result.findings, key=lambda each: each.action == "deny"):
        first, *rest = finding_lines(result, finding)
        yield opening(finding) + first
        if finding.action != "none":
            yield from rest
    yield from (style(line, fg="green") for line in fix_lines(result.fix, result.no_fix))


def _caveat_lines(results: Sequence[Result]) -> list[str]:
    notes = caveat_texts({str(result.daemon_set): result.not_evaluated for result in results})
    return [style(f"note: {note}", dim=True) for note in notes]


def _tally(results: Sequence[Result]) -> str:
    verdicts = Counter(result.verdict for result in results)
    parts = [f"{verdicts[key]} {words}" for key, (words, _) in _VERDICTS.items() if verdicts[key]]
    return f"{counted(len(results), 'DaemonSet')}: {', '.join(parts)}"


def opening(finding: RuleFinding) -> str:
    word, colour = _SEVERITIES[finding.action]
    place = style(printable(f"{finding.location}: "), bold=True) if finding.location else ""
    return place + style(f"{word}: ", fg=colour, bold=True)


def _verdict_line(result: Result) -> str:
    words, colour = _VERDICTS[result.verdict]
    line = f"{printable(str(result.daemon_set))}: {style(words, fg=colour, bold=True)}"
    if result.desired is None or result.fleet is None:
        return line
    total = counted(len(result.fleet), "node")
    return f"{line}; {result.desired.bit_count()} of {total} would get a pod"
