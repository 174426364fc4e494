"""The results of one DaemonSet in several clusters, with what they share said once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.common.text import counted, named, printable
from webhook.report.findings import (
    confirmation_lines,
    detail_line,
    detail_lines,
    finding_lines,
    headline,
    safe_line,
)
from webhook.report.layout import told_once
from webhook.results.verdict import Result, RuleFinding


class SharedFinding(NamedTuple):
    """One rule's finding with one outcome, in each cluster that has it. The nodes may differ."""

    occurrences: Sequence[tuple[Result, RuleFinding]]
    # The run has several clusters.
    names_clusters: bool

    @property
    def result(self) -> Result:
        return self.occurrences[0][0]

    @property
    def finding(self) -> RuleFinding:
        return self.occurrences[0][1]

    @property
    def clusters(self) -> list[str]:
        return [result.cluster for result, _ in self.occurrences if result.cluster]

    def lines(self) -> list[str]:
        """As `finding_lines`, of the first cluster, and then what differs in the others."""
        if not self.names_clusters:
            return finding_lines(self.result, self.finding)
        alike = list[str]()
        # By what is added to their names: a size speaks for itself, where there is one.
        others: dict[str, list[str]] = {}
        for result, finding in self.occurrences:
            name = result.cluster or ""
            if _texts(finding) == _texts(self.finding):
                alike.append(name)
            elif size := _size(finding):
                others.setdefault("", []).append(f"{name} ({size})")
            else:
                others.setdefault(f": {finding.headline}", []).append(name)
        return [
            printable(f"[{', '.join(alike)}] ") + headline(self.finding),
            *(f"  {line}" for line in detail_lines(self.result, self.finding)),
            *(safe_line(f"also in {', '.join(names)}{added}") for added, names in others.items()),
            *self._other_causes(),
            *confirmation_lines(self.result, self.finding),
        ]

    def _other_causes(self) -> Iterator[str]:
        seen = {detail.text for detail in self.finding.details}
        for result, finding in self.occurrences[1:]:
            for detail in finding.details:
                if detail.text not in seen:
                    seen.add(detail.text)
                    line = detail_line(detail, result.fleet)
                    yield f"  in {printable(result.cluster or '')}: {line}"


def _texts(finding: RuleFinding) -> list[str]:
    return [finding.headline, *map(str, finding.details)]


def _size(finding: RuleFinding) -> str:
    nodes = [counted(finding.nodes.bit_count(), "node")] if finding.nodes else []
    return ", ".join(nodes + ([named("pool", finding.pools)] if finding.pools else []))


def shared_findings(
    results: Sequence[Result], *, names_clusters: bool = False
) -> list[SharedFinding]:
    """The findings of one DaemonSet's results. With one result, they are simply its own."""
    groups: dict[tuple[object, int], list[tuple[Result, RuleFinding]]] = {}
    for result in results:
        repeats: Counter[object] = Counter()
        for finding in result.findings:
            key = (
                finding.rule.name,
                finding.code,
                finding.action,
                finding.because,
                finding.leaves,
                finding.confirm_drop,
            )
            repeats[key] += 1
            groups.setdefault((key, repeats[key]), []).append((result, finding))
    return [SharedFinding(found, names_clusters or len(results) > 1) for found in groups.values()]


def finding_blocks(
    results: Sequence[Result], *, names_clusters: bool
) -> list[tuple[RuleFinding, list[str]]]:
    """One DaemonSet's findings with their lines, to be read together. An exempt one is a line."""
    found = shared_findings(list(map(told_once, results)), names_clusters=names_clusters)
    return [
        (shared.finding, shared.lines()[: 1 if shared.finding.action == "none" else None])
        for shared in found
    ]
