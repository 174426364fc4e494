"""A fleet's taints, sorted by what they do to daemon pods."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, product
from operator import attrgetter
from typing import NamedTuple

from webhook.common import deadline
from webhook.common.memo import memoized
from webhook.kube import well_known
from webhook.kube.node import Node
from webhook.kube.pod import PodSpec
from webhook.kube.taints import NO_EXECUTE, NO_SCHEDULE, Taint
from webhook.kube.tolerations import Toleration, Tolerations
from webhook.placement.automatic_tolerations import automatic_tolerations, effective_tolerations
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause
from webhook.placement.cluster import Cluster
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet
from webhook.placement.pools.startup import PoolStartupTaint, pool_startup_taints
from webhook.placement.taint_values import ANY_VALUE, TaintValues

UNTOLERATED_TAINT = "untolerated-taint"
TEMPORARY_TAINT = "temporary-taint"

_seconds_of = attrgetter("toleration_seconds")


class TaintedNodes(NamedTuple):
    """A taint that keeps pods off its nodes, or many that differ only in their value.

    The taint's value is then ANY_VALUE. `on` tells them apart where that is of use.
    """

    taint: Taint
    nodes: NodeSet
    temporary: bool
    evicts: bool
    cause: Cause
    values: TaintValues

    @property
    def name(self) -> str:
        """The same whether or not `on` has told the values apart, so findings can be compared."""
        return str(self.values.taint(ANY_VALUE) if self.values.many else self.taint)

    def on(self, nodes: NodeSet) -> list["TaintedNodes"]:
        """Those of the taints that some of these nodes have, each with only those nodes."""
        if not (nodes := nodes & self.nodes):
            return []
        values = self.values
        few = values.few_values_on(nodes) if self.taint.value == ANY_VALUE and values.many else None
        if few is None:
            return [self.only(nodes)]
        return [_tainted(values, v, values.with_value(v) & nodes, self.temporary) for v in few]

    def only(self, nodes: NodeSet) -> "TaintedNodes":
        if nodes == self.nodes:
            return self
        return self._replace(nodes=nodes, cause=self.cause._replace(nodes=nodes))


class TaintTable:
    def __init__(self, taints_in_use: Sequence[TaintedNodes], judged: NodeSet) -> None:
        # Lasting ones first: they are the better reason to give for a node that has both.
        self.taints_in_use = sorted(
            taints_in_use, key=lambda tainted: (tainted.temporary, not tainted.evicts)
        )
        # All but the nodes that are still joining, whose labels are incomplete.
        self.judged = judged
        # The taints that each possible toleration matches. A value of None stands for Exists.
        self._tolerated_by: dict[tuple[str, str | None, str], list[int]] = {}
        for position, tainted in enumerate(self.taints_in_use):
            taint = tainted.taint
            values = (None,) if tainted.values.many else (None, taint.value)
            for shape in product((taint.key, ""), values, (taint.effect, "")):
                self._tolerated_by.setdefault(shape, []).append(position)
        self._automatic = [
            self._tolerated(automatic_tolerations(host_network)) for host_network in (False, True)
        ]
        self._any_with_many = any(tainted.values.many for tainted in taints_in_use)

    def untolerated(self, pod: PodSpec) -> list[TaintedNodes]:
        """The taints that neither the template's tolerations nor the controller's match."""
        tolerated = self._tolerated(pod.tolerations) | self._automatic[pod.host_network]
        left = [tainted for at, tainted in enumerate(self.taints_in_use) if at not in tolerated]
        if not self._any_with_many:
            return left
        return [
            tainted.only(nodes) for tainted in left if (nodes := _untolerated_nodes(tainted, pod))
        ]

    def time_limited(
        self, pod: PodSpec, nodes: NodeSet
    ) -> Iterator[tuple[TaintedNodes, Toleration]]:
        """The lasting taints that evict the pod from these nodes when a toleration runs out."""
        if set(map(_seconds_of, pod.tolerations)) <= {None}:
            return
        tolerations = Tolerations(effective_tolerations(pod))
        for tainted in self.taints_in_use:
            deadline.check()
            if tainted.temporary or not tainted.evicts:
                continue
            # Eviction goes by the first toleration that matches.
            left = tainted.nodes & nodes
            many = tainted.values.many
            for toleration in tolerations.items if many else [tolerations.first(tainted.taint)]:
                if toleration and (matched := tainted.values.tolerated_by(toleration) & left):
                    left ^= matched
                    if toleration.toleration_seconds is not None:
                        yield from ((part, toleration) for part in tainted.on(matched))

    def _tolerated(self, tolerations: Iterable[Toleration]) -> set[int]:
        tolerated: set[int] = set()
        # Each shape is looked up once, however often a template repeats it.
        shapes: set[tuple[str, str | None, str]] = set()
        for item in tolerations:
            operator = item.operator
            if operator == "Exists":
                shapes.add((item.key, None, item.effect))
            elif operator == "Equal" or not operator:
                shapes.add((item.key, item.value, item.effect))
            else:
                deadline.check()
                of_key = self._tolerated_by.get((item.key, None, item.effect), ())
                taints = self.taints_in_use
                # ANY_VALUE is no number, so only single taints match here.
                tolerated.update(at for at in of_key if item.tolerates(taints[at].taint))
        for shape in shapes:
            tolerated.update(self._tolerated_by.get(shape, ()))
        return tolerated


def _untolerated_nodes(tainted: TaintedNodes, pod: PodSpec) -> NodeSet:
    nodes = tainted.nodes
    for toleration in pod.tolerations if tainted.values.many else ():
        nodes = without(nodes, tainted.values.tolerated_by(toleration))
    return nodes


def taint_table(
    fleet: Fleet, conventions: Conventions, cluster: Cluster | None = None
) -> TaintTable:
    """The cluster's pools bear on which taints are temporary, and on nothing else."""
    if cluster and conventions.pools_declare_temporary:
        return _table(fleet, conventions, pool_startup_taints(cluster))
    return _table(fleet, conventions, frozenset())


@memoized
def _table(
    fleet: Fleet, conventions: Conventions, startup: frozenset[PoolStartupTaint]
) -> TaintTable:
    starting: dict[tuple[str, str | None], NodeSet] = defaultdict(int)
    for declared in startup:
        starting[declared.taint.key, declared.taint.effect] |= declared.nodes(fleet)
    taints_in_use: list[TaintedNodes] = []
    judged = fleet.everyone
    for values in chain.from_iterable(fleet.taints.values()):
        if values.key in well_known.JOINING_TAINTS:
            judged = without(judged, values.nodes)
        if values.effect not in (NO_SCHEDULE, NO_EXECUTE):
            continue
        # One pool's startup taint may be lasting on the nodes of another.
        is_known = values.key in conventions.temporary_taints
        passing = values.nodes if is_known else starting[values.key, values.effect]
        for temporary, nodes in ((True, passing), (False, without(values.nodes, passing))):
            if nodes:
                many = values.many
                parts = (
                    [_with_any_value(values, temporary)] if many else one_by_one(values, temporary)
                )
                taints_in_use += (
                    part.only(part.nodes & nodes) for part in parts if part.nodes & nodes
                )
    return TaintTable(taints_in_use, judged)


def one_by_one(values: TaintValues, temporary: bool) -> Iterator[TaintedNodes]:
    for value in values.values():
        yield _tainted(values, value, values.with_value(value), temporary)


def _tainted(values: TaintValues, value: str, nodes: NodeSet, temporary: bool) -> TaintedNodes:
    taint = values.taint(value)
    code = TEMPORARY_TAINT if temporary else UNTOLERATED_TAINT
    cause = Cause(code, _message(taint, temporary), nodes, taint)
    return TaintedNodes(taint, nodes, temporary, taint.effect == NO_EXECUTE, cause, values)


def _with_any_value(values: TaintValues, temporary: bool) -> TaintedNodes:
    def detail(node: Node) -> str:
        kind = values.key, values.effect
        own = next(taint for taint in node.taints if (taint.key, taint.effect) == kind)
        return _message(own, temporary)

    def split(nodes: NodeSet) -> list[Cause]:
        return [part.cause for part in tainted.on(nodes)]

    tainted = _tainted(values, ANY_VALUE, values.nodes, temporary)
    tainted = tainted._replace(cause=tainted.cause._replace(detail=detail, split=split))
    return tainted


def _message(taint: Taint, temporary: bool) -> str:
    return f"untolerated {'temporary ' if temporary else ''}taint {taint}"
