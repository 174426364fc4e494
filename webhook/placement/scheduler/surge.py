"""Nodes on which a DaemonSet's new pod cannot start beside its old one, as maxSurge needs."""

from collections.abc import Iterator

from webhook.common import deadline
from webhook.kube.kinds import POD
from webhook.kube.pod import ANY_ADDRESS, host_ports
from webhook.kube.quantity import format_quantity
from webhook.kube.requests import PODS, rounded_up
from webhook.placement.bitsets import NodeSet, positions_in, set_of
from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.daemon_requests import sure_beside, with_pod
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.admission import Admitted, admit
from webhook.placement.scheduler.existing_pods import usage_of
from webhook.placement.scheduler.filters import IncomingPod
from webhook.placement.scheduler.other_daemon_sets import surviving_others
from webhook.placement.scheduler.quota import full_quota
from webhook.placement.scheduler.rivals import repelling_keys
from webhook.placement.scheduler.template_causes import needs


def surge_conflicts(old: Placement, new: Placement) -> Iterator[Cause]:
    yield from full_quota(new)
    before, after = admit(old), admit(new)
    if after.priority.may_preempt(before.priority) and not new.daemon_set.pod.node_name:
        return
    yield from _shared_ports(old, new)
    for key in repelling_keys(new.daemon_set, old.daemon_set):
        if nodes := new.fleet.with_key(key) & new.desired:
            message = "pod anti-affinity keeps the new pod away from the old one"
            yield Cause(codes.POD_ANTI_AFFINITY, message, nodes)
    held = with_pod(before)
    for resource, amount in with_pod(after).items():
        if resource in held and (nodes := _short(resource, amount + held[resource], new, after)):
            if resource == PODS:
                yield Cause(codes.POD_LIMIT, "the node's pod limit allows no second pod", nodes)
            else:
                beside = f"beside the old pod's {format_quantity(held[resource])}"
                message = f"{needs(resource, amount)} {beside}, and there is no room for both"
                yield Cause(codes.NO_ROOM, message, nodes)


def _shared_ports(old: Placement, new: Placement) -> Iterator[Cause]:
    held = set(host_ports(old.daemon_set.pod))
    slots = {port.slot for port in held}
    for port in host_ports(new.daemon_set.pod):
        on_any = port._replace(address=ANY_ADDRESS)
        if port in held or on_any in held or (port == on_any and port.slot in slots):
            yield Cause(codes.HOST_PORT, f"host port {port} is held by the old pod", new.desired)
            return


def _short(resource: str, both: int, new: Placement, admitted: Admitted) -> NodeSet:
    own = new.daemon_set.key
    if not new.cluster.knows(POD):
        others = surviving_others(new, admitted)
        if not others.over(resource, both, own) & new.desired:
            return 0
        others = sure_beside(new, others)
        nodes = others.over(resource, both, own) & new.desired
        # Where the others do not fit by themselves, how much they hold is left to chance.
        for crowded in others.overcommitted if nodes else ():
            nodes ^= nodes & others.over(crowded, 0, own)
        return nodes
    incoming, short = IncomingPod(new, admitted), []
    for position in positions_in(new.desired):
        deadline.check()
        if size := new.fleet.nodes[position].allocatable.get(resource):
            used = usage_of(incoming.others_on(position, preempting=True)).get(resource, 0)
            if used + both > rounded_up(resource, size):
                short.append(position)
    return set_of(short)
