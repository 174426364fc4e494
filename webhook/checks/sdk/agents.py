"""The policy's agents. Each is a group of DaemonSets that stand in for one another."""

from collections.abc import Mapping, Sequence

from webhook.common.globs import Globs
from webhook.kube.daemonset import DaemonSet
from webhook.placement.cluster import Cluster


class Agents:
    def __init__(self, patterns: Mapping[str, Sequence[str]]) -> None:
        self.scopes = {name: Globs(own) for name, own in patterns.items()}

    def name_of(self, daemon_set: DaemonSet | str) -> str | None:
        """A DaemonSet that the wildcards of several agents match belongs to the first."""
        return next((name for name, scope in self.scopes.items() if str(daemon_set) in scope), None)

    def are_one(self, daemon_set: DaemonSet, other: str) -> bool:
        name = self.name_of(daemon_set)
        return name is not None and name == self.name_of(other)

    def members_beside(self, daemon_set: DaemonSet, cluster: Cluster) -> list[DaemonSet]:
        """The cluster's other DaemonSets of the same agent, but for those being deleted."""
        if (name := self.name_of(daemon_set)) is None:
            return []
        members = cluster.memo.get(self, lambda: self._members(cluster)).get(name, ())
        return [member for member in members if member.key != daemon_set.key]

    def _members(self, cluster: Cluster) -> dict[str | None, list[DaemonSet]]:
        members: dict[str | None, list[DaemonSet]] = {}
        for daemon_set in cluster.active_daemon_sets():
            members.setdefault(self.name_of(daemon_set), []).append(daemon_set)
        return members
