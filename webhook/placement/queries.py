"""Named sets of nodes, defined by labels so that they hold for any fleet."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from webhook.kube import well_known
from webhook.kube.labels import Requirement, Selector, parse_selector
from webhook.placement.bitsets import NodeSet, union, without
from webhook.placement.fleet import Fleet


class NodeQuery:
    """The nodes that match any of the selectors and none of the excluded queries."""

    def __init__(
        self, name: str, selectors: Sequence[Selector], excluded: Sequence["NodeQuery"] = ()
    ) -> None:
        self.name = name
        self.selectors = selectors
        self.excluded = excluded
        self.requirements: list[Requirement] = [
            *chain.from_iterable(selectors),
            *chain.from_iterable(query.requirements for query in excluded),
        ]

    def __str__(self) -> str:
        return self.name

    def select(self, fleet: Fleet) -> NodeSet:
        return fleet.memo.get(self, lambda: self._evaluate(fleet))

    def _evaluate(self, fleet: Fleet) -> NodeSet:
        excluded = union(query.select(fleet) for query in self.excluded)
        return without(union(map(fleet.matching, self.selectors)), excluded)


class LabelledQuery(NodeQuery):
    """The nodes of a set that have one label. It is made for one review, so nothing keeps it."""

    def __init__(self, within: NodeQuery, key: str, value: str) -> None:
        label = Requirement(key=key, operator="In", values=(value,))
        super().__init__(
            within.name, [(*selector, label) for selector in within.selectors], within.excluded
        )
        self._within, self._key, self._value = within, key, value

    def select(self, fleet: Fleet) -> NodeSet:
        return self._within.select(fleet) & fleet.with_label(self._key, self._value)


def node_queries(defined: Mapping[str, Sequence[Selector]]) -> dict[str, NodeQuery]:
    """The built-in sets with a policy's own, which may redefine them."""
    built_in: dict[str, Iterable[str]] = {
        "linux": [f"{well_known.OS_LABEL}=linux"],
        "windows": [f"{well_known.OS_LABEL}=windows"],
        "control-plane": well_known.CONTROL_PLANE_KEYS,
        "virtual": well_known.VIRTUAL_NODE_SELECTORS,
    }
    selectors = {name: list(map(parse_selector, texts)) for name, texts in built_in.items()}
    queries = {name: NodeQuery(name, any_of) for name, any_of in {**selectors, **defined}.items()}
    not_workers = [queries["control-plane"], queries["virtual"]]
    queries.setdefault("workers", NodeQuery("workers", [()], not_workers))
    return {**queries, "all": NodeQuery("all", [()])}
