"""The daemon pod that asks for a place among the pods that are there already."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from webhook.kube.labels import LabelSelector, Requirement
from webhook.placement.controller import Placement
from webhook.placement.scheduler.admission import Admitted
from webhook.placement.scheduler.existing_pods import residents_of

if TYPE_CHECKING:
    from webhook.kube.running_pod import RunningPod

# The controller adds these. No other pod has their values, and no selector can name them.
_REVISION_LABELS = {"controller-revision-hash": "(new)", "pod-template-generation": "(new)"}


class Obstacle(NamedTuple):
    code: str
    # Fits every node with this obstacle.
    message: str
    # With this node's own numbers and pods.
    detail: str


# What is in the way on the node at a position; if the flag is set, even after preemption there.
Filter = Callable[[int, bool], Iterator[Obstacle]]


class IncomingPod:
    def __init__(self, placement: Placement, admitted: Admitted) -> None:
        self.placement = placement
        self.admitted = admitted
        self.fleet = placement.fleet
        self.spec = placement.daemon_set.pod
        self.namespace = placement.daemon_set.namespace
        self.labels = placement.daemon_set.pod_labels | _REVISION_LABELS
        self.existing = residents_of(placement.cluster, placement.fleet)
        # With nodeName the pod never meets the scheduler.
        self.preempts = admitted.priority.preempts and not self.spec.node_name

    def owns(self, pod: "RunningPod") -> bool:
        """A DaemonSet's old pods make way for its new ones, so they never count."""
        return (pod.namespace, pod.daemon_set) == self.placement.daemon_set.key

    def can_preempt(self, pod: "RunningPod") -> bool:
        return self.preempts and pod.priority < self.admitted.priority.value

    def others_on(self, position: int, preempting: bool) -> list["RunningPod"]:
        return [
            pod
            for pod in self.existing.on[position]
            if not ((preempting and self.can_preempt(pod)) or self.owns(pod))
        ]

    def outlasts(self, pod: "RunningPod", position: int, preempting: bool) -> bool:
        """Whether the pod is still there after preemption, which clears only the one node."""
        here = pod.node == self.fleet.nodes[position].name
        return not (preempting and here and self.can_preempt(pod))

    def domain_of(self, pod: "RunningPod", key: str) -> str | None:
        return self.fleet.nodes[self.fleet.positions[pod.node]].labels.get(key)

    def completed(
        self, selector: LabelSelector | None, same: Sequence[str], different: Sequence[str] = ()
    ) -> LabelSelector | None:
        """The selector with `matchLabelKeys` and `mismatchLabelKeys` written out."""
        if selector is None:
            return None
        added = tuple(
            Requirement(key=key, operator=operator, values=(self.labels[key],))
            for operator, keys in (("In", same), ("NotIn", different))
            for key in keys
            if key in self.labels
        )
        return selector.model_copy(update={"match_expressions": selector.match_expressions + added})
