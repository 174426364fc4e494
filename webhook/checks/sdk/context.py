"""One DaemonSet in its cluster: all that a check may look at."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from webhook.checks.sdk.placed import JudgedPlacement, JudgedPools
from webhook.checks.sdk.settings import ClusterSettings
from webhook.common.memo import lazy
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.labels import Requirement
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement, place
from webhook.placement.fleet import Fleet
from webhook.placement.pools.fleet import PoolFleet
from webhook.placement.pools.sampling import added_requirements

if TYPE_CHECKING:
    from webhook.checks.sdk.check import Check

# The code of a finding that is unchecked for want of nodes.
NO_NODES = "no-nodes"


class NodesUnknownError(Exception):
    """There are no nodes to judge by. The message says why."""


class Footprint(NamedTuple):
    """The Cluster keeps these. A placement would refer back to it, and delay its freeing."""

    covered: NodeSet
    runnable: NodeSet


@dataclass(eq=False)
class Context:
    daemon_set: DaemonSet
    cluster: Cluster
    settings: ClusterSettings
    _: KW_ONLY
    # Every rule that applies to this DaemonSet.
    checks: Sequence["Check"] = ()
    # The version that this one replaces, on the same nodes and pools.
    old: "Context | None" = None
    # Whether this is an update that replaces the pods' template.
    template_changed: bool = False
    on_admission: bool = False
    # The old version was deleted, with its pods, and this one is created in its place.
    replaces: bool = False
    # A manifest is held against the cluster's object, to which others may have added.
    old_is_live: bool = False
    # The names of node sets that an exemption takes out of the judgement.
    unjudged_sets: Sequence[str] = ()

    # The policy's pools and the discovered ones. The old version and candidate fixes share it,
    # so that their sets can be compared.
    pool_fleet: PoolFleet | None = None
    # `pool_fleet` was made for other templates, so it may not tell apart all that this one does.
    borrows_pool_fleet: bool = False

    def sample_pools(self, also: Iterable[Requirement] = ()) -> None:
        """Finds the nodes that stand for the discovered pools, for this change and its rules."""
        if sampler := self.settings.sampler(self.cluster):
            versions = [self, self.old] if self.old else [self]
            asked = [*self.settings.conventions.virtual.requirements]
            for check in self.checks:
                asked += check.label_requirements(self)
            daemon_sets = [version.daemon_set for version in versions]
            for version in versions:
                daemon_sets += self.settings.agents.members_beside(self.daemon_set, version.cluster)
            for daemon_set in daemon_sets:
                asked += added_requirements(daemon_set, self.cluster, self.settings.conventions)
            fleet = sampler.fleet_for(
                [daemon_set.pod for daemon_set in daemon_sets], [*asked, *also]
            )
            for version in versions:
                version.pool_fleet = fleet

    @property
    def why_unknown_pools(self) -> str | None:
        missing = self.cluster.why_missing(kinds.NODE_POOL)
        return missing.error or None if missing and self.settings.discovers_pools else None

    @lazy
    def why_no_nodes(self) -> str | None:
        return self.settings.why_no_nodes(self.cluster)

    @property
    def pools_stand_in(self) -> bool:
        """Whether rules judge the pools alone. A server that has lost its nodes must say so."""
        lost_its_nodes = self.on_admission and self.cluster.fleet is None
        return bool(self.why_no_nodes and self.pools and not lost_its_nodes)

    @lazy
    def nodes(self) -> JudgedPlacement:
        """Raises NodesUnknownError, which makes the rule unchecked, unless the pools stand in."""
        if self.why_no_nodes and not self.pools_stand_in:
            raise NodesUnknownError(self.why_no_nodes)
        return self._placed_on(self.cluster.fleet or Fleet(()))

    def require_nodes(self) -> None:
        """For a rule that counts nodes, and so cannot go by the pools."""
        if self.why_no_nodes:
            raise NodesUnknownError(self.why_no_nodes)

    @lazy
    def pools(self) -> JudgedPools | None:
        """None if no pool is judged."""
        fleet = self.pool_fleet or self.settings.pools
        if not fleet.everyone:
            return None
        placement = self._placement_on(fleet)
        old = self.old.pools if self.old else None
        placed = JudgedPools(placement, self.settings, old=old, on_admission=self.on_admission)
        if self.borrows_pool_fleet and (sampler := self.settings.sampler(self.cluster)):
            asked = sampler.questions([self.daemon_set.pod])
            placed.incomplete |= 0 if asked and asked <= fleet.questions else fleet.discovered
        return placed

    @lazy
    def placements(self) -> list[JudgedPlacement]:
        """On the nodes and on the pools, as far as they are known. Unlike `nodes`, never raises."""
        nodes = [] if self.why_no_nodes else [self.nodes]
        return [*nodes, self.pools] if self.pools else nodes

    def even_if_joining(self, fleet: Fleet) -> JudgedPlacement:
        """As `nodes`, given the cluster's fleet, but also where all its nodes are still joining."""
        return self._placed_on(fleet) if self.why_no_nodes else self.nodes

    @lazy
    def other_members(self) -> list[DaemonSet]:
        """The other DaemonSets of its agent."""
        return self.settings.agents.members_beside(self.daemon_set, self.cluster)

    def beside(self, other: DaemonSet) -> "Context":
        """Another of the cluster's DaemonSets, on the same nodes and pools."""
        return Context(other, self.cluster, self.settings, pool_fleet=self.pool_fleet)

    def footprint_of(self, other: DaemonSet) -> Footprint:
        """The nodes of another of the cluster's DaemonSets. All reviews share the answer."""

        def place_it() -> Footprint:
            placed = self.beside(other).nodes
            return Footprint(placed.covered, placed.runnable)

        return self.cluster.memo.get((Footprint, other.key, self.settings.conventions), place_it)

    def without_sets(self, names: Sequence[str]) -> "Context":
        """As if the nodes and pools of these sets were not there."""
        return replace(self, unjudged_sets=names, old=self.old and self.old.without_sets(names))

    def _placement_on(self, fleet: Fleet) -> Placement:
        placement = place(self.daemon_set, fleet, self.cluster, self.settings.conventions)
        for name in self.unjudged_sets:
            placement.judged = without(
                placement.judged, self.settings.node_sets[name].select(fleet)
            )
        return placement

    def _placed_on(self, fleet: Fleet) -> JudgedPlacement:
        placement = self._placement_on(fleet)
        old = self.old.even_if_joining(fleet) if self.old else None
        return JudgedPlacement(placement, self.settings, old=old, on_admission=self.on_admission)
