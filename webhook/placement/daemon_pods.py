"""Which nodes have a pod of a DaemonSet today, and a Ready one.

The pods name their nodes. Without them there is only the DaemonSet's status, which counts pods and
names no node, so the answers are bounds.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from webhook.common.grouping import group_by
from webhook.common.memo import lazy, memoized
from webhook.kube import kinds
from webhook.kube.controller_revision import HASH_LABEL
from webhook.kube.running_pod import READY_FIELD, TROUBLE_FIELD, RunningPod
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.controller import Placement
from webhook.placement.membership import down_nodes, leaving_nodes
from webhook.placement.notes import Note
from webhook.placement.shared_traits import where_it_fails

NO_POD, POD_PENDING, POD_NOT_READY = "no-pod", "pod-pending", "pod-not-ready"
_MOST_COMPARED = 8


class Bounds(NamedTuple):
    """Something is true of between `at_least` and `at_most` of these nodes, and of no other."""

    nodes: NodeSet = 0
    at_least: int = 0
    at_most: int = 0

    @classmethod
    def exactly(cls, nodes: NodeSet) -> "Bounds":
        return cls(nodes, nodes.bit_count(), nodes.bit_count())

    @classmethod
    def between(cls, nodes: NodeSet, at_least: int, at_most: int) -> "Bounds":
        at_most = min(at_most, nodes.bit_count())
        return cls(nodes, min(max(at_least, 0), at_most), at_most) if at_most > 0 else cls()

    @property
    def certain(self) -> NodeSet:
        """The nodes of which it is known to be true."""
        return self.nodes if self.at_least == self.nodes.bit_count() else 0

    def within(self, nodes: NodeSet) -> "Bounds":
        elsewhere = without(self.nodes, nodes).bit_count()
        return Bounds.between(self.nodes & nodes, self.at_least - elsewhere, self.at_most)

    def fewest_within(self, nodes: NodeSet) -> "Bounds":
        """As `within`, but counts only the fewest that must be among these nodes."""
        part = self.within(nodes)
        return Bounds.between(part.nodes, part.at_least, part.at_least)


@memoized
def daemon_pods(placement: Placement) -> "DaemonPods":
    return DaemonPods(placement)


class DaemonPods:
    def __init__(self, placement: Placement) -> None:
        # Not the placement itself, whose memo holds this: a cycle would outlive the review.
        self._fleet, self._virtual = placement.fleet, placement.conventions.virtual
        self._desired, self._covered = placement.desired, placement.covered
        self._kept, self._judged = placement.kept, placement.judged
        self._daemon_set = placement.daemon_set
        self._cluster = cluster = placement.cluster
        self.status = placement.daemon_set.status
        self.were_read = cluster.knows(kinds.POD, namespace=placement.daemon_set.namespace)
        # An older snapshot has the pods, but not whether they are Ready.
        self.shows_ready = self.were_read and cluster.knows(kinds.POD, READY_FIELD)
        self.all = cluster.pods_of(placement.daemon_set) if self.were_read else ()

    @lazy
    def active(self) -> list[RunningPod]:
        """The pods that have neither finished nor been deleted."""
        return [pod for pod in self.all if not (pod.terminating or pod.finished)]

    @lazy
    def present(self) -> NodeSet:
        """The nodes on which an active pod was seen."""
        return self._nodes_of(self.active)

    @lazy
    def pending(self) -> NodeSet:
        """Those of them that have no pod but a Pending one."""
        if not (nodes := self._nodes_of(pod for pod in self.active if pod.phase == "Pending")):
            return 0
        return without(nodes, self._nodes_of(pod for pod in self.active if pod.phase != "Pending"))

    @property
    def started(self) -> NodeSet:
        return without(self.present, self.pending)

    @lazy
    def ready(self) -> Bounds:
        """The nodes with a Ready pod. By the status, this says nothing of stranded pods."""
        if self.shows_ready:
            return Bounds.exactly(self._nodes_of(pod for pod in self.active if pod.ready))
        desired = self._desired.bit_count()
        at_most = self.status.number_ready if self.status else desired
        return Bounds.between(self._desired, desired - self.most_unready, at_most)

    @lazy
    def most_unready(self) -> int:
        """The most nodes that should have a Ready pod and have none."""
        desired, status = self._desired.bit_count(), self.status
        if self.shows_ready:
            return without(self._desired, self.ready.nodes).bit_count()
        if status is None:
            return desired
        # The controller may not have counted again since the nodes changed.
        return max(max(desired, status.desired_number_scheduled) - status.number_ready, 0)

    @lazy
    def why_not_ready(self) -> list[Cause]:
        """For the nodes that are known to have a pod that is not Ready, or to be owed one."""
        if not self.were_read:
            unready = without(self._desired, self.ready.nodes)
            return [Cause(POD_NOT_READY, "by its status, none of its pods is Ready", unready)]
        terminating = self._nodes_of(pod for pod in self.all if pod.terminating)
        ended = self._nodes_of(pod for pod in self.all if pod.finished)
        started = self.started if self.shows_ready else self.started & self._desired
        return [
            *self.troubles,
            Cause(POD_NOT_READY, "the pod is not Ready", without(started, self.ready.nodes)),
            Cause(POD_PENDING, "the pod is Pending", self.pending),
            Cause(
                "pod-terminating", "the pod is being deleted", without(terminating, self.started)
            ),
            Cause(POD_NOT_READY, "the pod has ended", without(ended, self.present)),
            Cause(NO_POD, "the controller has made no pod", without(self._desired, self.present)),
        ]

    @lazy
    def troubles(self) -> list[Cause]:
        """The nodes by what their kubelets say of a pod that is not Ready, the commonest first."""
        troubled = (pod for pod in self.all if pod.trouble and not pod.terminating)
        groups = group_by(troubled, lambda pod: (pod.trouble, pod.phase == "Pending", pod.finished))
        # What an unreachable node last reported is out of date.
        silent, _ = down_nodes(self._fleet)
        causes = []
        for (trouble, is_pending, has_ended), pods in groups.items():
            code = POD_PENDING if is_pending else POD_NOT_READY
            nodes = without(self._nodes_of(pods), silent | (self.present if has_ended else 0))
            causes += [Cause(code, str(trouble), nodes)] if nodes else []
        causes.sort(key=lambda cause: -cause.nodes.bit_count())
        compared = self._with_shared_traits(causes[:_MOST_COMPARED], nodes_of(causes), silent)
        return [*compared, *causes[_MOST_COMPARED:]]

    def _with_shared_traits(
        self, causes: Sequence[Cause], failing: NodeSet, silent: NodeSet
    ) -> Iterator[Cause]:
        def where(nodes: NodeSet) -> str:
            others = without(self.present, nodes | silent)
            return where_it_fails(self._fleet, nodes, others, self._by_revision)

        # A container that keeps crashing goes from state to state, so one fault has several groups.
        of_all = where(failing) if causes[1:] else ""
        for cause in causes:
            shared = where(cause.nodes) or (of_all and f"it fails {of_all}")
            yield cause._replace(message=f"{cause.message}; {shared}") if shared else cause

    @lazy
    def _by_revision(self) -> dict[str, NodeSet]:
        groups = group_by(self.active, lambda pod: pod.labels.get(HASH_LABEL, ""))
        return {name: self._nodes_of(pods) for name, pods in groups.items() if name}

    @property
    def caveats(self) -> Iterator[Note]:
        is_old = self.were_read and not self._cluster.knows(kinds.POD, TROUBLE_FIELD)
        if is_old and (self.pending or without(self.present, self.ready.nodes)):
            why = "the snapshot lacks the kubelet's reasons, so take it again"
            yield Note("no-reasons", f"not evaluated: why pods are not Ready; {why}")

    @lazy
    def stranded(self) -> Bounds:
        """Pods that outlived a NoSchedule taint. Any rollout removes them, and none replaces them.

        With neither pods nor a status, only the nodes that are being drained may have one.
        """
        tainted = without(self._kept, self._desired)
        if not tainted or self.were_read:
            return Bounds.exactly(tainted & self.present if tainted else 0)
        if self.status is None:
            return Bounds.between(
                tainted & self._covered & leaving_nodes(self._fleet), 0, len(self._fleet)
            )
        # After a NoSchedule taint the controller may leave the status alone until its next sync.
        unnoticed = max(self.status.current_number_scheduled - self._desired.bit_count(), 0)
        count = self.status.number_misscheduled + unnoticed
        # A virtual node is suspected only if the others are too few.
        real = without(tainted, self._virtual.select(self._fleet))
        return Bounds.between(real if count <= real.bit_count() else tainted, count, count)

    @lazy
    def staying_stranded(self) -> Bounds:
        """The stranded pods, without those that are about to go with their node."""
        if not (nodes := self.stranded.nodes & self._judged):
            return Bounds()
        leaving = nodes & self._covered & leaving_nodes(self._fleet)
        count = self.stranded.at_least - leaving.bit_count()
        return Bounds.between(without(nodes, leaving), count, count)

    @lazy
    def last_update(self) -> datetime | None:
        """When the template last changed. None if it never did, or if that is not known."""
        revisions = self._cluster.revisions_of(self._daemon_set.uid)
        return revisions[-1].became_current if revisions and revisions[-1].revision > 1 else None

    @property
    def are_partly_updated(self) -> bool:
        status = self.status
        return bool(
            status and 0 < status.updated_number_scheduled < status.current_number_scheduled
        )

    def occupying(self, nodes: NodeSet) -> Bounds:
        """Those of these nodes that have a pod in any state, even one that is being deleted."""
        if self.were_read:
            return Bounds.exactly(
                nodes & self._nodes_of(pod for pod in self.all if not pod.finished)
            )
        if self.status is None:
            expected = (nodes & self._desired).bit_count()
            return Bounds.between(nodes & self._covered, expected, nodes.bit_count())
        scheduled = self.status.current_number_scheduled
        desired = Bounds.between(self._desired, scheduled, len(self._fleet)).within(nodes)
        stranded = self.staying_stranded.within(nodes)
        return Bounds(
            desired.nodes | stranded.nodes,
            desired.at_least + stranded.at_least,
            desired.at_most + stranded.at_most,
        )

    def _nodes_of(self, pods: Iterable[RunningPod]) -> NodeSet:
        return self._fleet.all_named(pod.node for pod in pods)
