"""`check --fix` and `check --diff`."""

import sys
from typing import TYPE_CHECKING

import click

from webhook.cli.output import tell, tell_notes

if TYPE_CHECKING:
    from webhook.editing.fixing import Judge
    from webhook.inputs.manifests.reading import ManifestSet

fix_option = click.option(
    "--fix", is_flag=True, help="Write the verified fixes into the files, and judge those."
)
diff_option = click.option(
    "--diff", is_flag=True, help="Print what --fix would write as a diff, and the report to stderr."
)


def fix_files(
    manifests: "ManifestSet", namespace: str | None, judge: "Judge", *, write: bool
) -> "ManifestSet":
    """Writes the fixes, or else prints their diff. Gives the manifests as they then are."""
    from webhook.editing.fixing import Fixing

    fixing = Fixing(manifests, namespace, judge, to_write=write)
    refusals = list(fixing.refusals())
    if write:
        for note in fixing.write():
            tell(f"{note.location}: fixed: {note.message}")
    else:
        sys.stdout.buffer.writelines(file.diff() for file in fixing.plan.files.values())
        sys.stdout.flush()
    tell_notes(refusals)
    return fixing.manifests
