"""The verdicts of a whole run, in a few words or as a table of DaemonSets by clusters."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from webhook.common.text import counted
from webhook.results.audit import Audit
from webhook.results.report import Report, by_daemon_set
from webhook.results.verdict import WORST_FIRST, Result, Verdict

SEVERITIES = {"deny": "error", "warn": "warning", "audit": "note", "none": "note"}
# Worst first.
VERDICT_WORDS: dict[Verdict, str] = {
    "deny": "denied",
    "warn": "admitted with warnings",
    "admit": "admitted",
}
_CELL_WORDS = {"deny": "denied", "warn": "warned", "admit": "ok"}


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


def summary(audit: Audit) -> str:
    results = [audited.result for audited in audit.daemon_sets if not audited.absent]
    verdicts = Counter[str](
        "audit" if result.verdict == "admit" and result.with_action("audit") else result.verdict
        for result in results
    )
    words = {
        "deny": "denied",
        "warn": "with warnings",
        "audit": "caught by an audit rule",
        "admit": "within the policy",
    }
    parts = [f"{verdicts[key]} {text}" for key, text in words.items() if key in verdicts]
    where = f" on {counted(len(audit.fleet), 'node')}" if audit.fleet else ""
    text = f"{counted(len(results), 'DaemonSet')}{where}{': ' if parts else ''}{', '.join(parts)}"
    absent = len(audit.daemon_sets) - len(results)
    return f"{text}; {absent} required and absent" if absent else text


class Cell(NamedTuple):
    word: str
    # As in `17/18`: the nodes that would get a pod, of all.
    share: str = ""

    def __str__(self) -> str:
        return f"{self.word} {self.share}".rstrip()


def cluster_rows(report: Report, *, if_missing: str) -> Iterator[tuple[str, list[Cell]]]:
    """`if_missing` is the word for a cluster that was read, and has no result for a DaemonSet."""
    for results in by_daemon_set(report.results):
        own = {result.cluster: _cell(result) for result in results}
        missing = "not there" if results[0].installed else if_missing
        cells = [
            own.get(name) or Cell("unchecked" if error else missing)
            for name, error in report.clusters.items()
        ]
        yield f"{results[0].daemon_set}{' (removed)' if results[0].deleted else ''}", cells


def _cell(result: Result) -> Cell:
    if result.lacked_nodes and result.verdict != "deny":
        return Cell("unchecked")
    if result.deleted or result.desired is None or result.fleet is None:
        return Cell(_CELL_WORDS[result.verdict])
    return Cell(_CELL_WORDS[result.verdict], f"{result.desired.bit_count()}/{len(result.fleet)}")
