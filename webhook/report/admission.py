"""A verdict as the text that `kubectl apply` shows."""

from webhook.checks.shared.details import label_requirements
from webhook.common.text import printable, shortened
from webhook.placement.fleet import Fleet
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.policy.fixes import Fix, fix_for
from webhook.report.fixes import fix_lines
from webhook.report.rulings import citation, detail_lines, ruling_lines

# Past these, the API server cuts warnings itself, and drops some without a word.
LONGEST_WARNING = 256
WARNINGS_BUDGET = 4096

_SHORTEST_DETAIL = 24


def denial_message(verdict: Evaluation, *, name_nodes: bool) -> str:
    """Every denying rule in policy order, and last one fix for all of them."""
    denials = verdict.with_action("deny")
    lines = [
        line for ruling in denials for line in ruling_lines(verdict, ruling, name_nodes=name_nodes)
    ]
    fix = fix_for(verdict, denials)
    if fix and (name_nodes or not _names_nodes(fix, verdict.context.cluster.fleet)):
        lines += fix_lines(fix)
    return "\n".join(lines)


def _names_nodes(fix: Fix, fleet: Fleet | None) -> bool:
    """Whether the fix brings in a node's name, as one that corrects a hostname would."""
    before, after = (
        {value for _, each in label_requirements(pod) for value in each.values}
        for pod in (fix.before, fix.after)
    )
    return fleet is not None and any(fleet.is_name(value) for value in after - before)


def warning_lines(verdict: Evaluation, *, name_nodes: bool) -> list[str]:
    """One line each, and all within the budget."""
    rulings = verdict.with_action("warn")
    lines: list[str] = []
    # Room is kept for the last line, and for one that the server may add.
    room = WARNINGS_BUDGET - 2 * LONGEST_WARNING
    for ruling in rulings:
        line = _warning(verdict, ruling, name_nodes)
        room -= len(line)
        if room < 0:
            more = f": and {len(rulings) - len(lines)} more"
            name = printable(str(verdict.change.daemon_set))
            return [*lines, shortened(name, LONGEST_WARNING - len(more)) + more]
        lines.append(line)
    return lines


def _warning(verdict: Evaluation, ruling: Ruling, name_nodes: bool) -> str:
    """The headline and its rule, with as much of the most useful detail as fits between them."""
    cited = " " + shortened(printable(citation(ruling)), LONGEST_WARNING // 2)
    room = LONGEST_WARNING - len(cited)
    text = shortened(printable(ruling.finding.headline), room)
    details = detail_lines(verdict, ruling, name_nodes=name_nodes)
    # A correction says more than the counts that come before it.
    corrections = [line for line in details if "did you mean" in line]
    for position, detail in enumerate(corrections[:1] or details):
        longer = f"{text}; {detail}"
        if len(longer) > room and (position or room - len(text) < _SHORTEST_DETAIL):
            break
        text = shortened(longer, room)
    return text + cited
