"""Topology spread constraints that say DoNotSchedule.

The controller pins each pod to its node by affinity. Under the default `nodeAffinityPolicy:
Honor` the scheduler therefore sees a topology of one node, which cannot be skewed unless
`minDomains` asks for more. Only under `Ignore` does it compare the domains of the fleet.
"""

from collections import Counter
from collections.abc import Iterator

from webhook.common import deadline
from webhook.common.text import counted
from webhook.kube.affinity import SpreadConstraint
from webhook.kube.pod import PodSpec
from webhook.kube.running_pod import RunningPod
from webhook.placement.bitsets import NodeSet, positions_in, set_of, without
from webhook.placement.causes import Cause
from webhook.placement.forecast import Contest
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.filters import IncomingPod, Unschedulable


def hard_constraints(pod: PodSpec) -> list[SpreadConstraint]:
    constraints = pod.topology_spread_constraints
    return [
        constraint for constraint in constraints if constraint.when_unsatisfiable == "DoNotSchedule"
    ]


class PodTopologySpread:
    def __init__(self, constraint: SpreadConstraint, incoming: IncomingPod) -> None:
        self._constraint = constraint
        self._incoming = incoming
        selector = incoming.merged_selector(constraint.label_selector, constraint.match_label_keys)
        # Here, unlike elsewhere, an empty selector counts no pod.
        counts = selector and (selector.match_labels or selector.match_expressions)
        self._selector = selector if counts else None
        self.counts_itself = bool(self._selector and self._selector.matches(incoming.labels))
        self.fleet_wide = constraint.node_affinity_policy == "Ignore"
        self._rule = f"spread over {constraint.topology_key} with maxSkew {constraint.max_skew}"

    def __call__(self, position: int, preempting: bool) -> Iterator[Unschedulable]:
        """The filter for a topology of one node."""
        deadline.check()
        constraint = self._constraint
        if self.fleet_wide or (constraint.min_domains or 1) == 1:
            return
        present = len(self._counted_on(position, preempting))
        if present + self.counts_itself > constraint.max_skew:
            message = f"{self._rule} and minDomains {constraint.min_domains} allows no more"
            detail = f"{message} than the node's {counted(present, 'matching pod')}"
            yield Unschedulable(codes.TOPOLOGY_SPREAD, f"{message} pods on the node", detail)

    def counts_a_victim_on(self, nodes: NodeSet) -> bool:
        return any(
            self._incoming.can_preempt(pod)
            for position in positions_in(nodes)
            for pod in self._counted_on(position, preempting=False)
        )

    def outcome(self, runnable: NodeSet) -> tuple[list[Cause], list[Contest]]:
        """The nodes whose pods stay Pending once the scheduler has placed all that it can."""
        constraint = self._constraint
        fleet, key = self._incoming.fleet, constraint.topology_key
        # By domain: the matching pods that are there, and the nodes whose pod is to be scheduled.
        present: Counter[str] = Counter()
        for position in positions_in(self._eligible()):
            present[fleet.nodes[position].labels[key]] += len(self._counted_on(position, False))
        pending = fleet.grouped(runnable, lambda node: node.labels[key])
        # Skew is measured from the emptiest domain, once each of its nodes has its new pod.
        levels = [present[at] + self.counts_itself * len(pending.get(at, ())) for at in present]
        enough_domains = len(levels) >= (constraint.min_domains or 1)
        ceiling = (min(levels) if levels and enough_domains else 0) + constraint.max_skew

        causes, contested, will_run = [], 0, 0
        for domain, positions in sorted(pending.items()):
            spare = ceiling - present[domain]
            if spare < self.counts_itself:
                message = (
                    f"{self._rule} allows {ceiling} in {domain}, "
                    f"which has {counted(present[domain], 'matching pod')}"
                )
                public = f"{self._rule} allows {counted(ceiling, 'matching pod')} there"
                nodes = set_of(positions)
                causes.append(Cause(codes.TOPOLOGY_SPREAD, message, nodes, public_message=public))
            elif self.counts_itself and spare < len(positions):
                contested |= set_of(positions)
                will_run += spare
        if not contested:
            return causes, []
        message = f"{self._rule} allows {counted(ceiling, 'matching pod')} in each domain"
        return causes, [Contest(codes.TOPOLOGY_SPREAD, message, contested, will_run, will_run)]

    def _eligible(self) -> NodeSet:
        incoming = self._incoming
        nodes = incoming.fleet.everyone
        for constraint in hard_constraints(incoming.spec):
            nodes &= incoming.fleet.with_key(constraint.topology_key)
        if self._constraint.node_taints_policy == "Honor":
            runtime_class = incoming.admitted.runtime_class
            added = runtime_class.tolerations if runtime_class else ()
            pod = incoming.spec.model_copy(
                update={"tolerations": incoming.spec.tolerations + added}
            )
            table = incoming.placement.taints
            for tainted in table.untolerated(pod):
                nodes = without(nodes, tainted.nodes)
        return nodes

    def _counted_on(self, position: int, preempting: bool) -> list[RunningPod]:
        incoming, selector = self._incoming, self._selector
        deadline.check()
        if selector is None:
            return []
        return [
            pod
            for pod in incoming.others_on(position, preempting)
            if pod.namespace == incoming.namespace
            and not pod.terminating
            and selector.matches(pod.labels)
        ]
