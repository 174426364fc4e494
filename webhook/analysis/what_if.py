"""What the DaemonSets of a cluster would make of a change to its nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from webhook.analysis.audit.audit import standing_daemon_sets
from webhook.analysis.audit.node_states import obstacles_in
from webhook.checks.sdk.finding import Finding
from webhook.kube import kinds
from webhook.kube.node import Node
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement, place
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Caveat
from webhook.placement.scheduler.predict import forecast
from webhook.placement.stranded import stranded_pods
from webhook.policy.change import Change
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.policy.judge import judge
from webhook.policy.policy import Policy


class Effect(NamedTuple):
    """On one DaemonSet. Every set is of the changed nodes, in the fleet as it would be."""

    placement: Placement
    gained: NodeSet
    lost_at_once: NodeSet
    # The pod stays for now, and nothing replaces it.
    lost_at_rollout: NodeSet
    # No new pod would be made here. This includes the lost nodes.
    missing: NodeSet
    blocked: Sequence[Cause]
    caveats: Sequence[Caveat]
    # Whether a stranded pod, whose node only the pods would tell, may be lost at once too.
    may_lose_strays: bool
    # With a policy: the verdict as it would be, cut to the rulings that are new or worse.
    verdict: Evaluation | None
    # Of those, the ones whose rule has that finding today too, with fewer offences.
    worsened: Sequence[Ruling]

    @property
    def lost(self) -> NodeSet:
        return self.lost_at_once | self.lost_at_rollout


class Scenario:
    """A cluster as it is, and with some nodes added or replaced."""

    def __init__(self, cluster: Cluster, fleet: Fleet, nodes: Sequence[Node]) -> None:
        self.fleet = Fleet([*fleet.nodes, *nodes])
        self.changed = self.fleet.all_named(node.name for node in nodes)
        self.adds_nodes = len(self.fleet) > len(fleet)
        self._old_fleet = fleet
        self._before = cluster
        self._after = replace(cluster, fleet=self.fleet)

    def effects(
        self, conventions: Conventions, policy: Policy | None, now: datetime
    ) -> Iterator[Effect]:
        for daemon_set in standing_daemon_sets(self._before):
            old = place(daemon_set, self._old_fleet, self._before, conventions)
            new = place(daemon_set, self.fleet, self._after, conventions)
            desired = self._moved(old.desired) & self.changed
            evicting = without(self.changed, new.kept)
            known, suspected = map(self._moved, _strays(old))
            predicted, served = forecast(new), new.desired & self.changed
            yield Effect(
                new,
                without(served, desired),
                (desired | known) & evicting,
                without(desired & new.kept, new.desired),
                without(self.changed, new.desired),
                first_causes(obstacles_in(predicted), served),
                predicted.caveats if served else (),
                bool(suspected & evicting),
                *(self._breaches(policy, Change(daemon_set), now) if policy else (None, ())),
            )

    def _breaches(
        self, policy: Policy, change: Change, now: datetime
    ) -> tuple[Evaluation, list[Ruling]]:
        today = {
            (ruling.rule, ruling.finding.code): self._moved_finding(ruling.finding)
            for ruling in judge(policy, self._before, change, now).rulings
        }
        verdict = judge(policy, self._after, change, now)
        rulings, worsened = [], []
        for ruling in verdict.rulings:
            earlier = today.get((ruling.rule, ruling.finding.code))
            if ruling.action != "none" and not (
                earlier and ruling.finding.adds_nothing_to(earlier)
            ):
                rulings.append(ruling)
                worsened += [ruling] if earlier else []
        return verdict._replace(rulings=rulings), worsened

    def _moved_finding(self, finding: Finding) -> Finding:
        return replace(finding, nodes=self._moved(finding.nodes))

    def _moved(self, nodes: NodeSet) -> NodeSet:
        """Today's nodes in the new fleet, where an added node has shifted the later ones."""
        if not self.adds_nodes:
            return nodes
        return self.fleet.all_named(self._old_fleet.names(nodes))


def _strays(placement: Placement) -> tuple[NodeSet, NodeSet]:
    """The nodes that are not desired, and have a pod all the same: surely, and perhaps."""
    nodes, pods = stranded_pods(placement)
    informed = kinds.POD in placement.cluster.listed or placement.daemon_set.status
    return (nodes, 0) if informed and pods == nodes.bit_count() else (0, nodes)
