"""Findings as lines of text. Admission, the terminal and JSON all say them the same way."""

import re
import shlex
from collections.abc import Iterable, Iterator

from webhook.common.flow_yaml import flow_yaml
from webhook.common.text import printable, shortened
from webhook.kube.daemonset import CONFIRM_DROP_ANNOTATION, LEAVES_ANNOTATION
from webhook.placement.details import Detail, Reveals
from webhook.placement.fleet import Fleet
from webhook.report.fixes import fix_lines
from webhook.report.node_names import with_nodes
from webhook.results.verdict import Result, RuleFinding

_LONGEST_LINE = 600
_LONGEST_MESSAGE = 1000
_REASONS = {
    "existing": "allowed, as it is no worse than before",
    "confirmed": "confirmed",
    "rollback": "allowed, as it is a rollback",
}
_WORD = re.compile(r"[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?")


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
        until = f" until {exemption.last_day}, its last day" if exemption.last_day else ""
        reason = f"exempt{until}: {exemption.reason}"
    return f"(rule {finding.rule.name}, {finding.rule.citation}{f'; {reason}' if reason else ''})"


def without_names(text: str, fleet: Fleet | None) -> str:
    """A node's name may be anywhere in a text: taints and labels often have it as their value."""
    if fleet is None:
        return text
    return _WORD.sub(
        lambda it: "<node>" if fleet.is_name(it[0]) and not it[0].isdigit() else it[0], text
    )


def statement(result: Result, finding: RuleFinding, *, name_nodes: bool = True) -> str:
    """The headline without its rule."""
    if name_nodes:
        return finding.headline
    before, own_name, rest = finding.headline.partition(str(result.daemon_set))
    return without_names(before, result.fleet) + own_name + without_names(rest, result.fleet)


def headline(result: Result, finding: RuleFinding, *, name_nodes: bool = True) -> str:
    return safe_line(f"{statement(result, finding, name_nodes=name_nodes)} {citation(finding)}")


def detail_line(detail: Detail, fleet: Fleet | None, *, name_nodes: bool = True) -> str:
    if name_nodes and detail.nodes and fleet:
        return with_nodes(safe_line(str(detail)), fleet, detail.nodes)
    return safe_line(str(detail) if name_nodes else without_names(str(detail), fleet))


def detail_lines(result: Result, finding: RuleFinding, *, name_nodes: bool = True) -> list[str]:
    """The causes and hints, then the team's own advice."""
    return cause_lines(result, finding, name_nodes=name_nodes) + message_lines(finding.rule.message)


def message_lines(message: str) -> list[str]:
    return [printable(shortened(it, _LONGEST_MESSAGE)) for it in message.splitlines() if it.strip()]


def policy_message(results: Iterable[Result]) -> list[str]:
    """Once, however many of the results deny or warn."""
    return message_lines(next((each.message for each in results if each.message), ""))


def cause_lines(result: Result, finding: RuleFinding, *, name_nodes: bool = True) -> list[str]:
    details = shown_details(finding, name_nodes=name_nodes)
    return [detail_line(detail, result.fleet, name_nodes=name_nodes) for detail in details]


def shown_details(finding: RuleFinding, *, name_nodes: bool) -> list[Detail]:
    return [
        detail
        for detail in finding.details
        if name_nodes or Reveals.NODE_NAMES not in detail.reveals
    ]


def finding_lines(result: Result, finding: RuleFinding, *, name_nodes: bool = True) -> list[str]:
    """Everything but the fix."""
    lines = [headline(result, finding, name_nodes=name_nodes)]
    lines += [f"  {line}" for line in detail_lines(result, finding, name_nodes=name_nodes)]
    return [*lines, *confirmation_lines(result, finding, name_nodes=name_nodes)]


def whole_message(result: Result) -> str:
    lines = [line for finding in result.findings for line in finding_lines(result, finding)]
    return "\n".join(lines + fix_lines(result.fix, result.no_fix))


def confirmation_lines(
    result: Result, finding: RuleFinding, *, name_nodes: bool = True
) -> Iterator[str]:
    """How to declare that a denied drop is intended."""
    if not (finding.confirm_drop and finding.action == "deny"):
        return
    daemon_set = result.daemon_set
    key, value, carried = LEAVES_ANNOTATION, finding.leaves, daemon_set.leaves
    if not value or not (name_nodes or value == without_names(value, result.fleet)):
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
