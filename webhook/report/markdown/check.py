"""`check` for a pull request's comment or a job's summary: what the change does, worst first."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from webhook.common.text import counted, printable, shortened, some_of
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.fleet import Fleet
from webhook.placement.pools.members import members_by_pool
from webhook.report.findings import policy_message, safe_line
from webhook.report.fixes import fix_lines
from webhook.report.layout import finding_blocks
from webhook.report.markdown.syntax import code, fenced, table
from webhook.report.notes import caveats_of
from webhook.report.verdicts import SEVERITIES, VERDICT_WORDS, tally, worst_verdict
from webhook.results.needs import SEVEREST_FIRST
from webhook.results.report import Report, by_daemon_set
from webhook.results.verdict import WORST_FIRST, Result

# In bytes. A comment on GitHub takes 65,536 characters, and a job's summary 1 MiB.
_LIMIT = 65_000
# Room for saying what was left out.
_LAST_WORDS = 2_500
# Of each table and block, so that the errors, the notes and one DaemonSet always fit.
_PART_LIMIT = 12_000
_MOST_POOLS = 6
_LONGEST_NAME = 320
_UNKNOWN = "all", "unknown", "unknown", "unknown"
# The codes of the notes on input that was not judged.
_UNJUDGED = ("not-rendered", "unread-pool")
_LEGEND = (
    "Pods are predictions for today's nodes; `-` means that no old version is known. "
    "Findings also count the nodes that only a temporary taint keeps a pod off."
)

Row = Sequence[object]
# Each DaemonSet's results.
Groups = Sequence[Sequence[Result]]


def render_check(report: Report) -> str:
    groups = sorted(by_daemon_set(report.results), key=_urgency)
    head, tail = [f"## daemonguard: {tally(report)}", *_not_checked(report)], _notes(report)
    room = _LIMIT - _LAST_WORDS - _size([*head, *tail])
    body, shown = list[str](), 0
    for count, section in _Sections(report).of(groups):
        if (room := room - _size(section)) < 0:
            break
        body, shown = body + section, shown + count
    if rest := groups[shown:]:
        names = [_name(results[0].daemon_set) for results in rest[:5]]
        counts = tally(Report([result for results in rest for result in results]))
        left_out = f"{counts} ({some_of(names, len(rest), limit=5)})"
        body.append(f"**Left out, to fit a comment:** {left_out}. `-o text` has all findings.")
    return "\n\n".join([*head, *body, *tail])


class _Sections:
    def __init__(self, report: Report) -> None:
        self._skipped_columns = 0 if any(result.cluster for result in report.results) else 1
        self._several = report.has_several_clusters
        unread = [name for name, error in report.clusters.items() if error]
        self._unread = [f"{_name(name)} **not checked**" for name in unread]
        self._caveat = f"; not checked in {counted(len(unread), 'cluster')}" if unread else ""
        self._pools = cache(_pools)

    def of(self, groups: Groups) -> Iterator[tuple[int, list[str]]]:
        """Each with the number of DaemonSets in it. The quiet ones come last, and share one."""
        loud = [results for results in groups if not _is_quiet(results)]
        yield from ((1, self._section(results)) for results in loud)
        if quiet := groups[len(loud) :]:
            yield len(quiet), self._unchanged(quiet)

    def _section(self, results: Sequence[Result]) -> list[str]:
        first, verdict = results[0], VERDICT_WORDS[worst_verdict(results)]
        removal = "removal " if first.deleted else ""
        rows: list[Row] = [(cluster, *_UNKNOWN) for cluster in self._unread]
        for result in sorted(results, key=lambda result: _urgency([result])):
            rows += self._rows(result)
        return [
            f"### {_name(first.daemon_set)}: {removal}{verdict}{self._caveat}",
            *self._table(("Cluster", "Pool", "Nodes", "Pods before", "Pods after"), rows),
            *_block(list(_finding_lines(results, self._several))),
            *_block(fix_lines(first.fix, first.no_fix), whole_only=True),
        ]

    def _unchanged(self, groups: Groups) -> list[str]:
        rows = [
            (_cluster(result), _name(result.daemon_set), _pods(result), self._by_pool(result))
            for results in groups
            for result in results
        ]
        return [
            f"### Admitted, and on the same nodes as before{self._caveat}",
            *self._table(("Cluster", "DaemonSet", "Pods", "By pool"), rows),
        ]

    def _rows(self, result: Result) -> Iterator[Row]:
        """The whole cluster, and then its pools. Pools with the same outcome share a row."""
        if result.fleet is None or result.desired is None:
            yield _cluster(result), *_UNKNOWN
        else:
            *counts, after = _counts(result, result.fleet.everyone)
            blocked = result.coverage.blockage.count if result.coverage else 0
            yield (
                _cluster(result),
                "all",
                *counts,
                f"{after}, **{blocked} blocked**" if blocked else after,
            )
        # A new pool gives every DaemonSet a section, in which today's pools are no news.
        is_news = not (result.pool_changes and result.desired == result.old_desired)
        if result.fleet and result.desired is not None and is_news:
            alike: dict[tuple[bool, ...], dict[str, NodeSet]] = {}
            for name, nodes in self._pools(result.fleet, result.virtual_nodes).items():
                alike.setdefault(_outcome(result, nodes), {})[name] = nodes
            for _, pools in sorted(alike.items(), reverse=True):
                names = some_of(list(pools), limit=_MOST_POOLS)
                yield "", names, *_counts(result, sum(pools.values()))
        by_change: dict[tuple[str | None, str], list[str]] = {}
        for name, change in result.pool_changes.items():
            by_change.setdefault(change, []).append(_name(name))
        for (before, after), changed in by_change.items():
            yield "", some_of(changed, limit=_MOST_POOLS), "new ones", before or "-", f"**{after}**"

    def _by_pool(self, result: Result) -> str:
        pools = self._pools(result.fleet, result.virtual_nodes) if result.fleet else {}
        counts = {
            name: (nodes & (result.desired or 0)).bit_count() for name, nodes in pools.items()
        }
        served = [f"{name} {count}" for name, count in counts.items() if count]
        return some_of(served, limit=_MOST_POOLS)

    def _table(self, headings: Sequence[str], rows: Iterable[Row]) -> list[str]:
        skip = self._skipped_columns
        kept, more = _fitting(table(headings[skip:], (row[skip:] for row in rows)).split("\n"))
        return ["\n".join(kept), *more]


def _pools(fleet: Fleet, virtual: NodeSet) -> dict[str, NodeSet]:
    members = members_by_pool(fleet, virtual)
    pools = {_name(name): nodes for name, nodes in sorted(members.items())}
    others = without(fleet.everyone, sum(members.values()))
    return pools | {"no pool": others} if pools and others else pools


def _outcome(result: Result, pool: NodeSet) -> tuple[bool, ...]:
    """Whether any of its nodes loses a pod, gains one, keeps one, or stays without."""
    old, new = (result.old_desired or 0) & pool, (result.desired or 0) & pool
    parts = without(old, new), without(new, old), old & new, without(pool, old | new)
    return tuple(map(bool, parts))


def _counts(result: Result, nodes: NodeSet) -> Row:
    """Nodes, pods before and pods after. An equal count may hide a move, so moves are given too."""
    new = (result.desired or 0) & nodes
    if result.old_desired is None:
        return nodes.bit_count(), "-", new.bit_count()
    old = result.old_desired & nodes
    moves = ("+", without(new, old)), ("-", without(old, new))
    change = ", ".join(f"{sign}{moved.bit_count()}" for sign, moved in moves if moved)
    after = f"**{new.bit_count()}** ({change})" if change else new.bit_count()
    return nodes.bit_count(), old.bit_count(), after


def _pods(result: Result) -> str:
    return f"{(result.desired or 0).bit_count()} of {counted(len(result.fleet or ()), 'node')}"


def _cluster(result: Result) -> str:
    """With its verdict, unless that is a plain admission."""
    verdict = {"deny": " **denied**", "warn": " warned", "admit": ""}[result.verdict]
    return _name(result.cluster or "") + verdict


def _name(name: object) -> str:
    return code(shortened(printable(str(name)), _LONGEST_NAME))


def _is_quiet(results: Sequence[Result]) -> bool:
    return all(
        result.desired is not None
        and result.desired == result.old_desired
        and not (result.findings or result.deleted or result.pool_changes)
        for result in results
    )


def _urgency(results: Sequence[Result]) -> tuple[int, bool]:
    return WORST_FIRST.index(worst_verdict(results)), _is_quiet(results)


def _finding_lines(results: Sequence[Result], names_clusters: bool) -> Iterator[str]:
    blocks = finding_blocks(results, names_clusters=names_clusters)
    blocks.sort(key=lambda block: SEVEREST_FIRST.index(block[0].action))
    for finding, (first, *rest) in blocks:
        place = safe_line(f"{finding.location}: ") if finding.location else ""
        yield from (f"{place}{SEVERITIES[finding.action]}: {first}", *rest)


def _not_checked(report: Report) -> list[str]:
    unjudged = [note for note in report.notes if note.code in _UNJUDGED]
    block = _block([safe_line(str(reason)) for reason in (*report.errors, *unjudged)])
    return ["### Not checked", *block] if block else []


def _notes(report: Report) -> list[str]:
    notes = [safe_line(str(note)) for note in report.notes if note.code not in _UNJUDGED]
    block = _block([*policy_message(report.results), *notes, *caveats_of(report)])
    lines = [_LEGEND, *block] if report.results else block
    return ["### Notes", *lines] if lines else []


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
