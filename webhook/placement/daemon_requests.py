"""What the DaemonSets together ask of each node, known from their templates without a pod."""

import weakref
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from webhook.common import deadline
from webhook.common.grouping import group_by
from webhook.common.memo import Memo, lazy, memoized
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import Key
from webhook.kube.requests import CPU, MEMORY, PODS, Amounts, rounded_up
from webhook.kube.well_known import HOSTNAME_LABEL
from webhook.placement.bitsets import NodeSet, Ranking, positions_in, union, without
from webhook.placement.causes import nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement, place
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet
from webhook.placement.scheduler.admission import Admitted, admit
from webhook.placement.scheduler.devices import left_to_devices
from webhook.placement.scheduler.priority import Priority
from webhook.placement.scheduler.rivals import repelling_keys, rivals_of

# A part of a node's allocatable, as numerator and denominator.
Share = tuple[int, int]
WHOLE: Share = (1, 1)
# For each DaemonSet that has rivals, its group: no two of them can share a node.
Rivals = Mapping[Key, frozenset[Key]]

# What `place` and `admit` read besides the template and the nodes.
_DECIDING_KINDS = (
    kinds.DEVICE_CLASS,
    kinds.NAMESPACE,
    kinds.RUNTIME_CLASS,
    kinds.PRIORITY_CLASS,
    kinds.LIMIT_RANGE,
    kinds.NODE_POOL,
)


class Demand(NamedTuple):
    """What one DaemonSet asks for, and where."""

    key: Key
    # With the pod itself as one more resource.
    requests: Amounts
    priority: Priority
    # The covered nodes on which its pod could run alone, and those where a taint delays it.
    nodes: NodeSet
    waiting: NodeSet
    # It decides who its rivals are, so a Demand must differ whenever this does.
    template: object

    def __str__(self) -> str:
        return "/".join(self.key)


def with_pod(admitted: Admitted) -> Amounts:
    return {**admitted.requests, PODS: 1000}


class Totals:
    """Some DaemonSets' requests, summed for each node. A question then costs a few look-ups.

    Each question can leave out one of them, which is the stored version of the one being judged.
    That one must not be among the `rivals`. Of each group of those, only the smallest counts.
    """

    def __init__(
        self, demands: Iterable[Demand], fleet: Fleet, rivals: Rivals | None = None
    ) -> None:
        self.demands = {demand.key: demand for demand in demands}
        self.rivals = rivals or {}
        self.fleet = fleet
        self.memo = Memo()
        self._priorities = {demand.priority for demand in self.demands.values()}
        self._resources = {name for demand in self.demands.values() for name in demand.requests}

    def surviving(self, priority: Priority) -> "Totals":
        """Of the DaemonSets that a pod of this priority cannot preempt."""
        victims = frozenset(filter(priority.may_preempt, self._priorities))
        if not victims:
            return self
        survivors = (demand for demand in self.demands.values() if demand.priority not in victims)
        return self.memo.get(victims, lambda: Totals(survivors, self.fleet, self.rivals))

    def over(self, resource: str, amount: int, but: Key, share: Share = WHOLE) -> NodeSet:
        """The nodes on which `amount` more would take the sum past that share of allocatable.

        Never those that list none of it: there the pod is too large, or a DeviceClass decides.
        """
        deadline.check()
        sizes = self.fleet.allocatable(resource)
        # Most often even the fullest node's load fits the smallest, and no node need be visited.
        enough = -(-(self._most(resource) + amount) * share[1] // max(share[0], 1))
        if not sizes.above(0) or (share[0] and not sizes.below(enough) & sizes.above(0)):
            return 0
        free = self._free(resource, share)
        nodes, own = free.below(amount), self.demands.get(but)
        if nodes and own and (held := own.requests.get(resource)):
            return without(nodes, own.nodes) | (free.below(amount - held) & own.nodes)
        return nodes

    def leave_room_for(self, requests: Amounts) -> bool:
        """A quick test that most pods pass: it fits the smallest node, beside the greatest load."""
        room = self._least_room
        return all(amount <= room.get(resource, 0) for resource, amount in requests.items())

    @lazy
    def _least_room(self) -> dict[str, int]:
        sizes = {resource: self.fleet.allocatable(resource) for resource in (CPU, MEMORY, PODS)}
        return {
            resource: next(filter(None, ranking.values), 0) - self._most(resource)
            for resource, ranking in sizes.items()
        }

    def with_larger(self, resource: str, amount: int) -> NodeSet:
        """The nodes on which some DaemonSet asks for more than this."""
        return self._largest(resource).above(amount)

    @lazy
    def overcommitted(self) -> list[str]:
        """The resources of which they ask more than some node has."""
        return [name for name in sorted(self._resources) if self.over(name, 0, ("", ""))]

    @lazy
    def waiting(self) -> NodeSet:
        return union(demand.waiting for demand in self.demands.values())

    def asked(self, resource: str, position: int, but: Key = ("", "")) -> int:
        """The sum on one node."""
        total, own = self._sums(resource)[position], self.demands.get(but)
        return total - (own.requests.get(resource, 0) if own and own.nodes >> position & 1 else 0)

    def largest_first(self, resource: str, position: int) -> list[Demand]:
        """The DaemonSets that ask for some of it on one node."""
        return self._largest_first(resource, self._part_of[position])

    @memoized
    def _largest_first(self, resource: str, part: int) -> list[Demand]:
        counted = self._counted(resource, self._parts[part][1])
        asking = (demand for demand in counted if resource in demand.requests)
        return sorted(asking, key=lambda demand: -demand.requests[resource])

    def _counted(self, resource: str, demands: list[Demand]) -> Iterable[Demand]:
        if not self.rivals:
            return demands
        ranked = sorted(demands, key=lambda demand: -demand.requests.get(resource, 0))
        return {self.rivals.get(demand.key, demand.key): demand for demand in ranked}.values()

    @lazy
    def _parts(self) -> list[tuple[list[int], list[Demand]]]:
        """The fleet cut into groups of nodes that have the same DaemonSets."""
        alike = group_by(map(self.demands.__getitem__, sorted(self.demands)), attrgetter("nodes"))
        parts: list[tuple[NodeSet, list[Demand]]] = [(self.fleet.everyone, [])]
        for nodes, demands in alike.items():
            deadline.check()
            inside = [(part & nodes, there + demands) for part, there in parts if part & nodes]
            outside = [(rest, there) for part, there in parts if (rest := without(part, nodes))]
            parts = inside + outside
        return [(list(positions_in(nodes)), demands) for nodes, demands in parts]

    @lazy
    def _part_of(self) -> Mapping[int, int]:
        return {at: part for part, (positions, _) in enumerate(self._parts) for at in positions}

    def _most(self, resource: str) -> int:
        if resource not in self._resources:
            return 0
        return self.memo.get(resource, lambda: max(self._sums(resource), default=0))

    @memoized
    def _sums(self, resource: str) -> list[int]:
        sums = [0] * len(self.fleet)
        for positions, demands in self._parts:
            counted = self._counted(resource, demands)
            total = sum(demand.requests.get(resource, 0) for demand in counted)
            for position in positions:
                sums[position] = total
        return sums

    @memoized
    def _free(self, resource: str, share: Share) -> Ranking:
        sums, groups = self._sums(resource), defaultdict(list)
        for position, node in enumerate(deadline.checking(self.fleet.nodes)):
            if size := node.allocatable.get(resource):
                free = rounded_up(resource, size) * share[0] // share[1] - sums[position]
                groups[free].append(position)
        return Ranking(groups)

    @memoized
    def _largest(self, resource: str) -> Ranking:
        groups: dict[int, list[int]] = defaultdict(list)
        for positions, demands in self._parts:
            largest = max((demand.requests.get(resource, 0) for demand in demands), default=0)
            groups[largest] += positions
        return Ranking(groups)


class _Latest:
    """Kept with a Fleet, which outlives the Clusters that each change of a status brings."""

    def __init__(self) -> None:
        self.totals: Totals | None = None
        # What the demands were worked out from besides the templates, and each with its template.
        self.known: tuple[object, dict[Key, tuple[object, Demand]]] = (None, {})


def requests_around(placement: Placement) -> Totals:
    return daemon_requests(placement.cluster, placement.fleet, placement.conventions)


@memoized
def sure_beside(placement: Placement) -> Totals:
    """What is sure to share a node with this pod. It costs more, so first ask `requests_around`."""
    own, sure = placement.daemon_set, sure_part(requests_around(placement), placement.cluster)
    displaced = {
        key: demand._replace(
            nodes=without(demand.nodes, nodes), waiting=without(demand.waiting, nodes)
        )
        for key, nodes in rivals_of(own, placement.cluster, placement.fleet).items()
        if (demand := sure.demands.get(key)) and demand.nodes & nodes & placement.covered
    }
    if not displaced and own.key not in sure.rivals:
        return sure
    others = (demand for key, demand in (sure.demands | displaced).items() if key != own.key)
    return Totals(others, placement.fleet, sure.rivals)


def sure_part(totals: Totals, cluster: Cluster) -> Totals:
    """Of DaemonSets that exclude each other a node has only one, and we cannot tell which."""
    # Kept with the Totals, since every change of a status brings a new Cluster.
    return totals.memo.get(sure_part, partial(_with_rivals, totals, cluster)) or totals


def _with_rivals(totals: Totals, cluster: Cluster) -> Totals | None:
    """Each is in one group at most, so one that excludes all the others cannot hide them all."""
    demands, fleet, rivals = totals.demands, totals.fleet, dict[Key, frozenset[Key]]()
    excluded = {key: rivals_of(cluster.daemon_sets[key], cluster, fleet) for key in sorted(demands)}
    left = set(demands)
    for key in filter(left.__contains__, excluded):
        group = {key}
        for other in sorted(left.intersection(excluded[key])):
            if group <= excluded[other].keys():
                group.add(other)
        left -= group
        nodes = [demands[member].nodes for member in group]
        if union(nodes).bit_count() < sum(map(int.bit_count, nodes)):
            rivals |= dict.fromkeys(group, frozenset(group))
    return Totals(demands.values(), fleet, rivals) if rivals else None


@memoized
def daemon_requests(cluster: Cluster, fleet: Fleet, conventions: Conventions) -> Totals:
    latest = fleet.memo.get((_Latest, conventions), _Latest)
    deciding = cluster.listed, [cluster.of(kind) for kind in _DECIDING_KINDS]
    # Two threads may be here with different Clusters, so each field is read and written whole.
    earlier, known = latest.known
    if earlier != deciding:
        known = {}
    latest.known = deciding, known
    demands = {}
    for key, daemon_set in cluster.daemon_sets.items():
        if daemon_set.deletion_timestamp:
            continue
        template = daemon_set.pod, daemon_set.pod_labels
        entry = known.get(key)
        if entry is None or entry[0] != template:
            deadline.check()
            entry = template, _demand(daemon_set, cluster, fleet, conventions)
        known[key], demands[key] = (template, entry[1]), entry[1]
    for key in known.copy().keys() - demands.keys():
        known.pop(key, None)
    totals = latest.totals
    if totals is None or totals.demands != demands:
        # The Fleet keeps this. A cycle would keep each old one until the next full collection.
        totals = latest.totals = Totals(demands.values(), weakref.proxy(fleet))
    return totals


def _demand(
    daemon_set: DaemonSet, cluster: Cluster, fleet: Fleet, conventions: Conventions
) -> Demand:
    placement = place(daemon_set, fleet, cluster, conventions)
    admitted = admit(placement)
    nodes = without(
        placement.covered, nodes_of(admitted.causes) | conventions.virtual.select(fleet)
    )
    for resource in admitted.requests:
        # Whether such a pod gets its device, and so takes any room, is not known.
        nodes = without(nodes, left_to_devices(resource, placement))
    # With affinity, or anti-affinity to its own pods in a zone, it may be Pending on any one node.
    if daemon_set.pod.required_pod_affinity:
        nodes = 0
    for key in set(repelling_keys(daemon_set, daemon_set)) - {HOSTNAME_LABEL}:
        nodes = without(nodes, fleet.with_key(key))
    waiting, template = without(nodes, placement.desired), (daemon_set.pod, daemon_set.pod_labels)
    return Demand(daemon_set.key, with_pod(admitted), admitted.priority, nodes, waiting, template)
