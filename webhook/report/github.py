"""Results as the workflow commands that GitHub Actions turns into annotations.

The output is bytes, which are written as they are: in text, `show` would disarm the commands.
"""

from collections.abc import Iterator, Sequence

from webhook.common.text import printable, shortened, without_commands
from webhook.report.annotations import NEEDS, Annotation, annotations_of, as_checked
from webhook.report.caveats import run_notes
from webhook.report.verdicts import tally
from webhook.results.audit import Audit
from webhook.results.verdict import Checked

__all__ = ["NEEDS", "render_audit", "render_check"]

_LEVELS = {"deny": "error", "warn": "warning", "audit": "notice"}
# GitHub's limits for one step.
_MOST_OF_A_LEVEL = 10
_LONGEST_MESSAGE = 4096

_IN_MESSAGES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTIES = _IN_MESSAGES | str.maketrans({":": "%3A", ",": "%2C"})


def render_audit(audit: Audit) -> bytes:
    return render_check(as_checked(audit))


def render_check(checked: Checked) -> bytes:
    found, lines = annotations_of(checked), list[str]()
    for action, level in _LEVELS.items():
        lines += _of_level(level, [each for each in found if each.action == action])
    lines += [without_commands(f"note: {note}") for note in run_notes(checked.results)]
    return "\n".join([*lines, tally(checked)]).encode()


def _of_level(level: str, found: Sequence[Annotation]) -> Iterator[str]:
    shown = found if len(found) <= _MOST_OF_A_LEVEL else found[: _MOST_OF_A_LEVEL - 1]
    for each in shown:
        place = {
            key: it for key, it in zip(("file", "line"), each.location or (), strict=False) if it
        }
        yield _command(level, "\n".join(each.lines), **place, title=each.rule.name)
    if rest := found[len(shown) :]:
        message = f"{len(rest)} more {level}s are in this step's log"
        yield _command(level, message, title="daemonguard")
    for each in rest:
        opening = printable(f"{each.location}: " if each.location else "") + f"{level}: "
        yield without_commands(opening + "\n".join(each.lines))


def _command(level: str, message: str, **properties: object) -> str:
    written = ",".join(
        f"{key}={without_commands(printable(str(value)).translate(_IN_PROPERTIES))}"
        for key, value in properties.items()
    )
    text = shortened(without_commands(message), _LONGEST_MESSAGE)
    return f"::{level} {written}::{text.translate(_IN_MESSAGES)}"
