"""The ports that a pod takes on its node, as the scheduler sees them."""

from typing import NamedTuple

from webhook.kube.pod import PodSpec

# Addresses are compared as text, so `::` is an address like any other.
ANY_ADDRESS = "0.0.0.0"


class HostPort(NamedTuple):
    number: int
    protocol: str
    address: str

    def __str__(self) -> str:
        address = "" if self.address == ANY_ADDRESS else f" on {self.address}"
        return f"{self.number}/{self.protocol}{address}"

    @property
    def slot(self) -> tuple[int, str]:
        """Only ports that share this can conflict."""
        return self.number, self.protocol

    def conflicts_with(self, other: "HostPort") -> bool:
        return self.slot == other.slot and (
            self.address == other.address or ANY_ADDRESS in (self.address, other.address)
        )


def host_ports(pod: PodSpec) -> tuple[HostPort, ...]:
    """With hostNetwork every declared port is one. An ordinary init container's never count."""
    sidecars = [container for container in pod.init_containers if container.is_sidecar]
    ports = {
        HostPort(number, port.protocol or "TCP", port.host_ip or ANY_ADDRESS): None
        for container in (*sidecars, *pod.containers)
        for port in container.ports
        if (number := port.host_port or (port.container_port if pod.host_network else 0)) > 0
    }
    return tuple(ports)
