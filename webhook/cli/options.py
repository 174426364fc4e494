"""Options that several commands share, and the cluster state that they describe."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

from webhook.common.errors import InputError

if TYPE_CHECKING:
    from webhook.checks.sdk.context import ClusterSettings
    from webhook.inputs.files.documents import Document
    from webhook.inputs.snapshots.state import State
    from webhook.placement.cluster import Cluster
    from webhook.placement.fleet import Fleet

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(allow_dash=True, readable=False)


class Source(NamedTuple):
    """Where the cluster's state comes from."""

    snapshots: Sequence[str]
    kubeconfig: str | None
    context: str | None
    pods: bool


class _Format(click.Choice[str]):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        # kubectl takes `-o=json`, which reaches us as "=json".
        return super().convert(str(value).removeprefix("="), param, ctx)


def source_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options that choose a cluster, and passes them as one `source`."""

    @click.option(
        "--snapshot",
        "snapshots",
        type=FILE,
        metavar="FILE",
        multiple=True,
        help="Read the cluster from a snapshot, or any `kubectl get -o yaml|json`. Repeatable.",
    )
    @click.option("--kubeconfig", type=FILE, metavar="FILE", help="Read a live cluster with this.")
    @click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
    @click.option("--pods", is_flag=True, help="Also read a live cluster's pods.")
    @functools.wraps(command)
    def with_source(
        *,
        snapshots: Sequence[str],
        kubeconfig: str | None,
        context: str | None,
        pods: bool,
        **rest: Any,
    ) -> Any:
        if snapshots and (kubeconfig or context):
            raise click.UsageError("give --snapshot, or --kubeconfig and --context, but not both")
        return command(source=Source(snapshots, kubeconfig, context, pods), **rest)

    return with_source


def policy_option(*, required: bool = True, help: str = "") -> Callable[[Command], Command]:
    return click.option(
        "--policy",
        "policy_path",
        type=FILE,
        metavar="PATH",
        required=required,
        help=help or "A policy file, or a folder of them.",
    )


def output_option(*formats: str) -> Callable[[Command], Command]:
    choice = _Format(["text", *formats])
    return click.option("-o", "--output", type=choice, default="text", help="Default: text.")


namespace_option = click.option(
    "-n", "--namespace", metavar="NS", help="For manifests that name none. Default: default."
)


def load_state(source: Source, companions: Sequence["Document"] = ()) -> "State":
    if source.snapshots:
        from webhook.inputs.snapshots.reading import read_snapshots

        return read_snapshots(source.snapshots, companions)

    from webhook.cli.progress import listing_progress
    from webhook.cluster.api import connect
    from webhook.cluster.listing import read_live

    api = connect(source.kubeconfig, source.context)
    with listing_progress() as progress:
        return read_live(api, pods=source.pods, companions=companions, progress=progress)


def require_fleet(cluster: "Cluster") -> "Fleet":
    if cluster.fleet is None:
        raise InputError("the snapshot has no nodes; add `kubectl get nodes -o yaml` as another")
    if not cluster.fleet.everyone:
        raise InputError("the cluster has no nodes")
    return cluster.fleet


def load_settings(policy_path: str | None) -> "ClusterSettings":
    """For commands that judge nothing, but take temporary taints and the like from a policy."""
    from webhook.checks.sdk.context import ClusterSettings
    from webhook.policy.loading import load_policy

    return load_policy(policy_path).settings if policy_path else ClusterSettings.built_in()


def refuse_stdin_twice(*paths: str | None) -> None:
    if paths.count("-") > 1:
        raise InputError("only one file can be `-`: standard input can be read once")
