"""The verdicts of a whole run, in a few words or as a table of DaemonSets by clusters."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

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
    judged_installed = any(note.code in ("no-worse", "shut-out") for note in report.notes)
    return text or ("no rule objects" if judged_installed else "no DaemonSet")


class ClusterCell(NamedTuple):
    word: str
    # As in `17/18`: the nodes that would get a pod, of all.
    share: str = ""

    def __str__(self) -> str:
        return f"{self.word} {self.share}".rstrip()


def cluster_rows(report: Report, *, if_missing: str) -> Iterator[tuple[str, list[ClusterCell]]]:
    """`if_missing` is the word for a cluster that was read, and has no result for a DaemonSet."""
    for results in by_daemon_set(report.results):
        own = {result.cluster: _cell(result) for result in results}
        missing = "not there" if results[0].installed else if_missing
        cells = [
            own.get(name) or ClusterCell("unchecked" if error else missing)
            for name, error in report.clusters.items()
        ]
        yield f"{results[0].daemon_set}{' (removed)' if results[0].deleted else ''}", cells


def _cell(result: Result) -> ClusterCell:
    if result.lacked_nodes and result.verdict != "deny":
        return ClusterCell("unchecked")
    if result.deleted or result.desired is None or result.fleet is None:
        return ClusterCell(_CELL_WORDS[result.verdict])
    return ClusterCell(
        _CELL_WORDS[result.verdict], f"{result.desired.bit_count()}/{len(result.fleet)}"
    )
