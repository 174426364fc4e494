"""How a DaemonSet covers pools, in lines of text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from click import style

from webhook.common.text import counted, named, printable, some_of
from webhook.report.findings import safe_line
from webhook.results.audit import Audit
from webhook.results.coverage import Covered, PoolCoverage

_COLOURS: dict[Covered, str] = {
    "never": "red",
    "sometimes": "yellow",
    "unknown": "blue",
    "always": "green",
}
_MOST_NAMES = 6
_MOST_CAUSES = 4


def pool_lines(
    pools: Mapping[str, PoolCoverage], today: Mapping[str, PoolCoverage] | None = None
) -> Iterator[str]:
    """Worst first. Pools of which the same is true share their lines."""
    groups: dict[tuple[PoolCoverage, str], list[str]] = {}
    for name, coverage in pools.items():
        was = today[name].covered if today and name in today else coverage.covered
        change = "" if was == coverage.covered else f" (today {was})"
        # The taints of a pool that it does not select are beside the point.
        shown = (
            coverage._replace(causes=coverage.causes[:1], needs="")
            if coverage.keeps_away
            else coverage
        )
        groups.setdefault((shown, change), []).append(name)
    order = list(_COLOURS)
    for coverage, change in sorted(groups, key=lambda group: order.index(group[0].covered)):
        subject = named("pool", groups[coverage, change], _MOST_NAMES)
        first, *rest = [cause.message for cause in coverage.causes[:_MOST_CAUSES]] or [""]
        line = f"{subject}: {coverage.covered}{change}{first and '; '}{first}"
        yield style(safe_line(line), fg=_COLOURS[coverage.covered])
        needs = [f"needs {coverage.needs}"] if coverage.needs and today is not None else []
        yield from (f"  {safe_line(line)}" for line in [*rest, *needs])


class PoolSummary(NamedTuple):
    headline: str
    # Each cause, and the DaemonSets that it keeps from the pool.
    gaps: Sequence[tuple[str, str]]


def pool_summaries(audit: Audit, *, in_full: bool) -> list[PoolSummary]:
    """Unless `in_full`, a DaemonSet that selects other nodes is only counted."""
    by_pool: dict[str, list[tuple[str, PoolCoverage]]] = {}
    for audited in audit.daemon_sets:
        for pool, coverage in audited.pools.items():
            by_pool.setdefault(pool, []).append((str(audited.daemon_set), coverage))
    alike: dict[tuple[str, tuple[tuple[str, str], ...]], list[str]] = {}
    for pool, found in sorted(by_pool.items()):
        by_cause: dict[str, list[str]] = {}
        for name, coverage in found:
            if coverage.is_gap or (in_full and coverage.keeps_away):
                why = "; ".join(
                    cause.message
                    for cause in coverage.causes[: 1 if coverage.keeps_away else _MOST_CAUSES]
                )
                by_cause.setdefault(f"{coverage.covered}; {why}", []).append(name)
        gaps = tuple(
            (safe_line(cause), printable(some_of(names, limit=len(names) if in_full else 4)))
            for cause, names in sorted(by_cause.items(), key=lambda gap: -len(gap[1]))
        )
        alike.setdefault((tally(coverage for _, coverage in found), gaps), []).append(pool)
    return [
        PoolSummary(safe_line(f"{named('pool', pools, _MOST_NAMES)}: {shares}"), gaps)
        for (shares, gaps), pools in alike.items()
    ]


def tally(coverages: Iterable[PoolCoverage]) -> str:
    """Of some DaemonSets on one pool."""
    counts = Counter(
        "keeps away" if coverage.keeps_away else coverage.covered for coverage in coverages
    )
    words = {
        "always": "always by {}",
        "sometimes": "sometimes by {}",
        "never": "never by {}",
        "unknown": "unknown for {}",
    }
    total, away = counts.total(), counts["keeps away"]
    parts = [text.format(counts[key]) for key, text in words.items() if counts[key]]
    if not parts:
        return "no DaemonSet selects it" if total else "it can have no node"
    shares = f"of {counted(total, 'DaemonSet')}, covered {', '.join(parts)}"
    return shares + (f"; {away} select{'' if away > 1 else 's'} other nodes" if away else "")
