"""Every DaemonSet of a cluster against a policy. The command and the server both call this."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from webhook.analysis.audit.node_states import NodeStates, node_states_of
from webhook.analysis.audit.observations import Observation, observations_of
from webhook.analysis.audit.policy_observations import PolicyObservation, policy_observations_of
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.placement.cluster import Cluster
from webhook.placement.forecast import Caveat
from webhook.policy.change import Change
from webhook.policy.evaluation import Evaluation
from webhook.policy.judge import judge
from webhook.policy.policy import Policy


class Audited(NamedTuple):
    verdict: Evaluation
    # None when there are no nodes to judge by.
    node_states: NodeStates | None = None
    observations: Sequence[Observation] = ()

    @property
    def daemon_set(self) -> DaemonSet:
        return self.verdict.change.daemon_set

    @property
    def caveats(self) -> list[Caveat]:
        if not self.node_states:
            return [
                Caveat(
                    "no-nodes", f"not evaluated: placement ({self.verdict.context.why_no_nodes})"
                )
            ]
        return list(dict.fromkeys([*self.node_states.caveats, *self.verdict.caveats]))


class Audit(NamedTuple):
    cluster: Cluster
    now: datetime
    # In name order.
    daemon_sets: Sequence[Audited]
    leftovers: Sequence[PolicyObservation]

    def within(self, namespace: str) -> "Audit":
        """Narrowed afterwards, since a DaemonSet's variants and rivals may live elsewhere."""
        return self._replace(
            daemon_sets=[one for one in self.daemon_sets if one.daemon_set.namespace == namespace],
            leftovers=[one for one in self.leftovers if one.concerns(namespace)],
        )


def audit(
    policy: Policy, cluster: Cluster, now: datetime, pause: Callable[[], None] = lambda: None
) -> Audit:
    """Judges each as a create. `pause` is called after each, to let more urgent work run."""
    audited = []
    for daemon_set in standing_daemon_sets(cluster):
        verdict = judge(policy, cluster, Change(daemon_set), now)
        if verdict.context.why_no_nodes:
            audited.append(Audited(verdict))
        else:
            node_states = node_states_of(verdict)
            audited.append(Audited(verdict, node_states, observations_of(verdict, node_states)))
        pause()
    verdicts = [each.verdict for each in audited]
    all_known = kinds.DAEMON_SET in cluster.listed
    return Audit(
        cluster, now, audited, [*policy_observations_of(policy, verdicts, now)] if all_known else []
    )


def standing_daemon_sets(cluster: Cluster) -> list[DaemonSet]:
    """All but those being deleted, in name order."""
    return [each for _, each in sorted(cluster.daemon_sets.items()) if not each.deletion_timestamp]
