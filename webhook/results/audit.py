"""The result of an audit. Codes appear in JSON output and in metrics, so they never change."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from webhook.common.errors import InputError
from webhook.kube.daemonset import DaemonSet
from webhook.kube.node import Node
from webhook.placement.bitsets import NodeSet
from webhook.placement.causes import Cause
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Note
from webhook.results.evidence import Evidence
from webhook.results.needs import FAULTS, GAP_STATES, AppliedAction, State
from webhook.results.pools import PoolCoverage
from webhook.results.required import RequiredSet
from webhook.results.verdict import Checked, Result, RuleSummary


class Gap(NamedTuple):
    state: State
    cause: Cause
    # A rule objects to it, and no exemption waives that rule.
    required: bool


class NodeStates(NamedTuple):
    """Where a DaemonSet is, held against where it is expected. Every node is in one state."""

    # Worst first.
    states: Mapping[State, NodeSet]
    # A state's nodes, split by their first cause.
    causes: Mapping[State, Sequence[Cause]]
    covered: NodeSet
    desired: NodeSet
    # For each of the result's findings, in their order: the nodes with a gap that it objects to.
    objections: Sequence[NodeSet] = ()
    # The nodes with a gap that is `required`.
    required: NodeSet = 0
    # Pods that the status says are missing or not Ready, on nodes that it does not name.
    unready_by_status: int = 0
    # Not only each node's first. Given if the causes of every state were asked for.
    all_causes: Sequence[Cause] = ()

    @property
    def gaps(self) -> Iterator[Gap]:
        for state in GAP_STATES:
            for cause in self.causes[state]:
                required = cause.nodes & self.required
                for nodes in filter(None, (required, cause.nodes ^ required)):
                    yield Gap(state, cause._replace(nodes=nodes), nodes == required)

    @property
    def expected(self) -> NodeSet:
        return self.covered | self.states["missed"]


class Audited(NamedTuple):
    result: Result
    # None when there are no nodes to judge by.
    node_states: NodeStates | None
    observations: Sequence[Note]
    # The result's own, and what the states of the nodes leave out.
    not_evaluated: Sequence[Note]
    # No DaemonSet, but a pattern of a rule that matches none. It has findings and no node states.
    absent: bool = False
    pools: Mapping[str, PoolCoverage] = {}

    @property
    def daemon_set(self) -> DaemonSet:
        return self.result.daemon_set

    @property
    def has_gap(self) -> bool:
        known = self.node_states
        return known is not None and any([known.unready_by_status, *map(known.states.get, FAULTS)])


class RuleCount(NamedTuple):
    rule: RuleSummary
    findings: int
    # The DaemonSets in which it finds something, by their severest action.
    daemon_sets: Mapping[AppliedAction, int]


class ResourceShare(NamedTuple):
    resource: str
    # In thousandths of a unit.
    requested: int
    allocatable: int

    @property
    def percent(self) -> float:
        return 100 * self.requested / self.allocatable


class PoolOverhead(NamedTuple):
    """What the DaemonSets together ask of a pool's smallest node."""

    # None for the nodes that are in no pool.
    pool: str | None
    node: str
    shares: Sequence[ResourceShare]


class Audit(NamedTuple):
    now: datetime
    fleet: Fleet | None
    virtual_nodes: NodeSet
    # In name order, and then the absent ones.
    daemon_sets: Sequence[Audited]
    policy_observations: Sequence[Note]
    not_evaluated: Sequence[Note]
    errors: Sequence[InputError]
    rule_counts: Sequence[RuleCount]
    required_sets: Sequence[RequiredSet] = ()
    evidence: Evidence = Evidence()
    # The policy's own pools, each as one of its nodes would be.
    declared_pools: Sequence[Node] = ()
    # Empty if they were not read.
    namespaces: Collection[str] = ()
    # Fullest first.
    overhead: Sequence[PoolOverhead] = ()


class Audits(NamedTuple):
    """Of several clusters. The results of one DaemonSet have the same `fix`."""

    by_cluster: Mapping[str, Audit]
    # Every cluster, with the reason if it could not be audited. `errors` has those too.
    clusters: Mapping[str, InputError | None]
    errors: Sequence[InputError]

    @property
    def checked(self) -> Checked:
        entries = [it for each in self.by_cluster.values() for it in each.daemon_sets]
        results = [it.result._replace(desired=None) if it.absent else it.result for it in entries]
        results.sort(key=lambda result: result.daemon_set.key)
        return Checked(results, self.errors, clusters=self.clusters)
