"""What is being asked for, and by whom."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.kube.daemonset import DaemonSet


class Requester(NamedTuple):
    username: str
    groups: Sequence[str] = ()


class Change(NamedTuple):
    daemon_set: DaemonSet
    # None for a create.
    old: DaemonSet | None = None
    # Of the whole raw objects: the models hold too little to tell.
    spec_changed: bool = True
    template_changed: bool = True
    # None anywhere but on admission.
    requester: Requester | None = None

    @property
    def moves_pods(self) -> bool:
        """Whether it creates the DaemonSet, or touches a field that chooses nodes."""
        old = self.old
        return old is None or old.pod.placement_fields() != self.daemon_set.pod.placement_fields()
