"""The objects that admission plugins merge into a pod after the controller has made it."""

from pydantic import AliasPath, Field

from webhook.kube.model import KubeModel
from webhook.kube.quantity import ResourceList
from webhook.kube.tolerations import Toleration

NODE_SELECTOR_ANNOTATION = "scheduler.alpha.kubernetes.io/node-selector"
OPENSHIFT_NODE_SELECTOR_ANNOTATION = "openshift.io/node-selector"


class NamedObject(KubeModel):
    name: str = Field(validation_alias=AliasPath("metadata", "name"))


class Namespace(NamedObject):
    labels: dict[str, str] = Field(
        default_factory=dict, validation_alias=AliasPath("metadata", "labels")
    )
    node_selector: str | None = Field(
        None, validation_alias=AliasPath("metadata", "annotations", NODE_SELECTOR_ANNOTATION)
    )
    openshift_node_selector: str | None = Field(
        None,
        validation_alias=AliasPath("metadata", "annotations", OPENSHIFT_NODE_SELECTOR_ANNOTATION),
    )


class RuntimeClass(NamedObject):
    node_selector: dict[str, str] = Field(
        default_factory=dict, validation_alias=AliasPath("scheduling", "nodeSelector")
    )
    tolerations: tuple[Toleration, ...] = Field(
        (), validation_alias=AliasPath("scheduling", "tolerations")
    )
    overhead: ResourceList = Field(
        default_factory=dict, validation_alias=AliasPath("overhead", "podFixed")
    )


class PriorityClass(NamedObject):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class LimitRangeItem(KubeModel):
    type: str = ""
    default: ResourceList = Field(default_factory=dict)
    default_request: ResourceList = Field(default_factory=dict)
    min: ResourceList = Field(default_factory=dict)
    max: ResourceList = Field(default_factory=dict)
    max_limit_request_ratio: ResourceList = Field(default_factory=dict)


class LimitRange(NamedObject):
    namespace: str = Field("default", validation_alias=AliasPath("metadata", "namespace"))
    limits: tuple[LimitRangeItem, ...] = Field((), validation_alias=AliasPath("spec", "limits"))
