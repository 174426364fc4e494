"""The pools in what `aws eks`, `gcloud container` and `az aks` print, in a NodePool's shape."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from webhook.inputs.files.documents import Document, validated
from webhook.inputs.snapshots.items import raw_object
from webhook.kube import kinds
from webhook.kube.defaults import without_nulls
from webhook.kube.model import KubeModel, at
from webhook.kube.node_pool import Cloud, NodePool, PoolRequirement, PoolTaint
from webhook.kube.providers import INSTANCE_TYPE_LABEL, ZONE_LABEL
from webhook.kube.taints import NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE, Taint, parse_taint
from webhook.kube.well_known import ARCH_LABEL, OS_LABEL

_EFFECTS = {
    "NO_SCHEDULE": NO_SCHEDULE,
    "NO_EXECUTE": NO_EXECUTE,
    "PREFER_NO_SCHEDULE": PREFER_NO_SCHEDULE,
}
_GKE_ARM_FAMILIES = ("t2a", "c4a", "n4a", "e4a", "a4x")
# As in Standard_D2pds_v5.
_AKS_ARM_SIZE = re.compile(r"standard_[a-z]+[0-9-]+[a-z]*p", re.IGNORECASE)


class _ApiTaint(KubeModel):
    key: str
    value: str = ""
    effect: Literal["NO_SCHEDULE", "NO_EXECUTE", "PREFER_NO_SCHEDULE", "EFFECT_UNSPECIFIED"]


def _taints(written: Iterable[_ApiTaint]) -> list[Taint]:
    return [
        Taint(key=each.key, value=each.value, effect=_EFFECTS[each.effect])
        for each in written
        if each.effect in _EFFECTS
    ]


class _EksNodeGroup(KubeModel):
    nodegroup_name: str
    labels: dict[str, str] = Field(default_factory=dict)
    taints: tuple[_ApiTaint, ...] = ()
    instance_types: tuple[str, ...] = ()
    capacity_type: str = "ON_DEMAND"
    ami_type: str = "CUSTOM"

    def pool(self) -> NodePool:
        image = self.ami_type.upper()
        system = "windows" if image.startswith("WINDOWS") else "linux"
        added = {
            "eks.amazonaws.com/capacityType": self.capacity_type,
            OS_LABEL: "" if image == "CUSTOM" else system,
            ARCH_LABEL: "arm64" if "ARM_64" in image else "amd64" if "X86_64" in image else "",
        }
        choices = {INSTANCE_TYPE_LABEL: self.instance_types}
        return _pool("eks", self.nodegroup_name, self.labels, added, choices, _taints(self.taints))


class _Accelerator(KubeModel):
    accelerator_type: str = ""


class _GkeNodePool(KubeModel):
    name: str
    locations: tuple[str, ...] = ()
    labels: dict[str, str] = at("config", "labels", default={})
    taints: tuple[_ApiTaint, ...] = at("config", "taints", default=())
    machine_type: str = at("config", "machineType", default="")
    image_type: str = at("config", "imageType", default="")
    spot: bool = at("config", "spot", default=False)
    preemptible: bool = at("config", "preemptible", default=False)
    accelerators: tuple[_Accelerator, ...] = at("config", "accelerators", default=())
    arm_taint: str = at("config", "taintConfig", "architectureTaintBehavior", default="")

    def pool(self) -> NodePool:
        family, taints = self.machine_type.partition("-")[0], _taints(self.taints)
        is_arm = family in _GKE_ARM_FAMILIES
        if is_arm and self.arm_taint != "NONE":
            taints.append(Taint(key=ARCH_LABEL, value="arm64", effect=NO_SCHEDULE))
        added = {
            OS_LABEL: "windows" if self.image_type.upper().startswith("WINDOWS") else "linux",
            ARCH_LABEL: family and ("arm64" if is_arm else "amd64"),
            INSTANCE_TYPE_LABEL: self.machine_type,
            "cloud.google.com/machine-family": "n1" if family == "custom" else family,
            "cloud.google.com/gke-spot": "true" if self.spot else "",
            "cloud.google.com/gke-preemptible": "true" if self.preemptible else "",
        }
        added |= {it.key: it.value for it in taints if it.key == "sandbox.gke.io/runtime"}
        accelerators = [each.accelerator_type for each in self.accelerators]
        choices = {ZONE_LABEL: self.locations, "cloud.google.com/gke-accelerator": accelerators}
        return _pool("gke", self.name, self.labels, added, choices, taints)


def _readable_taint(text: str) -> str:
    parse_taint(text)
    return text


_WrittenTaints = tuple[Annotated[str, AfterValidator(_readable_taint)], ...]


class _AksNodePool(KubeModel):
    name: str
    vm_size: str = ""
    os_type: str = "Linux"
    os_sku: str = ""
    mode: str = ""
    scale_set_priority: str = "Regular"
    node_labels: dict[str, str] = Field(default_factory=dict)
    node_taints: _WrittenTaints = ()
    node_initialization_taints: _WrittenTaints = ()

    def pool(self) -> NodePool:
        size = self.vm_size
        added = {
            OS_LABEL: self.os_type.lower(),
            ARCH_LABEL: size and ("arm64" if _AKS_ARM_SIZE.match(size) else "amd64"),
            INSTANCE_TYPE_LABEL: size,
            "kubernetes.azure.com/mode": self.mode.lower(),
            "kubernetes.azure.com/os-sku": self.os_sku,
            "kubernetes.azure.com/priority": self.scale_set_priority.lower(),
        }
        taints, startup = (
            [parse_taint(text) for text in texts]
            for texts in (self.node_taints, self.node_initialization_taints)
        )
        return _pool("aks", self.name, self.node_labels, added, {}, taints, startup)


def _pool(
    cloud: Cloud,
    name: str,
    labels: dict[str, str],
    added: Mapping[str, str],
    choices: Mapping[str, Sequence[str]],
    taints: Sequence[Taint],
    startup_taints: Sequence[Taint] = (),
) -> NodePool:
    """What is empty among the cloud's `added` labels and `choices` is left out."""
    return NodePool(
        name=name,
        cloud=cloud,
        labels={key: value for key, value in added.items() if value} | labels,
        requirements=[
            PoolRequirement(key=key, operator="In", values=values)
            for key, values in choices.items()
            if values
        ],
        taints=[PoolTaint(**dict(each)) for each in dict.fromkeys(taints)],
        startup_taints=[PoolTaint(**dict(each)) for each in startup_taints],
    )


_Model = type[_EksNodeGroup | _GkeNodePool | _AksNodePool]
# Where a description of a whole cluster has its pools.
_LISTS = ("nodePools", "agentPoolProfiles")


def cloud_pools_in(document: Document) -> list[Document]:
    """Each as a NodePool's document. There are none if this is no cloud's JSON."""
    value = document.value
    if not isinstance(value, dict) or value.get("kind"):
        return []
    parts = [document, document.child("nodegroup")]
    for key in _LISTS:
        if isinstance(value.get(key), list):
            parts += (document.child(key, at) for at in range(len(value[key])))
    identity = {"apiVersion": kinds.NODE_POOL.api_version, "kind": kinds.NODE_POOL.name}
    found = []
    for part in parts:
        if model := _model_of(part.value):
            written = validated(model, part.with_value(without_nulls(part.value)))
            found.append(part.with_value(identity | raw_object(written.pool())))
    return found


def _model_of(value: object) -> _Model | None:
    """By fields that the clouds always print, and that a chart's values are unlikely to have."""
    if not isinstance(value, dict):
        return None
    if "nodegroupName" in value:
        return _EksNodeGroup
    if "vmSize" in value and "osType" in value:
        return _AksNodePool
    config = value.get("config")
    return _GkeNodePool if isinstance(config, dict) and "machineType" in config else None
