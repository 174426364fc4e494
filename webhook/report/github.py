"""Results as the workflow commands that GitHub Actions turns into annotations.

The output is bytes, which are written as they are: in text, `show` would disarm the commands.
"""

from collections.abc import Iterator, Sequence

from webhook.common.text import printable, shortened, without_commands
from webhook.report.annotations import NEEDS, Annotation, annotations_of
from webhook.report.notes import caveats_of
from webhook.report.verdicts import tally
from webhook.results.report import Report

__all__ = ["NEEDS", "render"]

_LEVELS = {"deny": "error", "warn": "warning", "audit": "notice"}
# GitHub's limits for one step.
_MOST_OF_A_LEVEL = 10
_LONGEST_MESSAGE = 4096

_IN_MESSAGES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTIES = _IN_MESSAGES | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: Report) -> bytes:
    found, lines = annotations_of(report), list[str]()
    for action, level in _LEVELS.items():
        own = [annotation for annotation in found if annotation.action == action]
        lines += _of_level(level, own)
    lines += [without_commands(f"note: {caveat}") for caveat in caveats_of(report)]
    return "\n".join([*lines, tally(report)]).encode()


def _of_level(level: str, found: Sequence[Annotation]) -> Iterator[str]:
    shown = found if len(found) <= _MOST_OF_A_LEVEL else found[: _MOST_OF_A_LEVEL - 1]
    for annotation in shown:
        place = annotation.location._asdict() if annotation.location else {}
        yield _command(level, "\n".join(annotation.lines), **place, title=annotation.rule.name)
    if rest := found[len(shown) :]:
        message = f"{len(rest)} more {level}s are in this step's log"
        yield _command(level, message, title="daemonguard")
    for annotation in rest:
        opening = printable(f"{annotation.location}: ") if annotation.location else ""
        yield without_commands(f"{opening}{level}: " + "\n".join(annotation.lines))


def _command(level: str, message: str, **properties: object) -> str:
    written = ",".join(
        f"{key}={without_commands(printable(str(value)).translate(_IN_PROPERTIES))}"
        for key, value in properties.items()
        if value
    )
    text = shortened(without_commands(message), _LONGEST_MESSAGE)
    return f"::{level} {written}::{text.translate(_IN_MESSAGES)}"
