"""Flux's HelmReleases and Argo CD's Applications: charts that are rendered in the cluster.

We render nothing. But a change to where their pods go must not pass as if it had been judged.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from webhook.common.errors import InputError, Location
from webhook.common.text import some_of
from webhook.inputs.files.document import Document, FieldPath, canonical, dotted, members
from webhook.inputs.files.documents import parse_objects
from webhook.inputs.manifests.rendered import marks_of_rendering
from webhook.inputs.manifests.unrendered import NOT_RENDERED, PLACEMENT_KEY
from webhook.kube.raw import field_at
from webhook.placement.notes import Note

_RELEASE_LABELS = ("app.kubernetes.io/instance", "release")
# Only a renderer sets these, so they tell its output from an object that was written by hand.
_HELM_LABELS = ("helm.sh/chart", "heritage", "helm.toolkit.fluxcd.io/name")

# An object's kind, name and namespace, which may be empty.
_Key = tuple[str, str, str]
# What rendered objects are known by: "release" or "chart", and its name.
_Mark = tuple[str, str]


@dataclass(frozen=True, kw_only=True)
class _Release:
    # Its kind, namespace and name, as a message shows them.
    owner: str
    name: str
    chart: str
    # The one that it is installed into.
    namespace: str
    location: Location
    # By its path in the values: each placement key's value as JSON, and where it stands.
    placement: dict[str, tuple[str, Location]]

    @property
    def marks(self) -> list[_Mark]:
        """The chart's name stands in where a chart puts no release name on its objects."""
        return [("release", self.name), *([("chart", self.chart)] if self.chart else [])]


class Releases:
    """Those that a set of manifests defines, and those whose rendered objects it holds."""

    def __init__(self) -> None:
        # By kind and name, then by namespace. Overlays and clusters may each have a version.
        self._defined: dict[tuple[str, str], dict[str, list[_Release]]] = defaultdict(dict)
        # The namespaces of the rendered objects.
        self._rendered: dict[_Mark, set[str]] = defaultdict(set)
        self._charts_with_release_names: set[_Mark] = set()

    def add(self, document: Document) -> None:
        """Records the object if it defines a release, or was rendered from one."""
        value = document.value
        group, kind = str(field_at(value, "apiVersion")).partition("/")[0], field_at(value, "kind")
        namespace = str(field_at(value, "metadata", "namespace") or "")
        if group == "helm.toolkit.fluxcd.io" and kind:  # The group has no other kind.
            releases = [_of_flux(document)]
        elif (group, kind) == ("argoproj.io", "Application"):
            releases = list(_of_argo(document))
        else:
            self._add_if_rendered(document, namespace)
            return
        namesakes = self._defined[str(kind), str(field_at(value, "metadata", "name"))]
        namesakes.setdefault(namespace, []).extend(releases)

    def not_rendered(self, old: "Releases") -> Iterator[Note]:
        """For each release whose placement differs from `old`, unless it is here as rendered."""
        releases = {
            (kind, name, namespace): self._versions((kind, name, namespace))
            for (kind, name), namesakes in self._defined.items()
            for namespace in list(filter(None, namesakes)) or [""]
        }
        bearers = Counter(
            mark
            for versions in releases.values()
            for mark in {mark for version in versions for mark in version.marks}
        )
        for key, versions in releases.items():
            before, after = _settings(old._versions(key)), _settings(versions)
            changed = [path for path in after | before if before.get(path) != after.get(path)]
            if changed and not any(self._is_rendered(version, bearers) for version in versions):
                yield _note(versions, changed, before.get(changed[0], []))

    def _versions(self, key: _Key) -> list[_Release]:
        """A patch need not name a namespace, so one without may belong to any namesake."""
        kind, name, namespace = key
        namesakes = self._defined.get((kind, name), {})
        namespaces = (namespace, "") if namespace else namesakes
        return [version for home in namespaces for version in namesakes.get(home, ())]

    def _add_if_rendered(self, document: Document, namespace: str) -> None:
        helm, _ = marks_of_rendering(document)
        labels = field_at(document.value, "metadata", "labels")
        is_helms = field_at(labels, "app.kubernetes.io/managed-by") == "Helm"
        if helm or is_helms or any(field_at(labels, key) for key in _HELM_LABELS):
            chart = "chart", helm[1].partition("/")[0] if helm else ""
            self._rendered[chart].add(namespace)
            for name in filter(None, (field_at(labels, key) for key in _RELEASE_LABELS)):
                self._rendered["release", str(name)].add(namespace)
                self._charts_with_release_names.add(chart)

    def _is_rendered(self, release: _Release, bearers: Counter[_Mark]) -> bool:
        """If releases share a name or a chart, an object counts only for that of its namespace."""
        return any(
            bearers[mark] == 1 or release.namespace in self._rendered[mark]
            for mark in release.marks
            if mark in self._rendered and mark not in self._charts_with_release_names
        )


def _of_flux(document: Document) -> _Release:
    metadata, spec = document.value.get("metadata"), document.value.get("spec")
    name, target = field_at(metadata, "name"), field_at(spec, "targetNamespace")
    chart = field_at(spec, "chart", "spec", "chart") or field_at(spec, "chartRef", "name")
    return _Release(
        owner=_owner(document),
        name=str(field_at(spec, "releaseName") or (f"{target}-{name}" if target else name)),
        chart=_last_part(chart),
        namespace=str(target or field_at(metadata, "namespace") or "NAMESPACE"),
        location=document.locate(),
        placement=dict(_placement_in(document.child("spec", "values"))),
    )


def _of_argo(document: Document) -> Iterator[_Release]:
    value = document.value
    for source in document.items("spec", "sources") or [document.child("spec", "source")]:
        helm = source.child("helm")
        placement = dict(_placement_in(helm.child("valuesObject")))
        if isinstance(text := field_at(helm.value, "values"), str):
            placement = _placement_in_text(text, helm.locate("values")) | placement
        for parameter in helm.items("parameters"):
            if PLACEMENT_KEY.search(name := str(field_at(parameter.value, "name"))):
                placement[name] = json.dumps(parameter.value), parameter.locate()
        yield _Release(
            owner=_owner(document),
            name=str(field_at(helm.value, "releaseName") or field_at(value, "metadata", "name")),
            chart=_last_part(field_at(source.value, "chart") or field_at(source.value, "path")),
            namespace=str(field_at(value, "spec", "destination", "namespace") or "NAMESPACE"),
            location=document.locate(),
            placement=placement,
        )


def _placement_in(values: Document, path: FieldPath = ()) -> Iterator[tuple[str, Any]]:
    for key, value in members(values.child(*path).value):
        # A key with a slash is an annotation, such as an Ingress's session affinity.
        if isinstance(key, int) or "/" in key or not PLACEMENT_KEY.search(key):
            yield from _placement_in(values, (*path, key))
        else:
            yield dotted((*path, key)), (canonical(value), values.locate(*path, key))


def _placement_in_text(text: str, location: Location) -> dict[str, tuple[str, Location]]:
    with suppress(InputError):
        documents = parse_objects(text.encode(errors="replace"), "")
        found = (setting for values in documents for setting in _placement_in(values))
        return {path: (value, location) for path, (value, _) in found}
    return {"values": (text, location)} if PLACEMENT_KEY.search(text) else {}


def _settings(versions: list[_Release]) -> dict[str, list[str]]:
    settings = defaultdict(list)
    for release in versions:
        for path, (value, _) in release.placement.items():
            settings[path].append(value)
    return {path: sorted(values) for path, values in settings.items()}


def _note(versions: list[_Release], changed: list[str], old_values: list[str]) -> Note:
    release = next((version for version in versions if version.chart), versions[0])
    settings = filter(None, (version.placement.get(changed[0]) for version in versions))
    places = (location for value, location in settings if value not in old_values)
    message = (
        f"{release.owner} changes {some_of(changed)}, which was not judged; render its values with "
        f"`helm template {release.name} CHART -n {release.namespace} -f VALUES`, "
        "and add the output to the manifests"
    )
    return Note(NOT_RENDERED, message, is_warning=True, location=next(places, release.location))


def _owner(document: Document) -> str:
    parts = (field_at(document.value, "metadata", key) for key in ("namespace", "name"))
    return f"{document.value['kind']} {'/'.join(map(str, filter(None, parts)))}"


def _last_part(chart: object) -> str:
    return str(chart or "").rstrip("/").rpartition("/")[2]
