"""The tolerations that the DaemonSet controller gives every pod. No template shows them."""

from collections.abc import Sequence

from webhook.common import deadline
from webhook.kube.pod import PodSpec
from webhook.kube.taints import NO_EXECUTE, NO_SCHEDULE
from webhook.kube.tolerations import Toleration


def _tolerate(condition: str, effect: str) -> Toleration:
    return Toleration(key=f"node.kubernetes.io/{condition}", operator="Exists", effect=effect)


_ALWAYS = (
    _tolerate("not-ready", NO_EXECUTE),
    _tolerate("unreachable", NO_EXECUTE),
    _tolerate("disk-pressure", NO_SCHEDULE),
    _tolerate("memory-pressure", NO_SCHEDULE),
    _tolerate("pid-pressure", NO_SCHEDULE),
    _tolerate("unschedulable", NO_SCHEDULE),
)
_WITH_HOST_NETWORK = (*_ALWAYS, _tolerate("network-unavailable", NO_SCHEDULE))


def automatic_tolerations(host_network: bool) -> Sequence[Toleration]:
    return _WITH_HOST_NETWORK if host_network else _ALWAYS


def loses_its_seconds(toleration: Toleration) -> bool:
    """Whether the controller writes its own unlimited toleration over this one."""
    deadline.check()
    return toleration.toleration_seconds is not None and toleration.unlimited() in _ALWAYS


def effective_tolerations(pod: PodSpec) -> Sequence[Toleration]:
    """The tolerations that the pods will have, in order."""
    own = [
        item if item.toleration_seconds is None or not loses_its_seconds(item) else item.unlimited()
        for item in pod.tolerations
    ]
    own += automatic_tolerations(pod.host_network)
    return own
