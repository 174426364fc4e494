"""Verdicts for a terminal or a CI log. Findings start as a compiler's do: `file:line: error:`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from click import style

from webhook.kube.text import counted, printable, some_of
from webhook.policy.fixes import fix_for
from webhook.policy.verdict import Outcome, Ruling, Verdict
from webhook.report.fixes import fix_lines
from webhook.report.located import Located
from webhook.report.rulings import headline, ruling_lines, safe_line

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
    caveats = caveat_lines([result.verdict for result in results])
    closing = [*caveats, tally([result.verdict for result in results])] if results[1:] else caveats
    return "\n".join([*lines, *closing]).rstrip("\n")


def finding_lines(result: Located) -> Iterator[str]:
    """Denials come last and share one fix, so that the output ends with what to paste."""
    verdict = result.verdict
    denials = verdict.with_action("deny")
    shown_fixes: list[list[str]] = []
    for ruling in [each for each in verdict.rulings if each.action != "deny"] + denials:
        if ruling.action == "none":
            yield _opening(result, ruling) + headline(ruling)
            continue
        first, *rest = ruling_lines(verdict, ruling)
        yield _opening(result, ruling) + first
        yield from rest
        if ruling.action != "deny" and not denials:
            fix = _fix_lines(verdict, [ruling])
            if fix not in shown_fixes:
                shown_fixes.append(fix)
                yield from fix
    yield from _fix_lines(verdict, denials)


def caveat_lines(verdicts: Sequence[Verdict]) -> list[str]:
    """Each once, with the DaemonSets that it concerns unless that is all of them."""
    concerned: dict[str, list[str]] = {}
    for verdict in verdicts:
        for caveat in verdict.caveats:
            concerned.setdefault(caveat.message, []).append(str(verdict.change.daemon_set))
    lines = []
    for message, names in concerned.items():
        about = "" if len(names) == len(verdicts) else f" ({some_of(names)})"
        lines.append(style(safe_line(f"note: {message}{about}"), dim=True))
    return lines


def tally(verdicts: Sequence[Verdict]) -> str:
    outcomes = Counter(verdict.outcome for verdict in verdicts)
    parts = [f"{outcomes[key]} {words}" for key, (words, _) in _OUTCOMES.items() if outcomes[key]]
    return f"{counted(len(verdicts), 'DaemonSet')}: {', '.join(parts)}"


def _opening(result: Located, ruling: Ruling) -> str:
    word, colour = _SEVERITIES[ruling.action]
    location = result.location_of(ruling)
    place = style(printable(f"{location}: "), bold=True) if location else ""
    return place + style(f"{word}: ", fg=colour, bold=True)


def _fix_lines(verdict: Verdict, rulings: Sequence[Ruling]) -> list[str]:
    fix = fix_for(verdict, rulings)
    return [style(line, fg="green") for line in fix_lines(fix)] if fix else []


def _outcome_line(verdict: Verdict) -> str:
    words, colour = _OUTCOMES[verdict.outcome]
    line = f"{printable(str(verdict.change.daemon_set))}: {style(words, fg=colour, bold=True)}"
    if verdict.case.why_no_nodes:
        return line
    placement = verdict.case.nodes.placement
    total = counted(len(placement.fleet), "node")
    return f"{line}; {placement.desired.bit_count()} of {total} would get a pod"
