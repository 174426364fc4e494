"""A pool as `aws eks`, `gcloud container` and `az aks` describe it, and the NodePool that it is.

Terraform's and eksctl's pools are put into these shapes, so what a cloud adds is decided here.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from webhook.inputs.files.documents import Document
from webhook.kube.model import KubeModel, at
from webhook.kube.node_pool import UNKNOWN, Cloud, NodePool, PoolRequirement
from webhook.kube.providers import (
    INSTANCE_TYPE_LABEL,
    POOL_LABEL_OF,
    ZONE_LABEL,
    arch_on_aws,
    arch_on_azure,
)
from webhook.kube.taints import NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE, Taint, parse_taint
from webhook.kube.well_known import ARCH_LABEL, OS_LABEL

_EFFECTS = {
    "NO_SCHEDULE": NO_SCHEDULE,
    "NO_EXECUTE": NO_EXECUTE,
    "PREFER_NO_SCHEDULE": PREFER_NO_SCHEDULE,
    UNKNOWN: UNKNOWN,
}
_GKE_FAMILY = re.compile(r"[a-z]+\d+[a-z]*|custom")
_GKE_ARM_FAMILIES = ("t2a", "c4a", "n4a", "e4a", "a4x")
_GKE_GPU_FAMILIES = ("a2", "a3", "a4", "a4x", "g2", "g4")
_GKE_LINUX_IMAGES = ("COS", "UBUNTU", "CUSTOM")
GKE_SANDBOX = "sandbox.gke.io/runtime"
_AKS_GPU_SIZE = re.compile(r"standard_n[cdv]", re.IGNORECASE)
_AKS_AMD_GPU_SIZE = re.compile(r"_mi\d|_v710_|_nv\d+a[a-z]*_v4", re.IGNORECASE)
_AKS_VERSIONED_SKU = re.compile(r"(Ubuntu|AzureLinux)\d*")
_AKS_SPOT = Taint(key="kubernetes.azure.com/scalesetpriority", value="spot", effect=NO_SCHEDULE)


def cloud_pool(
    cloud: Cloud,
    name: str,
    *,
    labels: Mapping[str, str],
    added: Mapping[str, str | None],
    choices: Mapping[str, Sequence[str]],
    taints: Sequence[Taint],
    startup_taints: Sequence[Taint] = (),
) -> NodePool:
    """`added` has the cloud's own labels: None if no node has one, empty if we cannot say.

    Any key, value or effect may be UNKNOWN, and so may the end of the name.
    """
    all_labels = {key: value for key, value in added.items() if value} | dict(labels)
    unknown = [key for key, value in all_labels.items() if value == UNKNOWN]
    requirements = [
        PoolRequirement(key=key, operator="DoesNotExist")
        for key, value in added.items()
        if value is None and key not in labels and UNKNOWN not in labels
    ]
    requirements += (
        PoolRequirement(key=key, operator="Exists")
        for key in unknown
        if key in labels and key != UNKNOWN
    )
    for key, values in choices.items():
        if UNKNOWN in values:
            unknown.append(key)
        elif values:
            requirements.append(PoolRequirement(key=key, operator="In", values=values))
    if UNKNOWN in name:
        unknown.append(POOL_LABEL_OF[cloud])
    distinct = dict.fromkeys(taints)
    unsure = [taint for taint in distinct if UNKNOWN in (taint.key, taint.value, taint.effect)]
    return NodePool(
        name=name,
        cloud=cloud,
        labels={key: value for key, value in all_labels.items() if value != UNKNOWN},
        requirements=requirements,
        taints=[taint for taint in distinct if taint not in unsure],
        startup_taints=startup_taints,
        unknown_labels=unknown,
        unknown_taints=[taint for taint in unsure if taint.effect != PREFER_NO_SCHEDULE],
    )


class _ApiTaint(KubeModel):
    key: str
    value: str = ""
    effect: Literal[
        "NO_SCHEDULE", "NO_EXECUTE", "PREFER_NO_SCHEDULE", "EFFECT_UNSPECIFIED", "(unknown)"
    ]


def _taints(written: Iterable[_ApiTaint]) -> list[Taint]:
    return [
        Taint(key=taint.key, value=taint.value, effect=_EFFECTS[taint.effect])
        for taint in written
        if taint.effect in _EFFECTS
    ]


def aws_arch(instance_types: Iterable[str]) -> str:
    """Empty unless all of them are known, and agree."""
    found = {arch_on_aws(name) if "." in name else "" for name in instance_types}
    return found.pop() if len(found) == 1 else ""


class EksNodeGroup(KubeModel):
    nodegroup_name: str
    labels: dict[str, str] = Field(default_factory=dict)
    taints: tuple[_ApiTaint, ...] = ()
    instance_types: tuple[str, ...] = ()
    capacity_type: str = "ON_DEMAND"
    ami_type: str = "CUSTOM"

    def pool(self) -> NodePool:
        image = self.ami_type.upper()
        system = "windows" if image.startswith("WINDOWS") else "linux"
        arch = "arm64" if "ARM_64" in image else "amd64" if "X86_64" in image else ""
        added = {
            "eks.amazonaws.com/capacityType": self.capacity_type,
            OS_LABEL: {"CUSTOM": "", UNKNOWN: UNKNOWN}.get(self.ami_type, system),
            ARCH_LABEL: arch or aws_arch(self.instance_types),
        }
        return cloud_pool(
            "eks",
            self.nodegroup_name,
            labels=self.labels,
            added=added,
            choices={INSTANCE_TYPE_LABEL: self.instance_types},
            taints=_taints(self.taints),
        )


class _Accelerator(KubeModel):
    accelerator_type: str = ""


_Flag = bool | Literal["(unknown)"]


def _true_label(flag: _Flag) -> str:
    return UNKNOWN if flag == UNKNOWN else "true" if flag else ""


class GkeNodePool(KubeModel):
    name: str
    locations: tuple[str, ...] = ()
    labels: dict[str, str] = at("config", "labels", default={})
    taints: tuple[_ApiTaint, ...] = at("config", "taints", default=())
    machine_type: str = at("config", "machineType", default="")
    image_type: str = at("config", "imageType", default="")
    spot: _Flag = at("config", "spot", default=False)
    preemptible: _Flag = at("config", "preemptible", default=False)
    accelerators: tuple[_Accelerator, ...] = at("config", "accelerators", default=())
    arm_taint: str = at("config", "taintConfig", "architectureTaintBehavior", default="")

    @property
    def family(self) -> str:
        """Empty if the machine type does not tell."""
        family = self.machine_type.partition("-")[0]
        return family if _GKE_FAMILY.fullmatch(family) else ""

    @property
    def system(self) -> str:
        image = self.image_type.upper()
        if image.startswith("WINDOWS"):
            return "windows"
        return "linux" if not image or image.startswith(_GKE_LINUX_IMAGES) else ""

    @property
    def has_gpus(self) -> bool:
        attached = (card.accelerator_type != UNKNOWN for card in self.accelerators)
        return self.family in _GKE_GPU_FAMILIES or any(attached)

    def pool(self) -> NodePool:
        family, taints = self.family, _taints(self.taints)
        is_arm = family in _GKE_ARM_FAMILIES
        if is_arm and self.arm_taint != "NONE":
            taints.append(Taint(key=ARCH_LABEL, value="arm64", effect=NO_SCHEDULE))
        added = {
            OS_LABEL: UNKNOWN if self.image_type == UNKNOWN else self.system,
            ARCH_LABEL: family and ("arm64" if is_arm else "amd64"),
            INSTANCE_TYPE_LABEL: self.machine_type,
            "cloud.google.com/machine-family": "n1" if family == "custom" else family,
            "cloud.google.com/gke-spot": _true_label(self.spot),
            "cloud.google.com/gke-preemptible": _true_label(self.preemptible),
        }
        added |= {taint.key: taint.value for taint in taints if taint.key == GKE_SANDBOX}
        cards = [card.accelerator_type for card in self.accelerators]
        choices = {
            ZONE_LABEL: self.locations,
            # Some machine types come with GPUs that the pool does not name.
            "cloud.google.com/gke-accelerator": cards or [UNKNOWN] * self.has_gpus,
        }
        return cloud_pool(
            "gke", self.name, labels=self.labels, added=added, choices=choices, taints=taints
        )


def _aks_taint(text: str) -> Taint:
    return Taint(key=text, value=text, effect=text) if text == UNKNOWN else parse_taint(text)


def _readable_taint(text: str) -> str:
    _aks_taint(text)
    return text


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


_WrittenTaints = tuple[Annotated[str, AfterValidator(_readable_taint)], ...]


class AksNodePool(KubeModel):
    name: str
    vm_size: str = ""
    os_type: Annotated[Literal["linux", "windows", "(unknown)"], BeforeValidator(_lower)] = "linux"
    os_sku: str = ""
    mode: str = ""
    scale_set_priority: str = "Regular"
    node_labels: dict[str, str] = Field(default_factory=dict)
    node_taints: _WrittenTaints = ()
    node_initialization_taints: _WrittenTaints = ()

    def pool(self) -> NodePool:
        size, priority = self.vm_size, self.scale_set_priority.lower()
        arch = arch_on_azure(size)
        is_nvidia = _AKS_GPU_SIZE.match(size) and not _AKS_AMD_GPU_SIZE.search(size)
        accelerator = "nvidia" if is_nvidia else None
        if size in ("", UNKNOWN):
            arch, accelerator = "", UNKNOWN
        versioned = _AKS_VERSIONED_SKU.fullmatch(self.os_sku)
        added = {
            OS_LABEL: self.os_type,
            ARCH_LABEL: arch,
            INSTANCE_TYPE_LABEL: size,
            "accelerator": accelerator or "",
            "kubernetes.azure.com/accelerator": accelerator,
            "kubernetes.azure.com/mode": self.mode.lower(),
            "kubernetes.azure.com/os-sku": versioned[1] if versioned else self.os_sku,
            "kubernetes.azure.com/os-sku-requested": self.os_sku,
            "kubernetes.azure.com/priority": priority,
            _AKS_SPOT.key: None if priority == "regular" else priority,
        }
        taints = [_aks_taint(text) for text in self.node_taints]
        if priority != "regular":
            taints.append(_AKS_SPOT.model_copy(update={"value": priority}))
        return cloud_pool(
            "aks",
            self.name,
            labels=self.node_labels,
            added=added,
            choices={},
            taints=taints,
            startup_taints=[parse_taint(text) for text in self.node_initialization_taints],
        )


Description = EksNodeGroup | GkeNodePool | AksNodePool


def described_pools(document: Document) -> list[tuple[type[Description], Document]]:
    """The parts of a cloud's JSON that are pools. None, if it is no such JSON."""
    # A description of a whole cluster has its pools in one of these.
    listed = [*document.items("nodePools"), *document.items("agentPoolProfiles")]
    parts = [document, document.child("nodegroup"), *listed]
    return [(model, part) for part in parts if (model := _model_of(part.value))]


def _model_of(value: object) -> type[Description] | None:
    """By fields that the clouds always print, and that a chart's values are unlikely to have."""
    if not isinstance(value, dict):
        return None
    if "nodegroupName" in value:
        return EksNodeGroup
    if "vmSize" in value and "osType" in value:
        return AksNodePool
    config = value.get("config")
    return GkeNodePool if isinstance(config, dict) and "machineType" in config else None
