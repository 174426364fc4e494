"""The sets of nodes on which rules require a DaemonSet, and what is known to run there."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from webhook.kube.kinds import Key
from webhook.placement.bitsets import NodeSet
from webhook.placement.causes import Cause
from webhook.results.verdict import RuleSummary

Outcome = Literal["met", "unmet", "unchecked"]
# Worst first.
OUTCOMES: tuple[Outcome, ...] = ("unmet", "unchecked", "met")


class Readiness(NamedTuple):
    """Of the counted nodes, those that have a Ready pod of one of a rule's DaemonSets."""

    outcome: Outcome
    # As the rule writes it.
    minimum: str
    # None if there was nothing to count by.
    source: Literal["pods", "status"] | None
    # The two differ only where the pods were not read.
    at_least: int
    at_most: int
    # The nodes that are known to have one, and those known to have none, by cause.
    ready: NodeSet = 0
    missing: Sequence[Cause] = ()
    # When the next grace period ends, which may change all this with no change in the cluster.
    grace_ends: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class RequiredSet:
    """A rule about running pods has one for each DaemonSet or agent. Any other has one in all."""

    rule: RuleSummary
    name: str
    # The agent's name, or that of a DaemonSet which is in none.
    agent: str = ""
    # Those that count. There are none if it is absent.
    daemon_sets: Sequence[Key]
    counted: NodeSet
    # Every other node of the cluster, by its reason.
    left_out: Sequence[Cause]
    # Only for a rule about running pods.
    readiness: Readiness | None = None
    # The patterns of the rule's `for` that match no DaemonSet.
    absent: Sequence[Key] = ()
