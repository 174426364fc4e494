"""From 1.36 the scheduler keeps a pod off a node that does not declare the features it needs."""

from collections import defaultdict
from collections.abc import Iterator

from webhook.common.text import some_of
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import NodeSet, set_of, without
from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Note
from webhook.placement.scheduler import codes

DECLARED_FEATURES = "declared-features"


def missing_features(placement: Placement) -> Iterator[Cause]:
    """If no node declares any, the cluster may be too old to care, and none is blocked."""
    for feature, field in needed_features(placement.daemon_set.pod).items():
        declaring = _declaring(placement.fleet)
        if declaring and (nodes := without(placement.covered, declaring.get(feature, 0))):
            message = f"{field} needs the feature {feature}, which the node does not declare"
            yield Cause(codes.MISSING_FEATURE, message, nodes)


def feature_caveats(placement: Placement) -> Iterator[Note]:
    if (needed := needed_features(placement.daemon_set.pod)) and not _declaring(placement.fleet):
        message = (
            f"not evaluated: whether the nodes support {some_of(list(needed))}; "
            "none is known to declare its features"
        )
        yield Note(DECLARED_FEATURES, message)


def needed_features(pod: PodSpec) -> dict[str, str]:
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
    def index() -> dict[str, NodeSet]:
        positions = defaultdict(list)
        for position, node in enumerate(fleet.nodes):
            for feature in node.declared_features:
                positions[feature].append(position)
        return {feature: set_of(group) for feature, group in positions.items()}

    return fleet.status_memo.get(_declaring, index)
