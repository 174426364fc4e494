"""Options that several commands share, and the cluster state that they describe."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

from webhook.cli.output import tell_notes
from webhook.common.errors import InputError, NoClusterError
from webhook.report.formats import FORMATS

if TYPE_CHECKING:
    from webhook.inputs.snapshots.state import State
    from webhook.policy.policy import Policy

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(allow_dash=True, readable=False)


class Source(NamedTuple):
    """Where the cluster's state comes from."""

    snapshots: Sequence[str]
    kubeconfig: str | None
    context: str | None
    pods: bool
    as_user: str | None = None
    as_groups: Sequence[str] = ()
    # Chooses among the pools of several clusters that a file may define.
    cluster_name: str | None = None


class _Format(click.Choice[str]):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        # kubectl takes `-o=json`, which reaches us as "=json".
        return super().convert(str(value).removeprefix("="), param, ctx)


def impersonation_options(command: Command) -> Command:
    user = click.option("--as", "as_user", metavar="USER", help="Ask the cluster as this user.")
    groups = click.option(
        "--as-group",
        "as_groups",
        metavar="GROUP",
        multiple=True,
        help="And in this group. Repeatable.",
    )
    return user(groups(command))


def source_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options that choose a cluster, and passes them as one `source`."""

    @click.option(
        "--snapshot",
        "snapshots",
        type=FILE,
        metavar="FILE",
        multiple=True,
        help="Read the cluster from a snapshot, any `kubectl get -o yaml|json`, or the folder of "
        "`kubectl cluster-info dump`. Repeatable.",
    )
    @click.option("--kubeconfig", type=FILE, metavar="FILE", help="Read a live cluster with this.")
    @click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
    @click.option("--pods", is_flag=True, help="Also read a live cluster's pods.")
    @impersonation_options
    @functools.wraps(command)
    def with_source(
        *,
        snapshots: Sequence[str],
        kubeconfig: str | None,
        context: str | None,
        pods: bool,
        as_user: str | None,
        as_groups: Sequence[str],
        **rest: Any,
    ) -> Any:
        if snapshots and (kubeconfig or context):
            raise click.UsageError("give --snapshot, or --kubeconfig and --context, but not both")
        if snapshots and (as_user or as_groups):
            raise click.UsageError("--as and --as-group are for reading a live cluster")
        source = Source(
            snapshots, kubeconfig, context, pods, as_user, as_groups, rest.get("cluster_name")
        )
        return command(source=source, **rest)

    return with_source


def policy_option(*, required: bool = True, help: str = "") -> Callable[[Command], Command]:
    return click.option(
        "--policy",
        "policy_paths",
        type=FILE,
        metavar="PATH",
        required=required,
        multiple=True,
        help=f"{help or 'A policy file, or a folder of them.'} Repeatable.",
    )


def output_option(command: str) -> Callable[[Command], Command]:
    choice = _Format([name for name, commands in FORMATS.items() if command in commands])
    return click.option("-o", "--output", type=choice, default="text", help="Default: text.")


rule_option = click.option(
    "--rule", "rules", metavar="NAME", multiple=True, help="Judge by this rule only. Repeatable."
)
cluster_name_option = click.option(
    "--cluster-name",
    metavar="NAME",
    # An unset variable in a script must not turn off the rules for some clusters.
    type=lambda name: name.strip() or None,
    help="The cluster's name, for reports and a policy's `clusters`. Default: the snapshot's.",
)
all_namespaces_option = click.option(
    "-A", "--all-namespaces", is_flag=True, help="Every namespace, even with -n."
)


def namespace_option_for(help: str) -> Callable[[Command], Command]:
    # kubectl takes `-n=logs`, which reaches us as "=logs".
    return click.option(
        "-n", "--namespace", metavar="NS", type=lambda name: name.removeprefix("="), help=help
    )


namespace_option = namespace_option_for("The namespace of manifests that name none.")


def load_policy(paths: Sequence[str], rules: Sequence[str] = ()) -> "Policy":
    from webhook.policy import loading

    return narrowed(loading.load_policy(*paths), rules)


def narrowed(policy: "Policy", rules: Sequence[str]) -> "Policy":
    tell_notes(policy.warnings)
    return policy.only(rules) if rules else policy


def policy_in_cluster(policy: "Policy | None", name: str | None) -> "Policy | None":
    from webhook.policy.cluster_scope import scope_notes, scope_warnings

    if policy:
        policy = policy.in_cluster(name)
        tell_notes([*scope_warnings(policy), *scope_notes(policy)])
    return policy


def load_state(source: Source, *, events: bool = False) -> "State":
    from webhook.cli.progress import progress

    if source.snapshots:
        from webhook.inputs.snapshots.reading import read_snapshots

        with progress(f"reading {', '.join(source.snapshots)}"):
            state = read_snapshots(source.snapshots, source.cluster_name)
        tell_notes(state.warnings)
        return state

    from webhook.cluster.api import connect
    from webhook.cluster.listing import read_live

    api = connect(source.kubeconfig, source.context, source.as_user, source.as_groups)
    with progress("connecting") as say:
        return read_live(
            api,
            pods=source.pods,
            events=events,
            progress=lambda kind, count: say(f"reading {kind.plural}: {count:,}"),
        )


def load_state_if_any(source: Source) -> "State":
    """With no cluster named and none to be found, the rules that need no nodes can still run."""
    from webhook.inputs.snapshots.state import StateBuilder
    from webhook.kube.kinds import NODE

    try:
        return load_state(source)
    except NoClusterError as error:
        if source.kubeconfig or source.context or source.as_user:
            raise
        builder = StateBuilder()
        builder.unreadable[NODE] = f"no --snapshot was given, and no cluster read ({error})"
        return builder.build()


def refuse_stdin_twice(*paths: str | None) -> None:
    if paths.count("-") > 1:
        raise InputError("only one file can be `-`: standard input can be read once")
