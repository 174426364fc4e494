"""What a pod holds while it is resized in place: the largest of wanted, allocated and actual.

Up to 1.36 the scheduler takes that for each container, and adds them up. From 1.37 it adds up each
of the three first. A pod does not say which applies, so we count what it holds under both.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from pydantic import Field

from webhook.kube.model import KubeModel, at
from webhook.kube.pod import Container, PodSpec
from webhook.kube.quantity import ResourceList
from webhook.kube.requests import (
    Amounts,
    container_requests,
    peak,
    pod_level_requests,
    with_overhead,
)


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
