"""A DaemonSet's findings as they are read: what they, or its clusters, share is said once."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from webhook.common.text import counted, named, printable
from webhook.placement.notes import Detail
from webhook.report.findings import (
    confirmation_lines,
    detail_line,
    detail_lines,
    finding_lines,
    headline,
    safe_line,
)
from webhook.results.needs import SEVEREST_FIRST
from webhook.results.verdict import Result, RuleFinding


def told_once(result: Result) -> Result:
    return replace(result, findings=findings_told_once(result))


def findings_told_once(result: Result) -> list[RuleFinding]:
    """What several findings have in common stays with the first of the severest."""
    findings = list(with_one_way_through(result).findings)
    # Among several denials, each one's own advice would compete with the fix for them all.
    has_one_fix = len(result.with_action("deny")) > 1 and result.fix and not result.fix.left
    # What has been told, and under which rule.
    told: dict[Hashable, str] = {}
    for position, finding in sorted(
        enumerate(findings), key=lambda numbered: SEVEREST_FIRST.index(numbered[1].action)
    ):
        details = [
            detail
            for detail in _untold(finding.details, told)
            if not (has_one_fix and detail.kind == "advice")
        ]
        rule = finding.rule
        if rule.message and rule.message in told:
            rule = rule._replace(message="")
        told = dict.fromkeys([rule.message, *map(_gist, finding.details)], rule.name) | told
        if details != finding.details or rule is not finding.rule:
            findings[position] = replace(finding, details=details, rule=rule)
    if (owner := result.daemon_set.controller) and result.verdict == "deny":
        last = max(place for place, finding in enumerate(findings) if finding.action == "deny")
        managed = Detail(
            f"it is managed by {' '.join(owner)}: change that, or ask for an exemption"
        )
        findings[last] = replace(findings[last], details=[*findings[last].details, managed])
    return findings


def with_one_way_through(result: Result) -> Result:
    """An annotation that declares a drop is offered once, and only if no denial would be left.
    An owner's next update would remove it, so a DaemonSet that has one is offered none."""
    denials = result.with_action("deny")
    if not any(denial.confirm_drop or denial.leaves for denial in denials):
        return result
    gets_through = all(denial.confirm_drop for denial in denials)
    findings = []
    for finding in result.findings:
        if finding.action != "deny":
            findings.append(finding)
        elif finding is denials[0] and gets_through and not result.daemon_set.controller:
            serves_all = all(denial.leaves == finding.leaves for denial in denials)
            findings.append(finding if serves_all else replace(finding, leaves=None))
        else:
            findings.append(replace(finding, confirm_drop=None, leaves=None))
    return replace(result, findings=findings)


def _untold(details: Sequence[Detail], told: Mapping[Hashable, str]) -> list[Detail]:
    """If only some causes are left, the others are counted, or these would read as all."""
    untold = [detail for detail in details if not told or _gist(detail) not in told]
    if len(untold) == len(details):
        return untold
    counted = [detail for detail in details if _gist(detail) in told and detail.outcome]
    if not (counted and any(detail.kind == "cause" for detail in untold)):
        return untold
    first = counted[0]
    count = sum(detail.count or 0 for detail in counted if detail.outcome == first.outcome)
    reference = Detail(f"see rule {told[_gist(first)]}", count=count or None, outcome=first.outcome)
    return [reference, *untold]


def _gist(detail: Detail) -> Hashable:
    """A cause is the same whatever it is counted for."""
    return detail.text, 0 if detail.kind in ("cause", "correction") else detail.nodes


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
        # The clusters that differ: each with its finding's size or, if it has none, by headline.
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


def shared_findings(results: Sequence[Result], *, names_clusters: bool) -> list[SharedFinding]:
    """The findings of one DaemonSet's results. With one result, they are simply its own."""
    groups: dict[tuple[object, int], list[tuple[Result, RuleFinding]]] = {}
    for result in results:
        repeats: Counter[object] = Counter()
        for finding in result.findings:
            key = finding.key, finding.action, finding.because, finding.leaves, finding.confirm_drop
            repeats[key] += 1
            groups.setdefault((key, repeats[key]), []).append((result, finding))
    return [SharedFinding(found, names_clusters) for found in groups.values()]


def finding_blocks(
    results: Sequence[Result], *, names_clusters: bool
) -> list[tuple[RuleFinding, list[str]]]:
    """One DaemonSet's findings with their lines, to be read together. An exempt one is a line."""
    found = shared_findings(list(map(told_once, results)), names_clusters=names_clusters)
    blocks = []
    # Most rules go unchecked for one and the same reason, such as that there are no nodes.
    alike: dict[Hashable, list[SharedFinding]] = {}
    for position, shared in enumerate(found):
        finding = shared.finding
        reason = finding.action, *_texts(finding), *shared.clusters
        alike.setdefault(reason if finding.unchecked else position, []).append(shared)
    for first, *others in alike.values():
        lines = first.lines()[: 1 if first.finding.action == "none" else None]
        if others:
            rules = ", ".join(other.finding.rule.name for other in others)
            lines.insert(1, safe_line(f"  nor by {rules}"))
        blocks.append((first.finding, lines))
    return blocks
