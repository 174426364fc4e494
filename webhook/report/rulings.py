"""One ruling as lines of text. Admission, the terminal and JSON all say it the same way."""

import shlex
from collections.abc import Iterable, Mapping

from webhook.checks.sdk.finding import Detail
from webhook.common.text import printable, shortened, some_of
from webhook.kube.daemonset import CONFIRM_DROP_ANNOTATION, DaemonSet
from webhook.placement.bitsets import NodeSet
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Caveat
from webhook.policy.evaluation import Evaluation, Ruling

NAMES_SHOWN = 3
_LONGEST_LINE = 600


def safe_line(text: str) -> str:
    return printable(shortened(text, _LONGEST_LINE))


def citation(ruling: Ruling) -> str:
    """As in `(rule exporter-everywhere, default.yaml:19)`, with the reason for any leniency."""
    note = ""
    if ruling.because == "existing":
        note = "; allowed, as it is no worse than before"
    elif ruling.because == "confirmed":
        note = "; confirmed"
    elif ruling.exemption:
        note = f"; exempt: {ruling.exemption.reason}"
    return f"(rule {ruling.rule.name}, {ruling.rule.citation}{note})"


def headline(ruling: Ruling) -> str:
    return safe_line(f"{ruling.finding.headline} {citation(ruling)}")


def some_names(fleet: Fleet, nodes: NodeSet) -> str:
    return some_of(fleet.names(nodes, NAMES_SHOWN), nodes.bit_count(), NAMES_SHOWN)


def detail_line(detail: Detail, fleet: Fleet | None, *, name_nodes: bool = True) -> str:
    if name_nodes and detail.nodes and fleet:
        return f"{safe_line(detail.text)} ({printable(some_names(fleet, detail.nodes))})"
    return safe_line(detail.text)


def detail_lines(verdict: Evaluation, ruling: Ruling, *, name_nodes: bool = True) -> list[str]:
    """The causes and hints, then the team's own advice."""
    fleet = verdict.context.cluster.fleet
    lines = [
        detail_line(detail, fleet, name_nodes=name_nodes)
        for detail in ruling.finding.details()
        if name_nodes or not detail.reveals_names
    ]
    if ruling.action == "deny":
        lines += [
            f"its exemption expired on {each.expires}"
            for each in verdict.exemptions_from(ruling.rule)
            if each.has_expired(verdict.now)
        ]
    if advice := ruling.rule.check.message:
        lines += [safe_line(line) for line in advice.splitlines() if line.strip()]
    return lines


def ruling_lines(verdict: Evaluation, ruling: Ruling, *, name_nodes: bool = True) -> list[str]:
    """Everything but the fix."""
    lines = [headline(ruling)]
    lines += [f"  {line}" for line in detail_lines(verdict, ruling, name_nodes=name_nodes)]
    if ruling.finding.confirmation and ruling.action == "deny":
        command = _annotate_command(verdict.change.daemon_set, ruling.finding.confirmation())
        lines.append(f"if intended: {command}")
    return lines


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
