"""Findings as lines of text. Admission, the terminal and JSON all say them the same way."""

import shlex
from collections.abc import Iterable, Iterator
from datetime import date

from webhook.common.flow_yaml import flow_yaml
from webhook.common.text import printable, shortened
from webhook.common.times import day_or_time
from webhook.kube.daemonset import CONFIRM_DROP_ANNOTATION, LEAVES_ANNOTATION
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Detail
from webhook.report.fixes import fix_lines
from webhook.report.node_names import with_nodes
from webhook.results.verdict import Result, RuleFinding

_LONGEST_LINE = 600
_LONGEST_MESSAGE = 1000
_REASONS = {
    "existing": "allowed, as it is no worse than before",
    "confirmed": "confirmed",
    "cleanup": "allowed, as its owner or namespace is being deleted",
    "rollback": "allowed, as it is a rollback",
}


def safe_line(text: str) -> str:
    return printable(shortened(text, _LONGEST_LINE))


def citation(finding: RuleFinding) -> str:
    """As in `(rule exporter-everywhere, default.yaml:19)`, with the reason for any leniency."""
    reason = _REASONS.get(finding.because or "")
    if finding.confirm_drop and finding.because == "existing":
        reason = "allowed, as the old pods are gone"
    elif finding.because == "trial":
        reason = f"denied from {finding.rule.deny_from}"
    elif exemption := finding.exemption:
        until = f" until {day_or_time(exemption.expires)}" if exemption.expires else ""
        until += ", its last day" if type(exemption.expires) is date else ""
        reason = f"exempt{until}: {exemption.reason}"
    return f"(rule {finding.rule.name}, {finding.rule.citation}{f'; {reason}' if reason else ''})"


def headline(finding: RuleFinding) -> str:
    return safe_line(f"{finding.headline} {citation(finding)}")


def detail_line(detail: Detail, fleet: Fleet | None) -> str:
    line = safe_line(str(detail))
    return with_nodes(line, fleet, detail.nodes) if detail.nodes and fleet else line


def detail_lines(result: Result, finding: RuleFinding) -> list[str]:
    """The causes and hints, then the team's own advice."""
    causes = [detail_line(detail, result.fleet) for detail in finding.details]
    return causes + message_lines(finding.rule.message)


def message_lines(message: str) -> list[str]:
    return [
        printable(shortened(line, _LONGEST_MESSAGE))
        for line in message.splitlines()
        if line.strip()
    ]


def policy_message(results: Iterable[Result]) -> list[str]:
    """Once, however many of the results deny or warn."""
    return message_lines(next((result.message for result in results if result.message), ""))


def finding_lines(result: Result, finding: RuleFinding) -> list[str]:
    """Everything but the fix."""
    lines = [headline(finding)]
    lines += [f"  {line}" for line in detail_lines(result, finding)]
    return [*lines, *confirmation_lines(result, finding)]


def whole_message(result: Result) -> str:
    lines = [line for finding in result.findings for line in finding_lines(result, finding)]
    return "\n".join(lines + fix_lines(result.fix, result.no_fix))


def confirmation_lines(result: Result, finding: RuleFinding) -> Iterator[str]:
    """How to declare that a denied drop is intended."""
    if not (finding.confirm_drop and finding.action == "deny"):
        return
    daemon_set = result.daemon_set
    key, value, carried = LEAVES_ANNOTATION, finding.leaves, daemon_set.leaves
    if not value:
        key, value, carried = CONFIRM_DROP_ANNOTATION, finding.confirm_drop, daemon_set.confirm_drop
    is_typo = any(detail.kind == "correction" for detail in finding.details)
    when = "if that is no typo" if is_typo else "if intended"
    yield f"{when}: in the manifest, set under metadata.annotations:"
    yield printable(f"  {key}: {flow_yaml(value)}")
    # If the manifest has an older value, applying it would undo the command. And someone in a
    # hurry must not be handed the command that lets a typo delete the pods.
    if result.on_admission and not carried and not is_typo:
        words = ["kubectl", "-n", daemon_set.namespace, "annotate", "--overwrite", "daemonset"]
        yield printable(f"or first run: {shlex.join([*words, daemon_set.name, f'{key}={value}'])}")
