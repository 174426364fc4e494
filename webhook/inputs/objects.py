"""Which of the kinds that we read a document is, and its model.

Many Nodes and pools are written by hand, and a slip there would quietly change the fleet.
"""

from typing import Any
from unicodedata import normalize

from webhook.common.errors import InputError, did_you_mean
from webhook.common.text import shortened
from webhook.inputs.files.documents import Document, validated
from webhook.inputs.files.validation import wrong_type
from webhook.inputs.manifests.field import Field
from webhook.kube import kinds
from webhook.kube.defaults import without_nulls
from webhook.kube.kinds import Kind
from webhook.kube.node import Node
from webhook.kube.node_pool import NodePool
from webhook.kube.taints import EFFECTS

_KINDS = {kind.name: kind for kind in kinds.ALL}
_NEEDED = [kind for kind in kinds.ALL if not kind.optional]
_LOWER_CASE = {kind.name.lower() + ending for kind in _NEEDED for ending in ("", "s", "es")}
# Most charts have these, and they are no typos: `check` need not import rapidfuzz to know.
_COMMON = ("ConfigMap", "Deployment", "Secret", "Service", "ServiceAccount", "StatefulSet")

_NODE_SECTIONS = {"labels": "metadata", "taints": "spec", "allocatable": "status"}
_NODE_SPELLINGS = {
    spelling: name for name in _NODE_SECTIONS for spelling in (name, name.removesuffix("s"))
}
_BULKY = ("annotations", "images", "managedFields")

_TEMPLATE = ("spec", "template")
_TEMPLATE_SPEC = (*_TEMPLATE, "spec")
# Where each field that chooses pods belongs. Anywhere else it would be ignored, and all would pass.
_POOL_HOMES = {
    "taints": _TEMPLATE_SPEC,
    "startupTaints": _TEMPLATE_SPEC,
    "requirements": _TEMPLATE_SPEC,
    "labels": (*_TEMPLATE, "metadata"),
}


def kind_of(document: Document) -> Kind | None:
    """None for anything else, such as Longhorn's Node or OpenKruise's DaemonSet."""
    if not isinstance(document.value, dict):
        return None
    name, version = document.value.get("kind"), document.value.get("apiVersion")
    if not isinstance(name, str):
        return None
    kind = _KINDS.get(name)
    if kind is not None and version == kind.api_version:
        return kind
    group = str(version).rpartition("/")[0]
    # A custom resource's group always has a dot in it.
    if "." in group and (kind is None or not kind.api_version.startswith(f"{group}/")):
        return None
    if kind is None and (hint := _misspelling(name, version)):
        raise document.error(f"there is no kind {shortened(name, 80)}{hint}", "kind")
    return kind


def refuse_lost_values(document: Document, *, is_read: bool) -> None:
    """A duplicate key is an error wherever it hides something that we would have read."""
    if is_read:
        document.refuse_duplicate_keys()
    for duplicate in document.duplicate_keys():
        # Without a `---` between them, one object swallows the one before it.
        if duplicate.key == "kind" and duplicate.dropped in _KINDS:
            raise duplicate.error(document.source)


def _misspelling(name: str, version: object) -> str:
    """A misspelt kind must not be passed over as some other kind."""
    if name.lower() in _LOWER_CASE:
        return did_you_mean(name, _KINDS)
    siblings = [kind.name for kind in _NEEDED if kind.api_version == version]
    if name.endswith("List") or name in _COMMON or not siblings:
        return ""
    return did_you_mean(normalize("NFKC", name).strip(), siblings)


def node_from(document: Document) -> Node:
    _refuse_misplaced(document, None)
    sections = {}
    for section in _NODE_SECTIONS.values():
        fields = document.value.get(section) or {}
        if not isinstance(fields, dict):
            raise wrong_type("a mapping", document, section)
        _refuse_misplaced(document.child(section), section)
        sections[section] = without_nulls({key: fields[key] for key in fields.keys() - _BULKY})
    node = validated(Node, document.with_value(sections))
    if not node.name:
        raise document.error("must not be empty", "metadata", "name")
    for taint in Field(sections, document)["spec"]["taints"]:
        taint["effect"].one_of(EFFECTS)
    return node


def _refuse_misplaced(fields: Document, section: str | None) -> None:
    for key in fields.value or ():
        name = _NODE_SPELLINGS.get(key.lower())
        if name and (name != key or _NODE_SECTIONS[name] != section):
            cause = f"a Node has no field {key} here; did you mean {_NODE_SECTIONS[name]}.{name}?"
            raise InputError(cause, fields.locate(key))


def pool_from(document: Document) -> NodePool:
    for path in (("spec",), _TEMPLATE, _TEMPLATE_SPEC, _POOL_HOMES["labels"]):
        fields = document.child(*path).value
        if fields is not None and not isinstance(fields, dict):
            raise wrong_type("a mapping", document, *path)
        for key in fields or ():
            meant = (name for name in _POOL_HOMES if key == name or did_you_mean(key, [name]))
            name = key if key in _POOL_HOMES else next(meant, None)
            if name and (key, path) != (name, _POOL_HOMES[name]):
                home = ".".join([*_POOL_HOMES[name], name])
                cause = f"a NodePool has no field {key} here; did you mean {home}?"
                raise InputError(cause, document.locate(*path, key))
    if document.child(*_TEMPLATE_SPEC).value is None and "daemonguard" not in document.value:
        raise document.error("a NodePool needs spec.template.spec")
    pool = validated(NodePool, document.with_value(without_nulls(document.value)))
    if not pool.name:
        raise document.error("the pool's name must not be empty")
    return pool


def model_from(kind: Kind, document: Document) -> Any:
    """For any kind but DaemonSet and Pod."""
    if kind is kinds.NODE:
        return node_from(document)
    if kind is kinds.NODE_POOL:
        return pool_from(document)
    return validated(kind.model, document.with_value(without_nulls(document.value)))
