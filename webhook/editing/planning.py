"""Which files change, and how, for some manifests to become their fixed versions."""

import difflib
import json
import os
import re
import stat
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from webhook.common.errors import InputError, Location
from webhook.editing.source_edits import source_edits
from webhook.editing.splicing import UNUSUAL, UneditableError, spliced
from webhook.inputs.files.disk import STDIN, replace_file, source_name
from webhook.inputs.files.document import FieldPath, canonical
from webhook.inputs.files.documents import Document, parse_objects, read_bytes
from webhook.inputs.manifests.manifest import Manifest
from webhook.inputs.manifests.rendered import marks_of_rendering
from webhook.inputs.manifests.source_fields import SourceField


@dataclass(frozen=True, eq=False)
class Edit:
    """A new value for a field of an object or, with an empty path, for the whole object."""

    document: Document
    path: FieldPath
    value: Any


class EditedFile(NamedTuple):
    source: str
    original: bytes
    content: bytes

    @classmethod
    def open(cls, source: str, *, to_write: bool) -> "EditedFile":
        path = Path(os.path.realpath(source))
        is_stream = source in (source_name(STDIN), "/dev/stdin") or source.startswith("/dev/fd/")
        if is_stream or not path.is_file():
            raise UneditableError("it was read from standard input or a pipe")
        # `os.access` says yes to root, whatever the mode.
        is_writable = path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)
        if to_write and not is_writable:
            raise UneditableError("the file is read-only")
        content = read_bytes(source)
        if not json.detect_encoding(content).startswith("utf-8"):
            raise UneditableError("the file is not UTF-8")
        return cls(source, content, content)

    def with_edits(self, edits: Sequence[Edit]) -> tuple["EditedFile", dict[Edit, str]]:
        """Also says why for each edit that cannot be made. The file is then of no use."""
        values = [document.value for document in parse_objects(self.original, self.source)]
        positions = defaultdict(list)
        for position, value in enumerate(values):
            positions[canonical(value)].append(position)
        # An object that is written twice gets its edits twice.
        targets = {edit: positions[canonical(edit.document.value)] for edit in edits}
        if lost := [edit for edit in edits if not targets[edit]]:
            return self, dict.fromkeys(lost, "the file has changed since it was read")
        wanted = list(values)
        for edit in edits:
            for position in targets[edit]:
                wanted[position] = _with_value(wanted[position], edit.path, edit.value)
        changes = {at: (values[at], wanted[at]) for edit in edits for at in targets[edit]}
        text, refused = spliced(self.original.decode(), changes)
        if not refused and (read_back := _values(text.encode())) != wanted:
            # If it is not clear which edit is at fault, none is made.
            pairs = enumerate(zip(read_back, wanted, strict=False))
            wrong = changes.keys() & {
                position for position, (read, meant) in pairs if read != meant
            }
            refused = dict.fromkeys(wrong or changes, UNUSUAL)
        return self._replace(content=text.encode()), {
            edit: refused[at] for edit in edits for at in targets[edit] if at in refused
        }

    def write(self) -> None:
        if read_bytes(self.source) != self.original:
            raise InputError("has changed since it was read", Location(self.source))
        replace_file(Path(self.source), [self.content])

    def diff(self) -> bytes:
        """For `git apply` or `patch -p1` in the current folder. Neither follows a link."""
        name = Path(os.path.relpath(os.path.realpath(self.source))).as_posix()
        before, after = BytesIO(self.original).readlines(), BytesIO(self.content).readlines()
        names = _in_header(f"a/{name}"), _in_header(f"b/{name}")
        return b"".join(
            line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
            for line in difflib.diff_bytes(difflib.unified_diff, before, after, *names)
        )


def _with_value(parent: Any, path: FieldPath, value: Any) -> Any:
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, int):
        return [*parent[:step], _with_value(parent[step], rest, value), *parent[step + 1 :]]
    parent = parent or {}
    return parent | {step: _with_value(parent.get(step), rest, value)}


def _values(text: bytes) -> list[Any]:
    """Empty if the text cannot be read."""
    try:
        return [document.value for document in parse_objects(text, "")]
    except InputError:
        return []


def _in_header(name: str) -> bytes:
    """As git quotes a name."""
    plain = os.fsencode(name)
    escaped = re.sub(rb'[\x00-\x1f\x7f"\\]', lambda found: b"\\%03o" % ord(found[0]), plain)
    return b'"%s"' % escaped if escaped != plain or b" " in plain else plain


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
    if owner := manifest.daemon_set.controller:
        return f"{' '.join(owner)} manages it, and would undo an edit; give its file in --source"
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
