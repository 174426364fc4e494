"""The table of the kinds that we read.

To read another, write its model, add a row here, and let the chart's ClusterRole list and watch it.
The server, live reads, dumps and snapshots follow this table. `cluster.of(kind)` has the result.
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from webhook.common.grouping import group_by
from webhook.kube.controller_revision import DAEMON_SET_REVISIONS, ControllerRevision, by_owner
from webhook.kube.daemonset import LABELS_FIELD, LEAVES_FIELD, ROLLOUT_FIELDS, DaemonSet
from webhook.kube.node import Node
from webhook.kube.node_pool import NodePool
from webhook.kube.objects import (
    FAILED_CREATES,
    DeviceClass,
    Event,
    LimitRange,
    Namespace,
    PriorityClass,
    ResourceQuota,
    RuntimeClass,
    ServiceAccount,
    by_daemon_set,
)
from webhook.kube.pod import ADMISSION_FIELDS, NEWER_FIELDS
from webhook.kube.running_pod import READY_FIELD, TROUBLE_FIELD, RunningPod

# An object's namespace, which may be empty, and its name.
Key = tuple[str, str]


def _by_name(objects: Mapping[Key, Any]) -> dict[str, Any]:
    return {name: model for (_, name), model in objects.items()}


def _by_namespace(objects: Mapping[Key, Any]) -> dict[str, list[Any]]:
    return group_by((objects[key] for key in sorted(objects)), lambda model: model.namespace)


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    api_version: str
    plural: str
    model: type[Any]
    # Arranges the objects for look-up. Each value is a model, or a list of them.
    index: Callable[[Mapping[Key, Any]], Mapping[Any, Any]] = dict
    _: KW_ONLY
    # Read where possible. If not, no rule becomes unchecked, and nothing warns.
    optional: bool = False
    # Optional, and a CRD defines it. With no CRD there are none.
    custom: bool = False
    # Of a custom kind: those that the model reads too, for a cluster that lacks `api_version`.
    older_versions: tuple[str, ...] = ()
    # One that stands among the manifests is taken as applied with them.
    companion: bool = False
    # Narrows what the API server sends. A dump may still hold the others.
    label_selector: str = ""
    field_selector: str = ""
    # The fields that we read and that the snapshots of release 0.1.0 lack. See `why_missing`.
    later_fields: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return self.name

    @property
    def path(self) -> str:
        """Where the API server lists this kind, across all namespaces."""
        root = "/apis" if "/" in self.api_version else "/api"
        return f"{root}/{self.api_version}/{self.plural}"

    @property
    def query(self) -> dict[str, str]:
        """To send with every list and watch."""
        query = {"labelSelector": self.label_selector, "fieldSelector": self.field_selector}
        return {name: value for name, value in query.items() if value}


ALL = (
    NODE := Kind(
        "Node",
        "v1",
        "nodes",
        Node,
        later_fields=(
            "metadata.creationTimestamp",
            "status.nodeInfo.kubeletVersion",
            "status.declaredFeatures",
            "status.nodeInfo.kernelVersion",
            "status.nodeInfo.osImage",
            "status.nodeInfo.containerRuntimeVersion",
        ),
    ),
    DAEMON_SET := Kind(
        "DaemonSet",
        "apps/v1",
        "daemonsets",
        DaemonSet,
        later_fields=(
            LABELS_FIELD,
            LEAVES_FIELD,
            "metadata.ownerReferences",
            "metadata.creationTimestamp",
            "status.updatedNumberScheduled",
            *ADMISSION_FIELDS,
            *NEWER_FIELDS,
            *ROLLOUT_FIELDS,
        ),
    ),
    NAMESPACE := Kind(
        "Namespace",
        "v1",
        "namespaces",
        Namespace,
        _by_name,
        companion=True,
        later_fields=("metadata.uid", "metadata.deletionTimestamp"),
    ),
    RUNTIME_CLASS := Kind(
        "RuntimeClass", "node.k8s.io/v1", "runtimeclasses", RuntimeClass, _by_name, companion=True
    ),
    PRIORITY_CLASS := Kind(
        "PriorityClass",
        "scheduling.k8s.io/v1",
        "priorityclasses",
        PriorityClass,
        _by_name,
        companion=True,
    ),
    LIMIT_RANGE := Kind(
        "LimitRange", "v1", "limitranges", LimitRange, _by_namespace, companion=True
    ),
    RESOURCE_QUOTA := Kind(
        "ResourceQuota",
        "v1",
        "resourcequotas",
        ResourceQuota,
        _by_namespace,
        optional=True,
        companion=True,
    ),
    SERVICE_ACCOUNT := Kind(
        "ServiceAccount", "v1", "serviceaccounts", ServiceAccount, optional=True, companion=True
    ),
    EVENT := Kind(
        "Event", "v1", "events", Event, by_daemon_set, optional=True, field_selector=FAILED_CREATES
    ),
    CONTROLLER_REVISION := Kind(
        "ControllerRevision",
        "apps/v1",
        "controllerrevisions",
        ControllerRevision,
        by_owner,
        optional=True,
        label_selector=DAEMON_SET_REVISIONS,
    ),
    DEVICE_CLASS := Kind(
        "DeviceClass",
        "resource.k8s.io/v1",
        "deviceclasses",
        DeviceClass,
        _by_name,
        optional=True,
        companion=True,
    ),
    NODE_POOL := Kind(
        "NodePool",
        "karpenter.sh/v1",
        "nodepools",
        NodePool,
        _by_name,
        optional=True,
        custom=True,
        older_versions=("karpenter.sh/v1beta1",),
        companion=True,
    ),
    POD := Kind(
        "Pod", "v1", "pods", RunningPod, later_fields=(READY_FIELD, "created", TROUBLE_FIELD)
    ),
)

# Pods are left out: there are too many, and they change too often, for a webhook to follow.
# So are Events, which change no verdict.
WATCHED = tuple(kind for kind in ALL if kind not in (POD, EVENT))
# What a snapshot may hold. An Event can quote any part of a pod, a secret too.
SAVED = (*WATCHED, POD)
# Without permission for one of these, `doctor` fails and an alert fires.
REQUIRED = tuple(kind for kind in WATCHED if not kind.optional)
