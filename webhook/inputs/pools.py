"""The pools and nodes in the files of `what-if -f`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.common.errors import InputError, Location, did_you_mean
from webhook.common.text import shortened
from webhook.inputs.cloud_pools import CloudPools, cloud_pools_in
from webhook.inputs.cloud_pools.clusters import PoolOwners
from webhook.inputs.files.disk import source_name
from webhook.inputs.files.documents import Document, read_objects
from webhook.inputs.manifests.reading import manifest_files
from webhook.inputs.objects import kind_of, node_from, pool_from, refuse_lost_values
from webhook.kube import kinds
from webhook.kube.node import Node
from webhook.kube.node_pool import NodePool
from webhook.placement.notes import Note

_WANTED = (
    "give Karpenter NodePools, Nodes, eksctl's ClusterConfig, or the JSON of `terraform show`, "
    "`aws eks describe-nodegroup`, `gcloud container node-pools list` or `az aks nodepool list`"
)


class Proposal(NamedTuple):
    """Nodes and pools as they would be."""

    nodes: list[Node]
    pools: list[NodePool]
    # The pools as they are before a Terraform plan.
    replaced: list[NodePool]
    warnings: list[Note]


def read_proposal(paths: Sequence[str], cluster_name: str | None = None) -> Proposal:
    """Other documents are passed over, but each file or folder must have a node or a pool."""
    nodes, defined = list[Node](), list[CloudPools]()
    for path in paths:
        errors: list[InputError] = []
        files = [list(read_objects(file)) for file in manifest_files(path, errors)]
        if errors:
            raise errors[0]
        documents = [document for file in files for document in file]
        own_nodes = [node_from(found) for found in documents if kind_of(found) is kinds.NODE]
        own_pools = [pools for file in files for pools in _pools_in(file)]
        if not (own_nodes or any(pools.pools for pools in own_pools)):
            what = (
                f"this seems to be {_seeming(documents[0].value)}" if documents else "this is empty"
            )
            location = documents[0].locate() if documents else Location(source_name(path))
            raise InputError(f"no node or pool found: {what}; {_WANTED}", location)
        nodes += own_nodes
        defined += own_pools
    new = [pool for found in defined for pool in found.pools]
    old = [pool for found in defined for pool in found.replaced]
    owners = PoolOwners([*new, *old], [cluster_name])
    if error := owners.error():
        raise error
    notes = [*owners.notes(), *(note for found in defined for note in found.notes)]
    pools: dict[str, NodePool] = {}
    for document in owners.of_cluster(cluster_name, new):
        pool = pool_from(document)
        if pool.name in pools:
            warning = document.error(f"this replaces an earlier pool {pool.name}")
            notes.append(Note.warning("replaced", warning))
        pools[pool.name] = pool
    replaced = [pool_from(document) for document in owners.of_cluster(cluster_name, old)]
    return Proposal(nodes, [*pools.values()], replaced, notes)


def _pools_in(file: Sequence[Document]) -> Iterator[CloudPools]:
    """A pool that is passed over would pass in silence, so a near miss is an error."""
    of_clouds = list(map(cloud_pools_in, file))
    has_cloud_pools = any(of_clouds)
    for document, defined in zip(file, of_clouds, strict=True):
        kind, written_kind = kind_of(document), document.child("kind").value
        is_karpenter = str(document.child("apiVersion").value).startswith("karpenter.sh/")
        if not (kind or defined or written_kind) and (is_karpenter or has_cloud_pools):
            raise document.error(f"this is no whole pool, but {_seeming(document.value)}")
        if is_karpenter and not kind and (hint := did_you_mean(str(written_kind), ["NodePool"])):
            raise document.error(
                f"there is no kind {shortened(str(written_kind), 80)}{hint}", "kind"
            )
        found = CloudPools([document]) if kind is kinds.NODE_POOL else defined or CloudPools()
        refuse_lost_values(document, is_read=kind is kinds.NODE or bool(found.pools))
        yield found


def _seeming(value: object) -> str:
    if not isinstance(value, dict):
        return "plain text or a table"
    if kind := value.get("kind"):
        return shortened(f"a {kind} of {value.get('apiVersion') or 'no apiVersion'}", 120)
    if "nodegroups" in value:
        return "the output of `aws eks list-nodegroups`, which has only names"
    if "rules" in value:
        return "a daemonguard policy"
    return "an object with no kind"
