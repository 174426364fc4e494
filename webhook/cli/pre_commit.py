"""The pre-commit hook: `check`, on those of a commit's YAML files that are manifests.

The others may use tags, templates or duplicate keys, which are no concern of ours.
"""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from webhook.__main__ import run


def _naming(kinds: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"""\bkind["']?\s*:\s*["']?({"|".join(kinds)})\b""", re.IGNORECASE)


def _command() -> Callable[..., object]:
    """The imports are here so that `run` handles a fault or a Ctrl-C during them."""
    import click

    from webhook.cli import check
    from webhook.cli.main import Command
    from webhook.inputs.files.encoding import decode, read_bytes
    from webhook.inputs.manifests.reading import read_manifests
    from webhook.kube import kinds

    read = [kind for kind in kinds.ALL if kind.companion or kind is kinds.DAEMON_SET]
    needed = _naming(kind.name for kind in read if not kind.optional)
    helpful = _naming(kind.name for kind in read if kind.optional)

    def is_relevant(path: str) -> bool:
        text = decode(read_bytes(path), path)
        if needed.search(text):
            return True
        # A chart's template of a ServiceAccount must not stop a commit.
        return bool(helpful.search(text)) and not read_manifests([path], None).errors

    @click.command(cls=Command, params=list(check.command.params))
    @click.pass_context
    def hook(context: click.Context, /, **given: Any) -> None:
        if given["prune"]:
            raise click.UsageError(
                "--prune needs every manifest, and a hook gets only changed files"
            )
        snapshots = [*given["snapshots"], *(it.partition("=")[2] for it in given["clusters"])]
        inputs = {Path(path).resolve() for path in (*snapshots, *given["old_paths"])}
        given["manifests"] = [
            path
            for path in given["manifests"]
            if Path(path).resolve() not in inputs and is_relevant(path)
        ]
        context.invoke(check.command, **given | {"allow_empty": True})

    return hook


if __name__ == "__main__":
    run(_command)
