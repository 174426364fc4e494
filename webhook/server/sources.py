"""Where the server's knowledge of the cluster comes from: the API server, or a snapshot."""

from collections.abc import Callable
from threading import Event
from typing import Any

from webhook.cluster.live import LiveCluster
from webhook.cluster.watch import Reflector
from webhook.kube.kinds import Kind
from webhook.placement.cluster import Cluster


class FixedCluster:
    """A snapshot, in the shape of a LiveCluster that never changes."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.reflectors: dict[Kind, Reflector[Any]] = {}
        self.ready = self.synced = Event()

    def subscribe(self, on_change: Callable[[], None]) -> None:
        """A snapshot never changes."""

    def with_latest_namespace(self, name: str, seconds: float) -> Cluster:
        return self.cluster

    def start(self) -> None:
        self.ready.set()


ClusterSource = LiveCluster | FixedCluster
