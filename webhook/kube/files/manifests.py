"""The DaemonSets that someone is about to apply, read as the API server would take them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.defaults import stored_spec, without_nulls
from webhook.kube.errors import InputError, Location
from webhook.kube.files.daemonset_rules import check_rules
from webhook.kube.files.documents import Document, read_objects, validated
from webhook.kube.files.encoding import STDIN
from webhook.kube.files.field import Field
from webhook.kube.files.identity import kind_of
from webhook.kube.files.shape import check_shape
from webhook.kube.files.validation import described, wrong_type
from webhook.kube.revision import Revision

_SUFFIXES = (".yaml", ".yml", ".json")
_COMPANIONS = (kinds.NAMESPACE, kinds.RUNTIME_CLASS, kinds.PRIORITY_CLASS, kinds.LIMIT_RANGE)
_REMOVED_VERSIONS = ("extensions/v1beta1", "apps/v1beta1", "apps/v1beta2")


@dataclass(frozen=True)
class Manifest:
    daemon_set: DaemonSet
    # As it was written, with no defaults.
    document: Document
    revision: Revision


@dataclass(frozen=True)
class ManifestSet:
    daemon_sets: list[Manifest] = field(default_factory=list)
    # The objects beside them that change where their pods can run.
    companions: list[Document] = field(default_factory=list)


def read_manifests(paths: Sequence[str], namespace: str | None) -> ManifestSet:
    """Files, folders or `-`. The namespace is for the objects that name none."""
    namespace = namespace or "default"
    found = ManifestSet()
    for path in paths:
        for file in _files(path):
            for document in read_objects(file):
                kind = kind_of(document)
                if kind is kinds.DAEMON_SET or _lacks_only_its_kind(document.value):
                    found.daemon_sets.append(manifest_from(document, namespace))
                elif kind is kinds.LIMIT_RANGE:
                    found.companions.append(_in_namespace(document, namespace))
                elif kind in _COMPANIONS:
                    found.companions.append(document)
    return found


def manifest_from(document: Document, namespace: str = "default") -> Manifest:
    """Raises InputError for what the API server would refuse in the parts that we read."""
    _check_type(document)
    check_shape(document)
    metadata = without_nulls(document.value.get("metadata") or {})
    metadata["namespace"] = metadata.get("namespace") or namespace
    if not metadata.get("name"):
        # The server ends a generated name with five random characters.
        metadata["name"] = (
            metadata["generateName"] + "xxxxx" if metadata.get("generateName") else None
        )
    stored = {"metadata": metadata, "spec": stored_spec(document.value.get("spec"))}
    check_rules(Field(stored, document))
    daemon_set = validated(DaemonSet, document.with_value(stored))
    return Manifest(daemon_set, document, Revision.of(stored["spec"]))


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


def _lacks_only_its_kind(value: Any) -> bool:
    return (
        isinstance(value, dict) and value.get("apiVersion") == "apps/v1" and not value.get("kind")
    )


def _in_namespace(document: Document, namespace: str) -> Document:
    metadata = document.value.get("metadata")
    if not isinstance(metadata, dict) or metadata.get("namespace"):
        return document
    return document.with_value(document.value | {"metadata": metadata | {"namespace": namespace}})


def _files(path: str) -> Iterator[str]:
    if path == STDIN or not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for some names)
        yield path
        return
    found = []
    for folder, subfolders, names in os.walk(path, onerror=_refuse_folder):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        found += [
            Path(folder, name)
            for name in names
            if name.lower().endswith(_SUFFIXES) and not name.startswith(".")
        ]
    yield from map(str, sorted(found))


def _refuse_folder(error: OSError) -> NoReturn:
    raise InputError(f"cannot be read: {error.strerror}", Location(error.filename))
