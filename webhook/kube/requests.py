"""What a pod asks of its node, with the defaults that the API server gives only to pods."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from pydantic import Field

from webhook.kube.model import KubeModel, at
from webhook.kube.pod import Container, PodSpec
from webhook.kube.quantity import ResourceList

# Thousandths of a unit, by resource name.
Amounts = Mapping[str, int]

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"
COMPUTE_RESOURCES = (CPU, MEMORY, "ephemeral-storage")
HUGE_PAGES_PREFIX = "hugepages-"
# Followed by the name of a DeviceClass, it asks for a device of that class.
DEVICE_CLASS_PREFIX = "deviceclass.resource.kubernetes.io/"

_NOTHING: Amounts = {}


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def container_requests(container: Container) -> Amounts:
    """A limit with no request stands for one."""
    resources = container.resources
    if resources is None:
        return _NOTHING
    return resources.limits | resources.requests if resources.limits else resources.requests


def container_limits(container: Container) -> Amounts:
    return container.resources.limits if container.resources else _NOTHING


def peak(pod: PodSpec, amounts_of: Callable[[Container], Amounts]) -> dict[str, int]:
    """The most that the containers use at once: while one initialises, or when all run."""
    running: dict[str, int] = {}
    initialising: dict[str, int] = {}
    for container in pod.init_containers:
        if container.is_sidecar:
            _add(running, amounts_of(container))
            continue
        for name, amount in amounts_of(container).items():
            initialising[name] = max(initialising.get(name, 0), running.get(name, 0) + amount)
    for container in pod.containers:
        _add(running, amounts_of(container))
    for name, amount in initialising.items():
        running[name] = max(running.get(name, 0), amount)
    return running


def pod_level_requests(pod: PodSpec) -> Amounts:
    """Those in `spec.resources`. Once it has any limit, the missing ones are filled in."""
    resources = pod.resources
    if resources is None:
        return _NOTHING
    if not resources.limits:
        return resources.requests
    containers = peak(pod, container_requests)
    inherited = {name: containers[name] for name in (CPU, MEMORY) if name in containers}
    return {**resources.limits, **inherited, **resources.requests}


def pod_requests(
    pod: PodSpec, defaults: Amounts = _NOTHING, overhead: Amounts = _NOTHING
) -> dict[str, int]:
    """The requests as the scheduler counts them: CPU in millicores, the rest in whole units.

    `defaults` fill the gaps in each container's requests, as a LimitRange's do.
    """
    if defaults:
        requests = peak(pod, lambda container: {**defaults, **container_requests(container)})
    else:
        requests = peak(pod, container_requests)
    if pod.resources:
        requests.update(pod_level_requests(pod))
    return with_overhead(requests, overhead or pod.overhead)


def with_overhead(requests: dict[str, int], overhead: Amounts) -> dict[str, int]:
    """The last step of counting, which also rounds. It changes `requests`."""
    _add(requests, overhead)
    return {name: rounded_up(name, amount) for name, amount in requests.items() if amount > 0}


def rounded_up(resource: str, amount: int) -> int:
    return amount if resource == CPU else amount + -amount % 1000


def _add(total: dict[str, int], amounts: Amounts) -> None:
    for name, amount in amounts.items():
        total[name] = total.get(name, 0) + amount


class _Held(KubeModel):
    """The status of a container or, from 1.36, of a whole pod."""

    name: str = ""
    actual: ResourceList = at("resources", "requests", default={})
    allocated_resources: ResourceList = Field(default_factory=dict)


class _Condition(KubeModel):
    type: str = ""
    reason: str | None = None


class ResizeStatus(_Held):
    container_statuses: tuple[_Held, ...] = ()
    init_container_statuses: tuple[_Held, ...] = ()
    conditions: tuple[_Condition, ...] = ()

    @property
    def is_infeasible(self) -> bool:
        """The kubelet will never grant what the spec wants, so that does not count."""
        return any(
            (condition.type, condition.reason) == ("PodResizePending", "Infeasible")
            for condition in self.conditions
        )


_View = Callable[[Container], Amounts]


def held_requests(pod: PodSpec, status: ResizeStatus) -> Amounts:
    """What a pod holds while it is resized in place: the largest of wanted, allocated and actual.

    Up to 1.36 the scheduler takes that for each container, and adds them up. From 1.37 it adds up
    each of the three first. A pod does not say which applies, so we count what it holds under both.
    """
    statuses = {
        held.name: held for held in status.init_container_statuses + status.container_statuses
    }
    views: list[_View] = [partial(_actual, statuses), partial(_allocated, statuses)]
    wanted: list[_View] = [] if status.is_infeasible else [container_requests]
    resizable = {container.name for container in pod.containers}
    resizable |= {container.name for container in pod.init_containers if container.is_sidecar}

    def largest_of(container: Container) -> Amounts:
        if container.name not in resizable:
            return container_requests(container)
        return _largest(view(container) for view in views + wanted)

    own = [amounts for amounts in (status.actual, status.allocated_resources) if amounts]
    sums = own if len(own) == 2 else [peak(pod, view) for view in views]
    by_view = _largest([*sums, *(peak(pod, view) for view in wanted)])
    by_container = peak(pod, largest_of)
    held = {name: min(amount, by_view.get(name, 0)) for name, amount in by_container.items()}

    asked = pod_level_requests(pod)
    whole = _largest(own if own and status.is_infeasible else [asked, *own])
    return with_overhead(held | {name: whole.get(name, 0) for name in asked}, pod.overhead)


def _actual(statuses: Mapping[str, _Held], container: Container) -> Amounts:
    status = statuses.get(container.name)
    return status.actual if status and status.actual else container_requests(container)


def _allocated(statuses: Mapping[str, _Held], container: Container) -> Amounts:
    status = statuses.get(container.name)
    return (status and status.allocated_resources) or _actual(statuses, container)


def _largest(lists: Iterable[Amounts]) -> dict[str, int]:
    largest: dict[str, int] = {}
    for amounts in lists:
        for name, amount in amounts.items():
            largest[name] = max(largest.get(name, 0), amount)
    return largest
