"""The nodes on which another DaemonSet of the same agent takes this one's place."""

from webhook.checks.sdk import Context, JudgedPlacement
from webhook.common import deadline
from webhook.kube.daemonset import DaemonSet
from webhook.kube.host_ports import host_ports
from webhook.placement.bitsets import NodeSet


def stand_ins(context: Context, placed: JudgedPlacement, *, deleting: bool = False) -> NodeSet:
    """`placed` is the context's nodes or its pools, and the result is among the same."""
    nodes = 0
    for member in context.settings.agents.members_beside(context.daemon_set, context.cluster):
        deadline.check()
        if is_down(member) and not (deleting and _share_a_port(member, context.daemon_set)):
            continue
        theirs = Context(member, context.cluster, context.settings, pool_fleet=context.pool_fleet)
        if on_same := theirs.pools if placed is context.pools else theirs.nodes:
            nodes |= on_same.runnable
    return nodes


def is_down(daemon_set: DaemonSet) -> bool:
    """Whether its status shows pods, and none of them Ready."""
    status = daemon_set.status
    return bool(status and status.current_number_scheduled and not status.number_ready)


def _share_a_port(one: DaemonSet, other: DaemonSet) -> bool:
    """Then the pods of one cannot start before those of the other have gone."""
    slots = {port.slot for port in host_ports(one.pod)}
    return any(port.slot in slots for port in host_ports(other.pod))
