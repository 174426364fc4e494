"""The small objects that bear on a pod after the controller has made it."""

from pydantic import Field

from webhook.kube.model import KubeModel, at
from webhook.kube.quantity import ResourceList
from webhook.kube.tolerations import Toleration

SYSTEM_NAMESPACE = "kube-system"
NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"
NODE_SELECTOR_ANNOTATION = "scheduler.alpha.kubernetes.io/node-selector"
OPENSHIFT_NODE_SELECTOR_ANNOTATION = "openshift.io/node-selector"


class NamedObject(KubeModel):
    name: str = at("metadata", "name")


class Namespace(NamedObject):
    deletion_timestamp: str = at("metadata", "deletionTimestamp", default="")
    uid: str = at("metadata", "uid", default="")
    labels: dict[str, str] = at("metadata", "labels", default={})
    node_selector: str | None = at(
        "metadata", "annotations", NODE_SELECTOR_ANNOTATION, default=None
    )
    openshift_node_selector: str | None = at(
        "metadata", "annotations", OPENSHIFT_NODE_SELECTOR_ANNOTATION, default=None
    )


class ServiceAccount(NamedObject):
    namespace: str = at("metadata", "namespace", default="default")


class RuntimeClass(NamedObject):
    node_selector: dict[str, str] = at("scheduling", "nodeSelector", default={})
    tolerations: tuple[Toleration, ...] = at("scheduling", "tolerations", default=())
    overhead: ResourceList = at("overhead", "podFixed", default={})


class PriorityClass(NamedObject):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class DeviceClass(NamedObject):
    extended_resource_name: str = at("spec", "extendedResourceName", default="")


class LimitRangeItem(KubeModel):
    type: str = ""
    default: ResourceList = Field(default_factory=dict)
    default_request: ResourceList = Field(default_factory=dict)
    min: ResourceList = Field(default_factory=dict)
    max: ResourceList = Field(default_factory=dict)
    max_limit_request_ratio: ResourceList = Field(default_factory=dict)


class LimitRange(NamedObject):
    namespace: str = at("metadata", "namespace", default="default")
    limits: tuple[LimitRangeItem, ...] = at("spec", "limits", default=())
