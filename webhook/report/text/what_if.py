"""`what-if` as text."""

from collections.abc import Iterator

from click import style

from webhook.common.text import counted, printable, some_of
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Detail
from webhook.report.findings import detail_line, policy_message, safe_line
from webhook.report.notes import caveat_texts
from webhook.report.pools import pool_lines, tally
from webhook.report.text.violations import result_lines
from webhook.results.placement import STRANDED_NOTE, Effect, WhatIf
from webhook.results.report import Report


def render_what_if(what_if: WhatIf, report: Report) -> str:
    """Losses come first. A DaemonSet of which there is nothing to say is only counted."""
    effects, lines = what_if.effects, [style(safe_line(what_if.title), bold=True), ""]
    alike: dict[tuple[str, ...], list[str]] = {}
    for effect in sorted(
        effects, key=lambda effect: (not effect.lost_at_once, not effect.lost, not effect.gained)
    ):
        name, rows = printable(str(effect.daemon_set)), tuple(_rows(effect, what_if.fleet))
        if rows and what_if.changed:
            lines += [name, *rows]
        elif rows:
            # One taint of a pool keeps out many, so those that fare alike are told together.
            alike.setdefault(rows, []).append(name)
    for rows, names in alike.items():
        lines += [*names, *rows]
    for effect in effects:
        if effect.result and effect.result.findings:
            lines += [*([""] if lines[-1] else []), *result_lines(effect.result)]
    if lines[-1]:
        lines.append("")
    notes = caveat_texts(
        {str(effect.daemon_set): effect.not_evaluated for effect in effects if effect.gained}
    )
    if doubtful := [str(effect.daemon_set) for effect in effects if effect.may_lose_stranded_pods]:
        notes.append(safe_line(f"{STRANDED_NOTE.message} ({some_of(doubtful)})"))
    lines += [style(f"note: {text}", dim=True) for text in notes]
    lines += policy_message(report.results)
    return "\n".join([*lines, *_tally(what_if)])


def _rows(effect: Effect, fleet: Fleet) -> Iterator[str]:
    gained = [Detail(f"{effect.gained.bit_count()} gained", effect.gained)] if effect.gained else []
    for colour, details in (
        ("red", effect.details["at-once"]),
        ("yellow", effect.details["at-rollout"]),
        ("green", gained),
        ("yellow", effect.details["blocked"]),
        ("blue", effect.details["missing"]),
    ):
        yield from ("  " + style(detail_line(detail, fleet), fg=colour) for detail in details)
    # That it covers a pool, or is meant for other nodes, is news only if that changes.
    pools = {
        name: now
        for name, now in effect.pools.items()
        if now.is_gap or effect.pools_today.get(name, now).covered != now.covered
    }
    yield from (f"  {line}" for line in pool_lines(pools, effect.pools_today))


def _tally(what_if: WhatIf) -> Iterator[str]:
    effects = what_if.effects
    unmoved = "missing the new node" if what_if.adds_nodes else "as before"
    totals = {
        "losing pods at once": sum(bool(effect.lost_at_once) for effect in effects),
        "losing pods later": sum(bool(effect.lost_at_rollout) for effect in effects),
        "gaining": sum(bool(effect.gained) for effect in effects),
        unmoved: sum(not (effect.lost or effect.gained) for effect in effects),
    }
    parts = [f"{count} {words}" for words, count in totals.items() if count]
    if what_if.changed:
        yield f"{counted(len(effects), 'DaemonSet')}: {', '.join(parts)}"
    for pool in what_if.pools:
        shares = tally(effect.pools[pool] for effect in effects if pool in effect.pools)
        yield safe_line(f"pool {pool}: {shares}")
    if any(effect.result for effect in effects):
        found = [
            (effect, finding)
            for effect in effects
            if effect.result
            for finding in effect.result.findings
        ]
        worse = {finding.rule.name for effect, finding in found if effect.fails_today(finding)}
        new = {finding.rule.name for effect, finding in found if not effect.fails_today(finding)}
        yield f"rules that would newly fail: {', '.join(sorted(new)) or 'none'}"
        if worse:
            yield f"rules that fail today, and would fail worse: {', '.join(sorted(worse))}"
