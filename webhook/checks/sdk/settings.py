"""What a policy says of the cluster, as opposed to what it demands."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from webhook.common.globs import Globs
from webhook.common.grouping import group_by
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.labels import Requirement
from webhook.placement.cluster import Cluster
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet
from webhook.placement.pools.fleet import PoolFleet
from webhook.placement.pools.sampling import Sampler, sampler_for
from webhook.placement.queries import NodeQuery, node_queries
from webhook.placement.taint_table import taint_table


class Agents:
    """Each is a group of DaemonSets that stand in for one another."""

    def __init__(self, patterns: Mapping[str, Sequence[str]]) -> None:
        self.scopes = {name: Globs(own) for name, own in patterns.items()}

    def name_of(self, daemon_set: DaemonSet | str) -> str | None:
        """A DaemonSet that the wildcards of several agents match belongs to the first."""
        for name, scope in self.scopes.items():
            if str(daemon_set) in scope:
                return name
        return None

    def are_one(self, daemon_set: DaemonSet, other: str) -> bool:
        name = self.name_of(daemon_set)
        return name is not None and name == self.name_of(other)

    def members_beside(self, daemon_set: DaemonSet, cluster: Cluster) -> list[DaemonSet]:
        """The cluster's other DaemonSets of the same agent, but for those being deleted."""
        if (name := self.name_of(daemon_set)) is None:
            return []
        agents = cluster.memo.get(
            self, lambda: group_by(cluster.active_daemon_sets(), self.name_of)
        )
        return [member for member in agents.get(name, ()) if member.key != daemon_set.key]


class ClusterSettings(NamedTuple):
    conventions: Conventions
    node_sets: Mapping[str, NodeQuery]
    # The policy's own.
    pools: PoolFleet
    discovers_pools: bool = True
    agents: Agents = Agents({})

    @classmethod
    def built_in(cls) -> "ClusterSettings":
        node_sets = node_queries({})
        conventions = Conventions(virtual=node_sets["virtual"], pools_declare_temporary=True)
        return cls(conventions, node_sets, PoolFleet(()))

    def sampler(self, cluster: Cluster) -> Sampler | None:
        """For the pools that rules judge. None if those are only the policy's own.

        Of one name, a proposed pool wins over a declared one, and that over a discovered one.
        """
        found = cluster.of(kinds.NODE_POOL)
        if not (found and (self.discovers_pools or cluster.proposed_pools)):
            return None

        def make() -> Sampler:
            proposed, declared = cluster.proposed_pools & found.keys(), self.pools
            if not proposed.isdisjoint(declared.pools):
                kept = [pool for name, pool in declared.pools.items() if name not in proposed]
                declared = PoolFleet(kept)
            judged = [
                pool for name, pool in found.items() if self.discovers_pools or name in proposed
            ]
            return sampler_for(declared, judged, cluster.fleet or Fleet(()))

        return cluster.memo.get((Sampler, self.pools, self.discovers_pools), make)

    def pools_for(self, cluster: Cluster, requirements: Iterable[Requirement]) -> PoolFleet:
        """The pools that rules judge, for a question that concerns no template."""
        sampler = self.sampler(cluster)
        return sampler.fleet_for((), requirements) if sampler else self.pools

    def why_no_nodes(self, cluster: Cluster) -> str | None:
        if (fleet := cluster.fleet) is None:
            missing = cluster.why_missing(kinds.NODE)
            return (missing and missing.error) or "the nodes are unknown"
        if not taint_table(fleet, self.conventions).judged:
            return "every node is still joining" if len(fleet) else "the cluster has no nodes"
        return None
