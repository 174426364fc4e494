"""Our models written back in the shape of the objects that they were read from.

Going through the models is what keeps a snapshot to the fields that the engine reads.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

from pydantic import AliasPath

from webhook.kube.affinity import NODE_NAME_FIELD, REQUIRED_KEY
from webhook.kube.model import KubeModel
from webhook.kube.pod import ANY_ADDRESS, HostPort
from webhook.kube.quantity import ResourceList, format_quantity
from webhook.kube.raw import Json
from webhook.kube.running_pod import RunningPod

# The fields that a model keeps in another form than it reads.
_RESHAPED: dict[str, Callable[[Any], object]] = {
    "annotated": lambda _: {},
    "became_current": lambda time: time.isoformat().replace("+00:00", "Z"),
    "controller": lambda owner: [{"kind": owner[0], "name": owner[1], "controller": True}],
    "has_bind_mount_options": lambda _: [{"bindMountOptions": ["not recorded"]}],
    "kubelet_minor": lambda minor: f"v1.{minor}",
    "restarts_all_containers": lambda _: [{"action": "RestartAllContainers"}],
    "pressures": lambda types: [{"type": name, "status": "True"} for name in types],
    "volumes": lambda volumes: [
        {"name": name, source: {"path": folder} if folder else {}}
        for name, source, folder in volumes
    ],
}


class _Slot(NamedTuple):
    name: str
    path: list[str]
    default: object
    write: Callable[[Any], object]


def raw_object(model: KubeModel) -> Json:
    """Fields that have their default are left out."""
    raw: Json = {}
    for name, (*parents, key), default, write in _slots(type(model)):
        value = getattr(model, name)
        if value != default or name == "namespace":
            parent = raw
            for step in parents:
                parent = parent.setdefault(step, {})
            parent[key] = write(value)
    return raw


def raw_pod(pod: RunningPod) -> Json:
    """One container stands for all of them, with the pod's whole requests and host ports."""
    metadata = {
        "name": pod.name,
        "namespace": pod.namespace,
        "labels": pod.labels,
        "creationTimestamp": pod.created,
        "ownerReferences": pod.daemon_set and [{"kind": "DaemonSet", "name": pod.daemon_set}],
        # Only whether it is set counts, and a real time would make the file unstable.
        "deletionTimestamp": pod.terminating and "1970-01-01T00:00:00Z",
    }
    container: Json = {
        "resources": pod.requests and {"requests": _quantities(pod.requests)},
        "ports": [_port(port) for port in pod.host_ports],
    }
    affinity: Json = {
        "nodeAffinity": pod.node and not pod.bound and _pinned_to(pod.node),
        "podAntiAffinity": pod.anti_affinity and {REQUIRED_KEY: _plain(pod.anti_affinity)},
    }
    spec: Json = {
        "nodeName": pod.bound and pod.node,
        "priority": pod.priority,
        "affinity": _filled(affinity),
        "containers": [_filled(container)],
    }
    ready = {"conditions": [{"type": "Ready", "status": "True"}]} if pod.ready else {}
    status = {"phase": pod.phase, **ready, **(pod.trouble.as_status() if pod.trouble else {})}
    return {"metadata": _filled(metadata), "spec": _filled(spec), "status": status}


@cache
def _slots(model: type[KubeModel]) -> list[_Slot]:
    slots = []
    for name, field in model.model_fields.items():
        if field.exclude:
            continue
        alias = field.validation_alias
        path = [str(step) for step in alias.path] if isinstance(alias, AliasPath) else [str(alias)]
        write = _quantities if field.annotation == ResourceList else _RESHAPED.get(name, _plain)
        slots.append(_Slot(name, path, field.get_default(call_default_factory=True), write))
    return slots


def _plain(value: Any) -> object:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return raw_object(value) if isinstance(value, KubeModel) else value


def _quantities(amounts: Mapping[str, int]) -> Json:
    return {name: format_quantity(amount) for name, amount in amounts.items()}


def _port(port: HostPort) -> Json:
    address = port.address != ANY_ADDRESS and port.address
    return _filled({"hostPort": port.number, "protocol": port.protocol, "hostIP": address})


def _pinned_to(node: str) -> Json:
    field = {"key": NODE_NAME_FIELD, "operator": "In", "values": [node]}
    return {REQUIRED_KEY: {"nodeSelectorTerms": [{"matchFields": [field]}]}}


def _filled(fields: Mapping[str, object]) -> Json:
    return {name: value for name, value in fields.items() if value}
