"""The DaemonSets that someone is about to apply, read as the API server would take them."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

from webhook.common.errors import InputError
from webhook.inputs.cloud_pools import cloud_pools_in
from webhook.inputs.files.documents import (
    Document,
    parse_objects,
    read_objects,
    validated,
)
from webhook.inputs.files.encoding import STDIN
from webhook.inputs.files.folders import files_under
from webhook.inputs.files.validation import described, wrong_type
from webhook.inputs.identity import kind_of, refuse_lost_values
from webhook.inputs.manifests.daemonset_rules import check_rules
from webhook.inputs.manifests.field import Field
from webhook.inputs.manifests.rendered import Sources
from webhook.inputs.manifests.resource_rules import check_pod_level_resources
from webhook.inputs.manifests.shape import check_shape
from webhook.inputs.snapshots.format import is_snapshot
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.defaults import stored_spec, without_nulls
from webhook.kube.raw import Json
from webhook.kube.revision import Revision
from webhook.kube.template_size import too_large
from webhook.placement.notes import Note

_SUFFIXES = (".yaml", ".yml", ".json")
_REMOVED_VERSIONS = ("extensions/v1beta1", "apps/v1beta1", "apps/v1beta2")


@dataclass(frozen=True)
class Manifest:
    daemon_set: DaemonSet
    # As it was written, with no defaults.
    document: Document
    revision: Revision
    # As the API server would store it.
    spec: Json

    @cached_property
    def is_too_large(self) -> bool:
        return too_large({"spec": self.spec})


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


def read_manifests(
    paths: Sequence[str], namespace: str | None, other_inputs: Sequence[str] = ()
) -> ManifestSet:
    """Files, folders or `-`. The namespace is for the objects that name none.

    Inside a folder, snapshots and the `other_inputs` are passed over: they tell of the past.
    """
    found, sources = ManifestSet(), Sources()
    others = [Path(os.path.realpath(each)) for each in other_inputs if each != STDIN]
    for path in paths:
        inside = [each for each in others if Path(os.path.realpath(path)) in each.parents]
        for file in manifest_files(path, found.errors):
            if not any(map(Path(os.path.realpath(file)).is_relative_to, inside)):
                with _collecting(found.errors):
                    objects = read_objects(file) if file == path else _unless_snapshot(file)
                    _collect_all(map(sources.traced, objects), namespace, found)
    return found


def _unless_snapshot(file: str) -> Iterator[Document]:
    lists: list[bool] = []
    objects = read_objects(file, lambda fields: lists.append(is_snapshot(fields)))
    return takewhile(lambda _: not (lists and lists[0]), objects)


def parse_manifests(data: bytes, source: str, namespace: str | None) -> ManifestSet:
    found = ManifestSet()
    _collect_all(map(Sources().traced, parse_objects(data, source)), namespace, found)
    return found


def manifest_from(document: Document, namespace: str = "default") -> Manifest:
    """Raises InputError for what the API server would refuse in the parts that we read."""
    _check_type(document)
    check_shape(document)
    metadata = without_nulls(document.value.get("metadata") or {})
    metadata.pop("deletionTimestamp", None)  # The API server drops it from a new object.
    metadata["namespace"] = metadata.get("namespace") or namespace
    if not metadata.get("name"):
        # The server ends a generated name with five random characters.
        metadata["name"] = (
            metadata["generateName"] + "xxxxx" if metadata.get("generateName") else None
        )
    stored = {"metadata": metadata, "spec": stored_spec(document.value.get("spec"))}
    # `kubectl get` prints a status, and generators print an empty one that means nothing.
    if metadata.get("uid") or any(_status(document).values()):
        stored["status"] = _status(document)
    check_rules(Field(stored, document))
    daemon_set = validated(DaemonSet, document.with_value(stored))
    check_pod_level_resources(Field(stored, document)["spec"]["template"]["spec"], daemon_set.pod)
    return Manifest(daemon_set, document, Revision.of(stored["spec"]), stored["spec"])


@contextmanager
def _collecting(errors: list[InputError]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        errors.append(error)


def _collect_all(documents: Iterator[Document], namespace: str | None, found: ManifestSet) -> None:
    for document in documents:
        with _collecting(found.errors):
            _collect(document, namespace or "default", found)


def _collect(document: Document, namespace: str, found: ManifestSet) -> None:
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
    kind = kinds.DAEMON_SET if _lacks_only_its_kind(document.value) else kind_of(document)
    refuse_lost_values(document, is_read=kind is kinds.DAEMON_SET or bool(kind and kind.companion))
    if kind is kinds.DAEMON_SET:
        found.daemon_sets.append(manifest_from(document, namespace))
    elif kind and kind.companion:
        if "namespace" in kind.model.model_fields:
            document = _in_namespace(document, namespace)
        if not kind.optional:
            validated(kind.model, document.with_value(without_nulls(document.value)))
        found.companions.append(document)


def _check_type(document: Document) -> None:
    if not isinstance(document.value, dict):
        raise wrong_type("a DaemonSet", document)
    version = document.value.get("apiVersion")
    if version in _REMOVED_VERSIONS:
        raise document.error(
            f"{version} DaemonSets were removed in Kubernetes 1.16; "
            "use apps/v1, which also requires spec.selector",
            "apiVersion",
        )
    for name, expected in (("kind", "DaemonSet"), ("apiVersion", kinds.DAEMON_SET.api_version)):
        if name not in document.value:
            raise document.error(f"missing; write `{name}: {expected}`", name)
        if document.value[name] != expected:
            found = described(document.value[name])
            raise document.error(f"expected {expected}, found {found}", name)


def _status(document: Document) -> dict[str, Any]:
    status = without_nulls(document.value.get("status"))
    return status if isinstance(status, dict) else {}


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


def manifest_files(path: str, errors: list[InputError]) -> list[str]:
    if path == STDIN or not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for some names)
        return [path]
    return [str(file) for file in files_under(path, errors) if file.suffix.lower() in _SUFFIXES]
