"""The labels that each provider of pools gives a node, beyond those that the pool declares."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from webhook.common.globs import Globs
from webhook.kube.node_pool import NodePool
from webhook.kube.well_known import DEPRECATED_LABELS

ZONE_LABEL = "topology.kubernetes.io/zone"
REGION_LABEL = "topology.kubernetes.io/region"
INSTANCE_TYPE_LABEL = "node.kubernetes.io/instance-type"
KARPENTER_POOL_LABEL = "karpenter.sh/nodepool"

_CAPACITY_TYPE = "karpenter.sh/capacity-type"
_COMPUTE_TYPE = "eks.amazonaws.com/compute-type"
_MACHINE = (ZONE_LABEL, REGION_LABEL, INSTANCE_TYPE_LABEL)
# As in t4g.large and g5g, but not g5.xlarge.
_AWS_ARM_TYPE = re.compile(r"a1\b|[a-z]+\d+g|p6e-gb")
# As in Standard_D2pds_v5 and Standard_ND128isr_NDR_GB200_v6.
_AZURE_ARM_SIZE = re.compile(r"^standard_[a-z]+[0-9-]+[a-z]*p|_gb\d00_", re.IGNORECASE)
# The labels that follow from a machine's type.
MACHINE_TRAITS = Globs(["*/instance-*", "*/sku-*"])
# A pool that lists values for one of these leaves little choice in the others.
PINNING_TRAITS = Globs(
    [
        "*/instance-type",
        "*/instance-family",
        "*/sku-name",
        "*/sku-family",
        "*-gpu-name",
        "*-accelerator-name",
    ]
)
# The labels of a machine's devices. A pool that lists only categories pins these too.
DEVICE_TRAITS = Globs(["*-gpu-*", "*-accelerator-*"])


def arch_on_aws(type_or_family: str) -> str:
    return "arm64" if _AWS_ARM_TYPE.match(type_or_family) else "amd64"


def arch_on_azure(size: str) -> str:
    return "arm64" if _AZURE_ARM_SIZE.search(size) else "amd64"


def _arch_by_maker(name: str) -> str:
    return "amd64" if name in ("intel", "amd") else "arm64"


class Provider(NamedTuple):
    # Its value is the pool's name.
    pool_label: str
    # Keys that always have the value of another.
    aliases: Mapping[str, str]
    # The cloud's own keys. One that nothing below names is unknown.
    domains: Globs
    # The values that a key may have where the pool leaves it open.
    choices: Mapping[str, tuple[str, ...]] = {}
    # On every node, with a value that the launch picks.
    picked: Globs = Globs(())
    # The same, but some machines lack them.
    optional: Globs = Globs(())
    # On every node, with a value that we are not told.
    untold: Globs = Globs(())
    absent: Globs = Globs(())
    # The keys whose value tells a machine's architecture, and how.
    arch_by: Mapping[str, Callable[[str], str]] = {}

    @property
    def is_karpenter(self) -> bool:
        return self.pool_label == KARPENTER_POOL_LABEL


_AWS_DOMAINS = ("*eks.amazonaws.com/*", "*k8s.aws/*", "*eksctl.io/*", "k8s.io/cloud-provider-aws")
_AZURE_DOMAINS = ("*.azure.com/*",)
_GOOGLE_DOMAINS = ("cloud.google.com/*", "*gke.io/*")
CLOUD_DOMAINS = Globs([*_AWS_DOMAINS, *_AZURE_DOMAINS, *_GOOGLE_DOMAINS])

_AWS_ALIASES = {**DEPRECATED_LABELS, "topology.ebs.csi.aws.com/zone": ZONE_LABEL}
_AZURE_ALIASES = {**DEPRECATED_LABELS, "topology.disk.csi.azure.com/zone": ZONE_LABEL}
_AKS_SHORT_KEYS = {
    name: f"kubernetes.azure.com/{name}" for name in ("agentpool", "storageprofile", "storagetier")
}
_AWS_EXTRAS = ("instance-gpu-*", "instance-accelerator-*", "instance-local-nvme", "capacity-res*")
_NODE_GROUP_KEYS = ("eks.amazonaws.com/nodegroup*", "eks.amazonaws.com/capacityType")

_KARPENTER = Provider(
    KARPENTER_POOL_LABEL,
    DEPRECATED_LABELS,
    CLOUD_DOMAINS,
    {_CAPACITY_TYPE: ("on-demand", "spot")},
    picked=Globs(_MACHINE),
    absent=Globs([_COMPUTE_TYPE]),
)


def _on_aws(group: str, choices: Mapping[str, tuple[str, ...]], *absent: str) -> Provider:
    return Provider(
        KARPENTER_POOL_LABEL,
        _AWS_ALIASES,
        Globs(_AWS_DOMAINS),
        {_CAPACITY_TYPE: ("on-demand", "spot", "reserved"), **choices},
        picked=Globs([*_MACHINE, f"{group}/instance-*", "topology.k8s.aws/zone-id"]),
        optional=Globs(f"{group}/{name}" for name in _AWS_EXTRAS),
        absent=Globs([*absent, *_NODE_GROUP_KEYS]),
        arch_by={
            INSTANCE_TYPE_LABEL: arch_on_aws,
            f"{group}/instance-family": arch_on_aws,
            f"{group}/instance-cpu-manufacturer": _arch_by_maker,
        },
    )


_KARPENTER_BY_GROUP = {
    "karpenter.k8s.aws": _on_aws(
        "karpenter.k8s.aws", {}, _COMPUTE_TYPE, "eks.amazonaws.com/instance-*"
    ),
    # EKS Auto Mode.
    "eks.amazonaws.com": _on_aws(
        "eks.amazonaws.com", {_COMPUTE_TYPE: ("auto",)}, "karpenter.k8s.aws/*"
    ),
    "karpenter.azure.com": Provider(
        KARPENTER_POOL_LABEL,
        _AZURE_ALIASES,
        Globs(_AZURE_DOMAINS),
        {
            _CAPACITY_TYPE: ("on-demand", "spot"),
            "kubernetes.azure.com/mode": ("user", "system"),
            "kubernetes.azure.com/role": ("agent",),
            "kubernetes.azure.com/scalesetpriority": ("regular", "spot"),
        },
        picked=Globs([*_MACHINE, "karpenter.azure.com/sku-*"]),
        optional=Globs(
            f"karpenter.azure.com/sku-{name}"
            for name in ("gpu-name", "gpu-manufacturer", "storage-*", "networking-*")
        ),
        untold=Globs(["kubernetes.azure.com/cluster"]),
        arch_by={INSTANCE_TYPE_LABEL: arch_on_azure, "karpenter.azure.com/sku-name": arch_on_azure},
    ),
}
_CLOUDS = {
    "eks": Provider(
        "eks.amazonaws.com/nodegroup",
        _AWS_ALIASES,
        Globs(_AWS_DOMAINS),
        untold=Globs([*_MACHINE, "eks.amazonaws.com/nodegroup-image"]),
        absent=Globs([_COMPUTE_TYPE, "eks.amazonaws.com/instance-*", "karpenter.k8s.aws/*"]),
    ),
    "eksctl": Provider(
        "alpha.eksctl.io/nodegroup-name",
        _AWS_ALIASES,
        Globs([*_AWS_DOMAINS, "node-lifecycle"]),
        untold=Globs(_MACHINE),
        absent=Globs(["eks.amazonaws.com/*", "karpenter.k8s.aws/*"]),
    ),
    "gke": Provider(
        "cloud.google.com/gke-nodepool",
        {**DEPRECATED_LABELS, "topology.gke.io/zone": ZONE_LABEL},
        Globs(_GOOGLE_DOMAINS),
        untold=Globs([*_MACHINE, "cloud.google.com/gke-os-distribution"]),
        absent=Globs(
            f"cloud.google.com/gke-{name}" for name in ("spot", "preemptible", "accelerator")
        ),
    ),
    "aks": Provider(
        "kubernetes.azure.com/agentpool",
        _AZURE_ALIASES | _AKS_SHORT_KEYS,
        Globs(_AZURE_DOMAINS),
        {"kubernetes.azure.com/role": ("agent",)},
        untold=Globs([*_MACHINE, "kubernetes.azure.com/cluster"]),
        absent=Globs(["karpenter.azure.com/*"]),
    ),
}
POOL_LABEL_OF = {cloud: provider.pool_label for cloud, provider in _CLOUDS.items()}


def provider_of(pool: NodePool) -> Provider:
    if pool.cloud:
        return _CLOUDS[pool.cloud]
    # A v1beta1 pool may name no group, and then the keys that it uses tell.
    named = [pool.node_class.group, pool.node_class.api_version] if pool.node_class else []
    groups = (text.partition("/")[0] for text in [*named, *sorted(pool.declared_keys)])
    return next(filter(None, map(_KARPENTER_BY_GROUP.get, groups)), _KARPENTER)


def added_labels(pool: NodePool) -> dict[str, str]:
    """Those that are the same on every node of the pool."""
    key = provider_of(pool).pool_label
    labels = {} if key in pool.unknown_labels else {key: pool.name}
    if not pool.cloud:
        labels |= {"karpenter.sh/registered": "true", "karpenter.sh/initialized": "true"}
    if (node_class := pool.node_class) and node_class.group and node_class.kind:
        labels[f"{node_class.group}/{node_class.kind.lower()}"] = node_class.name
    return labels
