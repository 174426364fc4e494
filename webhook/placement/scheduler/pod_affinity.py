"""Required affinity and anti-affinity between pods."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from webhook.kube.affinity import PodAffinityTerm
from webhook.placement.bitsets import NodeSet
from webhook.placement.cluster import Cluster
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.incoming_pod import IncomingPod, Obstacle

if TYPE_CHECKING:
    from webhook.kube.running_pod import RunningPod

# Pods by topology key, and by their node's value for it.
_Domains = dict[str, dict[str, list["RunningPod"]]]


class Attraction:
    """The pod's own affinity. Only a pod that matches all the terms counts for any of them."""

    def __init__(self, incoming: IncomingPod) -> None:
        self._applicant = incoming
        terms = _completed(incoming.spec.required_pod_affinity, incoming)
        self.keys = list(dict.fromkeys(term.topology_key for term in terms))
        self._partners: _Domains = {key: defaultdict(list) for key in self.keys}
        for pod in _matching_all(terms, incoming) if terms else ():
            _file(pod, self.keys, self._partners, incoming)
        self._likes_itself = all(_matches_applicant(term, incoming) for term in terms)
        # So that a group that wants to be together can start, its first pod may go anywhere.
        self.founds_a_group = (
            bool(terms) and self._likes_itself and not any(self._partners.values())
        )

    def __call__(self, position: int, preempting: bool) -> Iterator[Obstacle]:
        if self.founds_a_group:
            return
        incoming = self._applicant
        labels = incoming.fleet.nodes[position].labels
        for key in self.keys:
            # A node without the label is blocked whatever the pods, and reported as that.
            if key not in labels:
                continue
            partners = self._partners[key].get(labels[key], ())
            if any(incoming.outlasts(pod, position, preempting) for pod in partners):
                continue
            if not (preempting and self._left_alone_by_preemption(position)):
                lack = "pod affinity finds no matching pod in"
                yield Obstacle(
                    codes.POD_AFFINITY, f"{lack} the node's {key}", f"{lack} {key}={labels[key]}"
                )

    def may_lose_partners(self, preempting: NodeSet) -> bool:
        """Whether preemption on these nodes could take the last partner from some domain."""
        incoming = self._applicant
        names = set(incoming.fleet.names(preempting))
        return any(
            all(pod.node in names and incoming.can_preempt(pod) for pod in partners)
            for domains in self._partners.values()
            for partners in domains.values()
        )

    def _left_alone_by_preemption(self, position: int) -> bool:
        return self._likes_itself and not any(
            self._applicant.outlasts(pod, position, preempting=True)
            for domains in self._partners.values()
            for partners in domains.values()
            for pod in partners
        )


class Repulsion:
    """Anti-affinity, which works both ways: the pod's own, and that of other pods against it."""

    def __init__(self, incoming: IncomingPod) -> None:
        self._applicant = incoming
        terms = _completed(incoming.spec.required_pod_anti_affinity, incoming)
        # The topologies in which its pods keep each other out.
        self.own_keys = list(
            dict.fromkeys(t.topology_key for t in terms if _matches_applicant(t, incoming))
        )
        self._avoided: _Domains = defaultdict(lambda: defaultdict(list))
        for term in terms:
            for pod in _matching_all([term], incoming):
                _file(pod, [term.topology_key], self._avoided, incoming)
        self._avoiding: _Domains = defaultdict(lambda: defaultdict(list))
        for replicas in incoming.existing.by_anti_affinity:
            keys = [
                term.topology_key
                for term in replicas[0].anti_affinity
                if _matches_applicant(term, incoming, home=replicas[0].namespace)
            ]
            for pod in replicas if keys else ():
                if not incoming.owns(pod):
                    _file(pod, keys, self._avoiding, incoming)

    def __call__(self, position: int, preempting: bool) -> Iterator[Obstacle]:
        labels = self._applicant.fleet.nodes[position].labels
        for wording, domains in (
            ("its pod anti-affinity avoids {} in {}", self._avoided),
            ("the anti-affinity of {} keeps it out of {}", self._avoiding),
        ):
            for key, by_value in domains.items():
                for pod in by_value.get(labels[key], ()) if key in labels else ():
                    if self._applicant.outlasts(pod, position, preempting):
                        yield Obstacle(
                            codes.POD_ANTI_AFFINITY,
                            wording.format("a pod", f"the node's {key}"),
                            wording.format(f"pod {pod}", f"{key}={labels[key]}"),
                        )
                        break

    def clear(self, preempting: NodeSet) -> bool:
        """Forgets the pods that preemption on these nodes must remove. Says if there were any."""
        victims = [
            by_value.pop(node.labels[key], None)
            for node in self._applicant.fleet.members(preempting)
            for domains in (self._avoided, self._avoiding)
            for key, by_value in domains.items()
            if key in node.labels
        ]
        return any(victims)


def _completed(terms: Sequence[PodAffinityTerm], incoming: IncomingPod) -> list[PodAffinityTerm]:
    return [
        term.model_copy(
            update={
                "label_selector": incoming.completed(
                    term.label_selector, term.match_label_keys, term.mismatch_label_keys
                )
            }
        )
        for term in terms
    ]


def _file(pod: "RunningPod", keys: Sequence[str], into: _Domains, incoming: IncomingPod) -> None:
    for key in keys:
        if (value := incoming.domain_of(pod, key)) is not None:
            into[key][value].append(pod)


def _matching_all(
    terms: Sequence[PodAffinityTerm], incoming: IncomingPod
) -> Iterator["RunningPod"]:
    cluster, home = incoming.placement.cluster, incoming.namespace
    for replicas in incoming.existing.by_labels:
        first = replicas[0]
        if all(_matches(term, home, first.namespace, first.labels, cluster) for term in terms):
            yield from (pod for pod in replicas if not incoming.owns(pod))


def _matches_applicant(term: PodAffinityTerm, incoming: IncomingPod, home: str = "") -> bool:
    namespace = incoming.namespace
    cluster = incoming.placement.cluster
    return _matches(term, home or namespace, namespace, incoming.labels, cluster)


def _matches(
    term: PodAffinityTerm, home: str, namespace: str, labels: Mapping[str, str], cluster: Cluster
) -> bool:
    """Whether a term of a pod in `home` selects a pod with this namespace and these labels."""
    if term.label_selector is None or not term.label_selector.matches(labels):
        return False
    if term.namespace_selector is None:
        return namespace in (term.namespaces or (home,))
    known = cluster.namespaces.get(namespace)
    namespace_labels = (known.labels if known else {}) | {"kubernetes.io/metadata.name": namespace}
    return namespace in term.namespaces or term.namespace_selector.matches(namespace_labels)
