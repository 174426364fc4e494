"""`--cluster`: several clusters in one run of `check` or `audit`."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from webhook.cli import options
from webhook.cli.options import Source
from webhook.cli.output import tell_notes
from webhook.common.errors import InputError

if TYPE_CHECKING:
    from webhook.analysis.clusters import States
    from webhook.inputs.snapshots.state import State

# By name. A single cluster may have none.
Sources = Mapping[str | None, Source]


def cluster_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options that choose one cluster or several, and passes them as `sources`."""

    @click.option(
        "--cluster",
        "clusters",
        metavar="NAME=FILE",
        multiple=True,
        help="One of several clusters, from a file as for --snapshot. A NAME given again adds a "
        "file, and NAME alone is a kubeconfig context.",
    )
    @options.cluster_name_option
    @options.source_options
    @functools.wraps(command)
    def with_sources(
        *, clusters: Sequence[str], cluster_name: str | None, source: Source, **rest: Any
    ) -> Any:
        if clusters and (source.snapshots or source.context or cluster_name):
            raise click.UsageError(
                "--cluster takes the place of --snapshot, --context and --cluster-name"
            )
        return command(sources=_sources(clusters, source) or {cluster_name: source}, **rest)

    return with_sources


def _sources(clusters: Sequence[str], shared: Source) -> Sources:
    files: dict[str, list[str]] = {}
    for text in clusters:
        name, equals, file = text.partition("=")
        if not name or (equals and not file) or (not equals and os.path.isfile(name)):  # noqa: PTH113 (Path.is_file may raise)
            raise click.UsageError(f"--cluster takes NAME=FILE or a context's name, not {text!r}")
        # A shell leaves the `~` after `=` alone.
        files.setdefault(name, []).append(os.path.expanduser(file))  # noqa: PTH111 (it would tidy the path)
        if any(files[name]) and not all(files[name]):
            raise click.UsageError(f"--cluster gives {name} both as a context and with a file")
    return {
        name: shared._replace(snapshots=own) if all(own) else shared._replace(context=name)
        for name, own in files.items()
    }


def files_of(sources: Sources) -> list[str]:
    return [file for source in sources.values() for file in source.snapshots]


def load_states(sources: Sources, load: Callable[[Source], "State"]) -> "States":
    """Of several clusters, one that cannot be read does not stop the others."""
    from webhook.placement.notes import Note

    states: dict[str | None, State | InputError] = {}
    for name, source in sources.items():
        try:
            state = load(source._replace(cluster_name=name))
        except InputError as error:
            if len(sources) == 1:
                raise
            states[name] = error
            continue
        recorded = state.cluster.name
        if name and recorded and name != recorded:
            message = f"cluster {name} is read from a snapshot that calls it {recorded}"
            tell_notes([Note("renamed-cluster", message, is_warning=True)])
        states[name or recorded] = replace(
            state, cluster=replace(state.cluster, name=name or recorded)
        )
    return states
