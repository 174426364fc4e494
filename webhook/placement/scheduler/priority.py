"""A template's priority, as the Priority admission plugin resolves it."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.common.errors import did_you_mean
from webhook.common.memo import memoized
from webhook.kube.kinds import PRIORITY_CLASS
from webhook.kube.pod import PodSpec
from webhook.placement.cluster import Cluster
from webhook.placement.scheduler import codes

PREEMPT = "PreemptLowerPriority"
CRITICAL = 2_000_000_000
# Every API server has these two, and only these are above what a user may define.
BUILT_IN = {"system-cluster-critical": CRITICAL, "system-node-critical": CRITICAL + 1000}
_HIGHEST_DEFINABLE = 1_000_000_000


class Priority(NamedTuple):
    # An unknown class gets the highest value that it could have, so that it blocks no node.
    value: int
    policy: str = PREEMPT
    class_name: str = ""
    known: bool = True

    @property
    def critical(self) -> bool:
        return self.value >= CRITICAL

    @property
    def preempts(self) -> bool:
        return self.policy != "Never"

    def may_preempt(self, other: "Priority") -> bool:
        if not self.preempts or self.class_name == other.class_name:
            return False
        return not other.known or self.value > other.value


def priority_of(pod: PodSpec, cluster: Cluster) -> Priority:
    name = pod.priority_class_name
    if not name:
        return _default(cluster)
    if name in BUILT_IN:
        return Priority(BUILT_IN[name], class_name=name)
    if found := cluster.priority_classes.get(name):
        return Priority(found.value, found.preemption_policy, name)
    return Priority(_HIGHEST_DEFINABLE, class_name=name, known=False)


@memoized
def _default(cluster: Cluster) -> Priority:
    defaults = (
        Priority(priority_class.value, priority_class.preemption_policy, priority_class.name)
        for priority_class in cluster.priority_classes.values()
        if priority_class.global_default
    )
    return min(defaults, default=Priority(0))


def priority_refusals(
    pod: PodSpec, priority: Priority, cluster: Cluster
) -> Iterator[tuple[str, str]]:
    if priority.known and pod.priority is None and not pod.preemption_policy:
        return
    listed = cluster.knows(PRIORITY_CLASS)
    if not priority.known:
        if listed:
            hint = did_you_mean(priority.class_name, [*cluster.priority_classes, *BUILT_IN])
            message = f"PriorityClass {priority.class_name} does not exist{hint}"
            yield codes.MISSING_PRIORITY_CLASS, message
        return
    if not (listed or priority.class_name):
        return  # There may be a default class that we have not seen.
    for field, stated, resolved in (
        ("priority", pod.priority, priority.value),
        ("preemptionPolicy", pod.preemption_policy or None, priority.policy),
    ):
        if stated is not None and stated != resolved:
            message = f"spec.{field} is {stated}, but only a PriorityClass may change it"
            yield codes.PRIORITY_MISMATCH, f"{message} from {resolved}"
