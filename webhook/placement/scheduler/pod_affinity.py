"""Required affinity and anti-affinity between pods."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from webhook.common import deadline
from webhook.kube.affinity import PodAffinityTerm
from webhook.kube.objects import NAMESPACE_NAME_LABEL
from webhook.kube.running_pod import RunningPod
from webhook.placement.bitsets import NodeSet
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.filters import IncomingPod, Unschedulable

# Pods by topology key, and by their node's value for it.
_Domains = dict[str, dict[str, list[RunningPod]]]


class PodAffinity:
    """The pod's own affinity. Only a pod that matches all the terms counts for any of them."""

    def __init__(self, incoming: IncomingPod) -> None:
        self._incoming = incoming
        terms = _merged_terms(incoming.spec.required_pod_affinity, incoming)
        self.keys = list(dict.fromkeys(term.topology_key for term in terms))
        self._matching: _Domains = {key: defaultdict(list) for key in self.keys}
        for pod in _matching_all(terms, incoming) if terms else ():
            _add_to_domains(pod, self.keys, self._matching, incoming)
        home = incoming.namespace
        self._matches_itself = all(_matches(term, home, incoming, incoming) for term in terms)
        # The first of a series of pods with affinity to each other may go to any node.
        unmatched = bool(terms) and not any(self._matching.values())
        self.first_in_series = unmatched and self._matches_itself

    def __call__(self, position: int, preempting: bool) -> Iterator[Unschedulable]:
        if self.first_in_series:
            return
        incoming = self._incoming
        labels = incoming.fleet.nodes[position].labels
        for key in self.keys:
            # A node without the label is blocked whatever the pods, and reported as that.
            if key not in labels:
                continue
            pods = self._matching[key].get(labels[key], ())
            if any(incoming.survives(pod, position, preempting) for pod in pods):
                continue
            if not (preempting and self._first_after_preemption(position)):
                lack = "pod affinity finds no matching pod in"
                yield Unschedulable(
                    codes.POD_AFFINITY, f"{lack} the node's {key}", f"{lack} {key}={labels[key]}"
                )

    def may_lose_matching_pods(self, preempting: NodeSet) -> bool:
        """Whether preemption on these nodes could remove the last matching pod of a domain."""
        incoming = self._incoming
        names = set(incoming.fleet.names(preempting))
        return any(
            all(pod.node in names and incoming.can_preempt(pod) for pod in pods)
            for domains in self._matching.values()
            for pods in domains.values()
        )

    def _first_after_preemption(self, position: int) -> bool:
        return self._matches_itself and not any(
            self._incoming.survives(pod, position, preempting=True)
            for domains in self._matching.values()
            for pods in domains.values()
            for pod in pods
        )


class PodAntiAffinity:
    """Anti-affinity, which works both ways: the pod's own, and that of other pods against it."""

    def __init__(self, incoming: IncomingPod) -> None:
        self._incoming = incoming
        terms = _merged_terms(incoming.spec.required_pod_anti_affinity, incoming)
        # The topology keys of the terms that match the DaemonSet's own pods.
        own = (term for term in terms if _matches(term, incoming.namespace, incoming, incoming))
        self.own_keys = list(dict.fromkeys(term.topology_key for term in own))
        self._incoming_avoids: _Domains = defaultdict(lambda: defaultdict(list))
        for term in terms:
            for pod in _matching_all([term], incoming):
                _add_to_domains(pod, [term.topology_key], self._incoming_avoids, incoming)
        self._existing_avoid: _Domains = defaultdict(lambda: defaultdict(list))
        for replicas in incoming.existing.by_anti_affinity:
            keys = [
                term.topology_key
                for term in replicas[0].anti_affinity
                if _matches(term, replicas[0].namespace, incoming, incoming)
            ]
            for pod in replicas if keys else ():
                if not incoming.owns(pod):
                    _add_to_domains(pod, keys, self._existing_avoid, incoming)

    def __call__(self, position: int, preempting: bool) -> Iterator[Unschedulable]:
        labels = self._incoming.fleet.nodes[position].labels
        for wording, domains in (
            ("its pod anti-affinity avoids {} in {}", self._incoming_avoids),
            ("the anti-affinity of {} keeps it out of {}", self._existing_avoid),
        ):
            for key, by_value in domains.items():
                for pod in by_value.get(labels[key], ()) if key in labels else ():
                    if self._incoming.survives(pod, position, preempting):
                        yield Unschedulable(
                            codes.POD_ANTI_AFFINITY,
                            wording.format("a pod", f"the node's {key}"),
                            wording.format(f"pod {pod}", f"{key}={labels[key]}"),
                        )
                        break

    def clear(self, preempting: NodeSet) -> bool:
        """Forgets the pods that preemption on these nodes must remove. Says if there were any."""
        victims = [
            by_value.pop(node.labels[key], None)
            for node in self._incoming.fleet.members(preempting)
            for domains in (self._incoming_avoids, self._existing_avoid)
            for key, by_value in domains.items()
            if key in node.labels
        ]
        return any(victims)


def _merged_terms(terms: Sequence[PodAffinityTerm], incoming: IncomingPod) -> list[PodAffinityTerm]:
    merged = []
    for term in terms:
        keys = term.match_label_keys, term.mismatch_label_keys
        selector = incoming.merged_selector(term.label_selector, *keys)
        merged.append(term.model_copy(update={"label_selector": selector}))
    return merged


def _add_to_domains(
    pod: RunningPod, keys: Sequence[str], into: _Domains, incoming: IncomingPod
) -> None:
    labels = incoming.fleet.nodes[incoming.fleet.positions[pod.node]].labels
    deadline.check()
    for key in keys:
        if key in labels:
            into[key][labels[key]].append(pod)


def _matching_all(terms: Sequence[PodAffinityTerm], incoming: IncomingPod) -> Iterator[RunningPod]:
    for replicas in incoming.existing.by_labels:
        if all(_matches(term, incoming.namespace, replicas[0], incoming) for term in terms):
            yield from (pod for pod in replicas if not incoming.owns(pod))


def _matches(
    term: PodAffinityTerm, home: str, pod: RunningPod | IncomingPod, incoming: IncomingPod
) -> bool:
    """Whether a term of a pod in the namespace `home` selects this pod."""
    deadline.check()
    namespace = pod.namespace
    if term.label_selector is None or not term.label_selector.matches(pod.labels):
        return False
    if term.namespace_selector is None:
        return namespace in (term.namespaces or (home,))
    known = incoming.placement.cluster.namespaces.get(namespace)
    namespace_labels = (known.labels if known else {}) | {NAMESPACE_NAME_LABEL: namespace}
    return namespace in term.namespaces or term.namespace_selector.matches(namespace_labels)
