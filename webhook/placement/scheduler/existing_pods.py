"""The pods that are on a fleet's nodes, indexed once for all the DaemonSets to be judged."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from webhook.common.memo import lazy
from webhook.kube.daemonset import DaemonSet
from webhook.kube.requests import PODS
from webhook.placement.bitsets import NodeSet, set_of
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet

if TYPE_CHECKING:
    from webhook.kube.running_pod import RunningPod

# Pods that are alike in the respect at hand, so that the first can answer for all.
Replicas = list["RunningPod"]


class ExistingPods:
    """As for the scheduler, a pod counts from when it is bound until it has finished."""

    def __init__(self, pods: Iterable["RunningPod"], fleet: Fleet) -> None:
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
        # Replicas share one mapping, so its identity is a cheap key.
        groups = defaultdict(list)
        for pods in self.on:
            for pod in pods:
                groups[pod.namespace, id(pod.labels)].append(pod)
        return list(groups.values())

    @lazy
    def by_anti_affinity(self) -> list[Replicas]:
        groups = defaultdict(list)
        for pods in self.on:
            for pod in pods:
                if pod.anti_affinity:
                    groups[pod.namespace, id(pod.anti_affinity)].append(pod)
        return list(groups.values())

    def owned_by(self, daemon_set: DaemonSet) -> Mapping[int, list["RunningPod"]]:
        """By position, with those that are not bound yet."""
        return self._owned.get(daemon_set.key, {})

    def served_by(self, daemon_set: DaemonSet) -> NodeSet:
        return set_of(list(self.owned_by(daemon_set)))


def residents_of(cluster: Cluster, fleet: Fleet) -> ExistingPods:
    return cluster.memo.get(("residents", fleet), lambda: ExistingPods(cluster.pods, fleet))


def usage_of(pods: list["RunningPod"]) -> dict[str, int]:
    """The summed requests, with the number of pods as one more resource."""
    usage = {PODS: len(pods) * 1000}
    for pod in pods:
        for name, amount in pod.requests.items():
            usage[name] = usage.get(name, 0) + amount
    return usage
