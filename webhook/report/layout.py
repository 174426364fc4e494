"""A result as it is read from top to bottom: each cause once, and one thing to do."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from webhook.placement.details import Detail
from webhook.results.needs import SEVEREST_FIRST
from webhook.results.verdict import Result


def told_once(result: Result) -> Result:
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
        rule = finding.rule._replace(message="") if finding.rule.message in told else finding.rule
        told = dict.fromkeys([rule.message, *map(_gist, finding.details)], rule.name) | told
        findings[position] = replace(finding, details=details, rule=rule)
    if (owner := result.daemon_set.controller) and result.verdict == "deny":
        last = max(place for place, finding in enumerate(findings) if finding.action == "deny")
        managed = Detail(
            f"it is managed by {' '.join(owner)}: change that, or ask for an exemption"
        )
        findings[last] = replace(findings[last], details=[*findings[last].details, managed])
    return replace(result, findings=findings)


def with_one_way_through(result: Result) -> Result:
    """An annotation that declares a drop is offered once, and only if no denial would be left.
    An owner's next update would remove it, so a DaemonSet that has one is offered none."""
    denials = result.with_action("deny")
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
    untold = [detail for detail in details if _gist(detail) not in told]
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
