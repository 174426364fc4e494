"""The pools that are defined outside Kubernetes: in a cloud's JSON, by Terraform, or by eksctl."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.common.errors import InputError, Location
from webhook.inputs.cloud_pools import terraform, terraform_manifests, terraform_pools
from webhook.inputs.cloud_pools.descriptions import described_pools
from webhook.inputs.cloud_pools.eksctl import node_groups
from webhook.inputs.files.documents import Document, validated
from webhook.inputs.snapshots.items import raw_object
from webhook.kube import kinds
from webhook.kube.defaults import without_nulls
from webhook.kube.node_pool import UNKNOWN, NodePool
from webhook.placement.notes import Note

UNREAD_POOL = "unread-pool"

# By API group and kind.
_UNREAD_KINDS = (
    ("cluster.x-k8s.io", "MachineDeployment"),
    ("cluster.x-k8s.io", "MachinePool"),
    ("cluster.x-k8s.io", "MachineSet"),
    ("container.cnrm.cloud.google.com", "ContainerNodePool"),
    ("eks.services.k8s.aws", "Nodegroup"),
    ("hypershift.openshift.io", "NodePool"),
    ("karpenter.sh", "Provisioner"),
    ("kops.k8s.io", "InstanceGroup"),
    ("machine.openshift.io", "MachineSet"),
)
_UNREAD_RESOURCES = frozenset(
    (
        *("digitalocean_kubernetes_node_pool", "linode_lke_node_pool", "scaleway_k8s_pool"),
        *("oci_containerengine_node_pool", "ovh_cloud_project_kube_nodepool"),
    )
)
_DAEMON_SET_RESOURCES = frozenset(("kubernetes_daemonset", "kubernetes_daemon_set_v1"))
_DECLARE_IT = "declare it under `pools` in the policy"


class CloudPools(NamedTuple):
    """Each pool is a document in the shape of a Karpenter NodePool."""

    pools: Sequence[Document] = ()
    # Of a plan: the pools before it. One that is not among `pools` is being deleted.
    replaced: Sequence[Document] = ()
    notes: Sequence[Note] = ()


def cloud_pools_in(document: Document, *, may_be_values: bool = False) -> CloudPools | None:
    """None if the document is of no format that defines pools.

    A chart's values may look like a cloud's JSON. Where they may be about, a fault is only a note.
    """
    value = document.value
    if not isinstance(value, dict):
        return None
    kind, group = value.get("kind"), str(value.get("apiVersion")).partition("/")[0]
    if group == "eksctl.io":
        if kind != "ClusterConfig":
            raise document.error("expected ClusterConfig, the only kind that eksctl has", "kind")
        return CloudPools([_as_document(pool, place) for pool, place in node_groups(document)])
    if (group, kind) in _UNREAD_KINDS:
        name = document.child("metadata", "name").value
        message = f"not judged: {kind} {name} is a kind of pool that is not read; {_DECLARE_IT}"
        return CloudPools(notes=[_unread(message, document.locate())])
    # `az aks show` prints a kind too, so that says nothing.
    if "apiVersion" in value:
        return None
    if terraform.is_terraform(value):
        return _terraform_pools(document)
    try:
        pools = [
            _as_document(validated(model, part.with_value(without_nulls(part.value))).pool(), part)
            for model, part in described_pools(document)
        ]
    except InputError as error:
        if not may_be_values:
            raise
        return CloudPools(notes=[Note.warning("unreadable-pool", error)])
    return CloudPools(pools) if pools else None


def _terraform_pools(document: Document) -> CloudPools:
    file = document.source
    types = terraform_pools.TYPES | terraform_manifests.TYPES
    everything = terraform.resources(
        document.value, types | _UNREAD_RESOURCES | _DAEMON_SET_RESOURCES, file
    )
    of_clouds = [resource for resource in everything if resource.type in terraform_pools.TYPES]
    clusters = terraform_pools.cluster_modules(of_clouds)

    def pools(side: terraform.Side) -> list[Document]:
        managed = terraform_pools.pools_on(side, of_clouds, file)
        return [
            *(_as_document(pool, Document(None, file)) for pool in managed),
            *terraform_manifests.pools_on(side, everything, clusters, file),
        ]

    return CloudPools(pools("after"), pools("before"), list(_unread_resources(everything, file)))


def _unread_resources(resources: Sequence[terraform.Resource], file: str) -> Iterator[Note]:
    for resource in resources:
        if resource.after is None or resource.after == resource.before:
            continue
        kind = terraform_manifests.embedded_kind(resource.after)
        if resource.type in _UNREAD_RESOURCES:
            why = f"this kind of pool is not read; {_DECLARE_IT}"
        elif resource.type in _DAEMON_SET_RESOURCES or kind == "DaemonSet":
            why = "a DaemonSet is not read from Terraform; check its manifest"
        elif kind == UNKNOWN:
            why = "the plan does not show this manifest, which may be a pool"
        else:
            continue
        yield _unread(f"not judged: {terraform.about(resource, why)}", Location(file))


def _unread(message: str, location: Location) -> Note:
    return Note(UNREAD_POOL, message, is_warning=True, location=location)


def _as_document(pool: NodePool, place: Document) -> Document:
    identity = {"apiVersion": kinds.NODE_POOL.api_version, "kind": kinds.NODE_POOL.name}
    return place.with_value(identity | raw_object(pool))
