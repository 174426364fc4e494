"""`daemonguard list-checks`: the checks' reference."""

import click

from webhook.cli import options
from webhook.cli.output import show
from webhook.common.errors import InputError, did_you_mean


def _complete_name(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from webhook.checks.sdk.registry import check_names

    return [name for name in check_names() if name.startswith(typed)]


@click.command("list-checks")
@click.argument("name", required=False, shell_complete=_complete_name)
@options.output_option("json", "markdown")
def command(name: str | None, output: str) -> None:
    """List the checks that a rule can apply.

    Given a NAME, show that check's manual, with its parameters and an example.
    """
    from webhook.analysis.manual import manual_of
    from webhook.checks.sdk.registry import check_names
    from webhook.report import reference

    names = check_names()
    if name is not None and name not in names:
        hint = did_you_mean(name, names) or f"; the checks are {', '.join(names)}"
        raise InputError(f"there is no check called {name}{hint}")
    manuals = [manual_of(each) for each in ([name] if name else names)]
    if output == "json":
        text = reference.manuals_json(manuals)
    elif output == "markdown":
        text = (
            reference.manual_markdown(*manuals) if name else reference.reference_markdown(manuals)
        )
    else:
        text = reference.manual_text(*manuals) if name else reference.index_text(manuals)
    show(text)
