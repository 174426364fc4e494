"""The pre-commit hook: `check`, on those of a commit's YAML files that are manifests.

The others may use tags, templates or duplicate keys, which are no concern of ours.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from webhook.__main__ import run


def _command() -> Callable[..., object]:
    """The imports are here so that `run` handles a fault or a Ctrl-C during them."""
    import click

    from webhook.cli import check
    from webhook.cli.main import Command
    from webhook.cli.output import tell_notes
    from webhook.common.errors import Location
    from webhook.inputs.files.disk import read_bytes
    from webhook.inputs.manifests.reading import read_manifests
    from webhook.inputs.manifests.unrendered import (
        NOT_RENDERED,
        is_kustomize_patch,
        may_hold_our_kinds,
    )
    from webhook.placement.notes import Note

    def is_relevant(path: str) -> bool:
        if is_kustomize_patch(path):
            tell_notes(
                [Note(NOT_RENDERED, "not judged: a kustomize patch", location=Location(path))]
            )
            return False
        return may_hold_our_kinds(read_bytes(path)) or not read_manifests([path], None).errors

    @click.command(cls=Command, params=list(check.command.params))
    @click.pass_context
    def hook(context: click.Context, /, **given: Any) -> None:
        if given["prune"]:
            raise click.UsageError(
                "--prune needs every manifest, and a hook gets only changed files"
            )
        snapshots = [*given["snapshots"], *(named.partition("=")[2] for named in given["clusters"])]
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
