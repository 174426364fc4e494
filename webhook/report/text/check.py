"""`check` as text."""

from collections import Counter
from collections.abc import Iterator

from click import style

from webhook.common.text import counted, printable
from webhook.placement.bitsets import without
from webhook.report.findings import policy_message
from webhook.report.node_names import some_nodes
from webhook.report.notes import caveats_of
from webhook.report.text.tables import cluster_table
from webhook.report.text.violations import COLOURS, result_lines
from webhook.report.verdicts import VERDICT_WORDS, tally
from webhook.results.report import Report, by_daemon_set
from webhook.results.verdict import Result


def render_check(report: Report) -> str:
    """With several clusters, a table takes the place of each DaemonSet's last line."""
    several, lines = report.has_several_clusters, list[str]()
    for results in by_daemon_set(report.results):
        found = list(result_lines(*results, names_clusters=several))
        verdict = [] if several else ["; ".join(_summary(results[0]))]
        if found and lines and lines[-1]:
            lines.append("")
        lines += [*found, *verdict, *([""] if found else [])]
    lines += [style(f"note: {caveat}", dim=True) for caveat in caveats_of(report)]
    lines += policy_message(report.results)
    if several:
        lines += [""] if lines and lines[-1] else []
        lines += cluster_table(report, if_missing="unchecked")
    elif len(report.results) > 1:
        lines.append(tally(report))
    return "\n".join(lines).rstrip("\n")


def _summary(result: Result) -> Iterator[str]:
    words = ("removal " if result.deleted else "") + VERDICT_WORDS[result.verdict]
    verdict = style(words, fg=COLOURS[result.verdict], bold=True)
    yield f"{printable(str(result.daemon_set))}: {verdict}"
    if result.deleted:
        return
    yield from _of_nodes(result)
    if result.pools:
        covered = Counter(result.pools.values())["always"]
        yield f"it fully covers {covered} of {counted(len(result.pools), 'pool')}"


def _of_nodes(result: Result) -> Iterator[str]:
    if result.desired is None or not result.fleet:
        return
    served, blocked = result.desired.bit_count(), 0
    if result.coverage:
        served, blocked = result.coverage.unblocked_count, result.coverage.blockage.count
    share = f"{served} of {counted(len(result.fleet), 'node')} would get a pod"
    yield f"{share} that can run, and {blocked} would be blocked" if blocked else share
    if result.old_desired is not None and (gained := without(result.desired, result.old_desired)):
        yield f"it gains {counted(gained.bit_count(), 'node')}: {some_nodes(result.fleet, gained)}"
