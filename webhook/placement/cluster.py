"""Everything that the engine knows of a cluster at one moment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from webhook.common.memo import Memo
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import Kind
from webhook.kube.objects import LimitRange, Namespace, PriorityClass, RuntimeClass
from webhook.placement.fleet import Fleet

if TYPE_CHECKING:
    from webhook.kube.running_pod import RunningPod


@dataclass(frozen=True, eq=False)
class Cluster:
    """Immutable. An object's absence means something only if its kind is `listed`."""

    # None when the nodes are unknown or stale, which is not the same as a fleet of none.
    fleet: Fleet | None = None
    daemon_sets: Mapping[tuple[str, str], DaemonSet] = field(default_factory=dict)
    namespaces: Mapping[str, Namespace] = field(default_factory=dict)
    runtime_classes: Mapping[str, RuntimeClass] = field(default_factory=dict)
    priority_classes: Mapping[str, PriorityClass] = field(default_factory=dict)
    # By namespace, in name order.
    limit_ranges: Mapping[str, Sequence[LimitRange]] = field(default_factory=dict)
    pods: Sequence["RunningPod"] = ()
    # The kinds of which every object is here.
    listed: frozenset[Kind] = frozenset()
    # The kinds that we tried to read and could not, with the reason.
    unreadable: Mapping[Kind, str] = field(default_factory=dict)
    memo: Memo = field(default_factory=Memo, init=False, repr=False)
