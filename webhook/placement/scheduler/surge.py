"""Nodes on which a DaemonSet's new pod cannot start beside its old one, as maxSurge needs."""

from collections.abc import Iterator

from webhook.common import deadline
from webhook.kube.kinds import POD
from webhook.kube.pod import shared_port
from webhook.kube.quantity import format_quantity
from webhook.kube.requests import PODS, rounded_up
from webhook.placement.bitsets import NodeSet, positions_in, set_of, without
from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.daemon_requests import requests_around, sure_beside, with_pod
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.admission import Admitted, admit
from webhook.placement.scheduler.existing_pods import usage_of
from webhook.placement.scheduler.filters import IncomingPod
from webhook.placement.scheduler.other_daemon_sets import surviving
from webhook.placement.scheduler.quota import full_quota
from webhook.placement.scheduler.rivals import repelling_keys
from webhook.placement.scheduler.template_causes import needs


def surge_conflicts(old: Placement, new: Placement) -> Iterator[Cause]:
    yield from full_quota(new)
    before, after = admit(old), admit(new)
    if after.priority.may_preempt(before.priority) and not new.daemon_set.pod.node_name:
        return
    if port := shared_port(new.daemon_set.pod, old.daemon_set.pod):
        yield Cause(codes.HOST_PORT, f"host port {port} is held by the old pod", new.desired)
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


def _short(resource: str, both: int, new: Placement, admitted: Admitted) -> NodeSet:
    own = new.daemon_set.key
    if not new.cluster.knows(POD):
        if not requests_around(new).over(resource, both, own) & new.desired:
            return 0
        others = surviving(sure_beside(new), new)
        nodes = others.over(resource, both, own) & new.desired
        # Where the others do not fit by themselves, how much they hold is left to chance.
        for crowded in others.overcommitted if nodes else ():
            nodes = without(nodes, others.over(crowded, 0, own))
        return nodes
    incoming, short = IncomingPod(new, admitted), []
    for position in positions_in(new.desired):
        deadline.check()
        if size := new.fleet.nodes[position].allocatable.get(resource):
            used = usage_of(incoming.others_on(position, preempting=True)).get(resource, 0)
            if used + both > rounded_up(resource, size):
                short.append(position)
    return set_of(short)
