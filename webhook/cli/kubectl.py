"""The kubectl plugin: the same commands under another name, and their completion."""

import sys

from webhook.__main__ import run

PLUGIN_NAME = "kubectl daemonguard"
# What kubectl's shell script is to do if there is no candidate, as in cobra.
_OFFER_FILES, _OFFER_NOTHING = ":0", ":4"


def plugin() -> None:
    run(name=PLUGIN_NAME)


def complete() -> None:
    """kubectl passes the words after the plugin's name. The last is the one being typed."""
    from click.shell_completion import ShellComplete

    from webhook.cli.main import main

    *words, typed = sys.argv[1:] or [""]
    items = ShellComplete(main, {}, PLUGIN_NAME, "").get_completions(words, typed)
    candidates = [item.value for item in items if item.type == "plain"]
    print(*candidates, _OFFER_FILES if len(candidates) < len(items) else _OFFER_NOTHING, sep="\n")
