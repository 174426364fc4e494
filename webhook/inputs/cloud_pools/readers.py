"""Reads a document of eksctl, Terraform or a cloud into the shape of Karpenter's NodePools."""

from collections.abc import Iterator, Sequence

from webhook.common.errors import InputError, Location
from webhook.inputs.cloud_pools import (
    DECLARE_IT,
    CloudPools,
    terraform,
    terraform_manifests,
    terraform_pools,
    unread_pool,
)
from webhook.inputs.cloud_pools.descriptions import described_pools
from webhook.inputs.cloud_pools.eksctl import node_groups
from webhook.inputs.files.documents import Document, validated
from webhook.inputs.snapshots.items import raw_object
from webhook.kube import kinds
from webhook.kube.defaults import without_nulls
from webhook.kube.node_pool import UNKNOWN, NodePool
from webhook.kube.raw import Json
from webhook.placement.notes import Note

_UNREAD_RESOURCES = frozenset(
    (
        *("digitalocean_kubernetes_node_pool", "linode_lke_node_pool", "scaleway_k8s_pool"),
        *("oci_containerengine_node_pool", "ovh_cloud_project_kube_nodepool"),
    )
)
_DAEMON_SET_RESOURCES = frozenset(("kubernetes_daemonset", "kubernetes_daemon_set_v1"))


def of_eksctl(document: Document) -> CloudPools:
    if document.value.get("kind") != "ClusterConfig":
        raise document.error("expected ClusterConfig, the only kind that eksctl has", "kind")
    return CloudPools([at.with_value(_as_manifest(pool)) for pool, at in node_groups(document)])


def of_json(document: Document, *, may_be_values: bool) -> CloudPools | None:
    """Terraform's, or a cloud's."""
    if terraform.is_terraform(document.value):
        try:
            return _terraform_pools(document.value, document.source)
        except InputError as error:
            raise InputError(error.cause, Location(document.source)) from None
    try:
        pools = []
        for model, part in described_pools(document):
            description = validated(model, part.with_value(without_nulls(part.value)))
            pools.append(part.with_value(_as_manifest(description.pool())))
    except InputError as error:
        if not may_be_values:
            raise
        return CloudPools(notes=[Note.warning("unreadable-pool", error)])
    return CloudPools(pools) if pools else None


def _terraform_pools(shown: Json, file: str) -> CloudPools:
    types = terraform_pools.TYPES | terraform_manifests.TYPES
    everything = terraform.resources(shown, types | _UNREAD_RESOURCES | _DAEMON_SET_RESOURCES)
    of_clouds = [resource for resource in everything if resource.type in terraform_pools.TYPES]
    clusters = terraform_pools.cluster_modules(of_clouds)

    def pools(side: terraform.Side) -> list[Document]:
        managed = terraform_pools.pools_on(side, of_clouds)
        applied = terraform_manifests.pools_on(side, everything, clusters)
        return [Document(pool, file) for pool in (*map(_as_manifest, managed), *applied)]

    return CloudPools(pools("after"), pools("before"), list(_unread_resources(everything, file)))


def _unread_resources(resources: Sequence[terraform.Resource], file: str) -> Iterator[Note]:
    for resource in resources:
        if resource.after is None or resource.after == resource.before:
            continue
        kind = terraform_manifests.embedded_kind(resource.after)
        if resource.type in _UNREAD_RESOURCES:
            why = f"this kind of pool is not read; {DECLARE_IT}"
        elif resource.type in _DAEMON_SET_RESOURCES or kind == "DaemonSet":
            why = "a DaemonSet is not read from Terraform; check its manifest"
        elif kind == UNKNOWN:
            why = "the plan does not show this manifest, which may be a pool"
        else:
            continue
        yield unread_pool(f"not judged: {terraform.about(resource, why)}", Location(file))


def _as_manifest(pool: NodePool) -> Json:
    identity = {"apiVersion": kinds.NODE_POOL.api_version, "kind": kinds.NODE_POOL.name}
    return identity | raw_object(pool)
