"""What a namespace's LimitRanges add to a pod, and which pods they refuse."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.common import deadline
from webhook.kube.objects import LimitRange, LimitRangeItem
from webhook.kube.pod import Container, PodSpec
from webhook.kube.quantity import format_quantity
from webhook.kube.requests import (
    Amounts,
    container_limits,
    container_requests,
    peak,
    pod_level_requests,
)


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
                subjects = containers if item.type == "Container" else [_whole(pod, defaults)]
                for subject, requests, limits in subjects:
                    for violation in _violations(item, requests, limits):
                        yield f"{subject} {violation} of LimitRange {limit_range.name}"
    for subject, requests, limits in containers:
        for excess in above(requests, limits):
            yield f"with a LimitRange's defaults, {subject} requests {excess} that is its limit"
    if pod.resources:
        yield from _pod_level_refusals(pod, pod.resources.limits, defaults)


def _whole(pod: PodSpec, defaults: Defaults) -> tuple[str, Amounts, Amounts]:
    requests = {**peak(pod, defaults.requests_of), **pod_level_requests(pod)}
    limits = peak(pod, defaults.limits_of) | (pod.resources.limits if pod.resources else {})
    return "the pod", requests, limits


def _pod_level_refusals(pod: PodSpec, limits: Amounts, defaults: Defaults) -> Iterator[str]:
    prefix = "with a LimitRange's defaults,"
    for excess in above(peak(pod, defaults.requests_of), pod_level_requests(pod)):
        yield f"{prefix} the containers request {excess} that the pod does"
    for container in pod.containers:
        for excess in above(defaults.limits_of(container), limits):
            yield f"{prefix} container {container.name} may use {excess} that the pod may"


def above(amounts: Amounts, bounds: Amounts) -> Iterator[str]:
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
