"""`daemonguard list-checks`: the checks' reference."""

import click

from webhook.analysis.manual import manual_of
from webhook.checks.sdk.registry import check_names
from webhook.cli import options
from webhook.cli.output import show
from webhook.common.errors import InputError, unknown_name
from webhook.report.formats import printer


def _complete_name(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    return [name for name in check_names() if name.startswith(typed)]


@click.command("list-checks")
@click.argument("name", required=False, shell_complete=_complete_name)
@options.output_option("list-checks")
def command(name: str | None, output: str) -> None:
    """List the checks that a rule can apply.

    Given a NAME, show that check's manual, with its parameters and an example.
    """
    names = check_names()
    if name is not None and name not in names:
        raise InputError(unknown_name("check", name, names))
    _, render = printer(output, "list-checks")
    show(render([manual_of(check) for check in ([name] if name else names)]))
