"""What the commands write: results to stdout, and all else to stderr."""

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from webhook.common.errors import InputError, internal_fault
from webhook.common.text import printable

if TYPE_CHECKING:
    from webhook.policy.evaluation import Evaluation


def show(text: str) -> None:
    """A result. Colour survives only on a terminal, and never with NO_COLOR."""
    click.echo(text, color=sys.stdout.isatty() and not os.environ.get("NO_COLOR"))


def tell(text: str) -> None:
    """Anything that is not a result."""
    click.echo(printable(text), err=True)


def tell_error(error: InputError) -> None:
    tell(f"{error.location}: error: {error.cause}" if error.location else f"error: {error.cause}")


def tell_fault(error: BaseException, where: str = "") -> None:
    tell(f"internal error{where}: {internal_fault(error)}")


def tell_broken_rules(verdicts: Iterable["Evaluation"]) -> bool:
    """Whether any check raised."""
    broken = {each.rule.name: each.error for one in verdicts for each in one.rulings if each.error}
    for name, error in broken.items():
        tell_fault(error, f" in rule {name}")
    return bool(broken)
