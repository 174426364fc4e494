"""What a pod asks of its node, with the defaults that the API server gives only to pods."""

from collections.abc import Callable, Mapping

from webhook.kube.pod import Container, PodSpec

# Thousandths of a unit, by resource name.
Amounts = Mapping[str, int]

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"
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
