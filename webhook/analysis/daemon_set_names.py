"""The DaemonSet that a name on the command line stands for, in any of kubectl's spellings."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.common.errors import InputError, did_you_mean
from webhook.common.text import some_of
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import DAEMON_SET, POD
from webhook.placement.cluster import Cluster

_DAEMON_SET_WORDS = ("ds", "daemonset", "daemonsets")
_POD_WORDS = ("po", "pod", "pods")


class Named(NamedTuple):
    daemon_set: DaemonSet
    # The node of the pod that was named.
    node: str | None = None


def names_a_pod(name: str) -> bool:
    return name.partition("/")[0] in _POD_WORDS


def with_kinds_joined(names: Sequence[str]) -> Sequence[str]:
    """kubectl also takes `ds A B` for `ds/A ds/B`."""
    if names[1:] and _is_kind(names[0]) and not any("/" in name for name in names):
        return [f"{names[0]}/{name}" for name in names[1:]]
    return names


def _is_kind(word: str) -> bool:
    return word in _POD_WORDS or word.removesuffix(".apps").removesuffix(".v1") in _DAEMON_SET_WORDS


def named_by(name: str, namespace: str | None, cluster: Cluster) -> Named:
    """NS/NAME goes first, even if the namespace is called `ds` or `pod`."""
    prefix, _, own_name = name.rpartition("/")
    if daemon_set := cluster.daemon_sets.get((prefix, own_name)):
        return Named(daemon_set)
    if prefix in _POD_WORDS:
        return _owner_of(own_name, namespace, cluster)
    if prefix and not _is_kind(prefix):
        raise _unknown(name, cluster, with_namespaces=True)
    found = [
        daemon_set for daemon_set in _within(namespace, cluster) if daemon_set.name == own_name
    ]
    if not found:
        sought = f"{namespace}/{own_name}" if namespace else own_name
        raise _unknown(sought, cluster, with_namespaces=bool(namespace))
    _require_one(name, [daemon_set.namespace for daemon_set in found])
    return Named(found[0])


def _within(namespace: str | None, cluster: Cluster) -> list[DaemonSet]:
    return [
        daemon_set
        for daemon_set in cluster.daemon_sets.values()
        if namespace in (None, daemon_set.namespace)
    ]


def _require_one(name: str, namespaces: list[str]) -> None:
    if namespaces[1:]:
        raise InputError(f"{name} is in {some_of(sorted(namespaces))}; choose one with -n")


def _owner_of(name: str, namespace: str | None, cluster: Cluster) -> Named:
    if missing := cluster.why_missing(POD, namespace=namespace or ""):
        # The controller names a pod after its DaemonSet.
        owners = [
            daemon_set
            for daemon_set in _within(namespace, cluster)
            if daemon_set.name == name.rpartition("-")[0]
        ]
        reason = missing.error or "take the snapshot with --pods"
        instead = f"; or try `explain {owners[0]} --node NODE`" if owners else ""
        raise InputError(f"pod/{name} cannot be found, as no pods were read: {reason}{instead}")
    pods = [pod for pod in cluster.pods if pod.name == name and namespace in (None, pod.namespace)]
    if not pods:
        raise InputError(f"there is no pod called {name}{f' in {namespace}' if namespace else ''}")
    _require_one(f"pod/{name}", [pod.namespace for pod in pods])
    if not (owner := cluster.daemon_sets.get((pods[0].namespace, pods[0].daemon_set))):
        raise InputError(f"pod {pods[0]} belongs to none of the DaemonSets that were read")
    return Named(owner, pods[0].node or None)


def _unknown(name: str, cluster: Cluster, *, with_namespaces: bool) -> InputError:
    known = {
        str(daemon_set) if with_namespaces else daemon_set.name
        for daemon_set in cluster.daemon_sets.values()
    }
    elsewhere = [
        str(daemon_set)
        for daemon_set in cluster.daemon_sets.values()
        if daemon_set.name == name.rpartition("/")[2]
    ]
    hint = f"; did you mean {some_of(elsewhere)}?" if elsewhere else did_you_mean(name, known)
    if not (missing := cluster.why_missing(DAEMON_SET, namespace=name.rpartition("/")[0])):
        return InputError(f"{name} is neither a file nor a DaemonSet{hint}")
    if known:
        return InputError(f"{name} is neither a file nor among the DaemonSets that were read{hint}")
    reason = missing.error or "the snapshot has none"
    return InputError(f"{name} is not a file, and no DaemonSets were read: {reason}")
