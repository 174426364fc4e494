"""`--source`: the fields that a rendered DaemonSet's placement came from, found by their content.

A field fits if its name says what it is, as `agents.tolerations` does, and the rendered value is
its content, or that and what the chart adds.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os.path import realpath
from typing import Any

from webhook.common.errors import Location
from webhook.inputs.files.document import Document, FieldPath, dotted, members
from webhook.kube.raw import field_at, without_empty

POD_SPEC = ("spec", "template", "spec")
# What a fix may change, each with its path in the pod's spec.
PLACEMENT = {
    "tolerations": ("tolerations",),
    "nodeSelector": ("nodeSelector",),
    "nodeAffinity": ("affinity", "nodeAffinity"),
    "priorityClassName": ("priorityClassName",),
}
_OTHER_WORKLOADS = ("CronJob", "Deployment", "Job", "Pod", "ReplicaSet", "StatefulSet")


@dataclass(frozen=True, eq=False)
class SourceField:
    # The whole object that has it.
    document: Document
    path: FieldPath
    # The mapping in which it stands, with the other settings of the same workload.
    parent: FieldPath

    @property
    def value(self) -> Any:
        return self.document.child(*self.path).value

    @property
    def location(self) -> Location:
        return self.document.locate(*self.path)

    def __str__(self) -> str:
        return f"{dotted(self.path)} ({self.location})"


# By the keys of PLACEMENT. Only a field that fits alone is known to be the source.
Fits = Mapping[str, Sequence[SourceField]]


class SourceFields:
    def __init__(self, documents: Iterable[Document] = ()) -> None:
        self._fields: dict[str, list[tuple[SourceField, Any]]] = defaultdict(list)
        for document in documents:
            if field_at(document.value, "kind") not in _OTHER_WORKLOADS:
                for name, field in _fields_in(document):
                    self._fields[name].append((field, content_of(name, field.value)))

    def fitting(self, rendered: Document) -> Fits:
        pod = field_at(rendered.value, *POD_SPEC)
        fits, empty = {}, []
        for name, path in PLACEMENT.items():
            value = content_of(name, field_at(pod, *path))
            fields = [pair for pair in self._fields[name] if _may_render(pair[0], rendered)]
            equal = [field for field, content in fields if content and content == value]
            # Prefer a kustomize base of this name: another chart's values may be equal by chance.
            bases = [field for field in equal if _is_daemon_set(field.document)]
            fits[name] = (
                bases
                or equal
                or [field for field, content in fields if _is_part(name, content, value)]
            )
            if not fits[name]:
                empty += [(name, field) for field, content in fields if not content]
        # An empty field fits if one beside it does, or if the pod's image is named beside it.
        known = {
            (id(found[0].document), found[0].parent) for found in fits.values() if len(found) == 1
        }
        for name, field in empty:
            if (id(field.document), field.parent) in known or _is_for(field, pod):
                fits[name].append(field)
        # A manifest that is among the sources, and fits only itself, was not rendered.
        return {
            name: found
            for name, found in fits.items()
            if any(not _is_same(field.document, rendered) for field in found)
        }


def content_of(name: str, value: Any) -> Any:
    """A selector's empty value means something. Elsewhere a renderer may drop one."""
    return value if name == "nodeSelector" else without_empty(value)


def _is_same(first: Document, second: Document) -> bool:
    return first.value == second.value and realpath(first.source) == realpath(second.source)


def located_in_sources(rendered: Document, fits: Fits) -> Document:
    """The document, with the locations of its placement in the fields that it came from."""

    def locate(path: FieldPath) -> Location:
        for name, fields in fits.items():
            prefix = (*POD_SPEC, *PLACEMENT[name])
            if len(fields) == 1 and path[: len(prefix)] == prefix and fields[0].value:
                written, inner = fields[0].document.child(*fields[0].path), path[len(prefix) :]
                if inner and isinstance(written.value, list):
                    # The chart may put its own entries first.
                    entry = rendered.child(*prefix, inner[0]).value
                    is_written = entry in written.value
                    inner = (written.value.index(entry), *inner[1:]) if is_written else ()
                return written.locate(*inner)
            if len(fields) == 1 and path in (prefix, prefix[: len(POD_SPEC) + 1]):
                return fields[0].location
        return rendered.locate(*path)

    return rendered.located_by(locate) if fits else rendered


def _fields_in(document: Document) -> Iterator[tuple[str, SourceField]]:
    if _is_daemon_set(document):
        # A base or a patch. What it lacks can be added.
        for name, path in PLACEMENT.items():
            yield name, SourceField(document, (*POD_SPEC, *path), POD_SPEC)
        return
    pending: list[tuple[FieldPath, Any]] = [((), document.value)]
    while pending:
        parent, value = pending.pop()
        for key, child in members(value):
            # An operation of a JSON Patch names its field in `path`.
            word = str(value.get("path")) if key == "value" else str(key)
            word = word.lower().replace("_", "")
            if names := [name for name in PLACEMENT if word.endswith(name.lower())]:
                yield names[0], SourceField(document, (*parent, key), parent)
            elif word.endswith("affinity") and "pod" not in word:
                yield "nodeAffinity", SourceField(document, (*parent, key, "nodeAffinity"), parent)
            else:
                pending.append(((*parent, key), child))


def _is_daemon_set(document: Document) -> bool:
    """Some charts' values say `kind: DaemonSet` too."""
    return field_at(document.value, "kind") == "DaemonSet" and "spec" in document.value


def _may_render(field: SourceField, rendered: Document) -> bool:
    """An overlay may give the name a prefix and a suffix."""
    name, rendered_name = (
        str(field_at(document.value, "metadata", "name")) for document in (field.document, rendered)
    )
    return not _is_daemon_set(field.document) or name in rendered_name


def _is_part(name: str, content: Any, rendered: Any) -> bool:
    if name == "tolerations" and isinstance(content, list) and isinstance(rendered, list):
        starts = range(len(rendered) if content else 0)
        return any(rendered[start : start + len(content)] == content for start in starts)
    if name == "nodeSelector" and isinstance(content, dict) and isinstance(rendered, dict):
        return bool(content) and all(rendered.get(key) == value for key, value in content.items())
    return False


def _is_for(field: SourceField, pod: Any) -> bool:
    """Whether the image of one of the pod's containers is named beside the field."""
    settings = field.document.child(*field.parent)
    image = settings.child("image", "repository").value or settings.child("image").value
    image = image or settings.child("containers", 0, "image").value
    containers = field_at(pod, "containers")
    if not (image and isinstance(image, str) and isinstance(containers, list)):
        return False
    return any(image in str(field_at(container, "image")) for container in containers)
