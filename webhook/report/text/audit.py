"""`audit` as text. It is one report: `--verbose` lifts its limits, and adds the tables."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from click import style

from webhook.common.text import counted, printable, some_of
from webhook.placement.causes import nodes_of
from webhook.placement.notes import Note
from webhook.report.audit_wording import (
    evidence_line,
    left_out_lines,
    running_text,
    size_text,
    summary,
)
from webhook.report.findings import detail_line, policy_message, safe_line
from webhook.report.matrix import matrix_of, state_words
from webhook.report.node_names import with_nodes
from webhook.report.notes import (
    audit_caveats,
    caveat_texts,
    caveats_of_verdict,
    is_about_pods,
    said_once,
)
from webhook.report.pools import pool_summaries
from webhook.report.text.audit_tables import matrix_table, overhead_table
from webhook.report.text.tables import cluster_table
from webhook.report.text.violations import violations
from webhook.results.audit import Audit, Audited
from webhook.results.coverage import Gap, NodeState
from webhook.results.report import Report

T = TypeVar("T")

_NOTE = style("note: ", fg="cyan", bold=True)
_HINT = "--verbose gives every finding, note and fix, the nodes that rules count, and the matrix"
_OUTCOMES = {"met": "green", "unmet": "red", "unchecked": "yellow"}
_ACTIONS = {"deny": "denied", "warn": "warned", "audit": "recorded", "none": "exempt"}

# The limits of the short report.
_MOST_NAMES = 4
_MOST_GAPS = 8
_MOST_POOL_GAPS = 3
# The short report keeps only the observations that pods are lost or down.
_URGENT_NOTES = (
    "stranded",
    "stuck-taint",
    "failed-create",
    "pods-missing",
    "pods-pending",
    "pods-not-ready",
    "rollout-stuck",
)
_SHORT_OF_PODS = ("pods-missing", "pods-not-ready")
# These caveats bear only on observations, so the short report leaves them out.
_OF_OBSERVATIONS = ("no-pods", "no-status", "no-node-age")


def render_audit(report: Report, *, verbose: bool = False, is_own_policy: bool = True) -> str:
    """What breaks a rule comes first, and the tally last, where it stays on the screen."""
    several = report.has_several_clusters
    clusters = {audit.cluster: _Cluster(audit, verbose) for audit in report.audits}
    sections = violations(report, verbose=verbose)
    for name, cluster in clusters.items() if verbose or not several else ():
        sections += [[style(printable(f"== cluster {name} =="), bold=True)]] if several else []
        sections += map(list, cluster.sections())
    notes = said_once({name: cluster.notes(is_own_policy) for name, cluster in clusters.items()})
    last = [] if verbose or not clusters else [style(_HINT, dim=True)]
    last += [style(evidence_line(audit.evidence), dim=True) for audit in report.audits]
    for name, cluster in clusters.items():
        last += [printable(f"{name}: " if several else "") + line for line in cluster.tally()]
    sections += [notes, policy_message(report.results), last]
    sections += [cluster_table(report, if_missing="not there")] if several else []
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


class _Cluster:
    """What there is to say of one cluster, beside its findings."""

    def __init__(self, audit: Audit, verbose: bool) -> None:
        self._audit = audit
        self._verbose = verbose

    def sections(self) -> Iterator[Iterator[str]]:
        yield from (self._gaps(), self._pools(), self._observations(), self._required_sets())
        if self._verbose:
            yield overhead_table(self._audit.overhead)
            yield matrix_table(matrix_of(self._audit))

    def notes(self, is_own_policy: bool) -> Iterator[str]:
        """A rule that guards nothing may be a mistake, unless it is of the built-in policy."""
        audit = self._audit
        for note in audit.policy_notes:
            if self._verbose or (is_own_policy and note.code != "exemption-unneeded"):
                place = style(printable(f"{note.location}: "), bold=True)
                yield place + _NOTE + safe_line(note.message)
        caveats = audit_caveats(audit) if self._verbose else _caveats_of_verdicts(audit)
        yield from (style(f"note: {caveat}", dim=True) for caveat in caveats)

    def tally(self) -> Iterator[str]:
        for rule, findings, by_action in self._audit.rule_counts:
            # Findings that are only recorded, or exempt, show nowhere else in the short report.
            if by_action["audit"] or by_action["none"] or (findings and self._verbose):
                parts = [f"{count} {_ACTIONS[word]}" for word, count in by_action.items() if count]
                total = counted(sum(by_action.values()), "DaemonSet")
                found = f"{counted(findings, 'finding')} in {total}"
                yield f"rule {rule.name}: {found} ({', '.join(parts)})"
        yield summary(self._audit)

    def _gaps(self) -> Iterator[str]:
        """Those that no rule objects to. The ones that the most DaemonSets share come first."""
        audit = self._audit
        alike: dict[tuple[NodeState, str], dict[str, Gap]] = {}
        for audited in audit.daemon_sets:
            for gap in audited.coverage.gaps if audited.coverage else ():
                if not gap.required:
                    by_name = alike.setdefault((gap.state, gap.cause.message), {})
                    by_name[str(audited.daemon_set)] = gap
        if not (alike and audit.fleet):
            return
        broken = "none of the rules that --rule names" if audit.evidence.only_rules else "no rule"
        yield _NOTE + f"these gaps break {broken}"
        commonest = sorted(alike.items(), key=lambda gap: -len(gap[1]))
        shown, more = self._first(commonest, _MOST_GAPS)
        for (state, message), by_name in shown:
            first, *others = by_name.values()
            nodes = nodes_of(gap.cause for gap in by_name.values())
            is_same = all(gap.cause.nodes == first.cause.nodes for gap in others)
            count = first.size if is_same else f"up to {nodes.bit_count()}"
            text = safe_line(f"{count} {state_words(state)}: {message}")
            yield f"  {with_nodes(text, audit.fleet, nodes)}"
            yield f"    {self._names(list(by_name))}"
        yield from more

    def _pools(self) -> Iterator[str]:
        for headline, gaps in pool_summaries(self._audit, in_full=self._verbose):
            if gaps or self._verbose:
                yield _NOTE + headline
                shown, more = self._first(gaps, _MOST_POOL_GAPS)
                for cause, names in shown:
                    yield from (f"  {cause}", f"    {names}")
                yield from more

    def _observations(self) -> Iterator[str]:
        """One node may concern most DaemonSets, so those that fare alike are told together."""
        alike: dict[tuple[str, ...], list[str]] = {}
        for audited in self._audit.daemon_sets:
            for note in audited.observations:
                if self._verbose or (note.code in _URGENT_NOTES and not _is_told(note, audited)):
                    details = note.details if self._verbose else note.details[:1]
                    lines = [detail_line(detail, self._audit.fleet) for detail in details]
                    alike.setdefault((note.message, *lines), []).append(str(audited.daemon_set))
        for (message, *lines), names in alike.items():
            subject = ("each of " if len(names) > 1 else "") + self._names(names)
            yield f"{_NOTE}{subject} {safe_line(message)}"
            yield from (f"  {line}" for line in lines)

    def _required_sets(self) -> Iterator[str]:
        if not (self._verbose and (fleet := self._audit.fleet)):
            return
        for node_set in self._audit.required_sets:
            rule = f"rule {node_set.rule.name}"
            if readiness := node_set.readiness:
                outcome = style(readiness.outcome, fg=_OUTCOMES[readiness.outcome])
                yield f"{rule} is {outcome}: {running_text(node_set)}"
            else:
                yield f"{rule} {size_text(node_set, fleet)}"
            yield from (f"  {line}" for line in left_out_lines(node_set, fleet))

    def _first(self, causes: Sequence[T], most: int) -> tuple[Sequence[T], list[str]]:
        """Those to show, and a line for the rest."""
        if self._verbose or len(causes) <= most:
            return causes, []
        return causes[:most], [f"  and {counted(len(causes) - most, 'more cause')}"]

    def _names(self, names: Sequence[str]) -> str:
        return printable(some_of(names, limit=len(names) if self._verbose else _MOST_NAMES))


def _is_told(note: Note, audited: Audited) -> bool:
    """Whether a denial or warning has given the same causes for the same nodes."""
    findings = audited.result.with_action("deny") + audited.result.with_action("warn")
    if note.code in _SHORT_OF_PODS and not note.details:
        # The status gives only a count, and so does the finding.
        return any(
            finding.rule.check == "running" and not finding.unchecked for finding in findings
        )
    told = {(detail.text, detail.nodes) for finding in findings for detail in finding.details}
    return bool(note.details) and {(detail.text, detail.nodes) for detail in note.details} <= told


def _caveats_of_verdicts(audit: Audit) -> list[str]:
    """What a rule would have looked at. The pods are left out: no verdict waits for them, and a
    finding that they could change says so itself."""
    by_name = {
        str(audited.daemon_set): [
            note for note in caveats_of_verdict(audited.result) if not is_about_pods(note)
        ]
        for audited in audit.daemon_sets
    }
    of_run = [note for note in audit.not_evaluated if note.code not in _OF_OBSERVATIONS]
    return caveat_texts(by_name, *of_run)
