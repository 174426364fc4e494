"""The pre-commit hook: `check`, on those of a commit's YAML files that are manifests.

The others may use tags, templates or duplicate keys, which are no concern of ours.
"""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from webhook.cli import check
from webhook.cli.output import tell_error
from webhook.common.errors import InputError
from webhook.inputs.files.encoding import decode, read_bytes

# DaemonSets, and the kinds that change where their pods can run.
_KIND = re.compile(
    r"""\bkind["']?\s*:\s*["']?(daemonset|namespace|(runtime|priority)class|limitrange)\b""",
    re.IGNORECASE,
)


def run(arguments: Sequence[str]) -> None:
    with check.command.make_context("daemonguard", ["--allow-empty", *arguments]) as context:
        given = context.params
        inputs = {Path(path).resolve() for path in (*given["snapshots"], *given["old_paths"])}
        given["manifests"] = [
            path
            for path in given["manifests"]
            if Path(path).resolve() not in inputs and _KIND.search(decode(read_bytes(path), path))
        ]
        check.command.invoke(context)


if __name__ == "__main__":
    try:
        run(sys.argv[1:])
    except click.ClickException as misuse:
        misuse.show()
        sys.exit(misuse.exit_code)
    except InputError as error:
        tell_error(error)
        sys.exit(2)
