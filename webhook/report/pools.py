"""How a DaemonSet covers pools, in lines of text."""

from collections.abc import Iterator, Mapping

from click import style

from webhook.common.text import some_of
from webhook.report.findings import safe_line
from webhook.results.pools import Covered, PoolCoverage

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
        groups.setdefault((coverage, change), []).append(name)
    order = list(_COLOURS)
    for coverage, change in sorted(groups, key=lambda group: order.index(group[0].covered)):
        names = groups[coverage, change]
        subject = f"pool{'s' if names[1:] else ''} {some_of(names, limit=_MOST_NAMES)}"
        first, *rest = [each.message for each in coverage.causes[:_MOST_CAUSES]] or [""]
        line = f"{subject}: {coverage.covered}{change}{first and '; '}{first}"
        yield style(safe_line(line), fg=_COLOURS[coverage.covered])
        needs = [f"needs {coverage.needs}"] if coverage.needs and today is not None else []
        yield from (f"  {safe_line(each)}" for each in [*rest, *needs])
