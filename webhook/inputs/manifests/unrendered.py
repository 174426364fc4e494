"""Templates and kustomize patches: files in a folder that only their own tool can make whole."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from webhook.common.errors import InputError, Location
from webhook.common.text import some_of
from webhook.inputs.files.disk import is_excluded
from webhook.inputs.files.documents import Document, read_bytes, read_objects
from webhook.inputs.manifests.rendered import KUSTOMIZATIONS
from webhook.kube import kinds
from webhook.kube.raw import field_at, items_at
from webhook.placement.notes import Note

NOT_RENDERED = "not-rendered"
# In Helm values. Charts have their own names too, such as `linuxNodeSelector`.
PLACEMENT_KEY = re.compile(
    r"node_?selector|tolerat|(?<!session)affinity|(priority|runtime)ClassName", re.IGNORECASE
)

# Nearly every chart has a ServiceAccount, and to overlook one cannot make a DaemonSet pass.
_KINDS = "|".join(
    kind.name
    for kind in kinds.ALL
    if kind is kinds.DAEMON_SET or (kind.companion and kind is not kinds.SERVICE_ACCOUNT)
)
_OUR_KIND = re.compile(rf"\b(?:{_KINDS}|ClusterConfig)\b".encode(), re.IGNORECASE)
_OWN_KIND = re.compile(rb"(?m)^kind: *(.*)")
_NOT_A_WORKLOAD = re.compile(rb"""(?m)^apiVersion: *["']?(?!apps/)\w""")
_MENTION = re.compile(
    rb"""(?i:\bkind\W{1,5}%s)|\{\{[^{}\n]{0,200}(?i:daemonset)"""
    rb'|"(?:nodegroupName|vmSize|machineType|planned_values|resource_changes)"' % _OUR_KIND.pattern
)
_RELEASES = ("HelmRelease", "Application")
_TEMPLATE_MARK = re.compile(rb"\{[{%]")


def may_hold_our_kinds(data: bytes) -> bool:
    """Told from the words alone, for a file that cannot be parsed and need not even be text."""
    for document in re.split(rb"(?m)^---", data.replace(b"\0", b"")):
        own = b" ".join(_OWN_KIND.findall(document))
        if not own or b"List" in own:
            may_hold = bool(_MENTION.search(document))
        elif _TEMPLATE_MARK.search(own) and not _NOT_A_WORKLOAD.search(document):
            may_hold = True  # Many charts let a value choose between Deployment and DaemonSet.
        else:
            may_hold = bool(_OUR_KIND.search(own))
        if may_hold:
            return True
    return False


def is_kustomize_patch(file: str) -> bool:
    """kustomize takes patches only from its own folder and those below, so look upwards."""
    above = (folder / name for folder in Path(file).parents for name in KUSTOMIZATIONS)
    return os.path.realpath(file) in Unrendered(list(map(str, above)), ()).patches


class Unrendered:
    """The templates and patches that may hold a kind that we read, by the command to run."""

    def __init__(self, files: Sequence[str], exclude: Sequence[str]) -> None:
        self._exclude = exclude
        self._places: dict[str, list[Location]] = defaultdict(list)
        # Both by real path.
        self.patches: set[str] = set()
        self._patched_bases: set[str] = set()
        for file in files:
            if Path(file).name in KUSTOMIZATIONS:
                with suppress(InputError):  # It is read again, like any other file.
                    for kustomization in read_objects(file):
                        self._add_kustomization(kustomization)

    def takes(self, file: str, data: bytes) -> bool:
        """Whether the file is no manifest as it stands, even if it happens to be valid YAML."""
        chart = _chart_of(Path(file)) if b"{{" in data else None
        if chart and may_hold_our_kinds(data):
            # Without the release's name and namespace, an update would be judged as new.
            renderer = _output_of("helm", "template", "RELEASE", chart, "-n", "NAMESPACE")
            self._places[renderer].append(Location(file))
        path = os.path.realpath(file)
        return bool(chart) or path in self.patches or path in self._patched_bases

    def excuses(self, file: str, data: bytes) -> bool:
        """Whether it is no error that the file cannot be parsed."""
        if not may_hold_our_kinds(data):
            return True
        if is_template := bool(re.search(rb"(?m)^[^#\"'\n]*\{(?:%|\{[- ]*[.$\w])", data)):
            self._places["what your template tool makes of it"].append(Location(file))
        return is_template

    def add_if_it_patches(self, document: Document) -> None:
        """For Flux's Kustomization, which holds its patches."""
        value = document.value
        if str(field_at(value, "apiVersion")).startswith("kustomize.toolkit.fluxcd.io/"):
            for patch in document.items("spec", "patches"):
                if _patches_our_kinds(patch.value, b""):
                    name, path = field_at(value, "metadata", "name"), value["spec"].get("path", ".")
                    words = name, "--path", path, "--kustomization-file", document.source
                    renderer = _output_of("flux", "build", "kustomization", *words)
                    self._places[renderer].append(patch.locate())

    def notes(self) -> Iterator[Note]:
        for renderer, (first, *others) in self._places.items():
            also = f" (nor {some_of(list(map(str, others)), limit=10)})" if others else ""
            advice = f"check {renderer}, and --exclude {'these files' if others else 'this file'}"
            message = f"not rendered, so not judged{also}; {advice}"
            yield Note(NOT_RENDERED, message, is_warning=True, location=first)

    def _add_kustomization(self, kustomization: Document) -> None:
        folder = Path(kustomization.source).parent
        renderer = _output_of("kustomize", "build", folder)
        if field_at(kustomization.value, "kind") == "Component":
            renderer = "the output of `kustomize build` for the overlays that use it"
        patches_daemon_sets = False
        for key in ("patches", "patchesStrategicMerge", "patchesJson6902"):
            for index, patch in enumerate(items_at(kustomization.value, key)):
                if isinstance(patch, str):
                    patch = {"patch" if "\n" in patch else "path": patch}
                path, content = field_at(patch, "path"), b""
                file = os.path.normpath(folder / path) if isinstance(path, str) else ""
                if is_file := os.path.isfile(file):  # noqa: PTH113 (Path.is_file may raise)
                    content = read_bytes(file)
                is_left_out = is_file and is_excluded(Path(file), self._exclude)
                if _patches_our_kinds(patch, content) and not is_left_out:
                    place = Location(file) if is_file else kustomization.locate(key, index)
                    self._places[renderer].append(place)
                    patches_daemon_sets |= "DaemonSet" in f"{patch}{content!r}"
                # With a target, a patch's own kind means nothing.
                if is_file and may_hold_our_kinds(content):
                    self.patches.add(os.path.realpath(file))
        # A base is not judged alone: it would be denied, or fixed, for faults that patches remove.
        for file in _resource_files(kustomization, set()) if patches_daemon_sets else ():
            if b"DaemonSet" in read_bytes(file) and not is_excluded(Path(file), self._exclude):
                self._places[renderer].append(Location(file))
                self._patched_bases.add(os.path.realpath(file))


def _resource_files(kustomization: Document, seen: set[str]) -> Iterator[str]:
    """The local ones, and those of the kustomizations that it builds on."""
    value, folder = kustomization.value, Path(kustomization.source).parent
    for entry in (*items_at(value, "resources"), *items_at(value, "bases")):
        path = os.path.normpath(folder / str(entry))
        if not os.path.exists(path) or os.path.realpath(path) in seen:  # noqa: PTH110 (may raise)
            continue
        seen.add(os.path.realpath(path))
        if Path(path).is_file():
            yield path
        for base in filter(os.path.isfile, (Path(path, name) for name in KUSTOMIZATIONS)):
            for document in read_objects(str(base)):
                yield from _resource_files(document, seen)


def _patches_our_kinds(patch: Any, content: bytes) -> bool:
    kind, inline = field_at(patch, "target", "kind"), str(field_at(patch, "patch"))
    text = content or inline.encode(errors="replace")
    # A release's patch that is a whole file, with no target, is compared like the release itself.
    if kind in _RELEASES or (not kind and any(f"kind: {name}" in inline for name in _RELEASES)):
        return bool(PLACEMENT_KEY.search(ascii(text)))
    if kind:
        return bool(_OUR_KIND.search(ascii(kind).encode())) or "*" in str(kind)
    fits_any_kind = field_at(patch, "target") is not None
    return may_hold_our_kinds(text) or (fits_any_kind and b"template" in text)


def _chart_of(file: Path) -> Path | None:
    folders = (folder.parent for folder in file.absolute().parents if folder.name == "templates")
    chart = next((folder for folder in folders if (folder / "Chart.yaml").is_file()), None)
    return chart and (chart if file.is_absolute() else Path(os.path.relpath(chart)))


def _output_of(*command: object) -> str:
    return f"the output of `{shlex.join(map(str, command))}`"
