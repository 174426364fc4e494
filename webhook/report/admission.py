"""A result as the text that `kubectl apply` shows."""

import textwrap
from dataclasses import replace
from functools import partial

from webhook.common.text import printable, shortened, some_of
from webhook.report.findings import citation, detail_line, finding_lines, message_lines
from webhook.report.fixes import fix_lines
from webhook.report.layout import findings_told_once
from webhook.results.needs import Needs
from webhook.results.verdict import Result, RuleFinding

NEEDS = Needs(details=("deny", "warn"), fix=("deny",), not_evaluated=False)

# Past these, the API server cuts warnings itself, and drops some without a word.
LONGEST_WARNING = 256
WARNINGS_BUDGET = 4096

_SHORTEST_DETAIL = 24
_MOST_MESSAGE_LINES = 4
_MOST_DENIALS = 10


def denial_message(result: Result) -> str:
    """The first denying rules in policy order, and last one fix for all of them."""
    lines = []
    denials = [finding for finding in findings_told_once(result) if finding.action == "deny"]
    for finding in denials[:_MOST_DENIALS]:
        lines += finding_lines(result, finding)
    if rest := [finding.rule.name for finding in denials[_MOST_DENIALS:]]:
        rules = some_of(list(dict.fromkeys(rest)))
        lines.append(f"and {len(rest)} more (rules {rules}); `daemonguard check` shows them all")
    lines += fix_lines(result.fix, result.no_fix)
    return "\n".join(lines)


def warning_lines(result: Result) -> list[str]:
    """Those of each finding, and all within the budget."""
    if not (findings := result.with_action("warn")):
        return []
    name = printable(str(result.daemon_set))
    if any(map(_finds_a_slip, result.with_action("deny"))):
        # The denial tells of the typo, and other rules would only say it again.
        findings = [finding for finding in findings if not _finds_a_slip(finding)]
    lines: list[str] = []
    # Room is kept for the last line, for one that the server may add, and for the policy's message.
    room = WARNINGS_BUDGET - 2 * LONGEST_WARNING - sum(map(len, message_warnings(result.message)))
    for position, finding in enumerate(findings):
        # Two findings of one rule share its message.
        own = [line for line in _warnings(result, finding) if line not in lines]
        room -= sum(map(len, own))
        if room < 0:
            more = f": and {len(findings) - position} more"
            return [*lines, shortened(name, LONGEST_WARNING - len(more)) + more]
        lines += own
    return lines


def _finds_a_slip(finding: RuleFinding) -> bool:
    return any(detail.kind == "correction" for detail in finding.details)


def message_warnings(message: str) -> list[str]:
    """A message in as many warnings as it takes. A link is cut only if it fills one by itself."""
    if not message:
        return []
    text = " ".join(message_lines(message))
    return textwrap.wrap(
        text,
        LONGEST_WARNING,
        break_on_hyphens=False,
        max_lines=_MOST_MESSAGE_LINES,
        placeholder=" ...",
    )


def _warnings(result: Result, finding: RuleFinding) -> list[str]:
    """The headline and its rule, with as many causes as fit. The rule's message outranks those."""
    cited = " " + shortened(printable(citation(finding)), LONGEST_WARNING * 2 // 3)
    room = LONGEST_WARNING - len(cited)
    text = shortened(printable(finding.headline), room)
    details = finding.details
    line_of = partial(detail_line, fleet=result.fleet)
    message, following = " ".join(message_lines(finding.rule.message)), []
    # It gets a warning of its own rather than be cut, or crowd out the first cause.
    if message and len("; ".join([text, *map(line_of, details[:1]), message])) > room:
        message, following = "", message_warnings(f"rule {finding.rule.name}: {message}")
    message = message and f"; {message}"
    room -= len(message)
    # A correction says more than the counts that come before it.
    corrections = [detail for detail in details if detail.kind == "correction"]
    for position, detail in enumerate(corrections[:1] or details):
        longer = f"{text}; {line_of(detail)}"
        if len(longer) > room and (position or room - len(text) < _SHORTEST_DETAIL):
            break
        # The nodes are examples, and better left out than cut in the middle of their list.
        if len(longer) > room:
            longer = f"{text}; {line_of(replace(detail, nodes=0))}"
        text = shortened(longer, room)
    return [text + message + cited, *following]
