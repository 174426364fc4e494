"""The options that name one cluster or several, and the reading of those clusters."""

import functools
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import click

from webhook.analysis.clusters import States
from webhook.cli import options
from webhook.cli.kubectl import PLUGIN_NAME
from webhook.cli.output import progress, tell_notes
from webhook.common.errors import InputError, NoClusterError
from webhook.inputs.snapshots.reading import read_snapshots
from webhook.inputs.snapshots.state import State, StateBuilder
from webhook.kube.kinds import NODE
from webhook.placement.notes import Note

if TYPE_CHECKING:
    from webhook.cluster.api import Api


@dataclass(frozen=True, kw_only=True)
class Source:
    """Where a cluster's state comes from. Each field is the option of that name."""

    snapshots: Sequence[str]
    kubeconfig: str | None
    context: str | None
    pods: bool
    as_user: str | None
    as_groups: Sequence[str]
    cluster_name: str | None

    def connect(self) -> "Api":
        from webhook.cluster.api import connect

        return connect(self.kubeconfig, self.context, self.as_user, self.as_groups)


def source_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options that choose a cluster, and passes them as one `source`."""

    @click.option(
        "--snapshot",
        "snapshots",
        type=options.FILE,
        metavar="FILE",
        multiple=True,
        help="Read the cluster from a snapshot, any `kubectl get -o yaml|json`, or the folder of "
        "`kubectl cluster-info dump`. Repeatable.",
    )
    @options.kubeconfig_option
    @options.context_option
    @click.option("--pods", is_flag=True, help="Also read a live cluster's pods.")
    @options.as_user_option
    @options.as_group_option
    @functools.wraps(command)
    def with_source(**given: Any) -> Any:
        source = Source(**{field.name: given.pop(field.name, None) for field in fields(Source)})
        if source.snapshots and (source.kubeconfig or source.context):
            raise click.UsageError("give --snapshot, or --kubeconfig and --context, but not both")
        if source.snapshots and (source.as_user or source.as_groups):
            raise click.UsageError("--as and --as-group are for reading a live cluster")
        return command(source=source, **given)

    return with_source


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
    @source_options
    @functools.wraps(command)
    def with_sources(*, clusters: Sequence[str], source: Source, **given: Any) -> Any:
        if clusters and (source.snapshots or source.context or source.cluster_name):
            raise click.UsageError(
                "--cluster takes the place of --snapshot, --context and --cluster-name"
            )
        return command(sources=_sources(clusters, source) or [source], **given)

    return with_sources


def _sources(clusters: Sequence[str], shared: Source) -> list[Source]:
    files: dict[str, list[str]] = {}
    for text in clusters:
        name, equals, file = text.partition("=")
        if not name or (equals and not file) or (not equals and os.path.isfile(name)):  # noqa: PTH113 (Path.is_file may raise)
            raise click.UsageError(f"--cluster takes NAME=FILE or a context's name, not {text!r}")
        # A shell leaves the `~` after `=` alone.
        files.setdefault(name, []).append(os.path.expanduser(file))  # noqa: PTH111 (it would tidy the path)
        if any(files[name]) and not all(files[name]):
            raise click.UsageError(f"--cluster gives {name} both as a context and with a file")
    return [
        replace(shared, cluster_name=name, snapshots=[options.claimed(file) for file in own])
        if all(own)
        else replace(shared, cluster_name=name, context=name)
        for name, own in files.items()
    ]


def context_namespace(source: Source, *others: Source) -> str | None:
    """For the kubectl plugin and one live cluster: where `kubectl apply` would put a manifest."""
    is_plugin = click.get_current_context().find_root().info_name == PLUGIN_NAME
    if not is_plugin or source.snapshots or others:
        return None
    from webhook.cluster.kubeconfig import find_kubeconfigs, read_context

    with suppress(InputError):  # It is told when the cluster is read.
        if files := find_kubeconfigs(source.kubeconfig):
            return read_context(files, source.context).namespace
    return None


def load_states(sources: Sequence[Source], load: Callable[[Source], State]) -> States:
    """Of several clusters, one that cannot be read does not stop the others."""
    states: dict[str | None, State | InputError] = {}
    for source in sources:
        try:
            state = load(source)
        except InputError as error:
            if len(sources) == 1:
                raise
            states[source.cluster_name] = error
        else:
            states[state.cluster.name] = state
    return states


def load_state(source: Source, *, events: bool = False) -> State:
    """A name that was given takes the place of the one that a snapshot recorded."""
    state = _read_snapshots(source) if source.snapshots else _read_live(source, events)
    name, recorded = source.cluster_name, state.cluster.name
    if name and recorded and name != recorded:
        message = f"cluster {name} is read from a snapshot that calls it {recorded}"
        tell_notes([Note("renamed-cluster", message, is_warning=True)])
    return replace(state, cluster=replace(state.cluster, name=name or recorded))


def load_state_if_any(source: Source) -> State:
    """With no cluster named and none to be found, the rules that need no nodes can still run."""
    try:
        return load_state(source)
    except NoClusterError as error:
        if source.kubeconfig or source.context or source.as_user:
            raise
        builder = StateBuilder()
        builder.name = source.cluster_name
        builder.unreadable[NODE] = f"no --snapshot was given, and no cluster read ({error})"
        return builder.build()


def _read_snapshots(source: Source) -> State:
    with progress(f"reading {', '.join(source.snapshots)}"):
        state = read_snapshots(source.snapshots, source.cluster_name)
    tell_notes(state.warnings)
    return state


def _read_live(source: Source, events: bool) -> State:
    from webhook.cluster.listing import read_live

    api = source.connect()
    with progress("connecting") as say:
        return read_live(
            api,
            pods=source.pods,
            events=events,
            progress=lambda kind, count: say(f"reading {kind.plural}: {count:,}"),
        )
