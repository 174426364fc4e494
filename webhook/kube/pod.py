"""The fields of a pod template that decide where its pods go and whether they start."""

from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field

from webhook.kube.affinity import (
    PREFERRED_KEY,
    REQUIRED_KEY,
    Affinity,
    NodeAffinity,
    NodeSelectorTerm,
    PodAffinityTerm,
    SpreadConstraint,
)
from webhook.kube.model import KubeModel, at
from webhook.kube.quantity import ResourceList
from webhook.kube.raw import mappings_in
from webhook.kube.security import Handler, SecurityContext, Volumes
from webhook.kube.tolerations import Toleration

# Where a raw pod spec has what `PodSpec.placement_fields` reads.
PLACEMENT_PATHS = (
    ("nodeName",),
    ("nodeSelector",),
    ("affinity", "nodeAffinity", REQUIRED_KEY),
    ("tolerations",),
    ("hostNetwork",),
    ("os",),
    ("schedulingGates",),
    ("runtimeClassName",),
    ("schedulerName",),
)

_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
# What only Pod Security, quotas and the ServiceAccount plugin read. Older snapshots lack it all.
ADMISSION_FIELDS = tuple(
    f"spec.template.spec.{path}"
    for path in (
        *("securityContext", "hostPID", "hostIPC", "hostUsers", "serviceAccountName"),
        *(f"affinity.{rule}.{PREFERRED_KEY}" for rule in ("podAffinity", "podAntiAffinity")),
        *(
            f"{containers}.{field}"
            for containers in ("containers", "initContainers")
            for field in ("securityContext", "lifecycle.postStart", "lifecycle.preStop", *_PROBES)
        ),
    )
)
# What only Kubernetes 1.35 and later decide by. Older snapshots lack it all.
NEWER_FIELDS = tuple(
    f"spec.template.spec.{path}"
    for path in (
        *("schedulingGroup.podGroupName", "workloadRef.name"),
        *("containers.restartPolicyRules", "initContainers.restartPolicyRules"),
        *("containers.volumeMounts", "initContainers.volumeMounts"),
    )
)

# Volumes of these kinds need no storage to be attached, and so have no bearing on scheduling.
_LOCAL_VOLUMES = frozenset(
    ("configMap", "downwardAPI", "emptyDir", "hostPath", "image", "projected", "secret")
)

# Addresses are compared as text, so `::` is an address like any other.
ANY_ADDRESS = "0.0.0.0"


def _restarts_all(rules: object) -> bool:
    return any(rule.get("action") == "RestartAllContainers" for rule in mappings_in(rules))


def _has_bind_options(mounts: object) -> bool:
    return any(mount.get("bindMountOptions") for mount in mappings_in(mounts))


class Resources(KubeModel):
    requests: ResourceList = Field(default_factory=dict)
    limits: ResourceList = Field(default_factory=dict)


class Port(KubeModel):
    container_port: int = 0
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = Field("", alias="hostIP")


class Container(KubeModel):
    name: str = ""
    resources: Resources | None = None
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""
    restarts_all_containers: Annotated[bool, BeforeValidator(_restarts_all)] = at(
        "restartPolicyRules", default=False
    )
    has_bind_mount_options: Annotated[bool, BeforeValidator(_has_bind_options)] = at(
        "volumeMounts", default=False
    )
    security_context: SecurityContext | None = None
    liveness_probe: Handler | None = None
    readiness_probe: Handler | None = None
    startup_probe: Handler | None = None
    post_start: Handler | None = at("lifecycle", "postStart", default=None)
    pre_stop: Handler | None = at("lifecycle", "preStop", default=None)

    @property
    def handlers(self) -> dict[str, Handler | None]:
        return {
            "livenessProbe": self.liveness_probe,
            "readinessProbe": self.readiness_probe,
            "startupProbe": self.startup_probe,
            "lifecycle.postStart": self.post_start,
            "lifecycle.preStop": self.pre_stop,
        }

    @property
    def is_sidecar(self) -> bool:
        """For an init container: whether it keeps running beside the others."""
        return self.restart_policy == "Always"


class SchedulingGate(KubeModel):
    name: str = ""


class ResourceClaim(KubeModel):
    name: str = ""


class PodSpec(KubeModel):
    node_name: str = ""
    node_selector: dict[str, str] = Field(default_factory=dict)
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    host_network: bool = False

    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: ResourceList = Field(default_factory=dict)
    os_name: str = at("os", "name", default="")
    priority_class_name: str = ""
    priority: int | None = None
    preemption_policy: str = ""
    runtime_class_name: str = ""
    scheduler_name: str = ""
    scheduling_gates: tuple[SchedulingGate, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: Volumes = ()
    resource_claims: tuple[ResourceClaim, ...] = ()
    pod_group: str = at("schedulingGroup", "podGroupName", default="")
    # What 1.35 has in its place.
    workload: str = at("workloadRef", "name", default="")

    service_account_name: str = "default"
    security_context: SecurityContext | None = None
    host_pid: bool = Field(False, alias="hostPID")
    host_ipc: bool = Field(False, alias="hostIPC")
    host_users: bool = True

    @property
    def storage_volumes(self) -> list[str]:
        return [name for name, source, _ in self.volumes if source not in _LOCAL_VOLUMES]

    @property
    def node_affinity(self) -> NodeAffinity | None:
        return self.affinity.node_affinity if self.affinity else None

    @property
    def required_terms(self) -> tuple[NodeSelectorTerm, ...] | None:
        """None lets every node pass; no terms at all lets none."""
        affinity = self.node_affinity
        required = affinity and affinity.required_during_scheduling_ignored_during_execution
        return required.node_selector_terms if required else None

    @property
    def required_pod_affinity(self) -> tuple[PodAffinityTerm, ...]:
        terms = self.affinity and self.affinity.pod_affinity
        return terms.required_during_scheduling_ignored_during_execution if terms else ()

    @property
    def required_pod_anti_affinity(self) -> tuple[PodAffinityTerm, ...]:
        terms = self.affinity and self.affinity.pod_anti_affinity
        return terms.required_during_scheduling_ignored_during_execution if terms else ()

    @property
    def foreign_scheduler(self) -> bool:
        """Whether the pods wait for a scheduler whose rules we do not know."""
        return self.scheduler_name not in ("", "default-scheduler") and not self.node_name

    def placement_fields(self) -> tuple[object, ...]:
        """The fields that choose nodes."""
        selectors = self.node_name, self.node_selector, self.required_terms, self.os_name
        scheduling = self.scheduling_gates, self.foreign_scheduler and self.scheduler_name
        return selectors, scheduling, self.tolerations, self.host_network, self.runtime_class_name


class HostPort(NamedTuple):
    """A port that a pod takes on its node, as the scheduler sees it."""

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


def shared_port(pod: PodSpec, other: PodSpec) -> HostPort | None:
    """The first of a pod's host ports that it cannot have while the other is on its node."""
    held = set(host_ports(other))
    # A pod that wants every address conflicts with one that holds any.
    taken = held | {port._replace(address=ANY_ADDRESS) for port in held}
    for port in host_ports(pod):
        if port in taken or port._replace(address=ANY_ADDRESS) in held:
            return port
    return None
