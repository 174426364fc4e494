"""The kubectl plugin: the same commands under another name, and their completion."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from webhook.__main__ import run

if TYPE_CHECKING:
    from webhook.cli.options import Source

PLUGIN_NAME = "kubectl daemonguard"
# What kubectl's shell script is to do if there is no candidate, as in cobra.
_OFFER_FILES, _OFFER_NOTHING = ":0", ":4"


def plugin() -> None:
    run(name=PLUGIN_NAME)


def context_namespace(source: "Source", *others: "Source") -> str | None:
    """For the plugin and one live cluster: where `kubectl apply` would put a manifest."""
    import click

    from webhook.common.errors import InputError

    is_plugin = click.get_current_context().find_root().info_name == PLUGIN_NAME
    if not is_plugin or source.snapshots or others:
        return None
    from webhook.cluster.kubeconfig import find_kubeconfigs, read_context

    with suppress(InputError):  # It is told when the cluster is read.
        if files := find_kubeconfigs(source.kubeconfig):
            return read_context(files, source.context).namespace
    return None


def complete() -> None:
    """kubectl passes the words after the plugin's name. The last is the one being typed."""
    from click.shell_completion import ShellComplete

    from webhook.cli.main import main

    *words, typed = sys.argv[1:] or [""]
    items = ShellComplete(main, {}, PLUGIN_NAME, "").get_completions(words, typed)
    candidates = [item.value for item in items if item.type == "plain"]
    print(*candidates, _OFFER_FILES if len(candidates) < len(items) else _OFFER_NOTHING, sep="\n")
