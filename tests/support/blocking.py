"""Short spellings of the objects that block pods, and of the forecast for them."""

from tests.support.snapshots import state_of
from webhook.kube.daemonset import DaemonSet
from webhook.placement.controller import place
from webhook.placement.conventions import Conventions
from webhook.placement.scheduler.predict import forecast

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def manifest(version, kind, name, metadata=None, **fields):
    metadata = {"name": name, **(metadata or {})}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def none_of(kind):
    """Says that a kind was listed, and that there are none."""
    return {"apiVersion": kind.api_version, "kind": f"{kind.name}List", "items": []}


def node(name, labels=None, *, taints=(), conditions=(), **allocatable):
    status = {
        "allocatable": {"cpu": "2", "memory": "4Gi", "pods": "110"} | allocatable,
        "conditions": [{"type": each, "status": "True"} for each in conditions],
    }
    metadata = {"labels": {"kubernetes.io/hostname": name, **(labels or {})}}
    return manifest("v1", "Node", name, metadata, spec={"taints": list(taints)}, status=status)


def container(name="main", *, requests=None, limits=None, **fields):
    resources = {"requests": requests or {}, "limits": limits or {}}
    return {"name": name, "image": "example.com/app", "resources": resources, **fields}


def asking(**requests):
    return {"containers": [container(requests=requests)]}


def listening(number, **port):
    return {
        "containers": [container(ports=[{"containerPort": number, "hostPort": number, **port}])]
    }


def daemon_set(name="agent", *, labels=None, annotations=None, namespace="default", **spec):
    labels = {"app": name, **(labels or {})}
    template = {
        "metadata": {"labels": labels, "annotations": annotations or {}},
        "spec": {"containers": [container()], **spec},
    }
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return manifest("apps/v1", "DaemonSet", name, {"namespace": namespace}, spec=spec)


def pod(name, on, *, owner=None, phase="Running", labels=None, namespace="default", **spec):
    metadata = {"namespace": namespace, "labels": {"app": owner or name, **(labels or {})}}
    if owner:
        metadata["ownerReferences"] = [{"kind": "DaemonSet", "name": owner}]
    spec = {"nodeName": on, "containers": [container()], **spec}
    return manifest("v1", "Pod", name, metadata, spec=spec, status={"phase": phase})


def priority_class(name, value, **fields):
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


def runtime_class(name, **fields):
    return manifest("node.k8s.io/v1", "RuntimeClass", name, handler=name, **fields)


def limit_range(**item):
    limits = [{"type": "Container", **item}]
    return manifest("v1", "LimitRange", "limits", {"namespace": "default"}, spec={"limits": limits})


def selecting_namespace(selector):
    annotations = {"scheduler.alpha.kubernetes.io/node-selector": selector}
    return manifest("v1", "Namespace", "default", {"annotations": annotations})


def pod_terms(kind, key, app, **fields):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **fields}
    return {"affinity": {kind: {REQUIRED: [term]}}}


def cluster_of(*objects):
    return state_of(*objects).cluster


class Outlook:
    """The forecast for one DaemonSet, with names instead of bits."""

    def __init__(self, subject, *objects, **conventions):
        cluster = cluster_of(*objects)
        fleet = cluster.fleet
        subject = DaemonSet.model_validate(subject)
        self.placement = place(subject, fleet, cluster, Conventions(**conventions))
        self.causes, contests, caveats = forecast(self.placement)
        self.blocked = {}
        for cause in self.causes:
            for member in fleet.members(cause.nodes):
                self.blocked.setdefault(member.name, []).append(cause.message_for(member))
        self.codes = [cause.code for cause in self.causes]
        self.contests = [
            (fleet.names(each.nodes), each.will_run, each.at_most) for each in contests
        ]
        self.notes = [caveat.message for caveat in caveats]
        self.lacking = {caveat.missing.kind for caveat in caveats if caveat.missing}
