"""What a forecast could not take into account. Only what bears on the template is named."""

from collections.abc import Iterator
from itertools import chain

from webhook.common.text import counted, some_of
from webhook.kube import kinds
from webhook.kube.kinds import Kind
from webhook.kube.objects import NODE_SELECTOR_ANNOTATION, Namespace
from webhook.kube.pod import host_ports
from webhook.kube.well_known import INJECTOR_KEYS, OPENSHIFT_LABEL, VCLUSTER_FAKE_NODE_LABEL
from webhook.placement.controller import Placement
from webhook.placement.notes import Note
from webhook.placement.scheduler.admission import Admitted, is_account_known, uses_default_selector
from webhook.placement.scheduler.spread import hard_constraints
from webhook.placement.selection import is_openshift

NOT_EVALUATED = "not-evaluated"
INVALID_DEFAULT_SELECTOR = "invalid-default-selector"
PREEMPTION = "preemption"

_OFF = ("false", "disabled")


def not_evaluated(placement: Placement, admitted: Admitted) -> Iterator[Note]:
    cluster = placement.cluster
    for kind, what in _needs(placement, admitted):
        if missing := cluster.why_missing(kind, namespace=placement.daemon_set.namespace):
            lack = f"cannot be read ({missing.error})" if missing.error else "were not read"
            message = f"not evaluated: {what}; {kind.plural} {lack}"
            yield Note(NOT_EVALUATED, message, missing=missing)
    if (fault := placement.conventions.default_selector_fault) and uses_default_selector(placement):
        yield Note(INVALID_DEFAULT_SELECTOR, f"not evaluated: {fault}")


def _needs(placement: Placement, admitted: Admitted) -> Iterator[tuple[Kind, str]]:
    """Each kind of object that could change the forecast, and how."""
    pod = placement.daemon_set.pod
    has_ports = bool(host_ports(pod))
    terms = (*pod.required_pod_affinity, *pod.required_pod_anti_affinity)
    with_pods = placement.cluster.knows(kinds.POD)

    aspects = ["free room"]
    aspects += ["other pods' host ports"] if has_ports else []
    aspects += ["topology spread"] if hard_constraints(pod) else []
    aspects += ["pod affinity and anti-affinity" if terms else "other pods' anti-affinity"]
    yield kinds.POD, f"{', '.join(aspects)} and preemption"

    if has_ports and not with_pods:
        yield kinds.DAEMON_SET, "host ports held by other DaemonSets"
    if pod.runtime_class_name and admitted.runtime_class is None:
        yield kinds.RUNTIME_CLASS, f"RuntimeClass {pod.runtime_class_name}"
    if not admitted.priority.known:
        yield kinds.PRIORITY_CLASS, f"PriorityClass {pod.priority_class_name}"
    elif with_pods and not admitted.priority.class_name:
        yield kinds.PRIORITY_CLASS, "a default PriorityClass"
    yield kinds.LIMIT_RANGE, "the namespace's default requests and limits"
    yield kinds.RESOURCE_QUOTA, "the namespace's quotas"
    if not is_account_known(placement):
        yield kinds.SERVICE_ACCOUNT, f"ServiceAccount {pod.service_account_name}"
    if with_pods and any(term.namespace_selector for term in terms):
        yield kinds.NAMESPACE, "the namespace selectors of its pod affinity"
    elif placement.daemon_set.namespace not in placement.cluster.namespaces and (
        placement.conventions.namespace_selectors == "PodNodeSelector" or _on_openshift(placement)
    ):
        yield kinds.NAMESPACE, "the namespace's node selector"


def not_modelled(placement: Placement) -> Iterator[Note]:
    daemon_set, pod = placement.daemon_set, placement.daemon_set.pod
    if pod.foreign_scheduler:
        message = f"not modelled: scheduler {pod.scheduler_name}; without it no pod will run"
        yield Note("foreign-scheduler", message)
    if pod.storage_volumes:
        volumes = some_of(pod.storage_volumes)
        yield Note("volumes", f"not modelled: whether its volumes can be attached ({volumes})")
    if pod.resource_claims:
        claims = some_of([claim.name for claim in pod.resource_claims])
        yield Note("resource-claims", f"not modelled: its resource claims ({claims})")
    if group := pod.pod_group or pod.workload:
        message = f"not modelled: its scheduling group {group}, for which its pods may wait"
        yield Note("scheduling-group", message)
    if fake := placement.fleet.with_label(VCLUSTER_FAKE_NODE_LABEL, "true") & placement.covered:
        message = (
            f"not modelled: whether its pods run on {counted(fake.bit_count(), 'fake node')} of "
            "vCluster; a fake node hides the taints, labels and size of the host's"
        )
        yield Note("fake-nodes", message)
    if daemon_set.surges:
        message = (
            "only `stalled-rollout` judges whether maxSurge's second pod fits beside the first"
        )
        yield Note("surge", message)

    namespace = placement.cluster.namespaces.get(daemon_set.namespace)
    namespace_labels = namespace.labels if namespace else {}
    markers = chain(
        daemon_set.pod_labels.items(), daemon_set.pod_annotations.items(), namespace_labels.items()
    )
    asked = [key for key, value in markers if key in INJECTOR_KEYS and value not in _OFF]
    if asked:
        message = f"not modelled: what a mutating webhook adds to its pods ({some_of(asked)})"
        yield Note("mutating-webhook", message)
    auto = placement.conventions.namespace_selectors == "auto"
    if namespace and auto and not _on_openshift(placement):
        yield from _ignored_selectors(namespace)


def _ignored_selectors(namespace: Namespace) -> Iterator[Note]:
    if namespace.node_selector:
        message = (
            f"not evaluated: the namespace's {NODE_SELECTOR_ANNOTATION} {namespace.node_selector}; "
            "if the PodNodeSelector plugin is on, pods on other nodes stay Pending"
        )
        yield Note("namespace-selector", message)
    if namespace.openshift_node_selector:
        message = (
            "ignored: the namespace's OpenShift node selector "
            f"{namespace.openshift_node_selector}, as no node has the label {OPENSHIFT_LABEL}; "
            "on OpenShift, set `namespaceSelectors: OpenShift` in the policy"
        )
        yield Note("namespace-selector", message)


def _on_openshift(placement: Placement) -> bool:
    return is_openshift(placement.fleet, placement.cluster, placement.conventions)
