"""A pod's requests and limits once admission has filled their gaps, and those that it refuses.

Up to 1.36 the API server fills the gaps in `spec.resources` before a LimitRange gives the
containers their defaults. From 1.37 it does so afterwards.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.common import deadline
from webhook.kube.objects import LimitRange, LimitRangeItem
from webhook.kube.pod import Container, PodSpec, Resources
from webhook.kube.quantity import format_quantity
from webhook.kube.requests import (
    CPU,
    MEMORY,
    Amounts,
    container_limits,
    container_requests,
    peak,
    pod_level_requests,
    pod_requests,
)
from webhook.placement.controller import Placement
from webhook.placement.notes import Note
from webhook.placement.scheduler.kubelet import newest_minor

_DEFAULTS_AFTER_ADMISSION_FROM = 37


class Defaults(NamedTuple):
    """For each container that leaves them out."""

    requests: Amounts
    limits: Amounts

    def requests_of(self, container: Container) -> Amounts:
        deadline.check()
        return {**self.requests, **container_requests(container)}

    def limits_of(self, container: Container) -> Amounts:
        deadline.check()
        return {**self.limits, **container_limits(container)}

    def of_pod(self, pod: PodSpec) -> tuple[Amounts, Amounts]:
        """The requests and the limits of the whole pod, without overhead."""
        requests = {**peak(pod, self.requests_of), **pod_level_requests(pod)}
        return requests, peak(pod, self.limits_of) | (pod.resources.limits if pod.resources else {})


def container_defaults(ranges: Sequence[LimitRange]) -> Defaults:
    """Where two ranges give a default, Kubernetes takes either. We take the first by name."""
    requests: dict[str, int] = {}
    limits: dict[str, int] = {}
    for limit_range in ranges:
        for item in limit_range.limits:
            if item.type == "Container":
                # The API server fills in the same gaps when it stores a LimitRange.
                default = item.max | item.default
                limits = default | limits
                requests = item.min | default | item.default_request | requests
    return Defaults(requests, limits)


def limit_range_refusals(
    pod: PodSpec, ranges: Sequence[LimitRange], defaults: Defaults
) -> Iterator[str]:
    containers = [
        (
            f"container {container.name}",
            defaults.requests_of(container),
            defaults.limits_of(container),
        )
        for container in (*pod.containers, *pod.init_containers)
    ]
    for limit_range in ranges:
        for item in limit_range.limits:
            if item.type in ("Container", "Pod"):
                subjects = (
                    [("the pod", *defaults.of_pod(pod))] if item.type == "Pod" else containers
                )
                for subject, requests, limits in subjects:
                    for violation in _violations(item, requests, limits):
                        yield f"{subject} {violation} of LimitRange {limit_range.name}"
    for subject, requests, limits in containers:
        for excess in _above(requests, limits):
            yield f"with a LimitRange's defaults, {subject} requests {excess} that is its limit"
    if pod.resources:
        yield from _pod_level_refusals(pod, pod.resources.limits, defaults)


def _pod_level_refusals(pod: PodSpec, limits: Amounts, defaults: Defaults) -> Iterator[str]:
    prefix = "with a LimitRange's defaults,"
    for excess in _above(peak(pod, defaults.requests_of), pod_level_requests(pod)):
        yield f"{prefix} the containers request {excess} that the pod does"
    for container in pod.containers:
        for excess in _above(defaults.limits_of(container), limits):
            yield f"{prefix} container {container.name} may use {excess} that the pod may"


def _above(amounts: Amounts, bounds: Amounts) -> Iterator[str]:
    for name, amount in amounts.items():
        deadline.check()
        if amount > bounds.get(name, amount):
            yield f"{format_quantity(amount)} {name}, more than the {format_quantity(bounds[name])}"


def _violations(item: LimitRangeItem, requests: Amounts, limits: Amounts) -> Iterator[str]:
    deadline.check()
    for name, least in item.min.items():
        if name not in requests or min(requests[name], limits.get(name, least)) < least:
            bound = format_quantity(least)
            yield f"{_stated(name, requests, limits)}, against the minimum {bound}"
    for name, most in item.max.items():
        if name not in limits or max(limits[name], requests.get(name, most)) > most:
            bound = format_quantity(most)
            yield f"{_stated(name, requests, limits)}, against the maximum {bound}"
    for name, ratio in item.max_limit_request_ratio.items():
        request, limit = requests.get(name), limits.get(name)
        if not request or not limit or limit * 1000 > request * ratio:
            yield f"{_stated(name, requests, limits)}, against the largest ratio {ratio / 1000:g}"


def _stated(name: str, requests: Amounts, limits: Amounts) -> str:
    request = format_quantity(requests[name]) if name in requests else "none"
    limit = format_quantity(limits[name]) if name in limits else "none"
    return f"has {name} request {request} and limit {limit}"


def possible_pods(placement: Placement) -> Sequence[PodSpec]:
    """The template, with the version's pod-level defaults. There are two if it is unknown."""
    pod = placement.daemon_set.pod
    if pod.resources is None or not (pod.resources.requests or pod.resources.limits):
        return (pod,)
    ranges, minor = _ranges(placement), newest_minor(placement.fleet)
    if not ranges or (minor is not None and minor < _DEFAULTS_AFTER_ADMISSION_FROM):
        return (pod,)
    late = _defaulted_after_admission(pod, pod.resources, container_defaults(ranges))
    return (pod, late) if minor is None else (late,)


def least_requests(pods: Sequence[PodSpec], defaults: Amounts, overhead: Amounts) -> Amounts:
    """What the pod is sure to ask for, whichever of these it becomes."""
    least = pod_requests(pods[0], defaults, overhead)
    for pod in pods[1:]:
        other = pod_requests(pod, defaults, overhead)
        least = {name: min(amount, other[name]) for name, amount in least.items() if name in other}
    return least


def pod_level_refusal(placement: Placement) -> str | None:
    """The DaemonSet is valid, but its pods are not once limits stand in for missing requests.

    A server before 1.34 drops spec.resources instead.
    """
    pods = possible_pods(placement)
    fault = next((found for pod in pods for found in _faults(pod)), None)
    return fault if fault and all(_is_refused(pod, placement) for pod in pods) else None


def pod_level_caveats(placement: Placement) -> Iterator[Note]:
    pods = possible_pods(placement)
    if len(pods) == 1:
        return
    defaults = container_defaults(_ranges(placement)).requests
    early, late = (_is_refused(pod, placement) or pod_requests(pod, defaults) for pod in pods)
    if early != late:
        message = (
            "not evaluated: how spec.resources and the LimitRange's defaults combine, which "
            "changes in Kubernetes 1.37; no node shows its version, so the milder result is taken"
        )
        yield Note("unknown-version", message)


def _ranges(placement: Placement) -> Sequence[LimitRange]:
    return placement.cluster.limit_ranges.get(placement.daemon_set.namespace, ())


def _is_refused(pod: PodSpec, placement: Placement) -> bool:
    ranges = _ranges(placement)
    return any(_faults(pod)) or any(limit_range_refusals(pod, ranges, container_defaults(ranges)))


def _defaulted_after_admission(pod: PodSpec, written: Resources, defaults: Defaults) -> PodSpec:
    asked, allowed = peak(pod, defaults.requests_of), peak(pod, defaults.limits_of)
    inherited = {name: asked[name] for name in (CPU, MEMORY) if name in asked}
    requests = written.limits | inherited | written.requests
    containers = [
        defaults.limits_of(container) for container in pod.init_containers + pod.containers
    ]
    limits = {
        name: max(requests.get(name, 0), allowed[name])
        for name in (CPU, MEMORY)
        if name in allowed and all(name in limits for limits in containers)
    }
    # The amounts are parsed already.
    resources = Resources.model_construct(requests=requests, limits=limits | written.limits)
    return pod.model_copy(update={"resources": resources})


def _faults(pod: PodSpec) -> Iterator[str]:
    requests, limits = pod_level_requests(pod), pod.resources.limits if pod.resources else {}
    for excess in _above(peak(pod, container_requests), requests):
        yield f"with limits as their requests, the containers request {excess} that the pod does"
    for excess in _above(requests, limits):
        yield f"the containers request {excess} that is the pod's limit"
