"""What the API server's admission plugins make of each pod that the controller creates."""

from collections.abc import Iterator, Mapping
from itertools import combinations, islice
from typing import NamedTuple

from webhook.common import deadline
from webhook.common.errors import did_you_mean
from webhook.common.memo import memoized
from webhook.kube.kinds import NAMESPACE, RUNTIME_CLASS, SERVICE_ACCOUNT
from webhook.kube.labels import Requirement, shown_value
from webhook.kube.objects import RuntimeClass
from webhook.kube.pod import PodSpec
from webhook.kube.requests import Amounts, pod_requests
from webhook.placement.bitsets import without
from webhook.placement.causes import Cause
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement
from webhook.placement.conventions import label_pairs
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.priority import Priority, priority_of, priority_refusals
from webhook.placement.scheduler.resources import (
    container_defaults,
    least_requests,
    limit_range_refusals,
    possible_pods,
)
from webhook.placement.scheduler.template_causes import causes_given

_MOST_REFUSALS = 5


class Admitted(NamedTuple):
    requests: Amounts
    priority: Priority
    runtime_class: RuntimeClass | None
    # Those that depend neither on other pods nor on a node's health. The template's come first.
    causes: list[Cause]


class _Selector(NamedTuple):
    code: str
    owner: str
    labels: Mapping[str, str]


@memoized
def admit(placement: Placement) -> Admitted:
    pod, cluster = placement.daemon_set.pod, placement.cluster
    runtime_class = cluster.runtime_classes.get(pod.runtime_class_name)
    priority = priority_of(pod, cluster)
    refusals = [
        *_runtime_class_refusals(pod, runtime_class, cluster),
        *priority_refusals(pod, priority, cluster),
    ]

    defaults: Amounts = {}
    pods = possible_pods(placement)
    if ranges := cluster.limit_ranges.get(placement.daemon_set.namespace):
        filled = container_defaults(ranges)
        defaults = filled.requests
        found = (
            [*islice(limit_range_refusals(candidate, ranges, filled), _MOST_REFUSALS)]
            for candidate in pods
        )
        refusals += [(codes.LIMIT_RANGE, violation) for violation in min(found, key=len)]
    overhead = runtime_class.overhead if runtime_class else {}
    requests = least_requests(pods, defaults, overhead)

    selectors = []
    if runtime_class and runtime_class.node_selector:
        owner = f"RuntimeClass {runtime_class.name}"
        selectors += [_Selector(codes.RUNTIME_CLASS_SELECTOR, owner, runtime_class.node_selector)]
    if text := _namespace_selector(placement):
        namespace = f"namespace {placement.daemon_set.namespace}"
        if labels := label_pairs(text):
            selectors.append(_Selector(codes.NAMESPACE_SELECTOR, namespace, labels))
        else:
            why = f"the node selector {text!r} of {namespace} is not key=value,..."
            refusals.append((codes.NAMESPACE_SELECTOR, why))
    if selectors:
        refusals += islice(_conflicts(pod, selectors), _MOST_REFUSALS)

    note = _additions(pod, defaults, overhead) if defaults or overhead else ""
    causes = causes_given(requests, placement, note)
    if refusals and placement.covered:
        causes += [refusal(code, why, placement) for code, why in refusals]
    for selector in selectors:
        causes += _unselected(selector, placement)
    return Admitted(requests, priority, runtime_class, causes)


def refusal(code: str, why: str, placement: Placement) -> Cause:
    message = f"the API server refuses its pods: {why}"
    return Cause(code, message, placement.covered)


def _additions(pod: PodSpec, defaults: Amounts, overhead: Amounts) -> str:
    """Says why the numbers are not those of the template."""
    sources = []
    deadline.check()
    if defaults and pod_requests(pod, defaults) != pod_requests(pod):
        sources.append("LimitRange defaults")
    if overhead:
        sources.append("the RuntimeClass's overhead")
    return f" (counting {' and '.join(sources)})" if sources else ""


def _runtime_class_refusals(
    pod: PodSpec, runtime_class: RuntimeClass | None, cluster: Cluster
) -> Iterator[tuple[str, str]]:
    name = pod.runtime_class_name
    if name and runtime_class is None:
        if cluster.knows(RUNTIME_CLASS):
            hint = did_you_mean(name, cluster.runtime_classes)
            yield codes.MISSING_RUNTIME_CLASS, f"RuntimeClass {name} does not exist{hint}"
    elif pod.overhead and pod.overhead != (runtime_class and runtime_class.overhead):
        yield codes.OVERHEAD_MISMATCH, "spec.overhead may only repeat that of its RuntimeClass"


def uses_default_selector(placement: Placement) -> bool:
    """Whether the DaemonSet's namespace is known to have no node selector of its own."""
    namespace = placement.cluster.namespaces.get(placement.daemon_set.namespace)
    return namespace.node_selector is None if namespace else placement.cluster.knows(NAMESPACE)


def _namespace_selector(placement: Placement) -> str:
    """What the PodNodeSelector plugin merges into each pod."""
    conventions = placement.conventions
    if conventions.namespace_selectors != "PodNodeSelector":
        return ""
    if uses_default_selector(placement):
        return "" if conventions.default_selector_fault else conventions.default_node_selector
    namespace = placement.cluster.namespaces.get(placement.daemon_set.namespace)
    return (namespace.node_selector or "") if namespace else ""


def _conflicts(pod: PodSpec, selectors: list[_Selector]) -> Iterator[tuple[str, str]]:
    own = _Selector("", "the template", pod.node_selector)
    for first, second in combinations([own, *selectors], 2):
        for key, value in second.labels.items():
            if (other := first.labels.get(key, value)) != value:
                ours = f"{first.owner} selects {key}={shown_value(other)}"
                theirs = f"{second.owner} selects {key}={shown_value(value)}"
                yield codes.SELECTOR_CONFLICT, f"{ours}, but {theirs}"


def _unselected(selector: _Selector, placement: Placement) -> Iterator[Cause]:
    """The controller never sees a merged selector, so it creates pods that no node will take."""
    for key, value in selector.labels.items():
        if nodes := without(placement.covered, placement.fleet.with_label(key, value)):
            added = f"{selector.owner} adds the node selector {key}={shown_value(value)}"
            requirement = Requirement(key=key, operator="In", values=(value,))
            yield Cause(selector.code, f"{added}, which does not match", nodes, requirement)


def is_account_known(placement: Placement) -> bool:
    """Whether the template's ServiceAccount is known to exist. Every namespace gets `default`."""
    daemon_set = placement.daemon_set
    name = daemon_set.pod.service_account_name or "default"
    key = daemon_set.namespace, name
    return name == "default" or key in placement.cluster.of(SERVICE_ACCOUNT)


def missing_service_account(placement: Placement) -> Iterator[Cause]:
    daemon_set, cluster = placement.daemon_set, placement.cluster
    name, namespace = daemon_set.pod.service_account_name, daemon_set.namespace
    if not is_account_known(placement) and cluster.knows(SERVICE_ACCOUNT, namespace=namespace):
        others = (other for home, other in cluster.of(SERVICE_ACCOUNT) if home == namespace)
        why = f"ServiceAccount {name} does not exist in {namespace}{did_you_mean(name, others)}"
        yield refusal(codes.MISSING_SERVICE_ACCOUNT, why, placement)
