"""`check` for a pull request's comment or a job's summary: what the change does, worst first."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from webhook.common.text import counted, printable, shortened, some_of
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.fleet import Fleet
from webhook.placement.pools.members import members_by_pool
from webhook.report.caveats import run_notes
from webhook.report.clusters import by_daemon_set, shared_findings
from webhook.report.findings import policy_message, safe_line
from webhook.report.fixes import fix_lines
from webhook.report.markdown.syntax import code, fenced, table
from webhook.report.verdicts import SEVERITIES, VERDICT_WORDS, tally, worst_verdict
from webhook.results.needs import SEVEREST_FIRST
from webhook.results.verdict import WORST_FIRST, Checked, Result

# In bytes. A comment on GitHub takes 65,536 characters, and a job's summary 1 MiB.
_LIMIT = 65_000
# Room for saying what was left out.
_LAST_WORDS = 2_500
# Of a list of errors or notes, and of each part of a brief section.
_PART_LIMIT = 4_000
_LONGEST_NAME = 320
_UNKNOWN = "all", "unknown", "unknown", "unknown"
_LEGEND = (
    "Pods are predictions for today's nodes; `-` means that no old version is known. "
    "Findings also count the nodes that only a temporary taint keeps a pod off."
)

Row = Sequence[object]
# Each DaemonSet's results.
Groups = Sequence[Sequence[Result]]


def render_check(checked: Checked) -> str:
    groups = sorted(by_daemon_set(checked.results), key=_urgency)
    head, tail = [f"## daemonguard: {tally(checked)}", *_not_checked(checked)], _notes(checked)
    sections = _Sections(checked)
    room = _LIMIT - _size([*head, *tail])
    loud = [results for results in groups if not _is_quiet(results)]
    body, shown = sections.fitting(loud, room - _LAST_WORDS, brief=False)
    left_out = []
    if shown < len(loud):
        body, shown = sections.fitting(loud, room - _LAST_WORDS, brief=True)
        left_out.append("the pools whose pods do not change")
    if (
        shown == len(loud)
        and _size(rest := sections.unchanged(groups[shown:])) <= room - _size(body) - _LAST_WORDS
    ):
        body, shown = body + rest, len(groups)
    if groups[shown:]:
        left_out.append(_in_short(groups[shown:]))
    if left_out:
        what = ", and ".join(left_out)
        body.append(f"**Left out, to fit a comment:** {what}. `-o text` has all findings.")
    return "\n\n".join([*head, *body, *tail])


def _in_short(groups: Groups) -> str:
    names = [code(_name(results[0].daemon_set)) for results in groups[:5]]
    counts = tally(Checked([result for results in groups for result in results], []))
    return f"{counts} ({some_of(names, len(groups), limit=5)})"


class _Sections:
    def __init__(self, checked: Checked) -> None:
        self._skipped_columns = 0 if any(each.cluster for each in checked.results) else 1
        self._several = len(checked.clusters) > 1
        unread = [name for name, error in checked.clusters.items() if error]
        self._unread = [f"{code(_name(name))} **not checked**" for name in unread]
        self._caveat = f"; not checked in {counted(len(unread), 'cluster')}" if unread else ""
        self._pools = cache(_pools)

    def fitting(self, groups: Groups, room: int, *, brief: bool) -> tuple[list[str], int]:
        """The sections of as many as fit, and their number."""
        blocks: list[str] = []
        for count, results in enumerate(groups):
            section = self._section(results, brief)
            if (room := room - _size(section)) < 0:
                return blocks, count
            blocks += section
        return blocks, len(groups)

    def _section(self, results: Sequence[Result], brief: bool) -> list[str]:
        first, verdict = results[0], VERDICT_WORDS[worst_verdict(results)]
        title = (
            f"### {code(_name(first.daemon_set))}: {'removal ' if first.deleted else ''}{verdict}"
        )
        title += self._caveat
        rows: list[Row] = [(cluster, *_UNKNOWN) for cluster in self._unread]
        worst_first = sorted(results, key=lambda each: _urgency([each]))
        rows += [row for each in worst_first for row in self._rows(each, brief)]
        nodes = self._table(("Cluster", "Pool", "Nodes", "Pods before", "Pods after"), rows)
        findings, fix = (
            list(_finding_lines(results, self._several)),
            fix_lines(first.fix, first.no_fix),
        )
        if not brief:
            return [title, nodes, *(fenced(lines) for lines in (findings, fix) if lines)]
        kept, more = _fitting(nodes.split("\n"))
        return [title, "\n".join(kept), *more, *_block(findings), *_block(fix, whole_only=True)]

    def unchanged(self, groups: Groups) -> list[str]:
        rows = [
            (_cluster(it), code(_name(it.daemon_set)), _pods(it), self._by_pool(it))
            for results in groups
            for it in results
        ]
        listing = self._table(("Cluster", "DaemonSet", "Pods", "By pool"), rows)
        return (
            [f"### Admitted, and on the same nodes as before{self._caveat}", listing]
            if rows
            else []
        )

    def _rows(self, result: Result, brief: bool) -> Iterator[Row]:
        """The whole cluster, and then each of its pools."""
        if result.fleet is None or result.desired is None:
            yield _cluster(result), *_UNKNOWN
            return
        pools = self._pools(result.fleet, result.virtual_nodes)
        # A new pool gives every DaemonSet a section, in which today's pools are no news.
        brief |= bool(result.pool_changes) and result.desired == result.old_desired
        for name, nodes in [("all", result.fleet.everyone), *pools]:
            old, new = (result.old_desired or 0) & nodes, result.desired & nodes
            if brief and old == new and name != "all":
                continue
            is_known = result.old_desired is not None
            pods = (old.bit_count(), _after(old, new)) if is_known else ("-", new.bit_count())
            cluster = _cluster(result) if name == "all" else ""
            yield cluster, name, nodes.bit_count(), *pods
        for name, (was, now) in result.pool_changes.items():
            yield "", code(_name(name)), "new ones", was, f"**{now}**"

    def _by_pool(self, result: Result) -> str:
        pools = self._pools(result.fleet, result.virtual_nodes) if result.fleet else []
        counts = [(name, (nodes & (result.desired or 0)).bit_count()) for name, nodes in pools]
        return ", ".join(f"{name} {count}" for name, count in counts if count)

    def _table(self, headings: Sequence[str], rows: Iterable[Row]) -> str:
        skip = self._skipped_columns
        return table(headings[skip:], (row[skip:] for row in rows))


def _pools(fleet: Fleet, virtual: NodeSet) -> list[tuple[str, NodeSet]]:
    members = members_by_pool(fleet, virtual)
    pools = [(code(_name(name)), nodes) for name, nodes in sorted(members.items())]
    others = without(fleet.everyone, sum(members.values()))
    return [*pools, ("no pool", others)] if pools and others else pools


def _after(old: NodeSet, new: NodeSet) -> str:
    """An equal count may hide a move, so gains and losses are given apart."""
    moves = ("+", without(new, old)), ("-", without(old, new))
    change = ", ".join(f"{sign}{nodes.bit_count()}" for sign, nodes in moves if nodes)
    return f"**{new.bit_count()}** ({change})" if change else str(new.bit_count())


def _pods(result: Result) -> str:
    return f"{(result.desired or 0).bit_count()} of {counted(len(result.fleet or ()), 'node')}"


def _cluster(result: Result) -> str:
    """With its verdict, unless that is a plain admission."""
    name = code(_name(result.cluster or ""))
    return name + {"deny": " **denied**", "warn": " warned", "admit": ""}[result.verdict]


def _name(name: object) -> str:
    return shortened(printable(str(name)), _LONGEST_NAME)


def _is_quiet(results: Sequence[Result]) -> bool:
    return all(
        it.desired is not None
        and it.desired == it.old_desired
        and not (it.findings or it.deleted or it.pool_changes)
        for it in results
    )


def _urgency(results: Sequence[Result]) -> tuple[int, bool]:
    return WORST_FIRST.index(worst_verdict(results)), _is_quiet(results)


def _finding_lines(results: Sequence[Result], names_clusters: bool) -> Iterator[str]:
    found = shared_findings(results, names_clusters=names_clusters)
    for shared in sorted(found, key=lambda each: SEVEREST_FIRST.index(each.finding.action)):
        finding, (first, *rest) = shared.finding, shared.lines()
        place = safe_line(f"{finding.location}: ") if finding.location else ""
        yield f"{place}{SEVERITIES[finding.action]}: {first}"
        yield from rest if finding.action != "none" else ()


def _not_checked(checked: Checked) -> list[str]:
    block = _block([safe_line(str(error)) for error in checked.errors])
    return ["### Not checked", *block] if block else []


def _notes(checked: Checked) -> list[str]:
    notes = [*(safe_line(str(note)) for note in checked.notes), *run_notes(checked.results)]
    block = _block([*policy_message(checked.results), *notes])
    return ["### Notes", _LEGEND, *block] if block or checked.results else []


def _block(lines: Sequence[str], *, whole_only: bool = False) -> list[str]:
    """Half a fix would do harm if it were pasted, so that is given whole or not at all."""
    kept, more = _fitting(lines)
    if more and whole_only:
        return ["The fix is left out, as it is too long."]
    return [fenced(kept), *more] if kept else more


def _fitting(lines: Sequence[str]) -> tuple[Sequence[str], list[str]]:
    """The first lines, and a word on the rest."""
    size = 0
    for count, line in enumerate(lines):
        if (size := size + _size([line])) > _PART_LIMIT:
            return lines[:count], [f"Left out: {counted(len(lines) - count, 'more line')}."]
    return lines, []


def _size(blocks: Iterable[str]) -> int:
    return sum(len(block.encode()) + 2 for block in blocks)
