"""A placement as rules and reports see it. Here alone is a node given its state."""

from collections.abc import Iterable
from dataclasses import replace

from webhook.checks.sdk.settings import ClusterSettings
from webhook.common.memo import lazy
from webhook.kube.pod import host_ports
from webhook.kube.tolerations import Toleration
from webhook.placement.bitsets import NodeSet, union, without
from webhook.placement.causes import Cause, first_causes, nodes_of
from webhook.placement.controller import Placement
from webhook.placement.daemon_pods import DaemonPods, daemon_pods
from webhook.placement.deadlocks import deadlocks
from webhook.placement.forecast import Blockage, Contest, Forecast
from webhook.placement.pools.fleet import PoolFleet
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.predict import blocking, blocking_in_pools, with_unknowns
from webhook.placement.scheduler.template_causes import template_causes
from webhook.results.coverage import Coverage, Covered

# The causes that cannot be seen in a DaemonSet that is `abridged`.
_BY_SECURITY = (codes.POD_SECURITY, codes.MISSING_SERVICE_ACCOUNT)


class JudgedPlacement:
    """On the cluster's nodes, or on those that stand for its pools."""

    def __init__(
        self,
        placement: Placement,
        settings: ClusterSettings,
        *,
        old: "JudgedPlacement | None" = None,
        on_admission: bool = False,
    ) -> None:
        self.placement = placement
        self.fleet = placement.fleet
        # What upper bounds count.
        self.covered: NodeSet = placement.covered & placement.judged
        self._settings, self._old, self._on_admission = settings, old, on_admission

    @lazy
    def may_be_blocked(self) -> bool:
        """Most DaemonSets have no blocked node, and their reviews skip the work on those."""
        return bool(self.covered and (self._blocking.causes or self._blocking.contests))

    @lazy
    def doubts(self) -> list[Cause]:
        """What may block the pods but may not hold, and so only warns."""
        if not self.may_be_blocked:
            return []
        contests = (
            contest.cause for contest in self._blocking.contests if self._is_belied(contest)
        )
        return [*filter(self._is_doubtful, self._blocking.causes), *contests]

    @lazy
    def sure_blockage(self) -> Blockage:
        """As `blockage`, without the doubts. Rules take their action on this."""
        if not self.doubts:
            return self.blockage
        return Blockage(
            self.reached,
            [cause for cause in self._blocking.causes if not self._is_doubtful(cause)],
            [contest for contest in self._blocking.contests if not self._is_belied(contest)],
        )

    @lazy
    def obstacles(self) -> list[Cause]:
        """What keeps a covered node from counting. Pressure comes and goes, so it does not.

        Nor does a port that another member of its agent holds: one of the two has a pod there.
        """
        if not self.may_be_blocked:
            return []
        return [
            cause
            for cause in self.sure_blockage.causes
            if cause.code != codes.NODE_PRESSURE and not self.is_own_agents(cause)
        ]

    @lazy
    def deadlocks(self) -> list[Cause]:
        """The startup taints that wait for this very agent, and so never go."""
        return deadlocks(self.placement)

    @lazy
    def forecast(self) -> Forecast:
        return with_unknowns(self._blocking, self.placement)

    @lazy
    def _blocking(self) -> Forecast:
        return blocking(self.placement)

    @lazy
    def runnable(self) -> NodeSet:
        """What lower bounds count."""
        return without(self.covered, nodes_of(self.obstacles + self.deadlocks))

    @lazy
    def suitable(self) -> NodeSet:
        """The nodes that the template alone would run on, whatever else is in the cluster."""
        if not self.obstacles:
            return self.runnable
        return without(self.reached, nodes_of(template_causes(self.placement)))

    @lazy
    def real(self) -> NodeSet:
        """The judged nodes on which a daemon pod could run: all but the virtual ones."""
        return without(self.placement.judged, self.placement.conventions.virtual.select(self.fleet))

    @lazy
    def reached(self) -> NodeSet:
        """The covered nodes that do get a pod, sooner or later."""
        return without(self.covered, nodes_of(self.deadlocks))

    @lazy
    def blockage(self) -> Blockage:
        """The nodes that are shown as blocked."""
        return Blockage(self.reached, self._blocking.causes, self._blocking.contests)

    @property
    def pods(self) -> DaemonPods:
        return daemon_pods(self.placement)

    @lazy
    def skips(self) -> list[Cause]:
        """Every reason why a node gets no pod now, the lasting ones first."""
        if not self.deadlocks:
            return self.placement.skips
        return [*self.placement.selection_skips, *self.lasting_taints, *self._temporary_taints]

    @lazy
    def coverage(self) -> Coverage:
        """A prediction, from the template."""
        placement, (causes, contests, *_) = self.placement, self._blocking
        of_desired = Blockage(placement.desired, causes, contests)
        # Rules do not judge a node that is still joining, but a pod that is stuck there is shown.
        joining = without(of_desired.blocked, placement.judged)
        blocked = self.blockage.concerned | joining
        skipped = without(self.fleet.everyone, without(placement.covered, nodes_of(self.deadlocks)))
        return Coverage(
            states={
                "missed": 0,
                "blocked": blocked,
                "unwanted": 0,
                "not-ready": 0,
                "waiting": without(self.fleet.everyone, placement.desired | blocked | skipped),
                "covered": without(placement.desired, blocked),
                "not-expected": skipped,
            },
            reasons={
                "missed": self.skips,
                "blocked": self.blockage.reasons,
                "unwanted": (),
                "not-ready": (),
                "waiting": self.skips,
                "covered": (),
                "not-expected": self.skips,
            },
            desired=placement.desired,
            covered=self.reached,
            blockage=self.blockage,
            unblocked_count=placement.desired.bit_count() - of_desired.count,
        )

    @lazy
    def observed_coverage(self) -> Coverage:
        """For an installed DaemonSet: the prediction, with what its pods or its status show."""
        predicted, pods = self.coverage, self.pods
        sound = predicted.states["covered"]
        not_ready = sound & nodes_of(pods.why_not_ready)
        ready = pods.ready.nodes if pods.shows_ready else 0
        named = predicted.desired.bit_count() - predicted.unblocked_count + not_ready.bit_count()
        only_counted = pods.status and not pods.shows_ready and pods.ready.at_most
        return replace(
            predicted,
            states={**predicted.states, "not-ready": not_ready, "covered": sound ^ not_ready},
            reasons={
                **predicted.reasons,
                "not-ready": pods.why_not_ready,
                "covered": [Cause("ready", "it runs here: its pod is Ready", ready)],
            },
            ready=ready,
            unready_by_status=max(pods.most_unready - named, 0) if only_counted else 0,
        )

    def in_set(self, name: str) -> NodeSet:
        return self._settings.node_sets[name].select(self.fleet) & self.placement.judged

    def why_not_running(self, nodes: NodeSet) -> list[Cause]:
        """The nodes grouped by their first cause. A temporary taint comes after all others."""
        placement = self.placement
        selectors = placement.selection_skips if without(nodes, placement.selected) else []
        # An obstacle only holds on covered nodes, so it never hides a lasting cause.
        causes = [*selectors, *self.lasting_taints, *self.obstacles, *self._temporary_taints]
        return first_causes(causes, nodes)

    def closed_to(self, tolerations: Iterable[Toleration]) -> NodeSet:
        """The nodes that a lasting taint would keep the pods off, with only these tolerations."""
        pod = self.placement.daemon_set.pod.model_copy(update={"tolerations": tuple(tolerations)})
        taints = self.placement.taints.untolerated(pod)
        return union(tainted.nodes for tainted in taints if not tainted.temporary)

    def may_follow(self, cause: Cause) -> bool:
        """The rest of a release may yet create what is missing. `check` sees the whole of it."""
        return self._on_admission and cause.code in codes.MAY_FOLLOW

    def is_own_agents(self, cause: Cause) -> bool:
        """Whether it is a host port that another member of the same agent holds."""
        own = self.placement.daemon_set
        return bool(cause.holder) and self._settings.agents.are_one(own, cause.holder)

    def _is_mid_move(self, cause: Cause) -> bool:
        """The member that holds the port goes in this change or, on admission, may go next."""
        if not self.is_own_agents(cause):
            return False
        if not self._on_admission:
            return cause.holder in map(str, self.placement.cluster.outgoing.values())
        # An update may add the other's nodes. One that adds the port would lose the pods it has.
        old, new = self._old and self._old.placement.daemon_set, self.placement.daemon_set
        return not old or set(host_ports(new.pod)) <= set(host_ports(old.pod))

    def _is_doubtful(self, cause: Cause) -> bool:
        is_pending = self.may_follow(cause) or self._is_mid_move(cause)
        return is_pending or cause.unconfirmed or self._is_belied(cause)

    def _is_belied(self, cause: Cause | Contest) -> bool:
        """Whether the installed version has this cause too, and all its pods nonetheless.

        An exemption that no object shows may be at work, or its pods came before their rivals.
        """
        # With no old version, only an installed DaemonSet has a status.
        installed = self._old or self
        daemon_set = installed.placement.daemon_set
        if daemon_set.abridged and cause.code in _BY_SECURITY:
            return True
        if not ((status := daemon_set.status) and status.desired_number_scheduled):
            return False
        if cause.code in codes.REFUSALS:
            has_its_pods = status.current_number_scheduled >= status.desired_number_scheduled
        else:
            desired = max(installed.placement.desired.bit_count(), status.desired_number_scheduled)
            has_its_pods = cause.code in codes.RIVALRIES and status.number_ready >= desired
        return has_its_pods and _has(installed._blocking, cause)

    @lazy
    def lasting_taints(self) -> list[Cause]:
        taints = self.placement.untolerated
        return [tainted.cause for tainted in taints if not tainted.temporary] + self.deadlocks

    @property
    def _temporary_taints(self) -> list[Cause]:
        causes = [tainted.cause for tainted in self.placement.untolerated if tainted.temporary]
        for deadlock in self.deadlocks:
            causes = [
                cause._replace(nodes=without(cause.nodes, deadlock.nodes))
                if cause.subject == deadlock.subject
                else cause
                for cause in causes
            ]
        return causes


class JudgedPools(JudgedPlacement):
    """A placement on the possible nodes that stand for the pools."""

    fleet: PoolFleet

    @lazy
    def incomplete(self) -> NodeSet:
        """The pools that may also launch nodes which fare differently from these."""
        placement = self.placement
        repelled = placement.desired & self.fleet.may_repel(placement.tolerations)
        return self.fleet.incomplete | repelled

    @lazy
    def forecast(self) -> Forecast:
        return self._blocking

    @lazy
    def _blocking(self) -> Forecast:
        return blocking_in_pools(self.placement)

    def served_in(self, pool: str) -> NodeSet:
        """Those of a pool's possible nodes that get a pod which can run."""
        covered = self.placement.covered & self.fleet.of_pool[pool]
        return without(covered, self.covered ^ self.runnable)

    def word_for(self, pool: str) -> Covered:
        """How often a node that the pool launches gets a pod that can run."""
        fleet, members, served = self.fleet, self.fleet.of_pool[pool], self.served_in(pool)
        # A taint also holds on the possible nodes that are not shown.
        if not served and (members & self._tainted or not members & fleet.incomplete):
            return "never"
        if fleet.certain(served) and fleet.certain(members ^ served):
            return "sometimes"
        return "unknown" if members & self.incomplete or served != members else "always"

    @lazy
    def _tainted(self) -> NodeSet:
        return nodes_of(self.lasting_taints)


def _has(forecast: Forecast, cause: Cause | Contest) -> bool:
    nodes = [earlier.nodes for earlier in forecast.causes if earlier.code == cause.code]
    if nodes and cause.code in codes.REFUSALS:
        return True
    if isinstance(cause, Cause):
        return any(cause.nodes & earlier == cause.nodes for earlier in nodes)
    return any(
        earlier.code == cause.code and earlier.losers >= cause.losers
        for earlier in forecast.contests
    )
