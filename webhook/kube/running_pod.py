"""An existing pod, cut down to what affects the scheduling of others, and why it is not Ready.

A cluster may have 150,000, most of them replicas. So the parts that replicas have in common are
parsed once, and shared.
"""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from pydantic import ValidationError

from webhook.kube.affinity import NODE_NAME_FIELD, REQUIRED_KEY, PodAffinityTerm
from webhook.kube.model import NamespacedObject, at
from webhook.kube.pod import HostPort, PodSpec, host_ports
from webhook.kube.raw import Json, field_at, first_fault, mappings_in
from webhook.kube.requests import Amounts, ResizeStatus, held_requests, pod_requests

# Some runtimes put a whole error in place of the one word.
_ONE_WORD = re.compile(r"[\w./-]{1,63}", re.ASCII)
_ON_ITS_WAY = ("ContainerCreating", "PodInitializing")

# For `Cluster.why_missing`: older snapshots lack these.
READY_FIELD, TROUBLE_FIELD = "ready", "trouble"
_ENDED = ("Succeeded", "Failed")

_CONTAINER_KEYS = ("resources", "ports", "restartPolicy")
_SPEC_KEYS = ("hostNetwork", "overhead", "resources")
_FIRST_FIELD = ("nodeAffinity", REQUIRED_KEY, "nodeSelectorTerms", 0, "matchFields", 0)
_SHARED_PARTS = 8192


class Trouble(NamedTuple):
    """The kubelet's reason why a pod is not Ready. Its messages may quote secrets: none is read."""

    # Empty if the reason is the whole pod's, as `Evicted` is.
    container: str
    is_init: bool = False
    # `waiting`, `running` or `terminated`.
    state: str = ""
    # Why it waits.
    reason: str = ""
    # Of its present end if it has terminated, and otherwise of the last one.
    exit_code: int | None = None
    exit_reason: str = ""

    def __str__(self) -> str:
        if not self.container:
            return f"the pod has ended: {self.reason}"
        container = f"{'init ' if self.is_init else ''}container {self.container}"
        code = f"code {self.exit_code}" + (f" ({self.exit_reason})" if self.exit_reason else "")
        if self.state == "terminated":
            return f"{container} exited with {code}"
        last = "" if self.exit_code is None else f", last exit {code}"
        if self.state == "waiting":
            return f"{self.reason or 'waiting'} in {container}{last}"
        return f"{container} is running but not ready{last}"

    def as_status(self) -> Json:
        """The fields of a pod's status from which `_trouble_in` reads this again."""
        if not self.container:
            return {"reason": self.reason}
        ended = {"terminated": {"exitCode": self.exit_code, "reason": self.exit_reason}}
        status: Json = {"name": self.container, "state": ended}
        if self.state != "terminated":
            status["state"] = {self.state: {"reason": self.reason} if self.reason else {}}
            status |= {} if self.exit_code is None else {"lastState": ended}
        return {"initContainerStatuses" if self.is_init else "containerStatuses": [status]}


def _trouble_in(status: Json, init: Sequence[Json], main: Sequence[Json]) -> Trouble | None:
    """Given a pod's status and its containers'. The container that holds up the others is named."""
    if status.get("phase") == "Failed" and (reason := _word(status.get("reason"))):
        return Trouble("", reason=reason)
    troubles = [
        trouble
        for statuses, is_init in ((init, True), (main, False))
        for container in statuses
        if not container.get("ready") and (trouble := _container_trouble(container, is_init))
    ]
    return min(troubles, key=_vagueness, default=None)


def _container_trouble(container: Json, is_init: bool) -> Trouble | None:
    states = ("waiting", "terminated", "running")
    state = next((name for name in states if field_at(container, "state", name) is not None), "")
    ended = field_at(container, "state" if state == "terminated" else "lastState", "terminated")
    code = field_at(ended, "exitCode")
    code = code if isinstance(code, int) else None
    if not state or (state == "terminated" and (code is None or (is_init and code == 0))):
        return None
    return Trouble(
        _word(container.get("name")) or "unnamed",
        is_init,
        state,
        reason=_word(field_at(container, "state", "waiting", "reason")),
        exit_code=code,
        exit_reason="" if code is None else _word(field_at(ended, "reason")),
    )


def _vagueness(trouble: Trouble) -> tuple[bool, bool]:
    return trouble.reason in _ON_ITS_WAY, trouble.state == "running"


def _word(text: object) -> str:
    return text if isinstance(text, str) and _ONE_WORD.fullmatch(text) else ""


class RunningPod(NamedTuple):
    namespace: str
    name: str
    # Where it is bound; for a daemon pod that is not, the node that it was made for. Else empty.
    node: str
    bound: bool
    phase: str
    terminating: bool
    # The name of the DaemonSet that owns it, or empty.
    daemon_set: str
    labels: Mapping[str, str]
    priority: int
    requests: Amounts
    host_ports: tuple[HostPort, ...]
    anti_affinity: tuple[PodAffinityTerm, ...]
    # These are kept for daemon pods only.
    ready: bool = False
    created: str = ""
    trouble: Trouble | None = None

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def finished(self) -> bool:
        return self.phase in _ENDED

    @classmethod
    def from_raw(cls, raw: Json) -> "RunningPod":
        """Raises ValueError."""
        try:
            pod = _Pod.model_validate(raw)
        except ValidationError as error:
            raise ValueError(first_fault(error)) from None
        owner = next(filter(_is_daemon_set, pod.owners), {})
        target = pod.target if owner and pod.target_field == NODE_NAME_FIELD else ""
        requests, ports, anti_affinity = _footprint(_footprint_json(pod))
        if _is_being_resized(pod) and (held := _resized_requests(pod)) != requests:
            requests = held
        ready = bool(owner) and _is_ready(pod)
        is_down = owner and not ready
        return cls(
            sys.intern(pod.namespace),
            pod.name,
            sys.intern(pod.node_name or target),
            bool(pod.node_name),
            sys.intern(pod.phase),
            bool(pod.deletion_timestamp),
            sys.intern(str(owner.get("name", ""))),
            _shared_labels(tuple(pod.labels.items())) if pod.labels else {},
            pod.priority or 0,
            requests,
            ports,
            anti_affinity,
            ready=ready,
            created=pod.created if owner else "",
            trouble=_trouble_in(pod.status, pod.init_statuses, pod.statuses) if is_down else None,
        )


class _Pod(NamespacedObject):
    labels: dict[str, str] | None = at("metadata", "labels", default=None)
    owners: tuple[Json, ...] = at("metadata", "ownerReferences", default=())
    created: str = at("metadata", "creationTimestamp", default="")
    deletion_timestamp: str | None = at("metadata", "deletionTimestamp", default=None)

    spec: Json
    node_name: str = at("spec", "nodeName", default="")
    priority: int | None = at("spec", "priority", default=None)
    containers: tuple[Json, ...] = at("spec", "containers", default=())
    init_containers: tuple[Json, ...] = at("spec", "initContainers", default=())
    anti_affinity: object = at("spec", "affinity", "podAntiAffinity", REQUIRED_KEY, default=None)
    target_field: str = at("spec", "affinity", *_FIRST_FIELD, "key", default="")
    target: str = at("spec", "affinity", *_FIRST_FIELD, "values", 0, default="")

    status: Json = at("status", default={})
    phase: str = at("status", "phase", default="")
    statuses: tuple[Json, ...] = at("status", "containerStatuses", default=())
    init_statuses: tuple[Json, ...] = at("status", "initContainerStatuses", default=())


@lru_cache(maxsize=_SHARED_PARTS)
def _shared_labels(items: tuple[tuple[str, str], ...]) -> Mapping[str, str]:
    return {sys.intern(key): sys.intern(value) for key, value in items}


@lru_cache(maxsize=_SHARED_PARTS)
def _footprint(text: str) -> tuple[Amounts, tuple[HostPort, ...], tuple[PodAffinityTerm, ...]]:
    try:
        spec = PodSpec.model_validate_json(text)
    except ValidationError as error:
        raise ValueError(f"spec.{first_fault(error)}") from None
    return pod_requests(spec), host_ports(spec), spec.required_pod_anti_affinity


def _footprint_json(pod: _Pod) -> str:
    """The fields that affect other pods, as JSON. Replicas give equal text, so it can be cached."""
    spec = {key: pod.spec[key] for key in _SPEC_KEYS if pod.spec.get(key)}
    spec["containers"] = list(map(_container, pod.containers))
    if pod.init_containers:
        spec["initContainers"] = list(map(_container, pod.init_containers))
    if pod.anti_affinity:
        spec["affinity"] = {"podAntiAffinity": {REQUIRED_KEY: pod.anti_affinity}}
    try:
        return json.dumps(spec)
    except (TypeError, RecursionError):
        raise ValueError("spec: not plain data, or nested too deeply") from None


def _container(raw: Json) -> Json:
    return {key: raw[key] for key in _CONTAINER_KEYS if raw.get(key)}


def _is_daemon_set(owner: Json) -> bool:
    """OpenKruise has a kind of that name too, and a migration to it keeps the object's name."""
    group = str(owner.get("apiVersion") or "apps").partition("/")[0]
    return owner.get("kind") == "DaemonSet" and group in ("apps", "extensions")


def _is_ready(pod: _Pod) -> bool:
    """A pod that has ended may keep the condition that its kubelet last wrote."""
    conditions = None if pod.phase in _ENDED else pod.status.get("conditions")
    return any(
        condition.get("type") == "Ready" and condition.get("status") in ("True", True)
        for condition in mappings_in(conditions)
    )


def _is_being_resized(pod: _Pod) -> bool:
    """Whether a status shows other requests than the spec. Few do, so this must be quick."""
    if pod.spec.get("resources") and _differs(pod.spec, pod.status):
        return True
    return any(
        status.get("name") == container.get("name") and _differs(container, status)
        for containers, statuses in (
            (pod.containers, pod.statuses),
            (pod.init_containers, pod.init_statuses),
        )
        for container in containers
        for status in statuses
    )


def _differs(spec: Json, status: Json) -> bool:
    if not status.get("resources"):
        return False
    held = _requests_in(status), _mapping(status, "allocatedResources")
    return any(amounts and amounts != _requests_in(spec) for amounts in held)


def _resized_requests(pod: _Pod) -> Amounts:
    try:
        return held_requests(
            PodSpec.model_validate(pod.spec), ResizeStatus.model_validate(pod.status)
        )
    except ValidationError as error:
        raise ValueError(first_fault(error)) from None


def _requests_in(raw: Json) -> Json:
    return _mapping(_mapping(raw, "resources"), "requests")


def _mapping(raw: Json, key: str) -> Json:
    value = raw.get(key) or {}
    if not isinstance(value, dict):
        raise ValueError(f"a container's {key} must be a mapping")
    return value
