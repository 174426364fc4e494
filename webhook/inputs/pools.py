"""NodePools from files, and the files of `what-if -f`."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.common.errors import InputError, Location, did_you_mean
from webhook.common.text import shortened
from webhook.inputs.cloud_pools import cloud_pools_in
from webhook.inputs.files.documents import Document, read_objects, validated
from webhook.inputs.files.encoding import source_name
from webhook.inputs.files.validation import wrong_type
from webhook.inputs.identity import kind_of, refuse_lost_values
from webhook.inputs.manifests.reading import manifest_files
from webhook.inputs.snapshots.nodes import node_from
from webhook.kube import kinds
from webhook.kube.defaults import without_nulls
from webhook.kube.node import Node
from webhook.kube.node_pool import NodePool
from webhook.placement.notes import Note

_WANTED = (
    "give Karpenter NodePools, Nodes, eksctl's ClusterConfig, or the JSON of `terraform show`, "
    "`aws eks describe-nodegroup`, `gcloud container node-pools list` or `az aks nodepool list`"
)
_TEMPLATE = ("spec", "template")
_TEMPLATE_SPEC = (*_TEMPLATE, "spec")
# Where each field that chooses pods belongs. Anywhere else it would be ignored, and all would pass.
_HOMES = {
    "taints": _TEMPLATE_SPEC,
    "startupTaints": _TEMPLATE_SPEC,
    "requirements": _TEMPLATE_SPEC,
    "labels": (*_TEMPLATE, "metadata"),
}


def pool_from(document: Document) -> NodePool:
    for path in (("spec",), _TEMPLATE, _TEMPLATE_SPEC, _HOMES["labels"]):
        fields = document.child(*path).value
        if fields is not None and not isinstance(fields, dict):
            raise wrong_type("a mapping", document, *path)
        for key in fields or ():
            meant = (name for name in _HOMES if key == name or did_you_mean(key, [name]))
            name = key if key in _HOMES else next(meant, None)
            if name and (key, path) != (name, _HOMES[name]):
                home = ".".join([*_HOMES[name], name])
                cause = f"a NodePool has no field {key} here; did you mean {home}?"
                raise InputError(cause, document.locate(*path, key))
    if document.child(*_TEMPLATE_SPEC).value is None and "daemonguard" not in document.value:
        raise document.error("a NodePool needs spec.template.spec")
    pool = validated(NodePool, document.with_value(without_nulls(document.value)))
    if not pool.name:
        raise document.error("the pool's name must not be empty")
    return pool


class Proposal(NamedTuple):
    """Nodes and pools as they would be."""

    nodes: list[Node]
    pools: list[NodePool]
    warnings: list[Note]


def read_proposal(paths: Sequence[str]) -> Proposal:
    """Other documents are passed over, but each file or folder must have a node or a pool."""
    found = Proposal([], [], [])
    for path in paths:
        before, first = len(found.nodes) + len(found.pools), None
        errors: list[InputError] = []
        for file in manifest_files(path, errors):
            documents = list(read_objects(file))
            first = first or next(iter(documents), None)
            _collect(documents, found)
        if errors:
            raise errors[0]
        if len(found.nodes) + len(found.pools) == before:
            what = f"this seems to be {_seeming(first.value)}" if first else "this is empty"
            location = first.locate() if first else Location(source_name(path))
            raise InputError(f"no node or pool found: {what}; {_WANTED}", location)
    return found


def _collect(documents: Sequence[Document], found: Proposal) -> None:
    """Of one file. A pool that is passed over would pass in silence, so a near miss is an error."""
    of_clouds = [cloud_pools_in(each) for each in documents]
    for document, of_cloud in zip(documents, of_clouds, strict=True):
        kind, named = kind_of(document), document.child("kind").value
        is_karpenter = str(document.child("apiVersion").value).startswith("karpenter.sh/")
        if not (kind or of_cloud or named) and (is_karpenter or any(of_clouds)):
            raise document.error(f"this is no whole pool, but {_seeming(document.value)}")
        if is_karpenter and not kind and (hint := did_you_mean(str(named), [kinds.NODE_POOL.name])):
            raise document.error(f"there is no kind {shortened(str(named), 80)}{hint}", "kind")
        is_read = kind in (kinds.NODE, kinds.NODE_POOL)
        refuse_lost_values(document, is_read=is_read or bool(of_cloud and of_cloud.pools))
        found.warnings.extend(of_cloud.notes if of_cloud else ())
        if kind is kinds.NODE:
            found.nodes.append(node_from(document))
        for each in [document] if kind is kinds.NODE_POOL else of_cloud.pools if of_cloud else ():
            pool = pool_from(each)
            if any(pool.name == other.name for other in found.pools):
                error = each.error(f"this replaces an earlier pool {pool.name}")
                found.warnings.append(Note.warning("replaced", error))
            found.pools.append(pool)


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
