"""`daemonguard snapshot`: a cluster's state in a small file, for checks that need no cluster."""

import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import click

from webhook.cli import options
from webhook.cli.clusters import Source, load_state, source_options
from webhook.cli.output import tell
from webhook.common.text import counted
from webhook.inputs.files.disk import replace_file
from webhook.inputs.snapshots.format import snapshot_text
from webhook.kube import kinds
from webhook.placement.cluster import Cluster


@click.command("snapshot")
@click.option(
    "--output-file",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Replace this file once the snapshot is complete. Default: stdout.",
)
@click.option(
    "--stamp",
    is_flag=True,
    help="Record when it was taken. Without this, an unchanged cluster gives the same bytes.",
)
@options.cluster_name_option
@source_options
def command(output_file: Path | None, stamp: bool, source: Source) -> None:
    """Save what is read of a cluster, to check against offline.

    The file is sorted and holds no env values, images or secrets. With --snapshot, it shrinks a
    dump.
    """
    state = load_state(source)
    # A stamped snapshot keeps its own time, so that old data cannot come to look new.
    taken_at = state.cluster.taken_at if stamp or source.snapshots else None
    if stamp and taken_at is None:
        tell("warning: the input does not say when it was taken, so the stamp is the time now")
        taken_at = datetime.now(UTC)
    cluster = replace(state.cluster, taken_at=taken_at)
    text = snapshot_text(cluster, state.revisions)
    if output_file is None or str(output_file) == "-":
        sys.stdout.writelines(text)
        sys.stdout.flush()  # before we say that it is saved
    else:
        replace_file(output_file, (part.encode("ascii") for part in text))
    for kind, reason in state.cluster.unreadable.items():
        tell(f"warning: {kind.plural} are left out: {reason}")
    tell(f"saved {_contents(state.cluster)}")


def _contents(cluster: Cluster) -> str:
    counts = {
        kinds.NODE: len(cluster.fleet or ()),
        kinds.DAEMON_SET: len(cluster.daemon_sets),
        kinds.POD: len(cluster.pods),
    }
    saved = [
        counted(count, kind.name) for kind, count in counts.items() if count or cluster.knows(kind)
    ]
    if pools := cluster.of(kinds.NODE_POOL):
        saved.append(counted(len(pools), "pool"))
    unread = [kind.plural for kind in (*kinds.REQUIRED, kinds.POD) if not cluster.knows(kind)]
    if cluster.daemon_sets and not cluster.knows(kinds.DAEMON_SET):
        unread[unread.index(kinds.DAEMON_SET.plural)] = "the other namespaces' daemonsets"
    return (", ".join(saved) or "no nodes") + (f"; not read: {', '.join(unread)}" if unread else "")
