"""Nodes, pools, pods and DaemonSets in few words, expanded into what the engine reads."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from typing import Any

from webhook.analysis.policy_tests.document import CompactNode, CompactPods, CompactPool
from webhook.common.errors import unknown_name
from webhook.common.globs import Globs, fits_any
from webhook.common.times import parse_duration, time_text
from webhook.inputs.files.document import Document, Lines
from webhook.inputs.manifests.manifest import Manifest, manifest_from
from webhook.kube.node import Node
from webhook.kube.node_pool import NodePool, PoolRequirement
from webhook.kube.running_pod import RunningPod
from webhook.kube.well_known import HOSTNAME_LABEL


def expanded_nodes(
    written: Mapping[str, CompactNode], now: datetime | None = None
) -> Iterator[Node]:
    for stem, node in written.items():
        names = [f"{stem}-{index + 1}" for index in range(node.count)] if node.count else [stem]
        allocatable = node.allocatable and {"pods": 110, **node.allocatable}
        created = time_text(now - parse_duration(node.age)) if now and node.age else ""
        for name in names:
            labels = {HOSTNAME_LABEL: name, **node.labels}
            yield Node(
                name=name,
                labels=labels,
                taints=node.taints,
                allocatable=allocatable,
                created=created,
            )


def expanded_pool(name: str, pool: CompactPool) -> NodePool:
    return NodePool(
        name=name,
        labels=pool.labels,
        requirements=tuple(
            PoolRequirement(**dict(requirement)) for requirement in pool.requirements or ()
        ),
        taints=pool.taints,
        startup_taints=pool.startup_taints,
    )


def expanded_pods(
    pods: CompactPods, document: Document, nodes: Collection[str]
) -> Iterator[RunningPod]:
    for position, pattern in enumerate(pods.nodes):
        if not fits_any(pattern, nodes):
            raise document.error(unknown_name("node", pattern, nodes), "nodes", position)
    # A DaemonSet's template is checked for unknown keys, as a Pod is not.
    template = expanded_manifest(document, pods.daemon_set or "default/pod").spec["template"]
    namespace, _, owner = (pods.daemon_set or "default/").partition("/")
    metadata = {
        "name": f"{owner or 'pod'}-{document.locate().line}",
        "namespace": namespace,
        "labels": template["metadata"]["labels"] | pods.labels,
        "ownerReferences": [{"kind": "DaemonSet", "name": owner}] if owner else [],
    }
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(pods.ready)}]}
    first = RunningPod.from_raw({"metadata": metadata, "spec": template["spec"], "status": status})
    for node in filter(Globs(pods.nodes).__contains__, nodes):
        yield first._replace(name=f"{first.name}-{node}", node=node, bound=True)


def expanded_manifest(compact: Document, qualified_name: str) -> Manifest:
    """Validated like any manifest. Errors point at the lines of the compact form."""
    namespace, _, name = qualified_name.partition("/")
    written = compact.value
    # A label of its own, so that one DaemonSet's pod affinity does not match another's pods.
    labels = {"app": name[:63].rstrip(".-")}
    manifest = {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {
            "namespace": namespace,
            "name": name,
            "labels": written.get("labels"),
            "annotations": written.get("annotations"),
        },
        "spec": {
            "selector": {"matchLabels": labels},
            "updateStrategy": written.get("updateStrategy"),
            "template": {"metadata": {"labels": labels}, "spec": _whole(written.get("pod", {}))},
        },
    }
    return manifest_from(Document(manifest, compact.source, _lines_in(compact)))


def _whole(pod: dict[str, Any]) -> dict[str, Any]:
    """With the containers, names and images that the API server insists on."""
    whole = {"containers": [{}], **pod}
    for key, stem in (("containers", "container"), ("initContainers", "init")):
        if isinstance(containers := whole.get(key), list):
            whole[key] = [
                {"name": f"{stem}-{number}", "image": "image", **container}
                if isinstance(container, dict)
                else container
                for number, container in enumerate(containers, 1)
            ]
    return whole


def _lines_in(compact: Document) -> Lines:
    """Each part of the manifest gets the lines of the key that it comes from."""
    line = compact.locate().line
    metadata = {key: compact.written(key) for key in ("name", "labels", "annotations")}
    metadata["namespace"] = metadata["name"]
    template = line, {"spec": compact.written("pod")}
    spec = {"updateStrategy": compact.written("updateStrategy"), "template": template}
    return Lines(line, {"metadata": (line, metadata), "spec": (line, spec)})
