"""What a check reports."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from webhook.checks.sdk.placed import JudgedPlacement
from webhook.common.private_text import has_private, public, whole
from webhook.kube.pod import PodSpec
from webhook.kube.taints import TaintPattern
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.notes import Detail

POD_SPEC = ("spec", "template", "spec")


class NoFixError(Exception):
    """Raised by a finding's remedies when there is no further one. It says why, in a few words."""


def no_fix(reason: str) -> Callable[[], Iterable[PodSpec]]:
    """The remedies of a finding that has none."""

    def remedies() -> Iterable[PodSpec]:
        raise NoFixError(reason)

    return remedies


@dataclass(slots=True, eq=False)
class Finding:
    """A violation. Details and remedies are lazy, as most findings are made only to try a fix."""

    # Tells apart the findings of one rule.
    code: str
    # Starts with namespace/name, names no node, and makes sense alone.
    headline: str
    nodes: NodeSet = 0
    # Of the nodes that stand for the pools, in `context.pools`.
    pools: NodeSet = 0
    # A finding is worse than an earlier one if it has a node or pool that the other lacks. If it
    # is about other things, such as taints, these items are compared instead.
    items: frozenset[Hashable] = frozenset()
    # Given the nodes or the pools, those that the `items` let the pods onto. An update that adds
    # one of these is worse too.
    reach: Callable[[JudgedPlacement], NodeSet] | None = None
    # It is also worse if this number is larger.
    amount: float = 0
    # For audits: the nodes that should get a pod.
    expected: NodeSet = 0
    # For audits: the blocked ones among `nodes` count against the rule too.
    reports_blocked: bool = False
    details: Callable[[], Iterable[Detail]] = tuple
    # Pod specs that may clear the finding, narrowest first. Each is verified before it is offered.
    remedies: Callable[[], Iterable[PodSpec]] = tuple
    # Given the nodes or the pools, those that a remedy may take the pods off.
    unwanted: Callable[[JudgedPlacement], NodeSet] | None = None
    # The same for those whose taints a remedy may tolerate, beyond the `expected` ones.
    wanted: Callable[[JudgedPlacement], NodeSet] | None = None
    # The manifest's field to point at.
    path: tuple[str | int, ...] = POD_SPEC
    # Warns at most, whatever the rule's action.
    advisory: bool = False
    # If it only warns, a fix for a denial is offered even though it brings this finding.
    yields_to_fixes: bool = False
    # Not a violation: the rule could not be judged.
    unchecked: bool = False
    # For a drop: the values of the two annotations that would waive it, and whether `leaves` does.
    confirmation: Callable[[], str] | None = None
    leaves: Callable[[], str | None] | None = None
    intended: bool = False
    # If a part of the headline was marked `private`.
    public_headline: str | None = None

    def __post_init__(self) -> None:
        if has_private(self.headline):
            self.headline, self.public_headline = whole(self.headline), public(self.headline)

    def adds_nothing_to(self, earlier: "Finding") -> bool:
        """Whether this is no worse than an earlier finding of the same rule."""
        if self.code != earlier.code or self.amount > earlier.amount:
            return False
        if self.items:
            return all(_is_among(item, earlier.items) for item in self.items)
        return not (without(self.nodes, earlier.nodes) or without(self.pools, earlier.pools))


def _is_among(item: Hashable, items: frozenset[Hashable]) -> bool:
    return not items.isdisjoint(item.widenings() if isinstance(item, TaintPattern) else [item])
