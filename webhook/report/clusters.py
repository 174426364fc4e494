"""The results of one DaemonSet in several clusters, with what they share said once."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from webhook.common.text import counted, printable, with_clusters
from webhook.report.findings import detail_line, finding_lines, safe_line
from webhook.results.verdict import Result, RuleFinding

# A number that stands alone, and the nouns that follow one. Digits in a name or value are kept.
_COUNT = re.compile(r"(?<!\S)(?:\d+|nodes?|pools?|pods?)(?![^\s,;:])")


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
        first, *rest = finding_lines(self.result, self.finding)
        if not self.names_clusters:
            return [first, *rest]
        headline, alike = self.finding.headline, list[str]()
        others: dict[str, list[tuple[str, RuleFinding]]] = {}
        for result, finding in self.occurrences:
            name = printable(result.cluster or "")
            if _texts(finding) == _texts(self.finding):
                alike.append(name)
            else:
                others.setdefault(_without_counts(finding.headline), []).append((name, finding))
        # How to confirm a drop holds for all the clusters, and so comes last.
        causes = list(takewhile(lambda line: line.startswith(" "), rest))
        lines = [f"[{', '.join(alike)}] {first}", *causes]
        for wording, found in others.items():
            names = ", ".join(name + _size(finding) for name, finding in found)
            is_same = wording == _without_counts(headline)
            lines.append(
                f"also in {names}{'' if is_same else f': {safe_line(found[0][1].headline)}'}"
            )
        return [*lines, *self._other_causes(), *rest[len(causes) :]]

    def _other_causes(self) -> Iterator[str]:
        seen = {_without_counts(each.text) for each in self.finding.details}
        for result, finding in self.occurrences[1:]:
            for detail in finding.details:
                if (cause := _without_counts(detail.text)) not in seen:
                    seen.add(cause)
                    line = detail_line(detail, result.fleet)
                    yield f"  in {printable(result.cluster or '')}: {line}"


def _texts(finding: RuleFinding) -> list[str]:
    return [finding.headline, *(detail.text for detail in finding.details)]


def _without_counts(text: str) -> str:
    return _COUNT.sub("", text)


def _size(finding: RuleFinding) -> str:
    return f" ({counted(finding.nodes.bit_count(), 'node')})" if finding.nodes else ""


def by_daemon_set(results: Iterable[Result]) -> list[list[Result]]:
    """Each DaemonSet's results, one for each cluster. Two manifests of one name stay apart."""
    groups: dict[tuple[object, int], list[Result]] = {}
    repeats: Counter[object] = Counter()
    for result in results:
        key = result.daemon_set.key
        repeats[key, result.cluster] += 1
        groups.setdefault((key, repeats[key, result.cluster]), []).append(result)
    return list(groups.values())


def shared_findings(
    results: Sequence[Result], *, names_clusters: bool = False
) -> list[SharedFinding]:
    """The findings of one DaemonSet's results. With one result, they are simply its own."""
    groups: dict[tuple[object, int], list[tuple[Result, RuleFinding]]] = {}
    for result in results:
        repeats: Counter[object] = Counter()
        for it in result.findings:
            key = it.rule.name, it.code, it.action, it.because, it.leaves, it.confirm_drop
            repeats[key] += 1
            groups.setdefault((key, repeats[key]), []).append((result, it))
    return [SharedFinding(each, names_clusters or len(results) > 1) for each in groups.values()]


def said_once(lines: Mapping[str, Iterable[str]]) -> list[str]:
    """Takes each cluster's lines. One that is not of them all starts with its clusters' names."""
    return [printable(prefix) + line for line, prefix in with_clusters(lines, len(lines)).items()]
