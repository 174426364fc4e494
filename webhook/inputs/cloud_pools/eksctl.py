"""The node groups of eksctl's ClusterConfig."""

from collections.abc import Iterator

from pydantic import Field

from webhook.inputs.cloud_pools.descriptions import aws_arch, cloud_pool
from webhook.inputs.files.documents import Document, validated
from webhook.inputs.files.validation import wrong_type
from webhook.kube.defaults import without_nulls
from webhook.kube.labels import is_label_value
from webhook.kube.model import KubeModel, at
from webhook.kube.node_pool import NodePool, PoolTaint
from webhook.kube.providers import INSTANCE_TYPE_LABEL, POOL_LABEL_OF, ZONE_LABEL
from webhook.kube.well_known import ARCH_LABEL, OS_LABEL

_DEFAULT_TYPE = "m5.large"


class _InstanceSelector(KubeModel):
    cpu_architecture: str = "x86_64"


class _NodeGroup(KubeModel):
    name: str = Field(min_length=1)
    labels: dict[str, str] = Field(default_factory=dict)
    taints: tuple[PoolTaint, ...] = ()
    ami_family: str = ""
    availability_zones: tuple[str, ...] = ()
    instance_type: str = ""
    instance_types: tuple[str, ...] = ()
    mixed_types: tuple[str, ...] = at("instancesDistribution", "instanceTypes", default=())
    instance_selector: _InstanceSelector | None = None
    launch_template: str = at("launchTemplate", "id", default="")
    spot: bool = False

    def pool(self, cluster: str, *, is_managed: bool) -> NodePool:
        types = self.instance_types or self.mixed_types
        if not types and self.instance_type not in ("", "mixed"):
            types = (self.instance_type,)
        if not (types or self.instance_selector or self.launch_template):
            types = (_DEFAULT_TYPE,)
        arch = aws_arch(types)
        if self.instance_selector and not types:
            arch = "arm64" if self.instance_selector.cpu_architecture == "arm64" else "amd64"
        system = "windows" if self.ami_family.lower().startswith("windows") else "linux"
        added = {
            # A launch template may name the image.
            OS_LABEL: "" if self.launch_template and not self.ami_family else system,
            ARCH_LABEL: arch,
            POOL_LABEL_OF["eksctl"]: self.name,
            # People leave a variable there, for envsubst.
            "alpha.eksctl.io/cluster-name": cluster if is_label_value(cluster) else "",
        }
        if is_managed:
            added["eks.amazonaws.com/capacityType"] = "SPOT" if self.spot else "ON_DEMAND"
        return cloud_pool(
            "eks" if is_managed else "eksctl",
            self.name,
            labels=self.labels,
            added=added,
            choices={INSTANCE_TYPE_LABEL: types, ZONE_LABEL: self.availability_zones},
            taints=self.taints,
        ).model_copy(update={"cluster": cluster})


def node_groups(config: Document) -> Iterator[tuple[NodePool, Document]]:
    cluster = str(config.child("metadata", "name").value or "")
    for key in ("nodeGroups", "managedNodeGroups"):
        if not isinstance(config.child(key).value or [], list):
            raise wrong_type("a list", config, key)
        for written in config.items(key):
            fields = without_nulls(written.value)
            if isinstance(taints := written.child("taints").value, dict):
                fields["taints"] = [_mapped_taint(*entry) for entry in taints.items()]
            group = validated(_NodeGroup, written.with_value(fields))
            yield group.pool(cluster, is_managed=key == "managedNodeGroups"), written


def _mapped_taint(key: str, text: object) -> dict[str, str]:
    """From `value:Effect`, `:Effect` or `Effect`."""
    value, _, effect = str(text).rpartition(":")
    return {"key": key, "value": value, "effect": effect}
