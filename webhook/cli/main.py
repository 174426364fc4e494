"""The `daemonguard` command: finds a subcommand's file, and turns errors into exit statuses."""

import importlib
from typing import Any

import click

from webhook import __version__
from webhook.cli.output import tell_error
from webhook.common.errors import InputError

COMMANDS = (
    "check",
    "explain",
    "audit",
    "what-if",
    "snapshot",
    "init",
    "test",
    "list-checks",
    "serve",
    "certs",
    "doctor",
)


class Command(click.Command):
    """Reports bad input in one line, with exit status 2."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            tell_error(error)
            ctx.exit(2)


class LazyGroup(Command, click.Group):
    """Imports only the command that runs: `check` must not wait for Flask or the API client."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"webhook.cli.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="daemonguard")
def main() -> None:
    """Work out which nodes a DaemonSet will run on, and hold that against a policy."""
