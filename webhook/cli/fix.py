"""`check --fix` and `check --diff`."""

import sys
from typing import TYPE_CHECKING

import click

from webhook.cli.output import tell_error

if TYPE_CHECKING:
    from webhook.editing.fixing import Fixing, Judge
    from webhook.inputs.manifests.reading import ManifestSet

fix_option = click.option(
    "--fix", is_flag=True, help="Write the verified fixes into the files, and judge those."
)
diff_option = click.option(
    "--diff", is_flag=True, help="Print what --fix would write as a diff, and the report to stderr."
)


def fix_files(
    manifests: "ManifestSet", namespace: str | None, judge: "Judge", *, write: bool
) -> "Fixing":
    """Writes the fixes, or else prints their diff."""
    from webhook.editing.fixing import Fixing

    fixing = Fixing(manifests, namespace, judge, to_write=write)
    if write:
        fixing.write()
        for note in (note for notes in fixing.fixed.values() for note in notes):
            tell_error(note, "fixed")
    else:
        sys.stdout.buffer.writelines(file.diff() for file in fixing.files.values())
        sys.stdout.flush()
    return fixing
