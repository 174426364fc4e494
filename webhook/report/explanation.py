"""A placement for `explain`: the fleet grouped by cause, one node in full, or JSON."""

from collections.abc import Iterable, Iterator, Sequence

from click import style

from webhook.checks.shared.details import hints
from webhook.common.text import counted, printable
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes, nodes_of
from webhook.placement.controller import Placement
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Contest, Forecast
from webhook.report.results import Entry, caveat_entries
from webhook.report.rulings import safe_line, some_names

_MOST_GROUPS = 30


def entry(placement: Placement, forecast: Forecast, shown: NodeSet) -> Entry:
    fleet, desired = placement.fleet, placement.desired & shown
    return {
        "namespace": placement.daemon_set.namespace,
        "name": placement.daemon_set.name,
        "desired": fleet.names(desired),
        "covered": fleet.names(placement.covered & shown),
        "skipped": _by_node(placement.skips, without(shown, desired), fleet),
        "blocked": _by_node(forecast.causes, desired, fleet),
        "contested": [
            {
                "code": contest.code,
                "message": contest.message,
                "nodes": fleet.names(contest.nodes),
                "willRun": contest.will_run,
                "atMost": contest.at_most,
            }
            for contest in forecast.contests
            if contest.nodes & shown
        ],
        "notEvaluated": caveat_entries(forecast.caveats),
    }


def _by_node(causes: Iterable[Cause], nodes: NodeSet, fleet: Fleet) -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = {}
    for cause in causes:
        for node in fleet.members(cause.nodes & nodes):
            reason = {"code": cause.code, "message": cause.message_for(node)}
            found.setdefault(node.name, []).append(reason)
    return dict(sorted(found.items()))


def fleet_text(placement: Placement, forecast: Forecast) -> str:
    fleet, desired = placement.fleet, placement.desired
    blocked = nodes_of(forecast.causes) & desired
    unhindered = without(desired, blocked)
    for contest in forecast.contests:
        unhindered = without(unhindered, contest.nodes)
    waiting = without(placement.covered, desired)
    skipped = first_causes(placement.skips, without(fleet.everyone, placement.covered))

    title = f"{desired.bit_count()} of {counted(len(fleet), 'node')} get a pod"
    if blocked:
        title += f", and on {blocked.bit_count()} it cannot run"
    lines = [f"{style(printable(str(placement.daemon_set)), bold=True)}: {title}"]
    if unhindered:
        lines.append(_row("runs", "green", "", unhindered, fleet))
    lines += [
        _row("contested", "yellow", _odds(each), each.nodes, fleet) for each in forecast.contests
    ]
    lines += _rows("blocked", "red", first_causes(forecast.causes, blocked), fleet)
    lines += _rows("waiting", "yellow", first_causes(placement.skips, waiting), fleet)
    lines += _rows("skipped", "blue", skipped, fleet)
    lines += [safe_line(f"hint: {hint.text}") for hint in hints(placement, skipped[:_MOST_GROUPS])]
    lines += [style(safe_line(f"note: {note}"), dim=True) for note in _notes(placement, forecast)]
    return "\n".join(lines)


def _rows(word: str, colour: str, groups: Sequence[Cause], fleet: Fleet) -> Iterator[str]:
    for group in groups[:_MOST_GROUPS]:
        yield _row(word, colour, group.message, group.nodes, fleet)
    if rest := groups[_MOST_GROUPS:]:
        yield _row(word, colour, counted(len(rest), "other cause"), nodes_of(rest), fleet)


def _row(word: str, colour: str, message: str, nodes: NodeSet, fleet: Fleet) -> str:
    count = f"{nodes.bit_count():>{len(str(len(fleet))) + 2}}"
    names = printable(some_names(fleet, nodes))
    text = f"{safe_line(message)} ({names})" if message else names
    return f"{count} {style(f'{word:<7}', fg=colour)}  {text}"


def _odds(contest: Contest) -> str:
    count = str(contest.will_run)
    if contest.at_most != contest.will_run:
        count += f" to {contest.at_most}"
    return f"{count} of these will run: {contest.message}"


def _notes(placement: Placement, forecast: Forecast) -> Iterator[str]:
    fleet, desired = placement.fleet, placement.desired.bit_count()
    if waiting := without(placement.covered, placement.desired).bit_count():
        yield (
            f"the status will read {desired}/{desired}, though {waiting} more "
            f"{'gets' if waiting == 1 else 'get'} no pod while a temporary taint lasts; "
            "rules count such nodes as covered"
        )
    if joining := without(fleet.everyone, placement.judged):
        yield f"rules do not judge nodes that are still joining ({some_names(fleet, joining)})"
    yield from (caveat.message for caveat in forecast.caveats)


def node_text(placement: Placement, forecast: Forecast, name: str) -> str:
    fleet = placement.fleet
    bit = fleet.named(name)
    (node,) = fleet.members(bit)
    desired = placement.desired & bit
    causes = [
        each for each in (forecast.causes if desired else placement.skips) if each.nodes & bit
    ]
    contests = [contest for contest in forecast.contests if contest.nodes & bit]
    if not desired:
        lasting = "gets no pod" if not placement.covered & bit else "gets no pod for now"
        outcome = style(f"{lasting} on", fg="blue")
    elif causes:
        outcome = style("gets a pod that cannot run on", fg="red")
    else:
        outcome = style("may run on", fg="yellow") if contests else style("runs on", fg="green")
    lines = [
        f"{style(printable(str(placement.daemon_set)), bold=True)} {outcome} {printable(name)}"
    ]
    lines += [f"  {safe_line(cause.message_for(node))}" for cause in causes]
    lines += [f"  {safe_line(_odds(contest))}" for contest in contests]
    if desired:
        for taint in node.taints:
            if toleration := placement.tolerations.first(taint):
                own = toleration in placement.daemon_set.pod.tolerations
                by = str(toleration) if own else "the controller's own toleration"
                lines.append(safe_line(f"  taint {taint} is tolerated by {by}"))
        lines += [style(safe_line(f"note: {each.message}"), dim=True) for each in forecast.caveats]
    else:
        lines += [
            safe_line(f"hint: {hint.text}") for hint in hints(placement, causes[:_MOST_GROUPS])
        ]
        if placement.kept & bit:
            lines.append("note: a pod that is already there stays, until the next rollout")
    return "\n".join(lines)
