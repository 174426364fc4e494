"""Policies that are given one after another. They add up, and of one name the later counts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.common.errors import InputError, Location
from webhook.inputs.files.documents import Document
from webhook.inputs.files.validation import refuse_repeats, require_version, validated
from webhook.placement.notes import Note
from webhook.policy.document import FORMAT_VERSION, PolicyDocument

_SETTINGS = (
    "discoverPools",
    "message",
    "whenUnchecked",
    "namespaceSelectors",
    "defaultNodeSelector",
    "podSecurity",
)
# What has a name, and the section that holds it. Settings stand at the top.
_NAMED = {"setting": None, "node set": "nodeSets", "pool": "pools", "agent": "agents"}

Places = Sequence[tuple[str, Location]]


class Part(NamedTuple):
    """One document of a policy."""

    document: Document
    written: PolicyDocument


class Layers:
    """The documents of each `--policy`."""

    def __init__(self, given: Mapping[Location, Sequence[Document]]) -> None:
        for origin, documents in given.items():
            if not documents:
                raise InputError("the policy has no rules", origin)
        self.layers = [list(map(_part, documents)) for documents in given.values()]
        self.parts = [part for layer in self.layers for part in layer]
        first = self.parts[0].document
        if not any(part.written.rules for part in self.parts):
            raise InputError("the policy has no rules", first.locate())
        if not any("version" in part.document.value for part in self.parts):
            raise first.error(f"version is required; write `version: {FORMAT_VERSION}`")
        self.warnings: list[Note] = []
        for what, section in _NAMED.items():
            self.note_replaced(what, (list(_places(layer, section)) for layer in self.layers))

    def with_setting(self, key: str) -> PolicyDocument:
        """The last document that has it or, for its default, any."""
        having = [part for part in self.parts if key in part.document.value]
        return (having or self.parts)[-1].written

    def locations(self, section: str | None) -> dict[str, Location]:
        """Where each name of a section is defined or, with no section, each setting."""
        return dict(_places(self.parts, section))

    def note_replaced(self, what: str, layers: Iterable[Places]) -> None:
        """Warns of each name that an earlier layer has. Within one layer, that is an error."""
        earlier: dict[str, Location] = {}
        for places in layers:
            refuse_repeats(what, places)
            for name, location in places:
                if name in earlier:
                    cause = f"the {what} {name} replaces the one at {earlier[name]}"
                    self.warnings.append(
                        Note("replaced", cause, is_warning=True, location=location)
                    )
            earlier.update(places)


def _part(document: Document) -> Part:
    value = document.value
    if isinstance(value, dict):
        if "apiVersion" in value and "kind" in value:
            raise document.error(f"this is a Kubernetes {value['kind']}, not a daemonguard policy")
        require_version(document, FORMAT_VERSION)
    written = validated(PolicyDocument, document)
    if "all" in written.node_sets:
        raise document.error("the set `all` cannot be redefined", "nodeSets", "all")
    return Part(document, written)


def _places(parts: Iterable[Part], section: str | None) -> Iterator[tuple[str, Location]]:
    for document, _ in parts:
        if section is None:
            yield from ((key, document.locate(key)) for key in _SETTINGS if key in document.value)
        else:
            names = document.value.get(section, ())
            yield from ((name, document.locate(section, name)) for name in names)
