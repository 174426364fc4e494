"""An audit as one page that needs nothing else. Its template, style and script lie beside this."""

import base64
import hashlib
import string
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined

from webhook import __version__
from webhook.common.text import counted, printable, shortened
from webhook.placement.bitsets import NodeSet, positions_in
from webhook.placement.causes import nodes_of
from webhook.placement.fleet import Fleet
from webhook.report.findings import citation, detail_line, detail_lines, safe_line
from webhook.report.fixes import fix_lines
from webhook.report.groups import Group
from webhook.report.matrix import Matrix, limits, matrix_of, state_words, summary, worst_first
from webhook.results.audit import Audit, Audited, NodeStates
from webhook.results.needs import ALL_STATES, GAP_STATES, Needs, State
from webhook.results.verdict import RuleFinding

NEEDS = Needs(fix_for_each_finding=True, causes_of_states=ALL_STATES)

# These bound the page's size, whatever the cluster holds.
_MOST_CAUSES = 6
_LONGEST_CAUSE = 240
_MOST_FIX_LINES = 30
# One for each group, and for each of a DaemonSet's reasons.
_LETTERS = string.ascii_letters

_MEANINGS: dict[State, str] = {
    "covered": "it gets a pod, and nothing known stops that pod",
    "missed": "it is expected here, and gets no pod",
    "blocked": "it gets a pod that cannot run",
    "unwanted": "it gets a pod where a rule wants none",
    "waiting": "it gets a pod once a temporary taint is gone",
    "not-expected": "it gets no pod, and needs none",
}
_SEVERITIES = {"deny": "deny", "warn": "warn", "audit": "audit", "none": "exempt"}


class _Note(NamedTuple):
    """A finding or an observation."""

    severity: str
    headline: str
    citation: str
    details: Sequence[str]
    # The details that only count nodes by cause, which a chosen cell shows by itself.
    counts: Sequence[str]
    fix: str
    # The letters of the groups that it concerns.
    groups: str


class _Subject(NamedTuple):
    audited: Audited
    notes: Sequence[_Note]
    needs_attention: bool


def render_audit(audit: Audit) -> bytes:
    """Bytes, since the page says that it is UTF-8 whatever the terminal's encoding is."""
    matrix = matrix_of(audit)
    subjects = []
    for audited in worst_first(audit):
        notes = list(_notes(audited, matrix.groups))
        troubled = audited.result.verdict != "admit" or audited.has_gap
        subjects.append(_Subject(audited, notes, troubled))
    style, script = _resource("style.css"), _resource("script.js")
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"printable": printable, "words": state_words, "counted": counted}
    page = environment.from_string(_resource("audit.html")).render(
        audit=audit,
        summary=summary(audit),
        totals=_totals(matrix),
        matrix=matrix,
        sizes=[group.nodes.bit_count() for group in matrix.groups],
        meanings=_MEANINGS,
        subjects=subjects,
        limits=limits(audit),
        data=_data(matrix, audit.fleet),
        style=style,
        script=script,
        digests={"style": _digest(style), "script": _digest(script)},
        version=__version__,
    )
    return page.encode()


def _resource(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _totals(matrix: Matrix) -> Iterator[tuple[State, int, int]]:
    """For each fault that occurs: how many DaemonSets have it, and on how many nodes in all."""
    for state in GAP_STATES:
        daemon_sets = nodes = 0
        for row in matrix.rows:
            daemon_sets += bool(row.node_states.states[state])
            nodes |= row.node_states.states[state]
        if nodes:
            yield state, daemon_sets, nodes.bit_count()


def _notes(audited: Audited, groups: Sequence[Group]) -> Iterator[_Note]:
    def letters(nodes: NodeSet) -> str:
        return "".join(_LETTERS[at] for at, group in enumerate(groups) if group.nodes & nodes)

    result, fleet = audited.result, audited.result.fleet
    for finding in result.findings:
        yield _Note(
            _SEVERITIES[finding.action],
            safe_line(finding.headline),
            safe_line(citation(finding)[1:-1]),
            detail_lines(result, finding),
            [detail_line(each, fleet) for each in finding.details if each.nodes],
            _fix_text(finding),
            letters(finding.nodes),
        )
    for observation in audited.observations:
        details = [detail_line(each, fleet) for each in observation.details]
        yield _Note(
            "note",
            safe_line(f"{audited.daemon_set} {observation.message}"),
            "",
            details,
            details,
            "",
            letters(observation.nodes),
        )


def _fix_text(finding: RuleFinding) -> str:
    lines = fix_lines(finding.fix, finding.no_fix)
    if hidden := len(lines[_MOST_FIX_LINES:]):
        lines[_MOST_FIX_LINES:] = [f"  # and {counted(hidden, 'more line')}: see `-o json`"]
    return "\n".join(map(safe_line, lines))


def _data(matrix: Matrix, fleet: Fleet | None) -> dict[str, Any]:
    """What the script needs. A node's name is here once; all else takes one letter for a node."""
    if not (matrix.rows and fleet):
        return {}
    rows = []
    for row in matrix.rows:
        reasons = dict(_reasons(row.node_states))
        rows.append({"reasons": [*reasons.values()], "nodes": _spelled([*reasons], len(fleet))})
    return {
        "names": [printable(node.name) for node in fleet.nodes],
        "groups": _spelled([group.nodes for group in matrix.groups], len(fleet)),
        "rows": rows,
        "meanings": _MEANINGS,
    }


def _reasons(node_states: NodeStates) -> Iterator[tuple[NodeSet, Mapping[str, str]]]:
    """The fleet split by state and first cause, worst first."""
    for state, nodes in node_states.states.items():
        causes = node_states.causes[state]
        for cause in causes[:_MOST_CAUSES]:
            why = printable(shortened(cause.message, _LONGEST_CAUSE))
            yield cause.nodes, {"state": state, "why": why}
        if rest := nodes ^ nodes_of(causes[:_MOST_CAUSES]):
            why = "other causes; `daemonguard explain` gives each" if causes else ""
            yield rest, {"state": state, "why": why}


def _spelled(parts: Sequence[NodeSet], size: int) -> str:
    """For each node, the letter of the part that holds it."""
    letters = [""] * size
    for letter, nodes in zip(_LETTERS, parts, strict=False):
        for position in positions_in(nodes):
            letters[position] = letter
    return "".join(letters)
