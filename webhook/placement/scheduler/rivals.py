"""DaemonSets whose pods cannot share a node, for a host port or by anti-affinity."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from webhook.common import deadline
from webhook.common.memo import memoized
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import Key
from webhook.kube.labels import LabelSelector
from webhook.kube.pod import ANY_ADDRESS, HostPort, host_ports
from webhook.placement.bitsets import NodeSet, union
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet

# DaemonSets by port number and protocol, and then by address.
_Claims = dict[tuple[int, str], dict[str, list[DaemonSet]]]
# A key and a value. None stands for a label that every pod has.
_Label = tuple[str, str] | None
_ANY = LabelSelector()


def rivals_of(own: DaemonSet, cluster: Cluster, fleet: Fleet) -> dict[Key, NodeSet]:
    """Each with the nodes that cannot have both. Anti-affinity holds only where its label is."""
    # Comparing each DaemonSet with every other would take a second for a few hundred.
    candidates = {
        other.key: other
        for ours, theirs in ((_avoided_labels, _pod_labels), (_pod_labels, _avoided_labels))
        for label in ours(own)
        for other in _by_label(cluster, theirs).get(label, ())
    }
    rivals = {
        key: nodes
        for key, other in candidates.items()
        if key != own.key and (nodes := union(map(fleet.with_key, repelling_keys(own, other))))
    }
    return rivals | {other.key: fleet.everyone for other, _ in port_rivals(own, cluster)}


def port_rivals(own: DaemonSet, cluster: Cluster) -> Iterator[tuple[DaemonSet, HostPort]]:
    seen = {own.key}
    for port in host_ports(own.pod):
        deadline.check()
        by_address = _claims(cluster).get(port.slot, {})
        # A look-up, not a scan: a template may list one port for thousands of addresses.
        for address in by_address if port.address == ANY_ADDRESS else (ANY_ADDRESS, port.address):
            for other in by_address.get(address, ()):
                if other.key not in seen:
                    seen.add(other.key)
                    yield other, port


def repelling_keys(one: DaemonSet, other: DaemonSet) -> list[str]:
    """The topology keys of the anti-affinity terms of either that surely match the other's pods."""
    return list(dict.fromkeys([*_repelled(one, other), *_repelled(other, one)]))


def _repelled(owner: DaemonSet, other: DaemonSet) -> Iterator[str]:
    if owner.pod.node_name:
        return
    for term in owner.pod.required_pod_anti_affinity:
        deadline.check()
        selector, namespaces = term.label_selector, term.namespace_selector
        # With these keys a term may match only some revisions of the other's pods.
        if term.match_label_keys or term.mismatch_label_keys or selector is None:
            continue
        named = term.namespaces or ([owner.namespace] if namespaces is None else [])
        if (namespaces == _ANY or other.namespace in named) and selector.matches(other.pod_labels):
            yield term.topology_key


@memoized
def _claims(cluster: Cluster) -> _Claims:
    claims: _Claims = defaultdict(lambda: defaultdict(list))
    for daemon_set in (*cluster.active_daemon_sets(), *cluster.outgoing.values()):
        for port in host_ports(daemon_set.pod):
            claims[port.slot][port.address].append(daemon_set)
    return claims


@memoized
def _by_label(
    cluster: Cluster, labels_of: Callable[[DaemonSet], Iterable[_Label]]
) -> dict[_Label, list[DaemonSet]]:
    index = defaultdict(list)
    for daemon_set in cluster.daemon_sets.values():
        for label in labels_of(daemon_set):
            index[label].append(daemon_set)
    return index


def _pod_labels(daemon_set: DaemonSet) -> list[_Label]:
    return [None, *daemon_set.pod_labels.items()]


def _avoided_labels(daemon_set: DaemonSet) -> set[_Label]:
    """A pod that its anti-affinity selects has at least one of these."""
    labels: set[_Label] = set()
    for term in daemon_set.pod.required_pod_anti_affinity:
        selector = term.label_selector or _ANY
        listed = (
            (requirement.key, value)
            for requirement in selector.match_expressions
            if requirement.operator == "In"
            for value in requirement.values
        )
        labels.update([*selector.match_labels.items(), *listed] or [None])
    return labels
