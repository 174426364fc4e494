"""The daemon pod that is being scheduled, and how it relates to the existing pods."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from webhook.common import deadline
from webhook.kube.labels import LabelSelector, Requirement
from webhook.kube.running_pod import RunningPod
from webhook.placement.controller import Placement
from webhook.placement.scheduler.admission import Admitted
from webhook.placement.scheduler.existing_pods import existing_pods_of

# The controller adds these. No other pod has their values, and no selector can name them.
_REVISION_LABELS = {"controller-revision-hash": "(new)", "pod-template-generation": "(new)"}


class Unschedulable(NamedTuple):
    code: str
    # True of every node that fails for this reason.
    message: str
    # With this node's own numbers and pods.
    detail: str
    holder: str = ""


# Why the pod does not fit the node at a position. With the flag set, why it would not fit even
# after the pods of lower priority there were preempted.
Filter = Callable[[int, bool], Iterator[Unschedulable]]


class IncomingPod:
    def __init__(self, placement: Placement, admitted: Admitted) -> None:
        self.placement = placement
        self.admitted = admitted
        self.fleet = placement.fleet
        self.spec = placement.daemon_set.pod
        self.namespace = placement.daemon_set.namespace
        self.labels = placement.daemon_set.pod_labels | _REVISION_LABELS
        self.existing = existing_pods_of(placement.cluster, placement.fleet)
        # With nodeName the pod never meets the scheduler.
        self.preempts = admitted.priority.preempts and not self.spec.node_name

    def owns(self, pod: RunningPod) -> bool:
        """The DaemonSet's old pods are replaced by the new ones, so filters ignore them."""
        return (pod.namespace, pod.daemon_set) == self.placement.daemon_set.key

    def can_preempt(self, pod: RunningPod) -> bool:
        return self.preempts and pod.priority < self.admitted.priority.value

    def others_on(self, position: int, preempting: bool) -> list[RunningPod]:
        return [
            pod
            for pod in self.existing.on[position]
            if not ((preempting and self.can_preempt(pod)) or self.owns(pod))
        ]

    def survives(self, pod: RunningPod, position: int, preempting: bool) -> bool:
        """Whether the pod is still there after preemption, which clears only the one node."""
        here = pod.node == self.fleet.nodes[position].name
        return not (preempting and here and self.can_preempt(pod))

    def merged_selector(
        self, selector: LabelSelector | None, same: Sequence[str], different: Sequence[str] = ()
    ) -> LabelSelector | None:
        """The selector with `matchLabelKeys` and `mismatchLabelKeys` written out."""
        deadline.check()
        if selector is None:
            return None
        added = tuple(
            Requirement(key=key, operator=operator, values=(self.labels[key],))
            for operator, keys in (("In", same), ("NotIn", different))
            for key in keys
            if key in self.labels
        )
        return selector.model_copy(update={"match_expressions": selector.match_expressions + added})
