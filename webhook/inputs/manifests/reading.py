"""What someone is about to apply, gathered from files and folders."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from webhook.common.errors import InputError
from webhook.inputs.cloud_pools import cloud_pools_in
from webhook.inputs.files.disk import STDIN, files_under, is_excluded
from webhook.inputs.files.documents import Document, parse_objects, read_bytes, read_objects
from webhook.inputs.files.validation import wrong_type
from webhook.inputs.manifests.manifest import Manifest, manifest_from
from webhook.inputs.manifests.releases import Releases
from webhook.inputs.manifests.rendered import Sources, marks_of_rendering
from webhook.inputs.manifests.source_fields import SourceFields, located_in_sources
from webhook.inputs.manifests.unrendered import NOT_RENDERED, Unrendered
from webhook.inputs.objects import kind_of, model_from, refuse_lost_values
from webhook.inputs.snapshots.format import is_snapshot
from webhook.kube import kinds
from webhook.placement.notes import Note

_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class ManifestSet:
    daemon_sets: list[Manifest] = field(default_factory=list)
    # The objects beside them that change where their pods can run.
    companions: list[Document] = field(default_factory=list)
    # The pools as they are before a Terraform plan. One that is no companion is being deleted.
    replaced: list[Document] = field(default_factory=list)
    # One bad file or DaemonSet does not hide the others. A caller must report these.
    errors: list[InputError] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    releases: Releases = field(default_factory=Releases)
    source_fields: SourceFields = field(default_factory=SourceFields)


class _File(NamedTuple):
    path: str
    is_named: bool = False
    is_in_folder: bool = False


def read_manifests(
    paths: Sequence[str],
    namespace: str | None,
    other_inputs: Sequence[str] = (),
    exclude: Sequence[str] = (),
    source_paths: Sequence[str] = (),
) -> ManifestSet:
    """Files, folders or `-`. The namespace is for the objects that name none.

    Inside a folder, snapshots and the `other_inputs` (`--old`, `--snapshot`) are passed over.
    """
    fields = SourceFields(_source_documents(_files_in(source_paths, other_inputs, exclude, [])))
    found, sources = ManifestSet(source_fields=fields), Sources()
    files = _files_in(paths, other_inputs, exclude, found.errors)
    unrendered = Unrendered([file.path for file in files if file.is_in_folder], exclude)
    for path, is_named, _ in files:
        with _collecting(found.errors):
            documents = _in_named_file(path) if is_named else _in_folder(path, unrendered)
            _collect_all(map(sources.traced, documents), namespace, found)
    found.warnings.extend(unrendered.notes())
    return found


def _files_in(
    paths: Sequence[str],
    other_inputs: Sequence[str],
    exclude: Sequence[str],
    errors: list[InputError],
) -> list[_File]:
    """Each once, however many of the paths lead to it."""
    others = [_real(other) for other in other_inputs if other != STDIN]
    files: dict[Path, _File] = {}
    for path in paths:
        left_out = [other for other in others if _real(path) in other.parents]
        for name in manifest_files(path, errors, exclude):
            real = _real(name)
            file = files.get(real, _File(name))
            if name == path:
                files[real] = file._replace(is_named=True)
            elif not any(map(real.is_relative_to, left_out)):
                files[real] = file._replace(is_in_folder=True)
    return list(files.values())


def _real(path: str) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises for a loop of links.


def _source_documents(files: Sequence[_File]) -> Iterator[Document]:
    """Templates, snapshots and what has been rendered are no sources of values."""
    for file in files:
        lists: list[Document] = []
        try:
            documents = list(read_objects(file.path, lists.append))
        except InputError:
            if file.is_named:
                raise
            continue
        if not (lists and is_snapshot(lists[0])):
            yield from (found for found in documents if not any(marks_of_rendering(found)))


def _in_named_file(path: str) -> Iterator[Document]:
    """A renderer may print plain text beside its manifests. Text alone is an error."""
    text, has_objects = None, False
    for document in read_objects(path):
        if isinstance(document.value, str):
            text = text or document
        else:
            has_objects = True
        yield document
    if text and not has_objects:
        raise text.error("expected Kubernetes objects or pools, found only plain text")


def _in_folder(file: str, unrendered: Unrendered) -> Iterator[Document]:
    """A repository also holds templates, snapshots, and files that are none of our business."""
    data, lists = read_bytes(file), list[Document]()
    if unrendered.takes(file, data):
        return
    try:
        for document in parse_objects(data, file, lists.append):
            if lists and is_snapshot(lists[0]):
                return
            unrendered.add_if_it_patches(document)
            yield document
    except InputError:
        if not unrendered.excuses(file, data):
            raise


def as_change_from(old: ManifestSet | None, new: ManifestSet) -> ManifestSet:
    """`new`, with the warnings of both, and an error if a part of the change was not rendered."""
    warnings = [*new.warnings]
    if old:
        warnings += new.releases.not_rendered(old.releases)
        warnings += (note for note in old.warnings if note.code != NOT_RENDERED)
    errors = [*new.errors]
    if any(note.code == NOT_RENDERED for note in warnings):
        errors.append(InputError("not everything was judged: some input must be rendered first"))
    return replace(new, warnings=warnings, errors=errors)


def parse_manifests(data: bytes, source: str, namespace: str | None) -> ManifestSet:
    found = ManifestSet()
    _collect_all(map(Sources().traced, parse_objects(data, source)), namespace, found)
    return found


@contextmanager
def _collecting(errors: list[InputError]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        errors.append(error)


def _collect_all(documents: Iterator[Document], namespace: str | None, found: ManifestSet) -> None:
    for document in documents:
        with _collecting(found.errors):
            _collect(document, namespace, found)


def _collect(document: Document, namespace: str | None, found: ManifestSet) -> None:
    # A // comment or a no-break space can turn a whole manifest into one valid YAML string.
    if isinstance(document.value, str) and re.search(r"kind\W{1,5}DaemonSet", document.value):
        raise wrong_type("a DaemonSet", document)
    if defined := cloud_pools_in(document, may_be_values=True):
        refuse_lost_values(document, is_read=bool(defined.pools))
        found.companions.extend(defined.pools)
        found.replaced.extend(defined.replaced)
        found.warnings.extend(defined.notes)
    if defined or _is_chart_values(document.value):
        return
    found.releases.add(document)
    kind = kinds.DAEMON_SET if _lacks_only_its_kind(document.value) else kind_of(document)
    refuse_lost_values(document, is_read=kind is kinds.DAEMON_SET or bool(kind and kind.companion))
    if kind is kinds.DAEMON_SET:
        fits = found.source_fields.fitting(document)
        manifest = manifest_from(located_in_sources(document, fits), namespace)
        found.daemon_sets.append(replace(manifest, source_fields=fits))
    elif kind and kind.companion:
        if "namespace" in kind.model.model_fields:
            document = _in_namespace(document, namespace or "default")
        if not kind.optional:
            model_from(kind, document)
        found.companions.append(document)


def _is_chart_values(value: Any) -> bool:
    """Some charts' values say `kind: DaemonSet`. A real object has one of these keys too."""
    return isinstance(value, dict) and value.keys().isdisjoint(("apiVersion", "metadata", "spec"))


def _lacks_only_its_kind(value: Any) -> bool:
    return (
        isinstance(value, dict) and value.get("apiVersion") == "apps/v1" and not value.get("kind")
    )


def _in_namespace(document: Document, namespace: str) -> Document:
    metadata = document.value.get("metadata")
    if not isinstance(metadata, dict) or metadata.get("namespace"):
        return document
    return document.with_value(document.value | {"metadata": metadata | {"namespace": namespace}})


def manifest_files(path: str, errors: list[InputError], exclude: Sequence[str] = ()) -> list[str]:
    if path == STDIN:
        return [path]
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for some names)
        return [] if is_excluded(Path(path), exclude) else [path]
    files = files_under(path, errors, exclude)
    return [str(file) for file in files if file.suffix.lower() in _SUFFIXES]
