"""Where a DaemonSet's pods are Ready, as far as the pods or its status tell."""

from webhook.kube.kinds import POD
from webhook.kube.running_pod import READY_FIELD
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.stranded import own_pods


def nodes_with_pods(placement: Placement) -> tuple[NodeSet, NodeSet]:
    """Those that have one of its pods, and those of them on which it is no longer Pending."""
    fleet, pods = placement.fleet, own_pods(placement)
    started = fleet.all_named(pod.node for pod in pods if pod.phase != "Pending")
    return fleet.all_named(pod.node for pod in pods), started


def ready_nodes(placement: Placement) -> NodeSet | None:
    """None if that is not known. A status names no nodes, so it tells only that there are none."""
    cluster, status = placement.cluster, placement.daemon_set.status
    if cluster.knows(POD) and cluster.knows(POD, READY_FIELD):
        return placement.fleet.all_named(pod.node for pod in own_pods(placement) if pod.ready)
    return 0 if status and not status.number_ready else None


def why_not_ready(placement: Placement) -> list[Cause]:
    """For the desired nodes that are known to have no Ready pod. A node may have several."""
    desired, causes = placement.desired, []
    message = "by its status, none of its pods is Ready"
    if placement.cluster.knows(POD):
        message = "its pod is not Ready"
        present, started = nodes_with_pods(placement)
        causes.append(Cause("pods-missing", "it has no pod here", without(desired, present)))
        causes.append(Cause("pods-pending", "its pod is Pending", without(desired, started)))
    if (ready := ready_nodes(placement)) is not None:
        causes.append(Cause("pods-not-ready", message, without(desired, ready)))
    return causes


def unready_by_status(placement: Placement, known: NodeSet) -> int:
    """How many more pods the status says are missing or not Ready, besides those on `known`."""
    status = placement.daemon_set.status
    if not status or ready_nodes(placement) is not None:
        return 0
    wanted = max(status.desired_number_scheduled, placement.desired.bit_count())
    return max(wanted - status.number_ready - (known & placement.desired).bit_count(), 0)
