"""A Karpenter NodePool, v1 or v1beta1. A cloud's own pool is kept in the same shape."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from webhook.kube.labels import Requirement, as_int64
from webhook.kube.model import KubeModel, NamedObject, at
from webhook.kube.taints import Taint

_SPEC = ("spec", "template", "spec")
_INCLUSIVE = {"Gte": ("Gt", -1), "Lte": ("Lt", 1)}

# `eksctl` stands for its self-managed node groups. The managed ones are `eks`.
Cloud = Literal["", "eks", "eksctl", "gke", "aks"]

# Stands for what a Terraform plan does not show. No real key, value or name can be this.
UNKNOWN = "(unknown)"


class PoolRequirement(KubeModel):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"]
    values: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.operator[0] in "GL" and [as_int64(text) is None for text in self.values] != [False]:
            raise ValueError(f"{self.operator} needs one whole number")
        if self.operator == "In" and not self.values:
            raise ValueError("In needs at least one value")
        return self

    def plain(self) -> Requirement:
        """With the operators that Kubernetes has."""
        if self.operator not in _INCLUSIVE:
            return Requirement(key=self.key, operator=self.operator, values=self.values)
        operator, step = _INCLUSIVE[self.operator]
        bound = str(int(self.values[0]) + step)
        return Requirement(key=self.key, operator=operator, values=(bound,))


class _Effect(KubeModel):
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


def _with_known_effect(taint: Taint) -> Taint:
    _Effect(effect=taint.effect)  # Pydantic reports its error as one in this taint's field.
    return taint


# No API server has checked a pool that comes from a file.
PoolTaint = Annotated[Taint, AfterValidator(_with_known_effect)]


class NodeClassReference(KubeModel):
    name: str = ""
    kind: str = ""
    group: str = ""
    # What v1beta1 has in place of the group.
    api_version: str = ""


class NodePool(NamedObject):
    labels: dict[str, str] = at("spec", "template", "metadata", "labels", default={})
    requirements: tuple[PoolRequirement, ...] = at(*_SPEC, "requirements", default=())
    taints: tuple[PoolTaint, ...] = at(*_SPEC, "taints", default=())
    startup_taints: tuple[PoolTaint, ...] = at(*_SPEC, "startupTaints", default=())
    node_class: NodeClassReference | None = at(*_SPEC, "nodeClassRef", default=None)
    # Empty for Karpenter.
    cloud: Cloud = at("daemonguard", "cloud", default="")
    # The cluster that its file says it belongs to, if any.
    cluster: str = at("daemonguard", "cluster", default="")
    # The keys whose values a plan does not show. UNKNOWN among them stands for any key.
    unknown_labels: tuple[str, ...] = at("daemonguard", "unknownLabels", default=())
    # Taints that it may have as well. Any part of one may be UNKNOWN.
    unknown_taints: tuple[Taint, ...] = at("daemonguard", "unknownTaints", default=())

    @property
    def declared_keys(self) -> set[str]:
        return {*self.labels, *(requirement.key for requirement in self.requirements)}

    def hides_label(self, key: str) -> bool:
        """Whether the pool may set this label to a value that we are not shown."""
        if key in self.unknown_labels:
            return True
        # A pool cannot set Kubernetes' own keys, and its nodes are never virtual ones.
        is_free = "kubernetes.io/" not in key and key != "type" and key not in self.labels
        return is_free and UNKNOWN in self.unknown_labels
