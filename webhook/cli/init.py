"""`daemonguard init`: a starter policy that today's cluster passes."""

from datetime import UTC, datetime
from pathlib import Path

import click

from webhook.analysis.requirements import require_fleet
from webhook.analysis.starter.writing import starter_for
from webhook.cli.clusters import Source, load_state, source_options
from webhook.cli.output import show, tell
from webhook.common.errors import InputError, Location
from webhook.common.text import counted
from webhook.kube import kinds


@click.command("init")
@click.option(
    "--output-file",
    type=click.Path(allow_dash=True, readable=False),
    metavar="FILE",
    default="-",
    help="Create this file, which must not exist. Default: stdout.",
)
@source_options
def command(output_file: str, source: Source) -> None:
    """Write a starter policy that today's cluster passes.

    It names the pools, holds the agents that are everywhere to that, and exempts today's
    violations.
    """
    cluster = load_state(source).cluster
    text, policy = starter_for(cluster, require_fleet(cluster), datetime.now(UTC))
    if output_file == "-":
        show(text.removesuffix("\n"))
    else:
        _create(output_file, text)
    for kind, reason in cluster.unreadable.items():
        if not kind.optional:
            tell(f"warning: {kind.plural} were not read: {reason}")
    written = f"wrote {counted(len(policy.rules), 'rule')}"
    if cluster.knows(kinds.DAEMON_SET):
        exemptions = counted(len(policy.exemptions), "exemption")
        judged = counted(len(cluster.daemon_sets), "DaemonSet")
        tell(f"{written} and {exemptions}; no denial or warning for {judged}")
    else:
        tell(f"{written}; no DaemonSets were read, so none was judged or exempted")


def _create(path: str, text: str) -> None:
    try:
        with Path(path).open("x", encoding="utf-8", newline="\n") as stream:
            stream.write(text)
    except FileExistsError:
        raise InputError("already exists, and init overwrites nothing", Location(path)) from None
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", Location(path)) from None
