"""Verdicts for a terminal or a CI log. Findings start as a compiler's do: `file:line: error:`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from click import style

from webhook.common.text import counted, printable
from webhook.policy.evaluation import Evaluation, Outcome, Ruling
from webhook.policy.fixes import fix_for
from webhook.report.fixes import fix_lines
from webhook.report.located import Located
from webhook.report.rulings import caveat_texts, ruling_lines

_SEVERITIES = {
    "deny": ("error", "red"),
    "warn": ("warning", "yellow"),
    "audit": ("note", "cyan"),
    "none": ("note", "cyan"),
}
_OUTCOMES: dict[Outcome, tuple[str, str]] = {
    "deny": ("denied", "red"),
    "warn": ("admitted with warnings", "yellow"),
    "admit": ("admitted", "green"),
}


def verdicts_text(results: Sequence[Located]) -> str:
    lines: list[str] = []
    for result in results:
        found = list(finding_lines(result))
        if found and lines and lines[-1]:
            lines.append("")
        lines += [*found, _outcome_line(result.verdict), *([""] if found else [])]
    caveats = _caveat_lines([result.verdict for result in results])
    closing = [*caveats, _tally([result.verdict for result in results])] if results[1:] else caveats
    return "\n".join([*lines, *closing]).rstrip("\n")


def finding_lines(result: Located) -> Iterator[str]:
    """Denials come last. One fix follows, for them or else for the warnings."""
    verdict = result.verdict
    denials = verdict.with_action("deny")
    for ruling in [each for each in verdict.rulings if each.action != "deny"] + denials:
        first, *rest = ruling_lines(verdict, ruling)
        yield _opening(result, ruling) + first
        if ruling.action != "none":
            yield from rest
    to_fix = denials or verdict.with_action("warn") or verdict.with_action("audit")
    if fix := fix_for(verdict, to_fix):
        yield from (style(line, fg="green") for line in fix_lines(fix))


def _caveat_lines(verdicts: Sequence[Evaluation]) -> list[str]:
    """A nodes-only snapshot is the usual case in CI, so all the kinds it lacks share one line."""
    caveats = {str(verdict.change.daemon_set): verdict.caveats for verdict in verdicts}
    notes = caveat_texts({name: [c for c in own if not c.kind] for name, own in caveats.items()})
    if unread := sorted({c.kind.plural for own in caveats.values() for c in own if c.kind}):
        notes.append(
            f"not evaluated: whatever depends on {', '.join(unread)}, which were not read; "
            "see `daemonguard explain`"
        )
    return [style(f"note: {note}", dim=True) for note in notes]


def _tally(verdicts: Sequence[Evaluation]) -> str:
    outcomes = Counter(verdict.outcome for verdict in verdicts)
    parts = [f"{outcomes[key]} {words}" for key, (words, _) in _OUTCOMES.items() if outcomes[key]]
    return f"{counted(len(verdicts), 'DaemonSet')}: {', '.join(parts)}"


def _opening(result: Located, ruling: Ruling) -> str:
    word, colour = _SEVERITIES[ruling.action]
    location = result.location_of(ruling)
    place = style(printable(f"{location}: "), bold=True) if location else ""
    return place + style(f"{word}: ", fg=colour, bold=True)


def _outcome_line(verdict: Evaluation) -> str:
    words, colour = _OUTCOMES[verdict.outcome]
    line = f"{printable(str(verdict.change.daemon_set))}: {style(words, fg=colour, bold=True)}"
    if verdict.context.why_no_nodes:
        return line
    placement = verdict.context.nodes.placement
    total = counted(len(placement.fleet), "node")
    return f"{line}; {placement.desired.bit_count()} of {total} would get a pod"
