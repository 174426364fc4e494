"""The filters that look at one node alone: free room, the pod limit and host ports."""

from collections.abc import Iterator, Mapping

from webhook.kube.host_ports import host_ports
from webhook.kube.quantity import format_quantity
from webhook.kube.requests import PODS, rounded_up
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.allocatable import needs
from webhook.placement.scheduler.existing_pods import usage_of
from webhook.placement.scheduler.incoming_pod import IncomingPod, Obstacle


class Room:
    def __init__(self, incoming: IncomingPod) -> None:
        self._applicant = incoming
        self._own = incoming.existing.owned_by(incoming.placement.daemon_set)
        priority = incoming.admitted.priority
        if incoming.preempts:
            value = f" ({priority.value})" if priority.known else ""
            self._no_remedy = f"; its priority{value} cannot preempt enough"
        else:
            self._no_remedy = "; it never preempts"

    def __call__(self, position: int, preempting: bool) -> Iterator[Obstacle]:
        incoming = self._applicant
        allocatable = incoming.fleet.nodes[position].allocatable
        # Where there is no scheduler to do so, the kubelet makes room for a critical pod.
        if incoming.spec.node_name and incoming.admitted.priority.critical:
            return
        usage = self._usage(position, preempting)
        for name, amount in incoming.admitted.requests.items():
            size = rounded_up(name, allocatable.get(name, 0))
            free = size - usage.get(name, 0)
            # More than the whole node is a cause of its own.
            if free < amount <= size:
                need = needs(name, amount)
                numbers = f"{format_quantity(max(free, 0))} free of {format_quantity(size)}"
                lack = f"{need}, more than is free"
                yield self._obstacle(codes.NO_ROOM, lack, f"{need}, {numbers}")
        if PODS in allocatable and usage[PODS] >= allocatable[PODS]:
            full = "the node is at its pod limit"
            numbers = f"{usage[PODS] // 1000} of {allocatable[PODS] // 1000}"
            yield self._obstacle(codes.POD_LIMIT, full, f"{full}, {numbers}")

    def _obstacle(self, code: str, message: str, detail: str) -> Obstacle:
        return Obstacle(code, message + self._no_remedy, detail + self._no_remedy)

    def _usage(self, position: int, preempting: bool) -> Mapping[str, int]:
        if preempting:
            return usage_of(self._applicant.others_on(position, preempting))
        usage = self._applicant.existing.usage[position]
        if position not in self._own:
            return usage
        own = usage_of([pod for pod in self._own[position] if pod.bound])
        return {name: amount - own.get(name, 0) for name, amount in usage.items()}


class Ports:
    def __init__(self, incoming: IncomingPod) -> None:
        self._applicant = incoming
        taken = incoming.existing.by_port
        self._contended = [
            (port, taken[port.slot]) for port in host_ports(incoming.spec) if port.slot in taken
        ]

    def __call__(self, position: int, preempting: bool) -> Iterator[Obstacle]:
        incoming = self._applicant
        for port, holders in self._contended:
            for pod in holders.get(position, ()):
                if incoming.owns(pod) or not incoming.outlasts(pod, position, preempting):
                    continue
                if any(map(port.conflicts_with, pod.host_ports)):
                    held = f"host port {port} is held by"
                    if pod.daemon_set:
                        message = f"{held} {pod.namespace}/{pod.daemon_set}"
                        yield Obstacle(codes.HOST_PORT, message, message)
                    else:
                        yield Obstacle(codes.HOST_PORT, f"{held} another pod", f"{held} pod {pod}")
                    break
