"""A result as the text that `kubectl apply` shows."""

from webhook.common.text import printable, shortened, some_of
from webhook.report.findings import citation, detail_lines, finding_lines, statement, without_names
from webhook.report.fixes import fix_lines
from webhook.results.needs import Needs
from webhook.results.verdict import Result, RuleFinding

NEEDS = Needs(details=("deny", "warn"), fix=("deny",), not_evaluated=False)

# Past these, the API server cuts warnings itself, and drops some without a word.
LONGEST_WARNING = 256
WARNINGS_BUDGET = 4096

_SHORTEST_DETAIL = 24
_MOST_DENIALS = 10


def denial_message(result: Result, *, name_nodes: bool) -> str:
    """The first denying rules in policy order, and last one fix for all of them."""
    lines = []
    denials = result.with_action("deny")
    for finding in denials[:_MOST_DENIALS]:
        lines += finding_lines(result, finding, name_nodes=name_nodes)
    if rest := [finding.rule.name for finding in denials[_MOST_DENIALS:]]:
        rules = some_of(list(dict.fromkeys(rest)))
        lines.append(f"and {len(rest)} more (rules {rules}); `daemonguard check` shows them all")
    fix = fix_lines(result.fix, result.no_fix)
    if name_nodes or all(line == without_names(line, result.fleet) for line in fix):
        lines += fix
    else:
        lines.append("no fix: it would name a node; `daemonguard check` shows it")
    return "\n".join(lines)


def warning_lines(result: Result, *, name_nodes: bool) -> list[str]:
    """One line each, and all within the budget."""
    findings = result.with_action("warn")
    lines: list[str] = []
    # Room is kept for the last line, and for one that the server may add.
    room = WARNINGS_BUDGET - 2 * LONGEST_WARNING
    for finding in findings:
        line = _warning(result, finding, name_nodes)
        room -= len(line)
        if room < 0:
            more = f": and {len(findings) - len(lines)} more"
            name = printable(str(result.daemon_set))
            return [*lines, shortened(name, LONGEST_WARNING - len(more)) + more]
        lines.append(line)
    return lines


def _warning(result: Result, finding: RuleFinding, name_nodes: bool) -> str:
    """The headline and its rule, with as much of the most useful detail as fits between them."""
    cited = " " + shortened(printable(citation(finding)), LONGEST_WARNING // 2)
    room = LONGEST_WARNING - len(cited)
    text = shortened(printable(statement(result, finding, name_nodes=name_nodes)), room)
    details = detail_lines(result, finding, name_nodes=name_nodes)
    # A correction says more than the counts that come before it.
    corrections = [line for line in details if "did you mean" in line]
    for position, detail in enumerate(corrections[:1] or details):
        longer = f"{text}; {detail}"
        if len(longer) > room and (position or room - len(text) < _SHORTEST_DETAIL):
            break
        text = shortened(longer, room)
    return text + cited
