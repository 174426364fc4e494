"""What the kubelets say of themselves: their health, their features and their versions.

Files do not show the control plane's own version.
"""

from collections.abc import Iterator
from operator import attrgetter

from webhook.common.text import some_of
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import NodeSet, Ranking, without
from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Note
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.priority import Priority


def kubelet_causes(placement: Placement, priority: Priority) -> Iterator[Cause]:
    """Nodes that take no daemon pod although the scheduler binds one there."""
    fleet = placement.fleet
    if virtual := placement.conventions.virtual.select(fleet) & placement.covered:
        yield Cause(codes.VIRTUAL_NODE, "a virtual node runs no daemon pods", virtual)
    if priority.critical:
        return
    for pressure, pressed in sorted(fleet.by_status("pressures").items()):
        if nodes := pressed & placement.covered:
            message = f"under {pressure} the kubelet admits only pods of a system priority class"
            yield Cause(codes.NODE_PRESSURE, message, nodes)


def missing_features(placement: Placement) -> Iterator[Cause | Note]:
    """From 1.36 the scheduler keeps a pod off a node that does not declare what it needs.

    If no node declares any feature, the cluster may be too old to care, and none is blocked.
    """
    if not (needed := _needed_features(placement.daemon_set.pod)):
        return
    if not (declaring := placement.fleet.by_status("declared_features")):
        what = f"whether the nodes support {some_of(list(needed))}"
        message = f"not evaluated: {what}; none is known to declare its features"
        yield Note("declared-features", message)
        return
    for feature, field in needed.items():
        if nodes := without(placement.covered, declaring.get(feature, 0)):
            message = f"{field} needs the feature {feature}, which the node does not declare"
            yield Cause(codes.MISSING_FEATURE, message, nodes)


def _needed_features(pod: PodSpec) -> dict[str, str]:
    """Each feature, with what in the template asks for it."""
    needed = {}
    if pod.host_network and not pod.host_users:
        needed["UserNamespacesHostNetworkSupport"] = "hostNetwork with hostUsers: false"
    for container in pod.init_containers + pod.containers:
        if container.restarts_all_containers:
            needed["RestartAllContainersOnContainerExits"] = "the action RestartAllContainers"
        if container.has_bind_mount_options:
            needed["VolumeBindMountOptions"] = "bindMountOptions"
    return needed


def newest_minor(fleet: Fleet) -> int | None:
    """The 34 of 1.34. No kubelet is newer than its control plane, and most are as new."""
    return max(_by_minor(fleet).values, default=None)


def older_than(minor: int, fleet: Fleet) -> NodeSet:
    """Without the nodes that do not say."""
    return _by_minor(fleet).below(minor)


def _by_minor(fleet: Fleet) -> Ranking:
    return fleet.status_memo.get(_by_minor, lambda: fleet.ranking(attrgetter("kubelet_minor")))
