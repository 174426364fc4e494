"""The filters that look at one node alone: free room, the pod limit and host ports."""

from collections.abc import Iterator, Mapping

from webhook.kube.host_ports import host_ports
from webhook.kube.quantity import format_quantity
from webhook.kube.requests import PODS, rounded_up
from webhook.placement.blocking import codes
from webhook.placement.blocking.allocatable import needs
from webhook.placement.blocking.applicant import Applicant, Obstacle
from webhook.placement.blocking.residents import usage_of


class Room:
    def __init__(self, applicant: Applicant) -> None:
        self._applicant = applicant
        self._own = applicant.residents.owned_by(applicant.placement.daemon_set)
        priority = applicant.admitted.priority
        if applicant.preempts:
            value = f" ({priority.value})" if priority.known else ""
            self._no_remedy = f"; its priority{value} cannot preempt enough"
        else:
            self._no_remedy = "; it never preempts"

    def __call__(self, position: int, preempting: bool) -> Iterator[Obstacle]:
        applicant = self._applicant
        allocatable = applicant.fleet.nodes[position].allocatable
        # Where there is no scheduler to do so, the kubelet makes room for a critical pod.
        if applicant.spec.node_name and applicant.admitted.priority.critical:
            return
        usage = self._usage(position, preempting)
        for name, amount in applicant.admitted.requests.items():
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
        usage = self._applicant.residents.usage[position]
        if position not in self._own:
            return usage
        own = usage_of([pod for pod in self._own[position] if pod.bound])
        return {name: amount - own.get(name, 0) for name, amount in usage.items()}


class Ports:
    def __init__(self, applicant: Applicant) -> None:
        self._applicant = applicant
        taken = applicant.residents.by_port
        self._contended = [
            (port, taken[port.slot]) for port in host_ports(applicant.spec) if port.slot in taken
        ]

    def __call__(self, position: int, preempting: bool) -> Iterator[Obstacle]:
        applicant = self._applicant
        for port, holders in self._contended:
            for pod in holders.get(position, ()):
                if applicant.owns(pod) or not applicant.outlasts(pod, position, preempting):
                    continue
                if any(map(port.conflicts_with, pod.host_ports)):
                    held = f"host port {port} is held by"
                    if pod.daemon_set:
                        message = f"{held} {pod.namespace}/{pod.daemon_set}"
                        yield Obstacle(codes.HOST_PORT, message, message)
                    else:
                        yield Obstacle(codes.HOST_PORT, f"{held} another pod", f"{held} pod {pod}")
                    break
