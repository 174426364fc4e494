"""The cluster that a case runs in, from its own keys and those of its file."""

import os
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, time
from pathlib import Path

from webhook.analysis.policy_tests.compact import expanded_nodes, expanded_pods, expanded_pool
from webhook.analysis.policy_tests.document import (
    MOST_NODES,
    CaseDocument,
    ClusterKeys,
    SuiteDocument,
)
from webhook.inputs.files.documents import Document
from webhook.inputs.snapshots.reading import read_snapshots
from webhook.kube import kinds
from webhook.kube.objects import NAMESPACE_NAME_LABEL, Namespace
from webhook.placement.cluster import Cluster, indexed
from webhook.placement.fleet import Fleet


class Clusters:
    """Those of one file. Cases that use the file's nodes share them."""

    def __init__(self, suite: SuiteDocument, document: Document) -> None:
        self._suite, self._document = suite, document
        self._today = datetime.now(UTC)
        self._shared: dict[datetime, Cluster] = {}

    def now(self, case: CaseDocument) -> datetime:
        day = case.now or self._suite.now
        if isinstance(day, datetime):
            return day
        return datetime.combine(day, time(), UTC) if day else self._today

    def of(self, case: CaseDocument, case_document: Document) -> Cluster:
        def nearest(*keys: str) -> tuple[ClusterKeys, Document]:
            """The case if it has one of these keys, and else its file."""
            if case.model_fields_set.isdisjoint(keys):
                return self._suite, self._document
            return case, case_document

        now, (written, document) = self.now(case), nearest("nodes", "snapshots")
        if written is case:
            cluster = _with_nodes(written, document, now)
        else:
            cluster = self._shared.get(now) or _with_nodes(written, document, now)
            self._shared[now] = cluster
        cluster = _with_pods(_with_pools(cluster, nearest("pools")[0]), *nearest("pods"))
        name = case.cluster_name or self._suite.cluster_name or cluster.name
        return replace(cluster, name=name).with_namespaces(
            Namespace(name=namespace, labels=labels | {NAMESPACE_NAME_LABEL: namespace})
            for namespace, labels in (self._suite.namespaces | case.namespaces).items()
        )


def followed(reference: Document) -> str:
    """The path that a test file names. If nothing is there, the fault is the test's."""
    path = str(Path(reference.source).parent / reference.value)
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for some names)
        raise reference.error(f"there is no {path}; paths are relative to the test file")
    # The tidy spelling is for messages. Behind a symbolic link, `..` leads elsewhere.
    tidy = os.path.normpath(path)
    return tidy if os.path.realpath(tidy) == os.path.realpath(path) else path


def _with_nodes(written: ClusterKeys, document: Document, now: datetime) -> Cluster:
    paths = [
        followed(document.child("snapshots", index)) for index in range(len(written.snapshots))
    ]
    cluster = read_snapshots(paths).cluster
    if sum(node.count or 1 for node in written.nodes.values()) > MOST_NODES:
        raise document.error(f"more than {MOST_NODES} nodes", "nodes")
    nodes = list(expanded_nodes(written.nodes, cluster.taken_at or now))
    for name, count in Counter(node.name for node in nodes).items():
        if count > 1:
            raise document.error("a `count` makes a node of this name too", "nodes", name)
    if nodes:
        fleet = Fleet([*(cluster.fleet.nodes if cluster.fleet else ()), *nodes])
        return replace(cluster, fleet=fleet, listed=cluster.listed | {kinds.NODE})
    if cluster.fleet is None:
        return replace(cluster, unreadable={kinds.NODE: "the test gives no nodes"})
    return cluster


def _with_pools(cluster: Cluster, written: ClusterKeys) -> Cluster:
    if not written.pools:
        return cluster
    own = {("", name): expanded_pool(name, pool) for name, pool in written.pools.items()}
    pools = {**cluster.of(kinds.NODE_POOL), **indexed(kinds.NODE_POOL, own)}
    cluster = cluster.with_objects(kinds.NODE_POOL, pools)
    return replace(cluster, listed=cluster.listed | {kinds.NODE_POOL})


def _with_pods(cluster: Cluster, written: ClusterKeys, document: Document) -> Cluster:
    if "pods" not in written.model_fields_set:
        return cluster
    nodes, pods = cluster.fleet.positions if cluster.fleet else (), list(cluster.pods)
    for index, compact in enumerate(written.pods):
        pods += expanded_pods(compact, document.child("pods", index), nodes)
    return replace(cluster, pods=pods, listed=cluster.listed | {kinds.POD})
