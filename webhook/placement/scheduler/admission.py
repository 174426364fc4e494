"""What the API server's admission plugins make of each pod that the controller creates."""

from collections.abc import Iterator, Mapping
from itertools import combinations, islice
from typing import NamedTuple

from webhook.common.errors import did_you_mean
from webhook.kube.kinds import NAMESPACE, RUNTIME_CLASS
from webhook.kube.labels import Requirement, is_label_key, is_label_value, shown_value
from webhook.kube.objects import RuntimeClass
from webhook.kube.pod import PodSpec
from webhook.kube.requests import Amounts, pod_requests
from webhook.placement.bitsets import without
from webhook.placement.causes import Cause
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.limit_ranges import container_defaults, limit_range_refusals
from webhook.placement.scheduler.priority import Priority, priority_of, priority_refusals
from webhook.placement.scheduler.template_causes import causes_given

_MOST_REFUSALS = 5


class Admitted(NamedTuple):
    requests: Amounts
    priority: Priority
    runtime_class: RuntimeClass | None
    # All that does not depend on other pods or on a node's health; the intrinsic ones first.
    causes: list[Cause]


class _Selector(NamedTuple):
    code: str
    owner: str
    labels: Mapping[str, str]


def admit(placement: Placement) -> Admitted:
    pod, cluster = placement.daemon_set.pod, placement.cluster
    runtime_class = cluster.runtime_classes.get(pod.runtime_class_name)
    priority = priority_of(pod, cluster)
    refusals = [
        *_runtime_class_refusals(pod, runtime_class, cluster),
        *priority_refusals(pod, priority, cluster),
    ]

    defaults: Amounts = {}
    if ranges := cluster.limit_ranges.get(placement.daemon_set.namespace):
        filled = container_defaults(ranges)
        defaults = filled.requests
        breaches = islice(limit_range_refusals(pod, ranges, filled), _MOST_REFUSALS)
        refusals += [(codes.LIMIT_RANGE, breach) for breach in breaches]
    overhead = runtime_class.overhead if runtime_class else {}
    requests = pod_requests(pod, defaults, overhead)

    selectors = []
    if runtime_class and runtime_class.node_selector:
        owner = f"RuntimeClass {runtime_class.name}"
        labels = runtime_class.node_selector
        selectors.append(_Selector(codes.RUNTIME_CLASS_SELECTOR, owner, labels))
    try:
        selectors += _namespace_selector(placement)
    except ValueError as error:
        refusals.append((codes.NAMESPACE_SELECTOR, str(error)))
    refusals += islice(_conflicts(pod, selectors), _MOST_REFUSALS)

    causes = causes_given(requests, placement, _additions(pod, defaults, overhead))
    if placement.covered:
        causes += [
            Cause(code, f"the API server refuses its pods: {why}", placement.covered)
            for code, why in refusals
        ]
    for selector in selectors:
        causes += _unselected(selector, placement)
    return Admitted(requests, priority, runtime_class, causes)


def _additions(pod: PodSpec, defaults: Amounts, overhead: Amounts) -> str:
    """Says why the numbers are not those of the template."""
    sources = []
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
        if RUNTIME_CLASS in cluster.listed:
            hint = did_you_mean(name, cluster.runtime_classes)
            yield codes.MISSING_RUNTIME_CLASS, f"RuntimeClass {name} does not exist{hint}"
    elif pod.overhead and pod.overhead != (runtime_class and runtime_class.overhead):
        yield codes.OVERHEAD_MISMATCH, "spec.overhead may only repeat that of its RuntimeClass"


def _namespace_selector(placement: Placement) -> list[_Selector]:
    """What the PodNodeSelector plugin merges in. Raises ValueError where the plugin would."""
    conventions, name = placement.conventions, placement.daemon_set.namespace
    namespace = placement.cluster.namespaces.get(name)
    if conventions.namespace_selectors != "PodNodeSelector":
        return []
    if namespace is None and NAMESPACE not in placement.cluster.listed:
        return []
    own = namespace and namespace.node_selector
    text = conventions.default_node_selector if own is None else own
    if not text:
        return []
    labels = {}
    for pair in text.split(","):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (equals and is_label_key(key) and is_label_value(value)):
            raise ValueError(f"the node selector {text!r} of namespace {name} is not key=value,...")
        labels[key] = value
    return [_Selector(codes.NAMESPACE_SELECTOR, f"namespace {name}", labels)]


def _conflicts(pod: PodSpec, selectors: list[_Selector]) -> Iterator[tuple[str, str]]:
    own = _Selector("", "the template", pod.node_selector)
    for first, second in combinations([own, *selectors], 2):
        for key, value in second.labels.items():
            if (other := first.labels.get(key, value)) != value:
                wishes = (
                    f"{first.owner} selects {key}={shown_value(other)}",
                    f"{second.owner} selects {key}={shown_value(value)}",
                )
                yield codes.SELECTOR_CONFLICT, ", but ".join(wishes)


def _unselected(selector: _Selector, placement: Placement) -> Iterator[Cause]:
    """The controller never sees a merged selector, so it creates pods that no node will take."""
    for key, value in selector.labels.items():
        if nodes := without(placement.covered, placement.fleet.with_label(key, value)):
            message = (
                f"{selector.owner} adds the node selector {key}={shown_value(value)}, "
                "which does not match"
            )
            requirement = Requirement(key=key, operator="In", values=(value,))
            yield Cause(selector.code, message, nodes, requirement)
