"""Findings as lines of text. Admission, the terminal and JSON all say them the same way."""

import shlex
from collections.abc import Iterable, Mapping

from webhook.common.text import printable, shortened, some_of
from webhook.kube.daemonset import CONFIRM_DROP_ANNOTATION, DaemonSet
from webhook.placement.bitsets import NodeSet
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Caveat
from webhook.report.fixes import fix_lines
from webhook.results.verdict import Detail, Result, RuleFinding

NAMES_SHOWN = 3
_LONGEST_LINE = 600
_REASONS = {"existing": "allowed, as it is no worse than before", "confirmed": "confirmed"}


def safe_line(text: str) -> str:
    return printable(shortened(text, _LONGEST_LINE))


def citation(finding: RuleFinding) -> str:
    """As in `(rule exporter-everywhere, default.yaml:19)`, with the reason for any leniency."""
    reason = _REASONS.get(finding.because or "")
    if finding.exemption_reason:
        reason = f"exempt: {finding.exemption_reason}"
    return f"(rule {finding.rule.name}, {finding.rule.citation}{f'; {reason}' if reason else ''})"


def headline(finding: RuleFinding) -> str:
    return safe_line(f"{finding.headline} {citation(finding)}")


def some_names(fleet: Fleet, nodes: NodeSet) -> str:
    return some_of(fleet.names(nodes, NAMES_SHOWN), nodes.bit_count(), NAMES_SHOWN)


def detail_line(detail: Detail, fleet: Fleet | None, *, name_nodes: bool = True) -> str:
    if name_nodes and detail.nodes and fleet:
        return f"{safe_line(detail.text)} ({printable(some_names(fleet, detail.nodes))})"
    return safe_line(detail.text)


def detail_lines(result: Result, finding: RuleFinding, *, name_nodes: bool = True) -> list[str]:
    """The causes and hints, then the team's own advice."""
    lines = [
        detail_line(detail, result.fleet, name_nodes=name_nodes)
        for detail in finding.details
        if name_nodes or not detail.reveals_names
    ]
    return lines + [safe_line(line) for line in finding.rule.message.splitlines() if line.strip()]


def finding_lines(result: Result, finding: RuleFinding, *, name_nodes: bool = True) -> list[str]:
    """Everything but the fix."""
    lines = [headline(finding)]
    lines += [f"  {line}" for line in detail_lines(result, finding, name_nodes=name_nodes)]
    if finding.confirm_drop and finding.action == "deny":
        lines.append(f"if intended: {_annotate_command(result.daemon_set, finding.confirm_drop)}")
    return lines


def whole_message(result: Result) -> str:
    lines = [line for finding in result.findings for line in finding_lines(result, finding)]
    return "\n".join(lines + fix_lines(result.fix))


def _annotate_command(daemon_set: DaemonSet, value: str) -> str:
    words = ["kubectl", "-n", daemon_set.namespace, "annotate", "--overwrite", "daemonset"]
    return printable(shlex.join([*words, daemon_set.name, f"{CONFIRM_DROP_ANNOTATION}={value}"]))


def caveat_texts(caveats: Mapping[str, Iterable[Caveat]]) -> list[str]:
    """Each once, with the DaemonSets that it concerns unless that is all of them."""
    concerned: dict[str, list[str]] = {}
    for name, theirs in caveats.items():
        for caveat in theirs:
            concerned.setdefault(caveat.message, []).append(name)
    return [
        safe_line(message if len(names) == len(caveats) else f"{message} ({some_of(names)})")
        for message, names in concerned.items()
    ]
