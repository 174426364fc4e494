"""A Node, flattened to the fields that we read. A heartbeat leaves two of these equal."""

from typing import Annotated

from pydantic import AliasPath, BeforeValidator, Field

from webhook.kube.model import KubeModel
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
    name: str = Field(validation_alias=AliasPath("metadata", "name"))
    labels: dict[str, str] = Field(
        default_factory=dict, validation_alias=AliasPath("metadata", "labels")
    )
    taints: tuple[Taint, ...] = Field((), validation_alias=AliasPath("spec", "taints"))
    allocatable: ResourceList = Field(
        default_factory=dict, validation_alias=AliasPath("status", "allocatable")
    )
    # The conditions under which a kubelet refuses daemon pods.
    pressures: Annotated[tuple[str, ...], BeforeValidator(_pressures)] = Field(
        (), validation_alias=AliasPath("status", "conditions")
    )
