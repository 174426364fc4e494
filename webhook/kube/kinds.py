"""The kinds of object that the engine reads."""

from typing import NamedTuple


class Kind(NamedTuple):
    name: str
    api_version: str
    plural: str

    @property
    def path(self) -> str:
        """Where the API server lists this kind, across all namespaces."""
        root = "/apis" if "/" in self.api_version else "/api"
        return f"{root}/{self.api_version}/{self.plural}"


NODE = Kind("Node", "v1", "nodes")
DAEMON_SET = Kind("DaemonSet", "apps/v1", "daemonsets")
NAMESPACE = Kind("Namespace", "v1", "namespaces")
RUNTIME_CLASS = Kind("RuntimeClass", "node.k8s.io/v1", "runtimeclasses")
PRIORITY_CLASS = Kind("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses")
LIMIT_RANGE = Kind("LimitRange", "v1", "limitranges")
POD = Kind("Pod", "v1", "pods")

# Pods are left out: there are too many, and they change too often, for a webhook to follow.
WATCHED = (NODE, DAEMON_SET, NAMESPACE, RUNTIME_CLASS, PRIORITY_CLASS, LIMIT_RANGE)
