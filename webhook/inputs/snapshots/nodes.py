"""Nodes from files. Many are written by hand, and a slip there would quietly change the fleet."""

from webhook.common.errors import InputError
from webhook.inputs.files.documents import Document, validated
from webhook.inputs.files.validation import wrong_type
from webhook.inputs.manifests.field import Field
from webhook.kube.defaults import without_nulls
from webhook.kube.node import Node
from webhook.kube.taints import EFFECTS

_SECTIONS = {"labels": "metadata", "taints": "spec", "allocatable": "status"}
_SPELLINGS = {spelling: name for name in _SECTIONS for spelling in (name, name.removesuffix("s"))}
_BULKY = ("annotations", "images", "managedFields")


def node_from(document: Document) -> Node:
    _refuse_misplaced(document, None)
    sections = {}
    for section in _SECTIONS.values():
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
        name = _SPELLINGS.get(key.lower())
        if name and (name != key or _SECTIONS[name] != section):
            cause = f"a Node has no field {key} here; did you mean {_SECTIONS[name]}.{name}?"
            raise InputError(cause, fields.locate(key))
