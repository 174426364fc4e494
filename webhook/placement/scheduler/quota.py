"""Which pods a namespace's ResourceQuotas refuse, and how many they leave room for."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.common import deadline
from webhook.common.memo import lazy, memoized
from webhook.common.text import counted, some_of
from webhook.kube import kinds
from webhook.kube.objects import POD_COUNTS, ResourceQuota, Scope, counted_resource
from webhook.kube.pod import PodSpec
from webhook.kube.quantity import format_quantity
from webhook.kube.requests import CPU, MEMORY, Amounts, pod_level_requests
from webhook.placement.bitsets import without
from webhook.placement.causes import Cause
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement, place
from webhook.placement.conventions import Conventions
from webhook.placement.daemon_pods import daemon_pods
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Contest, Predicted, blocked_by
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.admission import refusal
from webhook.placement.scheduler.priority import BUILT_IN, priority_of
from webhook.placement.scheduler.resources import container_defaults

_GKE_LABEL = "cloud.google.com/gke-nodepool"
_PRIORITY_CLASS = "PriorityClass"
_ONE = 1000
_MOST_REFUSALS = 5

# What some DaemonSets add to what the quotas count, by the quota's name and its key.
_Growth = Counter[tuple[str, str]]


class _QuotaPod:
    """A pod as the quota plugin sees it: after LimitRanges, RuntimeClass and priority."""

    def __init__(self, spec: PodSpec, namespace: str, cluster: Cluster) -> None:
        self._spec = spec
        self._defaults = container_defaults(cluster.limit_ranges.get(namespace, ()))
        runtime_class = cluster.runtime_classes.get(spec.runtime_class_name)
        self._overhead = runtime_class.overhead if runtime_class else spec.overhead
        self.priority_class = priority_of(spec, cluster).class_name
        # `spec.resources`, which stands in for the containers' own.
        self._whole = pod_level_requests(spec), spec.resources.limits if spec.resources else {}

    @lazy
    def _totals(self) -> tuple[Amounts, Amounts]:
        return self._defaults.of_pod(self._spec)

    def usage(self, name: str) -> int:
        if name in POD_COUNTS:
            return _ONE
        if (counted_as := counted_resource(name)) is None:
            return 0
        side, resource = counted_as
        requests, limits = self._totals
        amount = (requests if side == "requests" else limits).get(resource, 0)
        # Overhead raises a limit, but sets none.
        return amount + self._overhead.get(resource, 0) if amount or side == "requests" else 0

    def lacking(self, name: str) -> list[str]:
        """The containers that leave out what a quota on CPU or memory makes them state."""
        side, resource = counted_resource(name) or ("", "")
        if resource not in (CPU, MEMORY) or any(self._whole):
            return []
        stated = self._defaults.requests_of if side == "requests" else self._defaults.limits_of
        containers = (*self._spec.init_containers, *self._spec.containers)
        return [container.name for container in containers if resource not in stated(container)]

    def counts_in(self, quota: ResourceQuota) -> bool:
        return all(map(self.matches, quota.all_scopes))

    def matches(self, scope: Scope) -> bool:
        match scope.scope_name:
            case "NotTerminating":  # A DaemonSet may set no activeDeadlineSeconds.
                return True
            case "BestEffort" | "NotBestEffort":
                return self._is_best_effort == (scope.scope_name == "BestEffort")
            case "CrossNamespacePodAffinity":
                return self._looks_at_other_namespaces
            case "PriorityClass":
                by_name = scope.operator in ("In", "NotIn")
                name = self.priority_class
                found = bool(name) and (not by_name or name in scope.values)
                return found == (scope.operator in ("In", "Exists"))
        return False

    @lazy
    def _is_best_effort(self) -> bool:
        sizes = self._whole if any(self._whole) else self._totals
        return not any(amounts.get(CPU) or amounts.get(MEMORY) for amounts in sizes)

    @lazy
    def _looks_at_other_namespaces(self) -> bool:
        affinity = self._spec.affinity
        rules = (affinity.pod_affinity, affinity.pod_anti_affinity) if affinity else ()
        terms = (term for rule in rules if rule for term in rule.all_terms)
        return any(term.namespaces or term.namespace_selector is not None for term in terms)


class _Pods(NamedTuple):
    pod: _QuotaPod
    number: int

    def usage(self, quota: ResourceQuota, name: str) -> int:
        return self.number * self.pod.usage(name) if self.pod.counts_in(quota) else 0


class _Room(NamedTuple):
    pods: int
    # There would be more but for the other DaemonSets of the change, and any of them may lose.
    is_shared: bool
    why: str
    # If not, the quota is new, and other pods may have taken some of it.
    use_is_known: bool


def resource_quotas(placement: Placement, found: Sequence[Predicted]) -> Iterator[Cause | Contest]:
    """The pods that were `found` blocked may take their share of a quota, and never run."""
    daemon_set, cluster = placement.daemon_set, placement.cluster
    quotas = cluster.of(kinds.RESOURCE_QUOTA).get(daemon_set.namespace, ())
    needs_one = _needs_a_quota(placement)
    if not (quotas or needs_one):
        return
    pod = _QuotaPod(daemon_set.pod, daemon_set.namespace, cluster)
    if needs_one and not _in_scope(pod, quotas):
        why = (
            f"GKE admits {pod.priority_class} only where a ResourceQuota has that class in its "
            f"scope, and namespace {daemon_set.namespace} has none"
        )
        yield refusal(codes.RESOURCE_QUOTA, why, placement)._replace(unconfirmed=True)
    matching = [quota for quota in quotas if pod.counts_in(quota)]
    if not matching:
        return

    old = _own_pods(placement, pod)
    total, by_name = _growth_in(
        cluster, placement.fleet, placement.conventions, daemon_set.namespace
    )
    beside = total - by_name.get(daemon_set.name, Counter())
    # One that asks for no more than it has is not to blame for what the others add.
    shared = {key: beside[key] for key in _growth(placement, pod)} if beside else {}
    rooms = (room for quota in matching for room in _rooms(quota, pod, old, shared))
    room = min(rooms, default=None)
    reasons = [why for quota in matching for why in _unstated(quota, pod)]
    reasons += [room.why] if room and not (room.pods or room.is_shared) else []
    for why in reasons[:_MOST_REFUSALS]:
        yield refusal(codes.RESOURCE_QUOTA, why, placement)
    if room and not reasons:
        blocked = blocked_by(found)
        nodes = without(placement.desired, blocked)
        wasted = (placement.desired & blocked).bit_count()
        if nodes and room.pods < placement.desired.bit_count():
            least = max(room.pods - wasted, 0) if room.use_is_known else 0
            most = min(room.pods, nodes.bit_count())
            yield Contest(codes.RESOURCE_QUOTA, room.why, nodes, least, most, overlaps=True)


def full_quota(placement: Placement) -> Iterator[Cause]:
    """A quota that has no room for one more pod while all the old ones still count."""
    daemon_set, cluster = placement.daemon_set, placement.cluster
    if quotas := cluster.of(kinds.RESOURCE_QUOTA).get(daemon_set.namespace):
        pod = _QuotaPod(daemon_set.pod, daemon_set.namespace, cluster)
        for quota in filter(pod.counts_in, quotas):
            room = min(_rooms(quota, pod, _Pods(pod, 0), {}), default=None)
            if room and not room.pods:
                yield refusal(codes.RESOURCE_QUOTA, room.why, placement)


def _needs_a_quota(placement: Placement) -> bool:
    cluster = placement.cluster
    return (
        placement.daemon_set.pod.priority_class_name in BUILT_IN
        and _GKE_LABEL in (cluster.fleet or placement.fleet).label_keys()
        and cluster.knows(kinds.RESOURCE_QUOTA, namespace=placement.daemon_set.namespace)
    )


def _in_scope(pod: _QuotaPod, quotas: Sequence[ResourceQuota]) -> bool:
    """Whether a scope names the pod's class. The quota's other scopes need not match."""
    scopes = (scope for quota in quotas for scope in quota.all_scopes)
    return any(scope.scope_name == _PRIORITY_CLASS and pod.matches(scope) for scope in scopes)


def _unstated(quota: ResourceQuota, pod: _QuotaPod) -> Iterator[str]:
    lacking = {name: found for name in sorted(quota.hard) if (found := pod.lacking(name))}
    if lacking:
        fields = sorted({".".join(counted_resource(name) or ()) for name in lacking})
        containers = list(dict.fromkeys(name for found in lacking.values() for name in found))
        where = f"container {some_of(containers, limit=1)}"
        yield f"ResourceQuota {quota.name} requires {', '.join(fields)} ({where})"


def _rooms(
    quota: ResourceQuota, pod: _QuotaPod, old: _Pods, beside: Mapping[tuple[str, str], int]
) -> Iterator[_Room]:
    for name, hard in quota.hard.items():
        deadline.check()
        if (per_pod := pod.usage(name)) <= 0:
            continue
        growth = beside.get((quota.name, name), 0)
        others = max(quota.used.get(name, 0) - old.usage(quota, name), 0)
        alone = max(hard - others, 0) // per_pod
        pods = max(hard - others - growth, 0) // per_pod
        is_shared = pods < alone
        why = f"ResourceQuota {quota.name} has room for {counted(pods, 'pod') if pods else 'none'}"
        why += f": {name} is limited to {format_quantity(hard)}"
        why += f", other pods use {format_quantity(others)}" if others else ""
        if is_shared:
            why += f", the other DaemonSets of this change add {format_quantity(growth)}"
        why += f", and each needs {format_quantity(per_pod)}" if name not in POD_COUNTS else ""
        yield _Room(pods, is_shared, why, name in quota.used)


@memoized
def _growth_in(
    cluster: Cluster, fleet: Fleet, conventions: Conventions, namespace: str
) -> tuple[_Growth, dict[str, _Growth]]:
    """Of the DaemonSets that a change applies there: together, and each by its name."""
    by_name = {}
    for key in cluster.superseded:
        if key[0] == namespace and (applied := cluster.daemon_sets.get(key)):
            placement = place(applied, fleet, cluster, conventions)
            by_name[applied.name] = _growth(placement, _QuotaPod(applied.pod, namespace, cluster))
    return sum(by_name.values(), _Growth()), by_name


def _growth(placement: Placement, pod: _QuotaPod) -> _Growth:
    """What it frees does not count: that is not yet free when the webhook sees the others."""
    old, new = _own_pods(placement, pod), _Pods(pod, placement.desired.bit_count())
    growth = _Growth()
    for quota in placement.cluster.of(kinds.RESOURCE_QUOTA)[placement.daemon_set.namespace]:
        # Pods that the quota refuses take none of it.
        for name in () if any(_unstated(quota, pod)) else quota.hard:
            counted_now = old.usage(quota, name) if name in quota.used else 0
            growth[quota.name, name] = new.usage(quota, name) - counted_now
    return +growth


def _own_pods(placement: Placement, new: _QuotaPod) -> _Pods:
    """Those in a quota's `used` that the new pods replace."""
    cluster, key = placement.cluster, placement.daemon_set.key
    # The quota may still count the pods of one that was deleted a moment ago.
    standing = cluster.standing(key) or cluster.recently_deleted.get(key)
    if standing is None and cluster.knows(kinds.DAEMON_SET, namespace=key[0]):
        return _Pods(new, 0)
    pod = _QuotaPod(standing.pod, standing.namespace, cluster) if standing else new
    if daemon_pods(placement).were_read:
        return _Pods(pod, len(daemon_pods(placement).active))
    if standing and (status := standing.status):
        return _Pods(pod, status.current_number_scheduled + status.number_misscheduled)
    # With no way to tell, it may have all its pods already.
    return _Pods(pod, placement.desired.bit_count())
