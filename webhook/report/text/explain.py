"""`explain` as text: the fleet grouped by cause, or one node in full."""

from collections.abc import Iterator, Sequence
from enum import Enum

from click import style

from webhook.common.text import counted, printable, shortened
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes, nodes_of
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Contest
from webhook.report.findings import safe_line
from webhook.report.node_names import pool_of, some_nodes, with_nodes
from webhook.report.notes import caveat_texts
from webhook.report.pools import pool_lines
from webhook.results.placement import MOST_CAUSES_EXPLAINED, Explanation
from webhook.results.report import Report

_LONGEST_NAME = 72


def render_explain(explanations: Sequence[Explanation], _report: Report) -> str:
    if explanations[0].node_alone:
        texts = [_all_on_node(explanations)]
    else:
        texts = [
            _node_text(explained, explained.node) if explained.node else _fleet_text(explained)
            for explained in explanations
        ]
    # What becomes of a pod matters only where there is one.
    caveats = {
        str(explained.daemon_set): explained.not_evaluated
        for explained in explanations
        if not explained.node or explained.coverage.desired & explained.fleet.named(explained.node)
    }
    notes = [style(f"note: {note}", dim=True) for note in caveat_texts(caveats)]
    return "\n".join(["\n\n".join(texts), *notes])


def _fleet_text(explained: Explanation) -> str:
    fleet, coverage = explained.fleet, explained.coverage
    title = f"{coverage.desired.bit_count()} of {counted(len(fleet), 'node')} get a pod"
    if not fleet.everyone:
        title = "no node is known, only pools"
    elif coverage.blockage.count:
        title += f", and on {coverage.blockage.count} it cannot run"
    lines = [f"{style(printable(str(explained.daemon_set)), bold=True)}: {title}"]
    sound = coverage.states["covered"]
    for contest in coverage.blockage.contests:
        sound = without(sound, contest.nodes)
    if sound:
        gets, runs = ("gets a pod", "runs") if sound.bit_count() == 1 else ("get a pod", "run")
        lines.append(_row(runs if coverage.ready & sound else gets, "green", "", sound, fleet))
    lines += _rows("not ready", "red", coverage.causes("not-ready"), fleet)
    for contest in coverage.blockage.contests:
        lines.append(_row("contested", "yellow", _odds(contest), contest.nodes, fleet))
    blocked = first_causes(coverage.blockage.causes, coverage.states["blocked"])
    lines += _rows("blocked", "red", blocked, fleet)
    lines += _rows("waiting", "yellow", coverage.causes("waiting"), fleet)
    lines += _rows("skipped", "blue", coverage.causes("not-expected"), fleet)
    lines += [f"  {line}" for line in pool_lines(explained.pools)]
    lines += [safe_line(f"hint: {hint}") for hint in explained.hints]
    lines += _observed(explained)
    lines += [style(safe_line(f"note: {note}"), dim=True) for note in _notes(explained)]
    return "\n".join(lines)


def _rows(word: str, colour: str, groups: Sequence[Cause], fleet: Fleet) -> Iterator[str]:
    for group in groups[:MOST_CAUSES_EXPLAINED]:
        yield _row(word, colour, group.message, group.nodes, fleet)
    if rest := groups[MOST_CAUSES_EXPLAINED:]:
        yield _row(word, colour, counted(len(rest), "other cause"), nodes_of(rest), fleet)


def _row(word: str, colour: str, message: str, nodes: NodeSet, fleet: Fleet) -> str:
    count = f"{nodes.bit_count():>{len(str(len(fleet))) + 2}}"
    text = with_nodes(safe_line(message), fleet, nodes) if message else some_nodes(fleet, nodes)
    return f"{count} {style(f'{word:<10}', fg=colour)}  {text}"


def _observed(explained: Explanation) -> Iterator[str]:
    for note in explained.observations:
        yield safe_line(f"note: {explained.daemon_set} {note.message}")


def _odds(contest: Contest) -> str:
    count = str(contest.will_run)
    if contest.at_most != contest.will_run:
        count += f" to {contest.at_most}"
    return f"{count} of these can run: {contest.message}"


def _notes(explained: Explanation) -> Iterator[str]:
    fleet, desired = explained.fleet, explained.coverage.desired.bit_count()
    if waiting := explained.coverage.states["waiting"].bit_count():
        yield (
            f"the status will read {desired}/{desired}, though {waiting} more "
            f"{'gets' if waiting == 1 else 'get'} no pod while a temporary taint lasts; "
            "rules count such nodes as covered"
        )
    if joining := without(fleet.everyone, explained.judged):
        yield f"rules do not judge nodes that are still joining: {some_nodes(fleet, joining)}"
    if explained.ready_by_status:
        yield f"its status counts {counted(explained.ready_by_status, 'Ready pod')}"


class _Outcome(Enum):
    """Worst first. Each has a word, the phrase between a DaemonSet and a node, and a colour."""

    BLOCKED = "blocked", "gets a pod that cannot run on", "red"
    BLOCKED_LATER = "blocked", "gets no pod for now, and none that can run, on", "red"
    NOT_READY = "not ready", "has no Ready pod on", "red"
    CONTESTED = "contested", "may run on", "yellow"
    RUNS = "runs", "runs on", "green"
    GETS_A_POD = "gets a pod", "gets a pod on", "green"
    WAITING = "waiting", "gets no pod for now on", "blue"
    SKIPPED = "skipped", "gets no pod on", "blue"


def _on_node(explained: Explanation, name: str) -> tuple[_Outcome, list[str]]:
    """The outcome, and every cause of it."""
    bit, coverage = explained.fleet.named(name), explained.coverage
    (node,) = explained.fleet.members(bit)
    state, causes = coverage.state_of(bit), coverage.causes_on(bit)
    messages = [cause.message_for(node) for cause in causes]
    if not coverage.desired & bit:
        later = {"blocked": _Outcome.BLOCKED_LATER, "waiting": _Outcome.WAITING}
        return later.get(state, _Outcome.SKIPPED), messages
    odds = [_odds(contest) for contest in coverage.blockage.contests if contest.nodes & bit]
    if causes:
        return _Outcome.BLOCKED if state == "blocked" else _Outcome.NOT_READY, messages + odds
    if coverage.ready & bit:
        return _Outcome.RUNS, odds
    return _Outcome.CONTESTED if odds else _Outcome.GETS_A_POD, odds


def _node_text(explained: Explanation, name: str) -> str:
    bit, (outcome, causes) = explained.fleet.named(name), _on_node(explained, name)
    subject = style(printable(str(explained.daemon_set)), bold=True)
    _, phrase, colour = outcome.value
    lines = [f"{subject} {style(phrase, fg=colour)} {printable(name)}"]
    lines += [f"  {safe_line(cause)}" for cause in causes]
    if explained.coverage.desired & bit:
        for taint, toleration in explained.tolerated.items():
            own = toleration in explained.daemon_set.pod.tolerations
            by = str(toleration) if own else "the controller's own toleration"
            lines.append(safe_line(f"  taint {taint} is tolerated by {by}"))
        return "\n".join([*lines, *_observed(explained)])
    lines += [safe_line(f"hint: {hint}") for hint in explained.hints]
    if explained.to_reach:
        lines.append("to get a pod there, if it should have one:")
        lines += [f"  {safe_line(step)}" for step in explained.to_reach]
    if explained.kept & bit:
        lines.append("note: a pod that is already there stays, until the next rollout")
    return "\n".join(lines)


def _all_on_node(explanations: Sequence[Explanation]) -> str:
    fleet, name = explanations[0].fleet, explanations[0].node or ""
    bit = fleet.named(name)
    rows = [
        (*_on_node(explained, name), shortened(printable(str(explained.daemon_set)), _LONGEST_NAME))
        for explained in explanations
    ]
    count = sum(bool(explained.coverage.desired & bit) for explained in explanations)
    pool = pool_of(fleet, bit)
    place = style(printable(name), bold=True) + (printable(f", in pool {pool}") if pool else "")
    lines = [f"{place}: gets a pod from {count} of {counted(len(rows), 'DaemonSet')}"]
    width = max(len(subject) for _, _, subject in rows)
    for outcome, causes, subject in sorted(rows, key=lambda row: list(_Outcome).index(row[0])):
        word, _, colour = outcome.value
        label = style(f"{word:<10}", fg=colour)
        lines.append(f"  {label}  {subject:<{width}}  {safe_line('; '.join(causes))}".rstrip())
    if count < len(rows):
        lines.append("hint: name a DaemonSet as well, to see what it would take to get its pod")
    return "\n".join(lines)
