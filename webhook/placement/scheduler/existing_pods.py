"""The pods that are on a fleet's nodes, indexed once for all the DaemonSets to be judged."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import chain

from webhook.common.grouping import group_by
from webhook.common.memo import lazy, memoized
from webhook.kube.daemonset import DaemonSet
from webhook.kube.requests import PODS
from webhook.kube.running_pod import RunningPod
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet

# Pods with the same labels, or the same anti-affinity: matching the first matches them all.
Replicas = list[RunningPod]


class ExistingPods:
    """As for the scheduler, a pod counts from when it is bound until it has finished."""

    def __init__(self, pods: Iterable[RunningPod], fleet: Fleet) -> None:
        self.on: list[list[RunningPod]] = [[] for _ in fleet.nodes]
        self.by_port: dict[tuple[int, str], dict[int, list[RunningPod]]] = {}
        self._owned: dict[tuple[str, str], dict[int, list[RunningPod]]] = defaultdict(dict)
        for pod in pods:
            position = fleet.positions.get(pod.node)
            if position is None or pod.finished:
                continue
            if pod.daemon_set:
                self._owned[pod.namespace, pod.daemon_set].setdefault(position, []).append(pod)
            if pod.bound:
                self.on[position].append(pod)
                for port in pod.host_ports:
                    self.by_port.setdefault(port.slot, {}).setdefault(position, []).append(pod)

    @lazy
    def usage(self) -> list[Mapping[str, int]]:
        return [usage_of(pods) for pods in self.on]

    @lazy
    def by_labels(self) -> list[Replicas]:
        return self._replicas(lambda pod: pod.labels)

    @lazy
    def by_anti_affinity(self) -> list[Replicas]:
        groups = self._replicas(lambda pod: pod.anti_affinity)
        return [replicas for replicas in groups if replicas[0].anti_affinity]

    def _replicas(self, field_of: Callable[[RunningPod], object]) -> list[Replicas]:
        # Replicas share one object for the field, so its identity is a cheap key.
        pods = chain.from_iterable(self.on)
        groups = group_by(pods, lambda pod: (pod.namespace, id(field_of(pod))))
        return list(groups.values())

    def owned_by(self, daemon_set: DaemonSet) -> Mapping[int, list[RunningPod]]:
        """The DaemonSet's pods by their node's position, including those not yet bound."""
        return self._owned.get(daemon_set.key, {})


@memoized
def existing_pods_of(cluster: Cluster, fleet: Fleet) -> ExistingPods:
    return ExistingPods(cluster.pods, fleet)


def usage_of(pods: list[RunningPod]) -> dict[str, int]:
    """The summed requests, with the number of pods as one more resource."""
    usage = {PODS: len(pods) * 1000}
    for pod in pods:
        for name, amount in pod.requests.items():
            usage[name] = usage.get(name, 0) + amount
    return usage
