"""The verdicts of a whole run, in a few words."""

from collections import Counter
from collections.abc import Iterable

from webhook.common.text import counted
from webhook.results.report import Report, by_daemon_set
from webhook.results.verdict import WORST_FIRST, Result, Verdict

SEVERITIES = {"deny": "error", "warn": "warning", "audit": "note", "none": "note"}
# Worst first.
VERDICT_WORDS: dict[Verdict, str] = {
    "deny": "denied",
    "warn": "admitted with warnings",
    "admit": "admitted",
}


def worst_verdict(results: Iterable[Result]) -> Verdict:
    return min((result.verdict for result in results), key=WORST_FIRST.index)


def tally(report: Report) -> str:
    """A DaemonSet counts once, by its worst cluster. It holds no text of a user's."""
    counts = Counter(map(worst_verdict, by_daemon_set(report.results)))
    parts = [
        (counts[verdict], words) for verdict, words in VERDICT_WORDS.items() if counts[verdict]
    ]
    text = ", ".join(
        f"{count if position else counted(count, 'DaemonSet')} {words}"
        for position, (count, words) in enumerate(parts)
    )
    if report.errors:
        unchecked = f"not all was checked ({counted(len(report.errors), 'error')})"
        return f"{unchecked}; {text}" if text else unchecked
    return text or "no DaemonSet"
