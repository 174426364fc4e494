"""A Node, flattened to the fields that we read. A heartbeat changes none of them."""

import re
import sys
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from webhook.kube.model import NamedObject, at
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


def _minor(version: object) -> int | None:
    match = re.match(r"v?1\.([0-9]{1,3})\b", version) if isinstance(version, str) else None
    return int(match[1]) if match else None


@lru_cache(maxsize=64)
def _shared(features: tuple[str, ...]) -> tuple[str, ...]:
    """Most nodes have the same."""
    return features


_SharedText = Annotated[str, AfterValidator(lambda text: sys.intern(text))]


class Node(NamedObject):
    created: str = at("metadata", "creationTimestamp", default="")
    labels: dict[str, str] = at("metadata", "labels", default={})
    taints: tuple[Taint, ...] = at("spec", "taints", default=())
    allocatable: ResourceList = at("status", "allocatable", default={})
    # The 34 of v1.34.2.
    kubelet_minor: Annotated[int | None, BeforeValidator(_minor)] = at(
        "status", "nodeInfo", "kubeletVersion", default=None
    )
    kernel: _SharedText = at("status", "nodeInfo", "kernelVersion", default="")
    os_image: _SharedText = at("status", "nodeInfo", "osImage", default="")
    runtime: _SharedText = at("status", "nodeInfo", "containerRuntimeVersion", default="")
    declared_features: Annotated[tuple[str, ...], AfterValidator(_shared)] = at(
        "status", "declaredFeatures", default=()
    )
    # The conditions under which a kubelet refuses daemon pods.
    pressures: Annotated[tuple[str, ...], BeforeValidator(_pressures)] = at(
        "status", "conditions", default=()
    )

    @property
    def status(self) -> tuple[object, ...]:
        software = self.kubelet_minor, self.kernel, self.os_image, self.runtime
        return self.allocatable, software, self.declared_features, self.pressures

    def model_post_init(self, _context: object) -> None:
        # Pydantic's record of which fields were given would be a third of a Node's memory.
        object.__setattr__(self, "__pydantic_fields_set__", _ALL_FIELDS)


_ALL_FIELDS = set(Node.model_fields)
