"""The Karpenter NodePools that Terraform applies as manifests."""

from collections.abc import Collection, Iterator, Sequence

from webhook.common.errors import InputError
from webhook.inputs.cloud_pools.terraform import (
    UNKNOWN_TAINT,
    Resource,
    Side,
    about,
    attribute,
    nearest_cluster,
)
from webhook.inputs.files.documents import Document, parse_objects
from webhook.inputs.objects import kind_of
from webhook.kube import kinds
from webhook.kube.node_pool import UNKNOWN
from webhook.kube.raw import Json, field_at

TYPES = frozenset(("kubectl_manifest", "kubernetes_manifest"))


def pools_on(
    side: Side, resources: Sequence[Resource], clusters: Collection[tuple[str, str]]
) -> Iterator[Json]:
    """A manifest names no cluster. If the plan has any, it goes to that of the nearest module."""
    addresses: dict[tuple[str, str], str] = {}
    for resource in resources:
        if pool := _embedded_pool(resource, side):
            cluster = nearest_cluster(resource, clusters) if clusters else ""
            key = cluster, str(field_at(pool, "metadata", "name"))
            if (other := addresses.setdefault(key, resource.address)) != resource.address:
                cause = f"{other} has the same pool name, and their clusters cannot be told apart"
                raise InputError(about(resource, cause))
            ours = {**pool.get("daemonguard", {}), "cluster": cluster}
            yield pool | {"daemonguard": ours}


def embedded_kind(values: Json | None) -> object:
    """Of the manifest that a resource applies, if it does."""
    if attribute(values, "yaml_body"):
        return attribute(values, "kind")
    return attribute(values, "manifest", "kind")


def _embedded_pool(resource: Resource, side: Side) -> Json | None:
    """A Karpenter NodePool that is applied as a manifest."""
    values = getattr(resource, side) if resource.type in TYPES else None
    # Any other manifest may be a Secret, so it is not parsed.
    if not values or "NodePool" not in map(embedded_kind, (resource.before, resource.after)):
        return None
    manifest, text = attribute(values, "manifest"), attribute(values, "yaml_body")
    if UNKNOWN in (manifest, text):
        earlier = _embedded_pool(resource, "before") if side == "after" else None
        return _with_unknown_template(earlier) if earlier else None
    if isinstance(text, str):
        try:
            documents = parse_objects(text.encode(errors="replace"), "")
            manifest = next((found.value for found in documents), None)
        except InputError:
            raise InputError(about(resource, "yaml_body is no YAML")) from None
    if kind_of(Document(manifest, resource.address)) is not kinds.NODE_POOL:
        return None
    template = attribute(manifest, "spec", "template")
    placement = [attribute(template, "spec", key) for key in ("taints", "requirements")]
    is_known = UNKNOWN not in str([attribute(template, "metadata", "labels"), *placement])
    return manifest if is_known else _with_unknown_template(manifest)


def _with_unknown_template(manifest: Json) -> Json:
    known = {key: manifest.get(key) for key in ("apiVersion", "kind", "metadata")}
    unknown = {"unknownLabels": [UNKNOWN], "unknownTaints": [UNKNOWN_TAINT]}
    return known | {"daemonguard": unknown}
