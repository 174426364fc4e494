"""The `daemonguard` command: finds a subcommand's file, and turns errors into exit statuses."""

import errno
import importlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from webhook import __version__
from webhook.cli.output import discard_unwritable_output, tell, tell_error
from webhook.common.errors import InputError
from webhook.common.text import without_commands

# As a shell reports SIGINT and SIGPIPE.
INTERRUPTED, PIPE_CLOSED = 130, 141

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
    """Left to itself, click exits with 1 on Ctrl-C or a closed pipe, and 1 means "denied"."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exit_statuses():  # --help and --version are printed here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exit_statuses():
            return super().invoke(ctx)


@contextmanager
def _exit_statuses() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        with suppress(OSError):
            tell_error(error)
        discard_unwritable_output()
        raise SystemExit(2) from None
    except click.UsageError as error:
        # A shell's glob makes arguments of files' names.
        if (message := without_commands(error.format_message())) == error.format_message():
            raise
        raise click.UsageError(message, error.ctx) from None
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        if error.errno != errno.EPIPE:
            with suppress(OSError):
                tell(f"error: cannot write to {error.filename or 'the output'}: {error.strerror}")
        discard_unwritable_output()
        raise SystemExit(PIPE_CLOSED if error.errno == errno.EPIPE else 2) from None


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
