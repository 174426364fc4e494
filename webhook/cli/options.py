"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from webhook.common.errors import InputError
from webhook.report.formats import FORMATS

Command = TypeVar("Command", bound=Callable[..., Any])


def claimed(path: str) -> str:
    """Every input path goes through here, so that a second `-` is refused."""
    if path == "-":
        shared = click.get_current_context().meta
        if shared.get("reads stdin"):
            raise InputError("only one file can be `-`: standard input can be read once")
        shared["reads stdin"] = True
    return path


class _Input(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(claimed(value), param, ctx)


class _Format(click.Choice[str]):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        # kubectl takes `-o=json`, which reaches us as "=json".
        return super().convert(str(value).removeprefix("="), param, ctx)


# A file or folder to read, or `-`.
FILE = _Input(allow_dash=True, readable=False)


def policy_option(help: str) -> Callable[[Command], Command]:
    return click.option(
        "--policy",
        "policy_paths",
        type=FILE,
        metavar="PATH",
        multiple=True,
        help=f"{help} Repeatable.",
    )


def output_option(command: str) -> Callable[[Command], Command]:
    choice = _Format([name for name, commands in FORMATS.items() if command in commands])
    return click.option("-o", "--output", type=choice, default="text", help="Default: text.")


def namespace_option_for(help: str) -> Callable[[Command], Command]:
    # kubectl takes `-n=logs`, which reaches us as "=logs".
    return click.option(
        "-n", "--namespace", metavar="NS", type=lambda name: name.removeprefix("="), help=help
    )


namespace_option = namespace_option_for("The namespace of manifests that name none.")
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
kubeconfig_option = click.option(
    "--kubeconfig", type=FILE, metavar="FILE", help="Read a live cluster with this."
)
context_option = click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
as_user_option = click.option(
    "--as", "as_user", metavar="USER", help="Ask the cluster as this user."
)
as_group_option = click.option(
    "--as-group", "as_groups", metavar="GROUP", multiple=True, help="And in this group. Repeatable."
)
