"""A Node, flattened to the fields that we read. A heartbeat changes none of them."""

from typing import Annotated

from pydantic import BeforeValidator

from webhook.kube.model import KubeModel, at
from webhook.kube.quantity import ResourceList
from webhook.kube.taints import Taint

_PRESSURES = ("DiskPressure", "PIDPressure")


def _pressures(conditions: object) -> list[str]:
    if not isinstance(conditions, list):
        raise ValueError("must be a list of conditions")
    return sorted(
        condition["type"]
        for condition in conditions
        if isinstance(condition, dict)
        and condition.get("type") in _PRESSURES
        and condition.get("status") in ("True", True)
    )


class Node(KubeModel):
    name: str = at("metadata", "name")
    created: str = at("metadata", "creationTimestamp", default="")
    labels: dict[str, str] = at("metadata", "labels", default={})
    taints: tuple[Taint, ...] = at("spec", "taints", default=())
    allocatable: ResourceList = at("status", "allocatable", default={})
    # The conditions under which a kubelet refuses daemon pods.
    pressures: Annotated[tuple[str, ...], BeforeValidator(_pressures)] = at(
        "status", "conditions", default=()
    )
