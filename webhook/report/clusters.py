"""The results of one DaemonSet in several clusters, with what they share said once."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.common.text import printable
from webhook.report.findings import cause_lines, finding_lines, safe_line
from webhook.results.verdict import Result, RuleFinding

# As in "3 missed" or "5 of 18 nodes". Digits inside a name or a value are no count.
_COUNT = re.compile(r"^\d+ (?:nodes? )?|(?<!\S)\d+ (?:of \d+ )?(?:node|pool|pod)s?\b")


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
        by_headline: dict[str, list[str]] = {}
        for result, finding in self.occurrences:
            by_headline.setdefault(finding.headline, []).append(result.cluster or "")
        alike = by_headline.pop(self.finding.headline)
        lines = [f"[{printable(', '.join(alike))}] {first}", *rest]
        for headline, names in by_headline.items():
            words = headline.removeprefix(f"{self.result.daemon_set} ")
            lines.append(f"also in {printable(', '.join(names))}: {safe_line(words)}")
        return [*lines, *self._other_causes()]

    def _other_causes(self) -> Iterator[str]:
        seen = {_COUNT.sub("", each.text) for each in self.finding.details}
        for result, finding in self.occurrences[1:]:
            for detail, line in zip(finding.details, cause_lines(result, finding), strict=True):
                if (cause := _COUNT.sub("", detail.text)) not in seen:
                    seen.add(cause)
                    yield f"  in {printable(result.cluster or '')}: {line}"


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
    having: dict[str, dict[str, None]] = {}
    for name, own in lines.items():
        for line in own:
            having.setdefault(line, {})[printable(name)] = None
    return [
        line if len(names) == len(lines) else f"[{', '.join(names)}] {line}"
        for line, names in having.items()
    ]
