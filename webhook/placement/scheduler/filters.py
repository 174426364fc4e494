"""The daemon pod that is being scheduled, and the filters that look at one node alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.common import deadline
from webhook.kube.labels import LabelSelector, Requirement
from webhook.kube.pod import HostPort, host_ports
from webhook.kube.quantity import format_quantity
from webhook.kube.requests import PODS, rounded_up
from webhook.kube.running_pod import RunningPod
from webhook.placement.controller import Placement
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.admission import Admitted
from webhook.placement.scheduler.existing_pods import existing_pods_of, usage_of
from webhook.placement.scheduler.template_causes import needs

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
        taken = self.existing.by_port
        self._contended = [port for port in host_ports(self.spec) if port.slot in taken]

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

    def port_holders(
        self, position: int, preempting: bool
    ) -> Iterator[tuple[HostPort, RunningPod]]:
        for port in self._contended:
            deadline.check()
            for pod in self.existing.by_port[port.slot].get(position, ()):
                stays = not self.owns(pod) and self.survives(pod, position, preempting)
                if stays and any(map(port.conflicts_with, pod.host_ports)):
                    yield port, pod
                    break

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


class NodeResourcesFit:
    def __init__(self, incoming: IncomingPod) -> None:
        self._incoming = incoming
        self._own = incoming.existing.owned_by(incoming.placement.daemon_set)
        priority = incoming.admitted.priority
        value = f" ({priority.value})" if priority.known else ""
        too_low = f"; its priority{value} cannot preempt enough"
        self._preemption_note = too_low if incoming.preempts else "; it never preempts"

    def __call__(self, position: int, preempting: bool) -> Iterator[Unschedulable]:
        incoming = self._incoming
        allocatable = incoming.fleet.nodes[position].allocatable
        # Where there is no scheduler to do so, the kubelet makes room for a critical pod.
        if incoming.spec.node_name and incoming.admitted.priority.critical:
            return
        usage = self._usage(position, preempting)
        for name, amount in incoming.admitted.requests.items():
            size = rounded_up(name, allocatable.get(name, 0))
            free = size - usage.get(name, 0)
            # A request above the node's whole allocatable is reported as exceeds-allocatable.
            if free < amount <= size:
                need = needs(name, amount)
                numbers = f"{format_quantity(max(free, 0))} free of {format_quantity(size)}"
                lack = f"{need}, more than is free"
                yield self._unschedulable(codes.NO_ROOM, lack, f"{need}, {numbers}")
        if PODS in allocatable and usage[PODS] >= allocatable[PODS]:
            full = "the node is at its pod limit"
            numbers = f"{usage[PODS] // 1000} of {allocatable[PODS] // 1000}"
            yield self._unschedulable(codes.POD_LIMIT, full, f"{full}, {numbers}")

    def _unschedulable(self, code: str, message: str, detail: str) -> Unschedulable:
        return Unschedulable(code, message + self._preemption_note, detail + self._preemption_note)

    def _usage(self, position: int, preempting: bool) -> Mapping[str, int]:
        # A pod that holds one of its ports has to go first, and then frees its room as well.
        holders = [pod for _, pod in self._incoming.port_holders(position, preempting)]
        if preempting or holders:
            others = self._incoming.others_on(position, preempting)
            return usage_of([pod for pod in others if pod not in holders])
        usage = self._incoming.existing.usage[position]
        if position not in self._own:
            return usage
        own = usage_of([pod for pod in self._own[position] if pod.bound])
        return {name: amount - own.get(name, 0) for name, amount in usage.items()}


def node_ports(incoming: IncomingPod, position: int, preempting: bool) -> Iterator[Unschedulable]:
    for port, pod in incoming.port_holders(position, preempting):
        held = f"host port {port} is held by"
        if pod.daemon_set:
            holder = f"{pod.namespace}/{pod.daemon_set}"
            yield Unschedulable(codes.HOST_PORT, f"{held} {holder}", f"{held} {holder}", holder)
        else:
            yield Unschedulable(codes.HOST_PORT, f"{held} another pod", f"{held} pod {pod}")
