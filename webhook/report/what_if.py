"""The effects of a change to nodes, for a terminal and as JSON."""

from collections.abc import Iterator, Sequence

from click import style

from webhook.analysis.what_if import Effect, Scenario
from webhook.checks.sdk.finding import Detail
from webhook.checks.shared.details import counts
from webhook.common.text import counted, printable, some_of
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import first_causes, nodes_of
from webhook.placement.forecast import Caveat
from webhook.report.located import Located
from webhook.report.results import Entry, caveat_entries, finding_entry, json_text
from webhook.report.rulings import caveat_texts, detail_line, safe_line
from webhook.report.terminal import finding_lines

_STRAYS = Caveat("stranded", "a pod that outlived a taint may be lost at once too; --pods tells")


def what_if_json(scenario: Scenario, effects: Sequence[Effect]) -> str:
    return json_text(map(_entry, effects), {"nodes": scenario.fleet.names(scenario.changed)})


def _entry(effect: Effect) -> Entry:
    daemon_set, names = effect.placement.daemon_set, effect.placement.fleet.names
    caveats = [*effect.caveats, _STRAYS] if effect.may_lose_strays else effect.caveats
    entry: Entry = {
        "namespace": daemon_set.namespace,
        "name": daemon_set.name,
        "gained": names(effect.gained),
        "lost": names(effect.lost),
        "lostAtOnce": names(effect.lost_at_once),
        "lostAtRollout": names(effect.lost_at_rollout),
        "missing": names(effect.missing),
        "blocked": names(nodes_of(effect.blocked)),
        "notEvaluated": caveat_entries(caveats),
    }
    if verdict := effect.verdict:
        entry["findings"] = [
            finding_entry(verdict, ruling) | {"failsToday": ruling in effect.worsened}
            for ruling in verdict.rulings
        ]
    return entry


def what_if_text(title: str, scenario: Scenario, effects: Sequence[Effect]) -> str:
    """Losses come first. A DaemonSet of which there is nothing to say is only counted."""
    lines = [style(safe_line(title), bold=True), ""]
    for effect in sorted(
        effects, key=lambda one: (not one.lost_at_once, not one.lost, not one.gained)
    ):
        if rows := list(_rows(effect, scenario)):
            lines += [printable(str(effect.placement.daemon_set)), *rows]
    for effect in effects:
        if effect.verdict and effect.verdict.rulings:
            lines += [*([""] if lines[-1] else []), *finding_lines(Located(effect.verdict))]
    caveats = {str(each.placement.daemon_set): each.caveats for each in effects if each.gained}
    if lines[-1]:
        lines.append("")
    notes = caveat_texts(caveats)
    if doubtful := [str(each.placement.daemon_set) for each in effects if each.may_lose_strays]:
        notes.append(safe_line(f"{_STRAYS.message} ({some_of(doubtful)})"))
    lines += [style(f"note: {text}", dim=True) for text in notes]
    return "\n".join([*lines, *_tally(effects, scenario)])


def _rows(effect: Effect, scenario: Scenario) -> Iterator[str]:
    placement = effect.placement

    def why(nodes: NodeSet, words: str) -> Iterator[Detail]:
        return counts(first_causes(placement.skips, nodes), words)

    absent = without(effect.missing, effect.lost)
    if not scenario.adds_nodes:
        # That a DaemonSet for other nodes keeps away from these is no news.
        absent &= placement.selected
    later = "at its next rollout" if placement.daemon_set.rolls else "once its pod is deleted"
    gained = [Detail(f"{effect.gained.bit_count()} gained", effect.gained)] if effect.gained else []
    for colour, details in (
        ("red", _evictions(effect)),
        ("yellow", why(effect.lost_at_rollout, f"lost {later}")),
        ("green", gained),
        ("yellow", counts(effect.blocked, "blocked")),
        ("blue", why(absent, "missing" if scenario.adds_nodes else "still missing")),
    ):
        for detail in details:
            yield "  " + style(detail_line(detail, placement.fleet), fg=colour)


def _evictions(effect: Effect) -> Iterator[Detail]:
    """A NoSchedule taint on the same node is not what removes the pod."""
    placement = effect.placement
    harmless = {id(tainted.cause) for tainted in placement.untolerated if not tainted.evicts}
    causes = [cause for cause in placement.skips if id(cause) not in harmless]
    return counts(first_causes(causes, effect.lost_at_once), "lost at once")


def _tally(effects: Sequence[Effect], scenario: Scenario) -> Iterator[str]:
    unmoved = "missing the new node" if scenario.adds_nodes else "as before"
    totals = {
        "losing pods at once": sum(bool(each.lost_at_once) for each in effects),
        "losing pods later": sum(bool(each.lost_at_rollout) for each in effects),
        "gaining": sum(bool(each.gained) for each in effects),
        unmoved: sum(not (each.lost or each.gained) for each in effects),
    }
    parts = [f"{count} {words}" for words, count in totals.items() if count]
    yield f"{counted(len(effects), 'DaemonSet')}: {', '.join(parts)}"
    if any(each.verdict for each in effects):
        rulings = [
            (each, ruling) for each in effects if each.verdict for ruling in each.verdict.rulings
        ]
        worse = {ruling.rule.name for each, ruling in rulings if ruling in each.worsened}
        new = {ruling.rule.name for each, ruling in rulings if ruling not in each.worsened}
        yield f"rules that would newly fail: {', '.join(sorted(new)) or 'none'}"
        if worse:
            yield f"rules that fail today, and would fail worse: {', '.join(sorted(worse))}"
