"""The result of an audit. Codes appear in JSON output and in metrics, so they never change."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from webhook import __version__
from webhook.common.errors import InputError
from webhook.kube.daemonset import DaemonSet
from webhook.kube.node import Node
from webhook.placement.bitsets import NodeSet
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Note
from webhook.results.coverage import Coverage, PoolCoverage
from webhook.results.needs import AppliedAction
from webhook.results.required import RequiredSet
from webhook.results.verdict import Result, RuleSummary


@dataclass(frozen=True, kw_only=True)
class Audited:
    result: Result
    # None when there are no nodes to judge by.
    coverage: Coverage | None = None
    observations: Sequence[Note] = ()
    # The result's own, and what the states of the nodes leave out.
    not_evaluated: Sequence[Note] = ()
    # No DaemonSet, but a pattern of a rule that matches none. It has findings and no node states.
    absent: bool = False
    pools: Mapping[str, PoolCoverage] = field(default_factory=dict)
    # The name of its group in the policy's `agents`, if it is in one.
    agent: str | None = None

    @property
    def daemon_set(self) -> DaemonSet:
        return self.result.daemon_set

    @property
    def has_gap(self) -> bool:
        return self.coverage is not None and self.coverage.has_fault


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


class Evidence(NamedTuple):
    """What a report is of. Whatever is not known is None."""

    cluster_name: str | None = None
    # The uid of the namespace kube-system.
    cluster_id: str | None = None
    # When the cluster was read, which for a snapshot may be long before the audit.
    taken_at: datetime | None = None
    policy_digest: str = ""
    # If the audit was narrowed to some rules, or to one namespace.
    only_rules: Sequence[str] = ()
    only_namespace: str | None = None
    version: str = __version__


@dataclass(frozen=True, kw_only=True)
class Audit:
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
    evidence: Evidence
    # The policy's own pools, each as one of its nodes would be.
    declared_pools: Sequence[Node] = ()
    # Empty if they were not read.
    namespaces: Collection[str] = ()
    # Fullest first.
    overhead: Sequence[PoolOverhead] = ()

    @property
    def cluster(self) -> str:
        return self.evidence.cluster_name or ""

    @property
    def results(self) -> list[Result]:
        return [audited.result for audited in self.daemon_sets]

    @property
    def policy_notes(self) -> list[Note]:
        """Without those that only repeat a finding about an absent DaemonSet."""
        told = {
            str(audited.daemon_set)
            for audited in self.daemon_sets
            if audited.absent and audited.result.verdict != "admit"
        }
        return [note for note in self.policy_observations if note.unmatched not in told]

    def with_results(self, replacements: Mapping[Result, Result]) -> "Audit":
        daemon_sets = [
            replace(audited, result=replacements.get(audited.result, audited.result))
            for audited in self.daemon_sets
        ]
        return replace(self, daemon_sets=daemon_sets)
