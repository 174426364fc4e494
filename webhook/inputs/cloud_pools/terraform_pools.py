"""The pools among Terraform's resources. Each is mapped onto its cloud's own description."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from webhook.common.errors import InputError
from webhook.inputs.cloud_pools.descriptions import (
    GKE_SANDBOX,
    AksNodePool,
    Description,
    EksNodeGroup,
    GkeNodePool,
)
from webhook.inputs.cloud_pools.terraform import (
    UNKNOWN_TAINT,
    Resource,
    Side,
    about,
    attribute,
    nearest_cluster,
)
from webhook.inputs.files.documents import Document, validated
from webhook.kube.defaults import without_nulls
from webhook.kube.node_pool import UNKNOWN, NodePool
from webhook.kube.raw import Json
from webhook.kube.taints import NO_SCHEDULE, Taint

_EKS_CLUSTER, _EKS_POOL = "aws_eks_cluster", "aws_eks_node_group"
_GKE_CLUSTER, _GKE_POOL = "google_container_cluster", "google_container_node_pool"
_AKS_CLUSTER, _AKS_POOL = "azurerm_kubernetes_cluster", "azurerm_kubernetes_cluster_node_pool"
# For each type of pool: the attribute that names its cluster, and that cluster's type.
_CLUSTER_OF = {
    _EKS_POOL: ("cluster_name", _EKS_CLUSTER),
    _GKE_POOL: ("cluster", _GKE_CLUSTER),
    _AKS_POOL: ("kubernetes_cluster_id", _AKS_CLUSTER),
}
TYPES = frozenset([*_CLUSTER_OF, _EKS_CLUSTER, _GKE_CLUSTER, _AKS_CLUSTER])

_GKE_GPU_TAINT = Taint(key="nvidia.com/gpu", value="present", effect=NO_SCHEDULE)


class _Found(NamedTuple):
    resource: Resource
    cluster: str
    description: Description
    # GKE has not yet said which taints it adds.
    awaits_taints: bool = False


def pools_on(side: Side, resources: Sequence[Resource]) -> list[NodePool]:
    clusters = _clusters_among(resources)
    # A GKE cluster repeats the pools that are resources of their own, as they last were.
    separate = {
        (_cluster_of(resource, values, clusters), attribute(values, "name"))
        for resource in resources
        if resource.type == _GKE_POOL and (values := resource.before or resource.after)
    }
    found: dict[tuple[str, str], tuple[_Found, NodePool]] = {}
    for resource in resources:
        try:
            for entry in _described(resource, side, clusters):
                pool = entry.description.pool()
                key = entry.cluster, pool.name
                if resource.type == _GKE_CLUSTER and key in separate:
                    continue
                if key in found:
                    other = found[key][0].resource.address
                    raise InputError(f"{other} has the same pool name and cluster name")
                found[key] = entry, pool.model_copy(update={"cluster": entry.cluster})
        except InputError as error:
            raise InputError(about(resource, error.cause)) from None
    with_plain_pools = {
        entry.cluster
        for entry, _ in found.values()
        if isinstance(entry.description, GkeNodePool) and not entry.description.has_gpus
    }
    return [
        _with_gpu_taint(pool, is_sure=entry.cluster in with_plain_pools)
        if entry.awaits_taints
        else pool
        for entry, pool in found.values()
    ]


def cluster_modules(resources: Sequence[Resource]) -> set[tuple[str, str]]:
    """Each cluster's name, with every module that has it or one of its pools."""
    clusters = _clusters_among(resources)
    return {
        (_cluster_of(resource, values, clusters), resource.module)
        for resource in resources
        if (values := resource.after or resource.before)
    }


def _clusters_among(resources: Sequence[Resource]) -> list[Resource]:
    return [resource for resource in resources if resource.type not in _CLUSTER_OF]


def _described(resource: Resource, side: Side, clusters: Sequence[Resource]) -> Iterator[_Found]:
    values = getattr(resource, side)
    if values is None or resource.type == _EKS_CLUSTER:
        return
    cluster = _cluster_of(resource, values, clusters)

    def read(model: type[Description], fields: Json) -> Description:
        return validated(model, Document(without_nulls(fields), resource.address))

    if resource.type == _EKS_POOL:
        yield _Found(resource, cluster, read(EksNodeGroup, _eks(resource, values)))
    elif resource.type == _AKS_POOL:
        yield _Found(resource, cluster, read(AksNodePool, _aks(resource, values, "User")))
    elif resource.type == _AKS_CLUSTER:
        default = attribute(values, "default_node_pool", 0)
        yield _Found(resource, cluster, read(AksNodePool, _aks(resource, default, "System")))
    else:
        earlier = _gke_pools(resource, resource.before) if side == "after" else {}
        for name, pool in _gke_pools(resource, values).items():
            description = read(GkeNodePool, _gke(name, pool, earlier.get(name)))
            is_new = not isinstance(attribute(pool, "node_config", 0, "effective_taints"), list)
            has_gpus = isinstance(description, GkeNodePool) and description.has_gpus
            yield _Found(resource, cluster, description, awaits_taints=is_new and has_gpus)


def _cluster_of(resource: Resource, values: Json, clusters: Sequence[Resource]) -> str:
    if resource.type not in _CLUSTER_OF:
        name = attribute(values, "name")
        return resource.address if name == UNKNOWN else str(name)
    key, cluster_type = _CLUSTER_OF[resource.type]
    if (written := attribute(values, key)) != UNKNOWN:
        return str(written or "").rpartition("/")[2]
    # Most likely the same plan creates the cluster.
    alike = [cluster for cluster in clusters if cluster.type == cluster_type and cluster.after]
    created = [cluster for cluster in alike if attribute(cluster.after, "id") == UNKNOWN]
    return nearest_cluster(
        resource,
        {
            (_cluster_of(cluster, cluster.after or {}, ()), cluster.module)
            for cluster in created or alike
        },
    )


def _name(resource: Resource, values: Any, key: str) -> Any:
    """A name that Terraform will generate is told apart by its prefix, or else by the address."""
    if (name := attribute(values, key)) != UNKNOWN:
        return name
    prefix = attribute(values, f"{key}_prefix")
    return (
        f"{resource.address} {UNKNOWN}" if prefix in (None, "", UNKNOWN) else f"{prefix}{UNKNOWN}"
    )


def _labels(value: Any) -> Any:
    return {UNKNOWN: UNKNOWN} if value == UNKNOWN else value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _taints(value: Any) -> list[Any]:
    return [UNKNOWN_TAINT if taint == UNKNOWN else taint for taint in _listed(value)]


def _eks(resource: Resource, values: Json) -> Json:
    image = attribute(values, "ami_type")
    # Terraform marks it as unknown if it is left out. EKS then takes Amazon Linux.
    is_omitted = resource.configured is not None and "ami_type" not in resource.configured
    if image == UNKNOWN and is_omitted and not attribute(values, "launch_template"):
        image = "AL2023"
    return {
        "nodegroupName": _name(resource, values, "node_group_name"),
        "labels": _labels(attribute(values, "labels")),
        "taints": _taints(attribute(values, "taint")),
        "instanceTypes": _listed(attribute(values, "instance_types")),
        "capacityType": attribute(values, "capacity_type"),
        "amiType": image,
    }


def _aks(resource: Resource, values: Any, default_mode: str) -> Json:
    taints = _listed(attribute(values, "node_taints"))
    if only_critical := attribute(values, "only_critical_addons_enabled"):
        taints = [
            *taints,
            UNKNOWN if only_critical == UNKNOWN else "CriticalAddonsOnly=true:NoSchedule",
        ]
    return {
        "name": _name(resource, values, "name"),
        "vmSize": attribute(values, "vm_size"),
        "osType": attribute(values, "os_type"),
        "osSku": attribute(values, "os_sku"),
        "mode": attribute(values, "mode") or default_mode,
        "scaleSetPriority": attribute(values, "priority") or None,
        "nodeLabels": _labels(attribute(values, "node_labels")),
        "nodeTaints": taints,
    }


def _gke_pools(resource: Resource, values: Json | None) -> dict[str, Any]:
    """By name, each with the attributes of a google_container_node_pool."""
    if values is None or attribute(values, "enable_autopilot") is True:
        return {}
    if resource.type == _GKE_POOL:
        return {str(_name(resource, values, "name")): values}
    inline = [pool for pool in _listed(attribute(values, "node_pool")) if pool != UNKNOWN]
    pools = {str(_name(resource, pool, "name")): pool for pool in inline}
    if attribute(values, "remove_default_node_pool") is True:
        pools.pop("default-pool", None)
    elif not pools or ("default-pool" in pools and attribute(values, "node_config", 0)):
        pools["default-pool"] = values
    return pools


def _gke(name: str, values: Any, earlier: Any) -> Json:
    config = attribute(values, "node_config", 0)
    accelerators = [
        {"acceleratorType": attribute(card, "type")}
        for card in _listed(attribute(config, "guest_accelerator"))
        if attribute(card, "count") != 0
    ]
    return {
        "name": name,
        "locations": _listed(attribute(values, "node_locations")),
        "config": {
            "labels": _labels(attribute(config, "labels")),
            "taints": _gke_taints(values, earlier),
            "machineType": attribute(config, "machine_type") or "e2-medium",
            "imageType": attribute(config, "image_type"),
            "spot": attribute(config, "spot"),
            "preemptible": attribute(config, "preemptible"),
            "accelerators": accelerators,
            "taintConfig": {
                "architectureTaintBehavior": attribute(
                    config, "taint_config", 0, "architecture_taint_behavior"
                )
            },
        },
    }


def _gke_taints(values: Any, earlier: Any) -> list[Any]:
    """Those that are declared, and those that GKE has added or will add."""
    config = attribute(values, "node_config", 0)
    declared = _taints(attribute(config, "taint"))
    if isinstance(effective := attribute(config, "effective_taints"), list):
        # A plan does not update this list, so it still has the taints that the change takes away.
        managed = [*declared, *_taints(attribute(earlier, "node_config", 0, "taint"))]
        keys = [attribute(taint, "key") for taint in managed]
        declared += (taint for taint in effective if attribute(taint, "key") not in keys)
    sandbox = [attribute(config, "sandbox_config", 0, key) for key in ("type", "sandbox_type")]
    added = {
        ("node.kubernetes.io/os", "windows"): (
            str(attribute(config, "image_type")).upper().startswith("WINDOWS")
        ),
        (GKE_SANDBOX, "gvisor"): "gvisor" in [str(kind).lower() for kind in sandbox],
        ("cloud.google.com/gke-queued", "true"): (
            attribute(values, "queued_provisioning", 0, "enabled") is True
        ),
    }
    return declared + [
        {"key": key, "value": value, "effect": "NO_SCHEDULE"}
        for (key, value), applies in added.items()
        if applies
    ]


def _with_gpu_taint(pool: NodePool, *, is_sure: bool) -> NodePool:
    """GKE taints a GPU pool only if the cluster has a pool without GPUs."""
    if _GKE_GPU_TAINT in pool.taints:
        return pool
    if is_sure:
        return pool.model_copy(update={"taints": (*pool.taints, _GKE_GPU_TAINT)})
    return pool.model_copy(update={"unknown_taints": (*pool.unknown_taints, _GKE_GPU_TAINT)})
