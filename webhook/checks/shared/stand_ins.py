"""The nodes on which another DaemonSet of the same agent takes this one's place."""

from collections.abc import Iterator
from itertools import islice

from webhook.checks.sdk import Check, Context, Detail, JudgedPlacement
from webhook.checks.shared.remedies import is_choosy
from webhook.common import deadline
from webhook.kube.daemonset import DaemonSet
from webhook.kube.host_ports import host_ports
from webhook.placement.bitsets import NodeSet, without

_MOST_NEIGHBOURS = 8


def served(context: Context, placed: JudgedPlacement) -> NodeSet:
    """What lower bounds count: the nodes where it can run, or another member of its agent."""
    return placed.runnable | stand_ins(context, placed)


def stand_ins(context: Context, placed: JudgedPlacement, *, deleting: bool = False) -> NodeSet:
    """`placed` is the context's nodes or its pools, and the result is among the same."""
    cluster, nodes = context.cluster, 0
    for member in context.settings.agents.members_beside(context.daemon_set, cluster):
        deadline.check()
        # A manifest has no status, so it is that of the version which it replaces.
        installed = cluster.standing(member.key) or member
        if is_down(installed) and not (deleting and _share_a_port(member, context.daemon_set)):
            continue
        nodes |= _runnable(member, context, on_pools=placed is context.pools)
    return nodes & placed.placement.judged


def is_down(daemon_set: DaemonSet) -> bool:
    """Whether its status shows pods, and none of them Ready."""
    status = daemon_set.status
    return bool(status and status.current_number_scheduled and not status.number_ready)


def is_arriving(context: Context) -> bool:
    """Whether a member of an agent is being created. The rest of its move may come next."""
    is_create = context.on_admission and (context.old is None or context.replaces)
    return is_create and context.settings.agents.name_of(context.daemon_set) is not None


def look_alike(context: Context, check: Check, missed: NodeSet) -> DaemonSet | None:
    """A neighbour that covers the nodes which a new DaemonSet leaves out on purpose."""
    own, cluster = context.daemon_set, context.cluster
    if context.old or context.settings.agents.name_of(own) or not is_choosy(own.pod):
        return None
    stem = own.name.partition("-")[0]
    neighbours = (
        other
        for other in cluster.active_daemon_sets()
        if other.namespace == own.namespace and other.name != own.name
        if other.name.startswith(stem) or check.applies_to(other, cluster)
    )
    for other in islice(neighbours, _MOST_NEIGHBOURS) if missed else ():
        if not without(missed, _runnable(other, context, on_pools=False)):
            return other
    return None


def _runnable(other: DaemonSet, context: Context, *, on_pools: bool) -> NodeSet:
    theirs = Context(other, context.cluster, context.settings, pool_fleet=context.pool_fleet)
    if on_pools:
        return theirs.pools.runnable if theirs.pools else 0
    if context.why_no_nodes:
        return 0
    key = _runnable, other.key, context.settings.conventions
    return context.cluster.memo.get(key, lambda: theirs.nodes.runnable)


def _share_a_port(one: DaemonSet, other: DaemonSet) -> bool:
    """Then the pods of one cannot start before those of the other have gone."""
    slots = {port.slot for port in host_ports(one.pod)}
    return any(port.slot in slots for port in host_ports(other.pod))


def idle_members(context: Context) -> Iterator[Detail]:
    """Says why a member does not stand in."""
    for member in context.settings.agents.members_beside(context.daemon_set, context.cluster):
        if is_down(context.cluster.standing(member.key) or member):
            yield Detail(f"{member} has no Ready pod, so it stands in for no other")
