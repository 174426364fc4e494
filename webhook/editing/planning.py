"""Which files change, and how, for some manifests to become their fixed versions."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from webhook.common.errors import InputError
from webhook.editing.files import Edit, EditedFile
from webhook.editing.source_edits import source_edits
from webhook.editing.splicing import UneditableError
from webhook.inputs.manifests.manifest import Manifest
from webhook.inputs.manifests.rendered import marks_of_rendering
from webhook.inputs.manifests.source_fields import SourceField


class Plan(NamedTuple):
    # By real path. They are of no use if anything was refused.
    files: Mapping[str, EditedFile]
    # These two go by the manifest's index.
    edits: Mapping[int, Sequence[Edit]]
    refusals: Mapping[int, str]


def plan_for(
    manifests: Sequence[Manifest],
    fixed: Mapping[int, Manifest],
    open_file: Callable[[str], EditedFile],
) -> Plan:
    edits, refusals = {}, {}
    # The new value that each manifest needs its source fields to have.
    wanted: dict[SourceField, dict[int, Any]] = defaultdict(dict)
    for index, manifest in fixed.items():
        written, value = manifests[index], manifest.document.value
        found = source_edits(written, value)
        if why := "; ".join(found.obstacles) if found else _why_not_in_place(written):
            refusals[index] = why
        elif found:
            edits[index] = [
                Edit(field.document, field.path, new) for field, new in found.edits.values()
            ]
            for field, new in found.edits.values():
                wanted[field][index] = new
        else:
            edits[index] = [Edit(written.document, (), value)]
    refusals |= _shared_sources(manifests, wanted)

    by_file: dict[str, dict[Edit, int]] = defaultdict(dict)
    for index in sorted(edits.keys() - refusals.keys()):
        for edit in edits[index]:
            by_file[os.path.realpath(edit.document.source)][edit] = index
    files = {}
    for path, owners in by_file.items():
        try:
            file = open_file(next(iter(owners)).document.source)
            files[path], refused = file.with_edits([*owners])
        except (UneditableError, InputError) as error:
            refused = dict.fromkeys(owners, str(error))
        refusals |= {owners[edit]: why for edit, why in refused.items()}
    return Plan(files, edits, refusals)


def _why_not_in_place(manifest: Manifest) -> str:
    helm, kustomize = marks_of_rendering(manifest.document)
    if kustomize:
        return "kustomize built it; give the base and the patches in --source"
    if helm:
        return (
            "Helm rendered it; give the values in --source, or put the fix into them yourself: "
            "a list must be given whole, and a key is removed with null"
        )
    return ""


def _shared_sources(
    manifests: Sequence[Manifest], wanted: Mapping[SourceField, Mapping[int, Any]]
) -> dict[int, str]:
    """An edit would reach every DaemonSet that its field may feed, so they must all need it."""
    refusals = {}
    for index, manifest in enumerate(manifests):
        for field in (field for fields in manifest.source_fields.values() for field in fields):
            values = wanted.get(field, {})
            for other in (other for other, value in values.items() if value != values.get(index)):
                refusals[other] = f"{field} may also be the source of {manifest.daemon_set}"
    return refusals
