"""From 1.36 the scheduler keeps a pod off a node that does not declare the features it needs."""

from operator import attrgetter

from webhook.common.text import some_of
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Note
from webhook.placement.scheduler import codes

DECLARED_FEATURES = "declared-features"


def missing_features(placement: Placement) -> tuple[list[Cause], list[Note]]:
    """If no node declares any, the cluster may be too old to care, and none is blocked."""
    if not (needed := _needed_features(placement.daemon_set.pod)):
        return [], []
    if not (declaring := _declaring(placement.fleet)):
        what = f"whether the nodes support {some_of(list(needed))}"
        message = f"not evaluated: {what}; none is known to declare its features"
        return [], [Note(DECLARED_FEATURES, message)]
    causes = []
    for feature, field in needed.items():
        if nodes := without(placement.covered, declaring.get(feature, 0)):
            message = f"{field} needs the feature {feature}, which the node does not declare"
            causes.append(Cause(codes.MISSING_FEATURE, message, nodes))
    return causes, []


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


def _declaring(fleet: Fleet) -> dict[str, NodeSet]:
    return fleet.status_memo.get(_declaring, lambda: fleet.indexed(attrgetter("declared_features")))
