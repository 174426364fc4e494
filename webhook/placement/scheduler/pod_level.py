"""Pod-level resources: their defaults, which depend on the version, and the pods they make invalid.

Up to 1.36 the API server fills the gaps in `spec.resources` before a LimitRange gives the
containers their defaults. From 1.37 it does so afterwards.
"""

from collections.abc import Iterator, Sequence

from webhook.kube.objects import LimitRange
from webhook.kube.pod import PodSpec, Resources
from webhook.kube.requests import (
    CPU,
    MEMORY,
    Amounts,
    container_requests,
    peak,
    pod_level_requests,
    pod_requests,
)
from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.kubelet_versions import newest_minor
from webhook.placement.notes import Note
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.limit_ranges import (
    Defaults,
    above,
    container_defaults,
    limit_range_refusals,
)

UNKNOWN_VERSION = "unknown-version"

_DEFAULTS_AFTER_ADMISSION_FROM = 37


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


def pod_level_causes(placement: Placement) -> Iterator[Cause]:
    """The DaemonSet is valid, but its pods are not once limits stand in for missing requests."""
    if not placement.covered:
        return
    pods = possible_pods(placement)
    fault = next((found for pod in pods for found in _faults(pod)), None)
    if fault and all(_is_refused(pod, placement) for pod in pods):
        message = f"the API server refuses its pods: {fault}"
        # A server before 1.34 drops spec.resources instead.
        yield Cause(codes.POD_RESOURCES, message, placement.covered)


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
        yield Note(UNKNOWN_VERSION, message)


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
    for excess in above(peak(pod, container_requests), requests):
        yield f"with limits as their requests, the containers request {excess} that the pod does"
    for excess in above(requests, limits):
        yield f"the containers request {excess} that is the pod's limit"
