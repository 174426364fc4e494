from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated

from pydantic import Field, field_validator

from webhook.checks.running.grace import Grace
from webhook.checks.running.removal import removal_finding
from webhook.checks.running.tally import Tally, tally_of
from webhook.checks.sdk import Context, Detail, Finding, JudgedPlacement
from webhook.checks.sdk.audit_check import NO_READINESS, Assessment, AuditCheck
from webhook.checks.sdk.context import NO_NODES, ClusterSettings
from webhook.checks.sdk.parameters import (
    Bound,
    NodeSetName,
    NonEmpty,
    ScopePattern,
    WrittenBound,
    WrittenDuration,
    parse_bound,
)
from webhook.checks.shared.details import counts
from webhook.common.errors import did_you_mean
from webhook.common.globs import fits_any
from webhook.common.text import between, counted_in_set, some_of
from webhook.common.times import parse_duration
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.running_pod import READY_FIELD
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes, nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.membership import NOT_IN_SET, never_counted, out_of_service
from webhook.results.required import Outcome, Readiness


class Running(AuditCheck):
    """Enough nodes of a set must have a Ready pod of one of the DaemonSets in `for`.

    Audits judge it, and admission never does. `for` is required. If it matches no DaemonSet, the
    report has an entry with the pattern as its name, and the code `absent`. Nodes that are virtual,
    joining, leaving or down are listed but not counted. For the time of `grace`, neither is a new
    node that has no Ready pod yet, or one whose pod a rollout is replacing.

    `check --prune` denies the removal of one of these DaemonSets if no other is left (`absent`), or
    if nodes lose their pod and the others would cover too few (`too-few`).

    With `--pods` it knows each node's pod. Without, and always in the server, it works from the
    DaemonSet's status, which counts pods but names no node. The rule is unchecked if those counts
    cannot show whether it is met (`unsettled`), if no node is counted (`empty-set`), or if the
    input has neither pods nor a status, or is a snapshot of 0.1.0 (`no-readiness`). In the
    example, every pod that the controller makes is Ready.

    Example:
        rule: {for: [demo/agent], grace: 10m}
        nodes:
          web-1: {}
          gpu-1: {taints: ["nvidia.com/gpu=present:NoSchedule"]}
        fires: {}
        passes:
          tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    """

    for_: Annotated[tuple[ScopePattern, ...], NonEmpty] = Field(
        alias="for", description="The DaemonSets, any one of which will do on a node."
    )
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

    def expected_nodes(self) -> str | None:
        return self.nodes

    def assess(
        self,
        daemon_sets: Sequence[DaemonSet],
        cluster: Cluster,
        settings: ClusterSettings,
        now: datetime,
    ) -> Assessment:
        fleet, left_out, nodes = cluster.fleet, [], 0
        if fleet:
            left_out = never_counted(settings.node_sets[self.nodes], fleet, settings.conventions)
            left_out = first_causes([*left_out, *out_of_service(fleet)], fleet.everyone)
            nodes = without(fleet.everyone, nodes_of(left_out))
        if not daemon_sets:
            return self._absent(cluster, nodes, left_out)
        if lack := _lack_of_data(daemon_sets, cluster, settings):
            findings = {each.key: _unchecked(each, *lack) for each in daemon_sets}
            unknown = Readiness("unchecked", str(self.min), None, 0, nodes.bit_count())
            return Assessment(findings, unknown, nodes, left_out)
        placements = [Context(each, cluster, settings).nodes for each in daemon_sets]
        return self._measured(placements, nodes, left_out, Grace(parse_duration(self.grace), now))

    def removal(self, context: Context, remaining: Sequence[DaemonSet]) -> Finding | None:
        return removal_finding(context, remaining, self.nodes, self.min)

    def _absent(self, cluster: Cluster, nodes: NodeSet, left_out: Sequence[Cause]) -> Assessment:
        is_certain = cluster.knows(kinds.DAEMON_SET)
        names = [str(each) for each in cluster.active_daemon_sets()]
        findings = {}
        for pattern in self.for_:
            if not is_certain:
                finding = _unchecked(pattern, NO_READINESS, "not every DaemonSet was read")
            else:
                # One that has the name is out of the rule's scope for its labels, or by `except`.
                is_named = "*" not in pattern and pattern not in names
                what = "does not exist" if is_named else "matches no DaemonSet in the rule's scope"
                where = f", and must run on {self._nodes(nodes)}" if nodes else ""
                hint = did_you_mean(pattern, names) if is_named else ""
                finding = Finding("absent", f"{pattern} {what}{where}{hint}", nodes=nodes)
            namespace, _, name = pattern.partition("/")
            findings[namespace, name or "*"] = finding
        if is_certain:
            missing = [Cause("absent", "the DaemonSet does not exist", nodes)] if nodes else []
            readiness = Readiness("unmet", str(self.min), None, 0, 0, missing=missing)
        else:
            readiness = Readiness("unchecked", str(self.min), None, 0, nodes.bit_count())
        return Assessment(findings, readiness, nodes, left_out)

    def _measured(
        self,
        placements: Sequence[JudgedPlacement],
        nodes: NodeSet,
        left_out: Sequence[Cause],
        grace: Grace,
    ) -> Assessment:
        fleet, has_pods = placements[0].fleet, placements[0].placement.cluster.knows(kinds.POD)
        tally = tally_of(placements, nodes, grace)
        unproven = fleet.members(without(nodes, tally.ready))
        if new := fleet.all_named(node.name for node in unproven if grace.covers(node.created)):
            tally = tally_of(placements, without(nodes, new), grace)
        excused = [
            Cause("new", f"joined in the last {self.grace}", new),
            Cause("replacing", "a rollout is replacing the pod", tally.replacing),
        ]
        left_out = [*left_out, *(each for each in excused if each.nodes)]
        nodes = without(nodes, new | tally.replacing)
        readiness = Readiness(
            self._outcome(tally, nodes.bit_count()),
            str(self.min),
            "pods" if has_pods else "status",
            tally.at_least,
            tally.at_most,
            tally.ready,
            tally.missing,
            grace.ends,
        )
        assessment = Assessment({}, readiness, nodes, left_out)
        if readiness.outcome == "met":
            return assessment
        is_alone = len(placements) == 1
        findings = {
            placed.placement.daemon_set.key: self._finding(placed, tally, assessment, is_alone)
            for placed in _answerable(placements, tally)
        }
        return assessment._replace(findings=findings)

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
        details = list(self._details(tally, assessment, placed.placement.cluster))
        share = f"{between(tally.at_least, tally.at_most)} of {self._nodes(nodes)}"
        if not nodes:
            why = f"no node of the set {self.nodes} is counted"
            return _unchecked(daemon_set, "empty-set", why, details)
        if assessment.readiness.outcome == "unchecked":
            why = f"by the status it runs on {share}, and only the pods can settle it"
            return _unchecked(daemon_set, "unsettled", why, details)
        runs = "runs" if is_alone else "and the rule's other DaemonSets run"
        missing = nodes_of(tally.missing)
        # Of two DaemonSets for two systems, neither is expected on the other's nodes.
        own = missing if is_alone else missing & placed.placement.selected
        return Finding(
            "too-few",
            f"{daemon_set} {runs} on {share}, under the minimum of {self.min}",
            nodes=missing,
            expected=own,
            reports_blocked=True,
            details=lambda: details,
        )

    def _details(self, tally: Tally, assessment: Assessment, cluster: Cluster) -> Iterator[Detail]:
        yield from counts(tally.missing, "without it")
        yield from tally.short.values()
        names = [str(each) for each in cluster.active_daemon_sets()]
        if gone := [it for it in self.for_ if not fits_any(it, names)]:
            yield Detail(f"no DaemonSet matches {some_of(gone)}")
        yield from counts(
            [it for it in assessment.left_out if it.code != NOT_IN_SET], "not counted"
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
    if not cluster.knows(kinds.POD) and not any(each.status for each in daemon_sets):
        return NO_READINESS, "neither its pods nor its status were read"
    return None


def _unchecked(name: object, code: str, why: str, details: Sequence[Detail] = ()) -> Finding:
    return Finding(code, f"{name} was not checked: {why}", details=lambda: details, unchecked=True)


def _answerable(placements: Sequence[JudgedPlacement], tally: Tally) -> Sequence[JudgedPlacement]:
    """The DaemonSets that are meant for the nodes at fault. If a node has none, they all are."""
    missing = unclaimed = nodes_of(tally.missing)
    for each in placements:
        unclaimed = without(unclaimed, each.placement.selected)
    meant = [
        each
        for each in placements
        if each.placement.selected & missing or each.placement.daemon_set.key in tally.short
    ]
    return placements if unclaimed or not meant else meant
