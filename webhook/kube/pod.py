"""The fields of a pod template that decide where its pods go and whether they start."""

from pydantic import AliasPath, Field

from webhook.kube.affinity import Affinity, NodeAffinity, NodeSelectorTerm, SpreadConstraint
from webhook.kube.model import KubeModel
from webhook.kube.quantity import ResourceList
from webhook.kube.tolerations import Toleration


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


class SchedulingGate(KubeModel):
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
    os_name: str = Field("", validation_alias=AliasPath("os", "name"))
    priority_class_name: str = ""
    runtime_class_name: str = ""
    scheduler_name: str = ""
    scheduling_gates: tuple[SchedulingGate, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()

    @property
    def node_affinity(self) -> NodeAffinity | None:
        return self.affinity.node_affinity if self.affinity else None

    @property
    def required_terms(self) -> tuple[NodeSelectorTerm, ...] | None:
        """None lets every node pass; no terms at all lets none."""
        affinity = self.node_affinity
        required = affinity and affinity.required_during_scheduling_ignored_during_execution
        return required.node_selector_terms if required else None

    def placement_fields(self) -> dict[str, object]:
        """What the controller reads, as plain data. Empty fields are left out."""
        terms = self.required_terms
        fields = {
            "nodeName": self.node_name,
            "nodeSelector": self.node_selector,
            "terms": terms and [term.model_dump(exclude_defaults=True) for term in terms],
            "tolerations": [item.model_dump(exclude_defaults=True) for item in self.tolerations],
            "hostNetwork": self.host_network,
        }
        return {name: value for name, value in fields.items() if value}
