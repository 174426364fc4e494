from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from pydantic import Field, field_validator

from webhook.checks.details.causes import counts
from webhook.checks.findings.deletions import GuardsDeletions
from webhook.checks.running.tally import Grace, Tally, tally_of
from webhook.checks.sdk import ClusterSettings, Context, Detail, Finding, JudgedPlacement
from webhook.checks.sdk.check import NO_READINESS, Assessment, AuditCheck
from webhook.checks.sdk.context import NO_NODES
from webhook.checks.sdk.parameters import (
    Bound,
    NodeSetName,
    Scope,
    WrittenBound,
    WrittenDuration,
    parse_bound,
)
from webhook.common.errors import did_you_mean
from webhook.common.globs import fits_any
from webhook.common.text import between, counted_in_set
from webhook.common.times import parse_duration
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.running_pod import READY_FIELD
from webhook.placement.bitsets import NodeSet, union, without
from webhook.placement.causes import Cause, first_causes, nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.deadlocks import nodes_waiting_for
from webhook.placement.membership import DOWN, JOINING, NOT_IN_SET, never_counted, out_of_service
from webhook.results.required import Outcome, Readiness


class Running(GuardsDeletions, AuditCheck):
    """Enough nodes of a set must have a Ready pod of each DaemonSet in `for`.

    Only audits and deletions are judged. `for` is required, and a pattern that matches no DaemonSet
    is `absent`. Virtual, joining, leaving and down nodes do not count, unless they are reachable
    and wait for this agent.

    Without `--pods`, and in the server, it goes by the DaemonSet's status. It is unchecked if that
    cannot settle the rule (`unsettled`), no node counts (`empty-set`), or the input shows no
    readiness (`no-readiness`).

    Example:
        # Every pod that the controller makes is taken to be Ready.
        rule: {for: [demo/agent], grace: 10m}
        nodes:
          web-1: {}
          gpu-1: {taints: ["nvidia.com/gpu=present:NoSchedule"]}
        fires: {}
        passes:
          tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    """

    for_: Scope = Field(alias="for", description="The DaemonSets that must run.")
    nodes: NodeSetName = "all"
    min: WrittenBound = Field(parse_bound("100%"), description="The fewest nodes, or a percentage.")
    grace: WrittenDuration = Field(
        "5m", description="How long a new node, or a rollout's new pod, has to become Ready."
    )

    @field_validator("min")
    @classmethod
    def _can_fail(cls, bound: Bound) -> Bound:
        if not bound.numerator:
            raise ValueError("must be above 0, or the rule holds even where nothing runs")
        return bound

    def assess(
        self,
        daemon_sets: Sequence[DaemonSet],
        cluster: Cluster,
        settings: ClusterSettings,
        now: datetime,
    ) -> Iterator[Assessment]:
        agents, active = settings.agents, cluster.active_daemon_sets()
        groups = {str(own): [own] for own in daemon_sets if not agents.name_of(own)}
        for name in filter(None, map(agents.name_of, [*map(str, daemon_sets), *self.for_])):
            if members := [other for other in active if agents.name_of(other) == name]:
                groups[name] = members
        for name, members in groups.items():
            assessment = self._of_group(members, cluster, settings, now)
            yield replace(assessment, agent=name, daemon_sets=[own.key for own in members])
        names = [str(own) for own in daemon_sets]
        unmatched = [pattern for pattern in self.for_ if not fits_any(pattern, names)]
        if absent := [pattern for pattern in unmatched if agents.name_of(pattern) not in groups]:
            yield self._absent(absent, cluster, settings)

    def minimum(self) -> Bound:
        return self.min

    def _counted(
        self, members: Sequence[DaemonSet], cluster: Cluster, settings: ClusterSettings
    ) -> tuple[NodeSet, list[Cause]]:
        """The nodes that count, and why each other does not."""
        if not (fleet := cluster.fleet):
            return 0, []
        waiting = union(
            nodes_waiting_for(member, fleet, settings.conventions) for member in members
        )
        causes = [
            cause._replace(nodes=without(cause.nodes, waiting))
            if cause.code in (JOINING, DOWN)
            else cause
            for cause in never_counted(settings.node_sets[self.nodes], fleet, settings.conventions)
            + out_of_service(fleet)
        ]
        return without(fleet.everyone, nodes_of(causes)), first_causes(causes, fleet.everyone)

    def _absent(
        self, patterns: Sequence[str], cluster: Cluster, settings: ClusterSettings
    ) -> Assessment:
        nodes, left_out = self._counted((), cluster, settings)
        names = [str(daemon_set) for daemon_set in cluster.active_daemon_sets()]
        findings, is_certain = {}, False
        for pattern in patterns:
            namespace, _, name = pattern.partition("/")
            if not cluster.knows(kinds.DAEMON_SET, namespace=namespace):
                finding = _unchecked(pattern, NO_READINESS, "not every DaemonSet was read")
            else:
                is_certain = True
                # One that has the name is out of the rule's scope for its labels, or by `except`.
                is_named = "*" not in pattern and pattern not in names
                what = "does not exist" if is_named else "matches no DaemonSet in the rule's scope"
                where = f", and must run on {self._nodes(nodes)}" if nodes else ""
                hint = did_you_mean(pattern, names) if is_named else ""
                finding = Finding("absent", f"{pattern} {what}{where}{hint}", nodes=nodes)
            findings[namespace, name or "*"] = finding
        readiness = self._unknown(nodes)
        if is_certain:
            missing = [Cause("absent", "the DaemonSet does not exist", nodes)] if nodes else []
            readiness = readiness._replace(outcome="unmet", at_most=0, missing=missing)
        return Assessment(findings=findings, readiness=readiness, counted=nodes, left_out=left_out)

    def _unknown(self, nodes: NodeSet) -> Readiness:
        return Readiness("unchecked", str(self.min), None, at_least=0, at_most=nodes.bit_count())

    def _of_group(
        self,
        members: Sequence[DaemonSet],
        cluster: Cluster,
        settings: ClusterSettings,
        now: datetime,
    ) -> Assessment:
        nodes, left_out = self._counted(members, cluster, settings)
        if lack := _lack_of_data(members, cluster, settings):
            findings = {member.key: _unchecked(member, *lack) for member in members}
            readiness = self._unknown(nodes)
            return Assessment(
                findings=findings, readiness=readiness, counted=nodes, left_out=left_out
            )
        placements = [Context(member, cluster, settings).nodes for member in members]
        fleet, grace = placements[0].fleet, Grace(parse_duration(self.grace), now)
        tally = tally_of(placements, nodes, grace)
        unproven = fleet.members(without(nodes, tally.ready))
        if new := fleet.all_named(node.name for node in unproven if grace.covers(node.created)):
            tally = tally_of(placements, without(nodes, new), grace)
        excused = [
            Cause("new", f"joined in the last {self.grace}", new),
            Cause("replacing", "a rollout is replacing the pod", tally.replacing),
        ]
        left_out += (cause for cause in excused if cause.nodes)
        nodes = without(nodes, new | tally.replacing)
        readiness = Readiness(
            outcome=self._outcome(tally, nodes.bit_count()),
            minimum=str(self.min),
            source="pods" if placements[0].pods.were_read else "status",
            at_least=tally.at_least,
            at_most=tally.at_most,
            ready=tally.ready,
            missing=tally.missing,
            grace_ends=grace.ends,
        )
        assessment = Assessment(findings={}, readiness=readiness, counted=nodes, left_out=left_out)
        if readiness.outcome == "met":
            return assessment
        findings = {
            placed.placement.daemon_set.key: self._finding(
                placed, tally, assessment, len(members) == 1
            )
            for placed in _answerable(placements, tally)
        }
        return replace(assessment, findings=findings)

    def _outcome(self, tally: Tally, total: int) -> Outcome:
        if not total:
            return "unchecked"
        if tally.at_least >= self.min.as_minimum(total):
            return "met"
        excusable = min(tally.may_be_replacing, total - tally.at_most)
        return "unmet" if tally.at_most < self.min.as_minimum(total - excusable) else "unchecked"

    def _finding(
        self, placed: JudgedPlacement, tally: Tally, assessment: Assessment, is_alone: bool
    ) -> Finding:
        daemon_set, nodes = placed.placement.daemon_set, assessment.counted
        details = list(self._details(tally, assessment))
        share = f"{between(tally.at_least, tally.at_most)} of {self._nodes(nodes)}"
        if not nodes:
            why = f"no node of the set {self.nodes} is counted"
            return _unchecked(daemon_set, "empty-set", why, details)
        if assessment.readiness.outcome == "unchecked":
            why = f"by the status it runs on {share}, and only the pods can settle it"
            return _unchecked(daemon_set, "unsettled", why, details)
        runs = "runs" if is_alone else "and the rest of its agent run"
        missing = nodes_of(tally.missing)
        # Of two DaemonSets for two systems, neither is expected on the other's nodes.
        own = missing if is_alone else missing & placed.placement.selected
        return Finding(
            "too-few",
            f"{daemon_set} {runs} on {share}, under the minimum of {self.min}",
            nodes=missing,
            # Only the status shows these, so no exemption for some nodes can waive them.
            amount=max(nodes.bit_count() - tally.at_most - missing.bit_count(), 0),
            expected=own,
            reports_blocked=True,
            details=lambda: details,
        )

    def _details(self, tally: Tally, assessment: Assessment) -> Iterator[Detail]:
        yield from counts(tally.missing, "without it")
        yield from tally.short.values()
        yield from counts(
            [cause for cause in assessment.left_out if cause.code != NOT_IN_SET], "not counted"
        )
        if assessment.readiness.source == "status" and assessment.counted:
            yield Detail("counted from the status; `daemonguard audit --pods` reads the pods")

    def _nodes(self, nodes: NodeSet) -> str:
        return counted_in_set(nodes.bit_count(), self.nodes)


def _lack_of_data(
    daemon_sets: Sequence[DaemonSet], cluster: Cluster, settings: ClusterSettings
) -> tuple[str, str] | None:
    if reason := settings.why_no_nodes(cluster):
        return NO_NODES, reason
    if not (
        cluster.knows(kinds.NODE, "metadata.creationTimestamp")
        and cluster.knows(kinds.POD, READY_FIELD)
    ):
        return NO_READINESS, "the snapshot is too old to tell what runs; take it again"
    if not any(
        own.status or cluster.knows(kinds.POD, namespace=own.namespace) for own in daemon_sets
    ):
        return NO_READINESS, "neither its pods nor its status were read"
    return None


def _unchecked(name: object, code: str, why: str, details: Sequence[Detail] = ()) -> Finding:
    return Finding(code, f"{name} was not checked: {why}", details=lambda: details, unchecked=True)


def _answerable(placements: Sequence[JudgedPlacement], tally: Tally) -> Sequence[JudgedPlacement]:
    """The DaemonSets that are meant for the nodes at fault. If a node has none, they all are."""
    missing = nodes_of(tally.missing)
    unclaimed = without(missing, union(placed.placement.selected for placed in placements))
    meant = [
        placed
        for placed in placements
        if placed.placement.selected & missing or placed.placement.daemon_set.key in tally.short
    ]
    return placements if unclaimed or not meant else meant
