"""The small objects that bear on a pod after the controller has made it."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, Field

from webhook.kube.model import KubeModel, NamedObject, NamespacedObject, at
from webhook.kube.quantity import ResourceList
from webhook.kube.requests import COMPUTE_RESOURCES, HUGE_PAGES_PREFIX, PODS, Amounts, is_extended
from webhook.kube.tolerations import Toleration

SYSTEM_NAMESPACE = "kube-system"
NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"
NODE_SELECTOR_ANNOTATION = "scheduler.alpha.kubernetes.io/node-selector"
OPENSHIFT_NODE_SELECTOR_ANNOTATION = "openshift.io/node-selector"

POD_COUNTS = (PODS, "count/pods")

FAILED_CREATES = "involvedObject.kind=DaemonSet,reason=FailedCreate"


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


class ServiceAccount(NamespacedObject):
    """Only whether it exists counts."""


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


class LimitRange(NamespacedObject):
    limits: tuple[LimitRangeItem, ...] = at("spec", "limits", default=())


def counted_resource(name: str) -> tuple[str, str] | None:
    """For a quota's key, `requests` or `limits` and the resource. None if it counts neither."""
    if name in COMPUTE_RESOURCES or name.startswith(HUGE_PAGES_PREFIX):
        return "requests", name
    side, _, resource = name.partition(".")
    if side == "requests" and (is_extended(resource) or resource.startswith(HUGE_PAGES_PREFIX)):
        return side, resource
    is_compute = side in ("requests", "limits") and resource in COMPUTE_RESOURCES
    return (side, resource) if is_compute else None


def _for_pods(amounts: Amounts) -> Amounts:
    """Without the counts of other objects, a new Secret changes no snapshot and no server."""
    return {
        name: amount
        for name, amount in amounts.items()
        if name in POD_COUNTS or counted_resource(name)
    }


PodAmounts = Annotated[ResourceList, AfterValidator(_for_pods)]


class Scope(KubeModel):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class ResourceQuota(NamespacedObject):
    """Cut down to what it says of pods."""

    # The API server enforces `status.hard`, which follows this within moments.
    hard: PodAmounts = at("spec", "hard", default={})
    used: PodAmounts = at("status", "used", default={})
    scopes: tuple[str, ...] = at("spec", "scopes", default=())
    scope_selector: tuple[Scope, ...] = at("spec", "scopeSelector", "matchExpressions", default=())

    @property
    def all_scopes(self) -> list[Scope]:
        """A pod counts only if it matches every one."""
        return [*(Scope(scope_name=name) for name in self.scopes), *self.scope_selector]


class Event(NamespacedObject):
    """The DaemonSet controller records one when the API server refuses a pod."""

    object_kind: str = at("involvedObject", "kind", default="")
    object_name: str = at("involvedObject", "name", default="")
    object_uid: str = at("involvedObject", "uid", default="")
    reason: str = ""
    message: str = ""
    last_timestamp: str = ""

    @property
    def refusal(self) -> str:
        """The API server's words, without what the controller puts before them."""
        message = self.message.removeprefix("(combined from similar events): ")
        return message.removeprefix("Error creating: ")


def by_daemon_set(events: Mapping[tuple[str, str], Event]) -> dict[tuple[str, str], list[Event]]:
    """Oldest first. A dump also has other Events, which are dropped here."""
    groups = defaultdict(list)
    for event in sorted(events.values(), key=lambda event: (event.last_timestamp, event.name)):
        if (event.object_kind, event.reason) == ("DaemonSet", "FailedCreate"):
            groups[event.namespace, event.object_name].append(event)
    return dict(groups)
