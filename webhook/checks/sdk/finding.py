"""What a check reports."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from webhook.kube.pod import PodSpec
from webhook.kube.taints import TaintPattern
from webhook.placement.bitsets import NodeSet, without

POD_SPEC = ("spec", "template", "spec")


class Detail(NamedTuple):
    """One line under a headline."""

    text: str
    # A few of these are named after the text.
    nodes: NodeSet = 0
    # The text itself may hold a node's name, and is left out where names are hidden.
    reveals_names: bool = False


@dataclass(slots=True, eq=False)
class Finding:
    """A set of offences. Details and remedies are lazy: most findings only verify a fix."""

    # Tells apart the findings of one rule.
    code: str
    # Starts with namespace/name, names no node, and makes sense alone.
    headline: str
    nodes: NodeSet = 0
    pools: NodeSet = 0
    # The offences, if they are not the nodes and pools: taints, effects, a class name.
    items: frozenset[Hashable] = frozenset()
    details: Callable[[], Iterable[Detail]] = tuple
    # Pod specs that may clear the finding, narrowest first. Each is verified before it is offered.
    remedies: Callable[[], Iterable[PodSpec]] = tuple
    # The manifest's field to point at.
    path: tuple[str | int, ...] = POD_SPEC
    # Warns at most, whatever the rule's action.
    advisory: bool = False
    # Not an offence: the rule could not be judged.
    unchecked: bool = False
    # The value of the confirm-drop annotation that waives it.
    confirmation: Callable[[], str] | None = None

    def adds_nothing_to(self, earlier: "Finding") -> bool:
        """Whether every offence here is one of an earlier finding of the same rule."""
        if self.code != earlier.code:
            return False
        if self.items:
            return all(_is_among(item, earlier.items) for item in self.items)
        return not (without(self.nodes, earlier.nodes) or without(self.pools, earlier.pools))


def _is_among(item: Hashable, items: frozenset[Hashable]) -> bool:
    # A taint with any value includes the same taint with one value.
    return item in items or (isinstance(item, TaintPattern) and item._replace(value=None) in items)
