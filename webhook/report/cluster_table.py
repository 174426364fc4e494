"""DaemonSets by clusters, with a word for each verdict."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.results.report import Report, by_daemon_set
from webhook.results.verdict import Result

_WORDS = {"deny": "denied", "warn": "warned", "admit": "ok"}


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
        return Cell(_WORDS[result.verdict])
    return Cell(_WORDS[result.verdict], f"{result.desired.bit_count()}/{len(result.fleet)}")
