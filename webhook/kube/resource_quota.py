"""A ResourceQuota, cut down to what it says of pods."""

from typing import Annotated

from pydantic import AfterValidator

from webhook.kube.model import KubeModel, at
from webhook.kube.objects import NamedObject
from webhook.kube.quantity import ResourceList
from webhook.kube.requests import CPU, MEMORY, PODS, Amounts

POD_COUNTS = (PODS, "count/pods")
_COMPUTE = (CPU, MEMORY, "ephemeral-storage")
_HUGE_PAGES = "hugepages-"


def counted_resource(name: str) -> tuple[str, str] | None:
    """For a quota's key, `requests` or `limits` and the resource. None if it counts neither."""
    if name in _COMPUTE or name.startswith(_HUGE_PAGES):
        return "requests", name
    side, _, resource = name.partition(".")
    is_extended = "/" in resource and "kubernetes.io/" not in resource
    if side == "requests" and (is_extended or resource.startswith(_HUGE_PAGES)):
        return side, resource
    return (side, resource) if side in ("requests", "limits") and resource in _COMPUTE else None


def _for_pods(amounts: Amounts) -> Amounts:
    """Without the counts of other objects, a new Secret changes no snapshot and no server."""
    return {name: n for name, n in amounts.items() if name in POD_COUNTS or counted_resource(name)}


PodAmounts = Annotated[ResourceList, AfterValidator(_for_pods)]


class Scope(KubeModel):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class ResourceQuota(NamedObject):
    namespace: str = at("metadata", "namespace", default="default")
    # The API server enforces `status.hard`, which follows this within moments.
    hard: PodAmounts = at("spec", "hard", default={})
    used: PodAmounts = at("status", "used", default={})
    scopes: tuple[str, ...] = at("spec", "scopes", default=())
    scope_selector: tuple[Scope, ...] = at("spec", "scopeSelector", "matchExpressions", default=())

    @property
    def all_scopes(self) -> list[Scope]:
        """A pod counts only if it matches every one."""
        return [*(Scope(scope_name=name) for name in self.scopes), *self.scope_selector]
