"""What commands cannot do without. No data must never read as "all fine"."""

from webhook.common.errors import InputError, did_you_mean
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import DAEMON_SET
from webhook.kube.node import Node
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet


def require_daemon_sets(cluster: Cluster) -> list[DaemonSet]:
    missing = cluster.why_missing(DAEMON_SET)
    if missing and missing.error:
        raise InputError(f"cannot read the DaemonSets: {missing.error}")
    if missing and not cluster.daemon_sets:
        raise InputError(
            "no DaemonSet found in the snapshot; add `kubectl get daemonsets -A -o yaml` as another"
        )
    if not (daemon_sets := cluster.active_daemon_sets()):
        raise InputError("no DaemonSet found in the cluster")
    return daemon_sets


def require_fleet(cluster: Cluster) -> Fleet:
    if cluster.fleet is None:
        raise InputError("the snapshot has no nodes; add `kubectl get nodes -o yaml` as another")
    if not cluster.fleet.everyone:
        raise InputError("the cluster has no nodes")
    return cluster.fleet


def require_node(fleet: Fleet, name: str, noun: str = "node") -> Node:
    if name not in fleet.positions:
        whole = next((node for node in fleet.positions if node.startswith(f"{name}.")), None)
        hint = f"; did you mean {whole}?" if whole else did_you_mean(name, fleet.positions)
        raise InputError(f"there is no {noun} called {name}{hint}")
    return fleet.nodes[fleet.positions[name]]
