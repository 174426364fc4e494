"""The DaemonSet controller's decision, for every node of a fleet at once."""

from dataclasses import dataclass, field

from webhook.common import deadline
from webhook.common.memo import Memo, lazy
from webhook.kube.daemonset import DaemonSet
from webhook.kube.tolerations import Tolerations
from webhook.placement.automatic_tolerations import effective_tolerations
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause
from webhook.placement.cluster import Cluster
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet
from webhook.placement.selection import openshift_cause, selected_nodes, selection_causes
from webhook.placement.taint_table import TaintedNodes, TaintTable, taint_table


@dataclass(eq=False)
class Placement:
    daemon_set: DaemonSet
    # The cluster's own nodes, or those that stand for pools.
    fleet: Fleet
    cluster: Cluster
    conventions: Conventions
    taints: TaintTable
    untolerated: list[TaintedNodes]
    namespace_cause: Cause | None
    # Matched by nodeName, the node selectors and the required node affinity.
    selected: NodeSet
    # Selected, and with no untolerated taint but temporary ones.
    covered: NodeSet
    # The controller creates a pod here now.
    desired: NodeSet
    # A pod that is already here may stay: NoSchedule taints do not remove it.
    kept: NodeSet
    # The nodes that rules judge: all but those still joining.
    judged: NodeSet
    memo: Memo = field(default_factory=Memo, init=False, repr=False)

    @lazy
    def tolerations(self) -> Tolerations:
        """The pods' own, with those that the controller adds."""
        return Tolerations(effective_tolerations(self.daemon_set.pod))

    @lazy
    def selection_skips(self) -> list[Cause]:
        """Every reason why a node is not selected."""
        causes = list(selection_causes(self.daemon_set.pod, self.fleet))
        return [*causes, self.namespace_cause] if self.namespace_cause else causes

    @lazy
    def skips(self) -> list[Cause]:
        """Every reason why a node is not desired. A node may have several."""
        return self.selection_skips + [tainted.cause for tainted in self.untolerated]


def place(
    daemon_set: DaemonSet, fleet: Fleet, cluster: Cluster, conventions: Conventions
) -> Placement:
    pod = daemon_set.pod
    selected = selected_nodes(pod, fleet)
    if namespace_cause := openshift_cause(daemon_set.namespace, fleet, cluster, conventions):
        selected = without(selected, namespace_cause.nodes)

    table = taint_table(fleet, conventions, cluster)
    untolerated = table.untolerated(pod)
    lasting = temporary = evicting = 0
    for _, nodes, is_temporary, evicts, _, _ in untolerated:
        deadline.check()
        if is_temporary:
            temporary |= nodes
        else:
            lasting |= nodes
        if evicts:
            evicting |= nodes

    covered = without(selected, lasting)
    return Placement(
        daemon_set=daemon_set,
        fleet=fleet,
        cluster=cluster,
        conventions=conventions,
        taints=table,
        untolerated=untolerated,
        namespace_cause=namespace_cause,
        selected=selected,
        covered=covered,
        desired=without(covered, temporary),
        kept=without(selected, evicting),
        judged=table.judged,
    )
