"""The results of `explain` and `what-if`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from webhook.common.errors import InputError
from webhook.kube.daemonset import DaemonSet
from webhook.kube.taints import Taint
from webhook.kube.tolerations import Toleration
from webhook.placement.bitsets import NodeSet
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Detail, Note
from webhook.results.coverage import Coverage, PoolCoverage
from webhook.results.verdict import Result, RuleFinding

MOST_CAUSES_EXPLAINED = 30
STRANDED_NOTE = Note(
    "stranded", "a pod that arrived before a taint may be lost at once too; --pods shows which"
)


@dataclass(frozen=True, kw_only=True)
class Explanation:
    daemon_set: DaemonSet
    fleet: Fleet
    coverage: Coverage
    # Where a pod may be that stays, though no new one would be made.
    kept: NodeSet
    # All but the nodes that are still joining.
    judged: NodeSet
    hints: Sequence[Detail]
    observations: Sequence[Note]
    not_evaluated: Sequence[Note]
    pools: Mapping[str, PoolCoverage]
    # The Ready pods that its status counts, where it is installed and its pods were not read.
    ready_by_status: int | None
    # The one node that was asked about, if any.
    node: str | None
    # Only the node was named, and so every DaemonSet is explained.
    node_alone: bool
    # For each tolerated taint of `node`, the first toleration that matches it.
    tolerated: Mapping[Taint, Toleration]
    # What it would take to get a pod on `node`, if that is skipped.
    to_reach: Sequence[str]


class Effect(NamedTuple):
    """On one DaemonSet. Every set is of the changed nodes, in the fleet as it would be."""

    daemon_set: DaemonSet
    gained: NodeSet
    lost_at_once: NodeSet
    # The pod stays for now, and nothing replaces it.
    lost_at_rollout: NodeSet
    # No new pod would be made here. This includes the lost nodes.
    missing: NodeSet
    blocked: NodeSet
    # The nodes that are lost `at-once` or `at-rollout`, `blocked` or `missing`, counted by cause.
    details: Mapping[str, Sequence[Detail]]
    not_evaluated: Sequence[Note]
    # A pod that outlived a taint may be on one of these nodes; only the pods would tell.
    may_lose_stranded_pods: bool
    # With a policy: the result as it would be, with only the findings that are new or worse.
    result: Result | None
    # The rule and code of each of today's findings.
    failing_today: frozenset[tuple[str, str]]
    # The pools that were asked about, and those of them that exist today as they are.
    pools: Mapping[str, PoolCoverage] = {}
    pools_today: Mapping[str, PoolCoverage] = {}

    @property
    def lost(self) -> NodeSet:
        return self.lost_at_once | self.lost_at_rollout

    def fails_today(self, finding: RuleFinding) -> bool:
        return finding.key in self.failing_today


class WhatIf(NamedTuple):
    title: str
    fleet: Fleet
    changed: NodeSet
    adds_nodes: bool
    effects: Sequence[Effect]
    notes: Sequence[Note]
    errors: Sequence[InputError]
    pools: Sequence[str] = ()
