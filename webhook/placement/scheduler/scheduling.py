"""The scheduler's verdict on each daemon pod, given the pods that are there already.

Where a DaemonSet's own pods exclude each other, we can count those that run, not name them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from webhook.common import deadline
from webhook.common.text import some_of
from webhook.placement.bitsets import NodeSet, positions_in, set_of, without
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Contest
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.filters import (
    Filter,
    IncomingPod,
    NodeResourcesFit,
    Unschedulable,
    node_ports,
)
from webhook.placement.scheduler.pod_affinity import PodAffinity, PodAntiAffinity
from webhook.placement.scheduler.spread import PodTopologySpread, hard_constraints

_OPEN_OUTCOME = (
    "pod affinity, spread and preemption act on each other here, so the order of scheduling decides"
)


class _FilterResults:
    """A pod fits its node, or fits once all of lower priority there are gone, or stays Pending."""

    def __init__(self, incoming: IncomingPod, filters: Sequence[Filter]) -> None:
        self._incoming = incoming
        self._filters = filters
        self._reasons: dict[int, list[Unschedulable]] = {}
        self.blocked: NodeSet = 0
        self.preempting: NodeSet = 0
        self._filter(positions_in(incoming.placement.covered))

    def retry(self) -> None:
        """Filters the blocked nodes again, after pods on other nodes were preempted."""
        self._filter(list(self._reasons))

    def causes(self) -> list[Cause]:
        fleet = self._incoming.fleet
        groups: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)
        for position, reasons in self._reasons.items():
            for code, message, detail, holder in reasons:
                groups[code, message, holder][fleet.nodes[position].name] = detail
        return [_cause(*key, details, fleet) for key, details in groups.items()]

    def _filter(self, positions: Iterable[int]) -> None:
        self._reasons = {}
        preempting = []
        for position in positions:
            reasons = self._run_filters(position, preempting=False)
            if reasons and self._incoming.preempts:
                lasting = {
                    reason.message for reason in self._run_filters(position, preempting=True)
                }
                if not lasting:
                    preempting.append(position)
                    continue
                # Report what preemption does not resolve. If only a new reason is left, as when
                # the victim is the pod that affinity asks for, report the original ones.
                reasons = [reason for reason in reasons if reason.message in lasting] or reasons
            if reasons:
                self._reasons[position] = reasons
        self.blocked = set_of(list(self._reasons))
        self.preempting |= set_of(preempting)

    def _run_filters(self, position: int, *, preempting: bool) -> list[Unschedulable]:
        deadline.check()
        return [
            reason for run_filter in self._filters for reason in run_filter(position, preempting)
        ]


def _cause(code: str, message: str, holder: str, details: Mapping[str, str], fleet: Fleet) -> Cause:
    distinct = set(details.values())
    shown = distinct.pop() if len(distinct) == 1 else message
    nodes = fleet.all_named(details)
    return Cause(
        code,
        shown,
        nodes,
        detail=lambda node: details[node.name],
        holder=holder,
        public_message=message,
    )


class Schedule(NamedTuple):
    causes: list[Cause]
    contests: list[Contest]
    # The nodes on which the pod gets in by preempting others.
    preempting: NodeSet


def schedule(incoming: IncomingPod, candidates: NodeSet) -> Schedule:
    """`candidates` are the desired nodes that nothing else blocks."""
    filters: list[Filter] = [NodeResourcesFit(incoming), partial(node_ports, incoming)]
    if incoming.spec.node_name:
        # It skips the scheduler, and the kubelet checks no more than these.
        return Schedule(_FilterResults(incoming, filters).causes(), [], 0)

    spreads = [
        PodTopologySpread(constraint, incoming) for constraint in hard_constraints(incoming.spec)
    ]
    filters += spreads
    if decided := _with_topology(incoming, filters, spreads, candidates):
        return decided
    results = _FilterResults(incoming, filters)
    rest = without(candidates, results.blocked)
    contest = Contest(codes.SCHEDULING_ORDER, _OPEN_OUTCOME, rest, 0, rest.bit_count())
    return Schedule(results.causes(), [contest] if rest else [], results.preempting & rest)


def _with_topology(
    incoming: IncomingPod,
    filters: list[Filter],
    spreads: list[PodTopologySpread],
    candidates: NodeSet,
) -> Schedule | None:
    """Adds the filters that look beyond one node. None if the order of scheduling decides."""
    affinity, anti_affinity = PodAffinity(incoming), PodAntiAffinity(incoming)
    results = _FilterResults(incoming, [*filters, affinity, anti_affinity])
    unblocked_others = _follow_preemptions(results, anti_affinity, candidates)
    passing = without(candidates, results.blocked)

    fleet_wide = [spread for spread in spreads if spread.fleet_wide]
    if affinity.may_lose_matching_pods(results.preempting & passing) or any(
        spread.counts_a_victim_on(passing) for spread in fleet_wide
    ):
        return None

    causes = results.causes()
    for spread in fleet_wide:
        if not spread.counts_itself:
            causes += spread.outcome(passing)[0]
    runnable = without(passing, nodes_of(causes))

    # Now the DaemonSet's new pods are set against each other. The count for one rule assumes
    # that no other rule stops any of them, so with two such rules the outcome is open.
    contests = _anti_affinity_contests(anti_affinity.own_keys, runnable, incoming.fleet)
    if affinity.first_in_series:
        contests += _affinity_contests(affinity.keys, runnable, incoming.fleet)
    self_matching = [spread for spread in fleet_wide if spread.counts_itself]
    if len(contests) + len(self_matching) > 1:
        return None
    if self_matching:
        full, contests = self_matching[0].outcome(runnable)
        causes += full
        runnable = without(runnable, nodes_of(full))
    if unblocked_others and (contests or runnable != passing):
        return None
    return Schedule(causes, contests, results.preempting & runnable)


def _follow_preemptions(
    results: _FilterResults, anti_affinity: PodAntiAffinity, candidates: NodeSet
) -> bool:
    """Preempting a pod ends its anti-affinity in its whole domain. Says if that freed a node."""
    at_first = results.blocked & candidates
    followed = 0
    while fresh := without(results.preempting & candidates, followed):
        followed |= fresh
        if anti_affinity.clear(fresh):
            results.retry()
    return results.blocked & candidates != at_first


def _anti_affinity_contests(keys: Sequence[str], runnable: NodeSet, fleet: Fleet) -> list[Contest]:
    """Pods with anti-affinity to each other can run only once in each topology domain."""
    shared = [
        (set_of(group), key)
        for key in keys
        for group in _domains([key], runnable, fleet)
        if len(group) > 1
    ]
    widest: list[NodeSet] = []
    deciding: dict[str, None] = {}
    contested = crossed = 0
    for domain, key in sorted(shared, key=lambda pair: -pair[0].bit_count()):
        deadline.check()
        if domain & contested and any(domain & wider == domain for wider in widest):
            continue
        crossed += bool(domain & contested)
        widest.append(domain)
        deciding[key] = None
        contested |= domain
    if not contested:
        return []
    message = f"its pod anti-affinity allows one of its pods for each {some_of(list(deciding))}"
    # Where domains of two topologies cross, one pod may exclude the pods of several domains.
    least = 1 if crossed else len(widest)
    most = min(len(widest), contested.bit_count() - 1)
    return [Contest(codes.POD_ANTI_AFFINITY, message, contested, least, most)]


def _affinity_contests(keys: Sequence[str], runnable: NodeSet, fleet: Fleet) -> list[Contest]:
    """Pods with affinity to each other, and to no pod yet, all follow the first one."""
    sizes = [len(group) for group in _domains(keys, runnable, fleet)]
    if len(sizes) < 2:
        return []
    message = f"its pod affinity keeps its pods in the {some_of(keys)} where the first one lands"
    return [Contest(codes.POD_AFFINITY, message, runnable, min(sizes), max(sizes))]


def _domains(keys: Sequence[str], nodes: NodeSet, fleet: Fleet) -> list[list[int]]:
    """The nodes by topology domain. One that lacks a key is in no domain."""
    groups = fleet.grouped(nodes, lambda node: tuple(map(node.labels.get, keys)))
    return [group for values, group in groups.items() if None not in values]
