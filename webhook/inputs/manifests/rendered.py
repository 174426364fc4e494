"""The file that a manifest was rendered from, by Helm's comment or kustomize's annotation.

Neither gives a path from the working folder: Helm starts with the chart's name, and kustomize at
the folder that it built. So the charts and kustomizations below the working folder are searched.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from webhook.common.errors import InputError, Location
from webhook.common.memo import lazy
from webhook.inputs.files.document import Document, FieldPath
from webhook.inputs.files.documents import parse_documents, read_objects
from webhook.kube.raw import field_at, items_at

_HELM_SOURCE = re.compile(r"(?<![^\r\n])# Source: ((?:\S+/charts/)?([^/\s]+)/(templates/[^\r\n]+))")
_ORIGIN_ANNOTATION = "config.kubernetes.io/origin"
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_MOST_FOLDERS = 20_000


def marks_of_rendering(document: Document) -> tuple[re.Match[str] | None, Any]:
    """Helm's comment and kustomize's annotation, where it has them."""
    origin = field_at(document.value, "metadata", "annotations", _ORIGIN_ANNOTATION)
    return _HELM_SOURCE.search(document.comments), origin


class Sources:
    """The charts and kustomizations on disk. They are sought when a message needs a location."""

    def traced(self, document: Document) -> Document:
        """The document, with locations in its source if it names one."""
        helm, origin = marks_of_rendering(document)
        if not (helm or origin):
            return document

        @cache
        def search() -> tuple[str | None, list[Document]]:
            if helm:
                return helm[1], self._templates(helm[2], helm[3])
            path, is_local = _origin_path(origin)
            return path, self._bases(path, document) if path and is_local else []

        def locate(path: FieldPath) -> Location | None:
            as_written, found = search()
            if len(found) == 1:
                return found[0].locate(*_path_in_base(found[0], document, path))
            # A file that was rendered elsewhere and copied here is the one to edit.
            is_file = Path(document.source).is_file()
            return Location(as_written) if as_written and not is_file else None

        return document.located_by(locate)

    def _templates(self, name: str, template: str) -> list[Document]:
        """A template is no YAML, so it has neither a value nor lines."""
        names = [name] + [
            field_at(dependency, "name")
            for chart in self._charts.values()
            for dependency in items_at(chart, "dependencies")
            if field_at(dependency, "alias") == name
        ]
        folders = [at for at, chart in self._charts.items() if field_at(chart, "name") in names]
        return [Document(None, file) for file in _existing(folders, template)]

    def _bases(self, path: str, rendered: Document) -> list[Document]:
        files = _existing([file.parent for file in self._files if file.name != "Chart.yaml"], path)
        if Path(path).name in KUSTOMIZATIONS:  # A generator, such as `helmCharts`, made it.
            return [Document(None, file) for file in files]
        kind, name = rendered.value.get("kind"), _name_of(rendered)
        bases = (base for file in files for base in _objects(file))
        alike = [base for base in bases if field_at(base.value, "kind") == kind]
        exact = [base for base in alike if _name_of(base) == name]
        # An overlay may give the name a prefix and a suffix.
        return exact or [base for base in alike if _name_of(base) in name]

    @lazy
    def _charts(self) -> dict[Path, Any]:
        files = (file for file in self._files if file.name == "Chart.yaml")
        return {file.parent: chart.value for file in files for chart in _objects(str(file))}

    @lazy
    def _files(self) -> list[Path]:
        found = []
        for folder, subfolders, names in islice(os.walk("."), _MOST_FOLDERS):
            subfolders[:] = [
                name for name in subfolders if name[0] != "." and name != "node_modules"
            ]
            found += [
                Path(folder, name) for name in names if name in ("Chart.yaml", *KUSTOMIZATIONS)
            ]
        return found


def _path_in_base(base: Document, rendered: Document, path: FieldPath) -> FieldPath:
    """kustomize does not say which patch set a value, so that gets its parent in the base."""
    found: list[str | int] = []
    for step in path:
        rendered = rendered.child(step)
        at = _position_of(rendered.value, base.value) if isinstance(step, int) else step
        if at is None:
            return tuple(found[:-1])
        base = base.child(at)
        if not isinstance(rendered.value, dict | list) and base.value != rendered.value:
            break
        found.append(at)
    return tuple(found)


def _position_of(item: Any, items: Any) -> int | None:
    """A patch may shift a list's entries. A container is known by its name, whatever its image."""
    name = field_at(item, "name")
    for position, candidate in enumerate(items_at(items)):
        if candidate == item or (name and field_at(candidate, "name") == name):
            return position
    return None


def _origin_path(annotation: object) -> tuple[str | None, bool]:
    """The path in the annotation, and whether it is in this repository."""
    with suppress(InputError):
        for origin in parse_documents(str(annotation).encode(errors="replace"), ""):
            path = field_at(origin.value, "path") or field_at(origin.value, "configuredIn")
            if isinstance(path, str):
                repository = origin.value.get("repo")
                return (f"{repository}//{path}", False) if repository else (path, True)
    return None, False


def _existing(folders: list[Path], path: str) -> list[str]:
    """A manifest's text chooses the path, so nothing outside the working folder is opened."""
    files = {os.path.normpath(folder / path) for folder in folders}
    inside = (file for file in files if not file.startswith((os.pardir + os.sep, os.sep)))
    return sorted(filter(os.path.isfile, inside))


def _objects(file: str) -> Iterator[Document]:
    with suppress(InputError):
        yield from read_objects(file)


def _name_of(document: Document) -> str:
    return str(field_at(document.value, "metadata", "name"))
