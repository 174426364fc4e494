"""A DaemonSet's findings and observations, as the page lists them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.placement.bitsets import NodeSet
from webhook.report.findings import citation, detail_line, detail_lines, safe_line
from webhook.report.fixes import fix_steps
from webhook.results.audit import Audited
from webhook.results.verdict import RuleFinding

_SEVERITIES = {"deny": "deny", "warn": "warn", "audit": "audit", "none": "exempt"}


class FixStep(NamedTuple):
    instruction: str
    # Whole and by itself, so that it can be pasted. Some steps have none.
    yaml: str


class Remark(NamedTuple):
    severity: str
    headline: str
    nodes: NodeSet
    details: Sequence[str]
    # The details that only count nodes by cause, which a chosen cell shows by itself.
    counts: Sequence[str]
    citation: str = ""
    fix: Sequence[FixStep] = ()

    @property
    def length(self) -> int:
        return sum(map(len, self.details)) + sum(len(step.yaml) for step in self.fix)


def remarks_of(audited: Audited) -> Iterator[Remark]:
    """The findings first, in the result's order."""
    result, fleet = audited.result, audited.result.fleet
    for finding in result.findings:
        yield Remark(
            _SEVERITIES[finding.action],
            safe_line(finding.headline),
            finding.nodes,
            detail_lines(result, finding),
            [detail_line(detail, fleet) for detail in finding.details if detail.nodes],
            safe_line(citation(finding)[1:-1]),
            _fix_steps(finding),
        )
    for observation in audited.observations:
        details = [detail_line(detail, fleet) for detail in observation.details]
        headline = safe_line(f"{audited.daemon_set} {observation.message}")
        yield Remark("note", headline, observation.nodes, details, details)


def _fix_steps(finding: RuleFinding) -> list[FixStep]:
    steps = fix_steps(finding.fix, finding.no_fix)
    return [FixStep(safe_line(instruction), "\n".join(yaml)) for instruction, yaml in steps]
