"""`explain` as text: the fleet grouped by cause, or one node in full."""

from collections.abc import Iterator, Sequence

from click import style

from webhook.common.text import counted, printable
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes, nodes_of
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Contest
from webhook.report.findings import safe_line, some_names
from webhook.results.placement import MOST_CAUSES_EXPLAINED, Explanation


def render_explain(explanations: Sequence[Explanation]) -> str:
    texts = (
        _node_text(each, each.node) if each.node else _fleet_text(each) for each in explanations
    )
    return "\n\n".join(texts)


def _fleet_text(explained: Explanation) -> str:
    fleet, desired, forecast = explained.fleet, explained.desired, explained.forecast
    blocked = nodes_of(forecast.causes) & desired
    unhindered = without(desired, blocked)
    for contest in forecast.contests:
        unhindered = without(unhindered, contest.nodes)
    waiting = without(explained.covered, desired)
    skipped = first_causes(explained.skips, without(fleet.everyone, explained.covered))

    title = f"{desired.bit_count()} of {counted(len(fleet), 'node')} get a pod"
    if blocked:
        title += f", and on {blocked.bit_count()} it cannot run"
    lines = [f"{style(printable(str(explained.daemon_set)), bold=True)}: {title}"]
    if unhindered:
        lines.append(_row("runs", "green", "", unhindered, fleet))
    lines += [
        _row("contested", "yellow", _odds(each), each.nodes, fleet) for each in forecast.contests
    ]
    lines += _rows("blocked", "red", first_causes(forecast.causes, blocked), fleet)
    lines += _rows("waiting", "yellow", first_causes(explained.skips, waiting), fleet)
    lines += _rows("skipped", "blue", skipped, fleet)
    lines += [safe_line(f"hint: {hint.text}") for hint in explained.hints]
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
    names = printable(some_names(fleet, nodes))
    text = f"{safe_line(message)} ({names})" if message else names
    return f"{count} {style(f'{word:<7}', fg=colour)}  {text}"


def _observed(explained: Explanation) -> Iterator[str]:
    for each in explained.observations:
        yield safe_line(f"note: {explained.daemon_set} {each.message}")


def _odds(contest: Contest) -> str:
    count = str(contest.will_run)
    if contest.at_most != contest.will_run:
        count += f" to {contest.at_most}"
    return f"{count} of these will run: {contest.message}"


def _notes(explained: Explanation) -> Iterator[str]:
    fleet, desired = explained.fleet, explained.desired.bit_count()
    if waiting := without(explained.covered, explained.desired).bit_count():
        yield (
            f"the status will read {desired}/{desired}, though {waiting} more "
            f"{'gets' if waiting == 1 else 'get'} no pod while a temporary taint lasts; "
            "rules count such nodes as covered"
        )
    if joining := without(fleet.everyone, explained.judged):
        yield f"rules do not judge nodes that are still joining ({some_names(fleet, joining)})"
    yield from (caveat.message for caveat in explained.forecast.caveats)


def _node_text(explained: Explanation, name: str) -> str:
    fleet, forecast = explained.fleet, explained.forecast
    bit = fleet.named(name)
    (node,) = fleet.members(bit)
    desired = explained.desired & bit
    causes = [
        each for each in (forecast.causes if desired else explained.skips) if each.nodes & bit
    ]
    contests = [contest for contest in forecast.contests if contest.nodes & bit]
    if not desired:
        lasting = "gets no pod" if not explained.covered & bit else "gets no pod for now"
        outcome = style(f"{lasting} on", fg="blue")
    elif causes:
        outcome = style("gets a pod that cannot run on", fg="red")
    else:
        outcome = style("may run on", fg="yellow") if contests else style("runs on", fg="green")
    lines = [
        f"{style(printable(str(explained.daemon_set)), bold=True)} {outcome} {printable(name)}"
    ]
    lines += [f"  {safe_line(cause.message_for(node))}" for cause in causes]
    lines += [f"  {safe_line(_odds(contest))}" for contest in contests]
    if desired:
        for taint, toleration in explained.tolerated.items():
            own = toleration in explained.daemon_set.pod.tolerations
            by = str(toleration) if own else "the controller's own toleration"
            lines.append(safe_line(f"  taint {taint} is tolerated by {by}"))
        lines += _observed(explained)
        lines += [style(safe_line(f"note: {each.message}"), dim=True) for each in forecast.caveats]
    else:
        lines += [safe_line(f"hint: {hint.text}") for hint in explained.hints]
        if explained.kept & bit:
            lines.append("note: a pod that is already there stays, until the next rollout")
    return "\n".join(lines)
