"""What a policy makes of one change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, NamedTuple

from webhook.common.errors import Location
from webhook.kube.daemonset import DaemonSet
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import NodeSet
from webhook.placement.causes import Cause
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Detail, Note
from webhook.results.coverage import Coverage
from webhook.results.needs import AppliedAction

Verdict = Literal["admit", "warn", "deny"]
Because = Literal["existing", "exempt", "confirmed", "rollback", "trial", "unchecked", "cleanup"]
WaivedBy = Literal["requester", "scope", "rollback", "replacement", "cleanup"]

WORST_FIRST: tuple[Verdict, ...] = ("deny", "warn", "admit")


class SourceFix(NamedTuple):
    """A part of a fix, in the field that the manifest's value was rendered from."""

    # As in `agents.tolerations`.
    key: str
    location: Location
    before: Any
    after: Any


class Fix(NamedTuple):
    before: PodSpec
    after: PodSpec
    # The rules that were asked about, and whose findings it does not clear.
    left: Sequence[str] = ()
    # The value to give daemonguard/leaves, if the fix is meant to take the pods off nodes.
    leaves: str | None = None
    # If not, a patch has to create metadata.annotations.
    has_annotations: bool = True
    # The kind and name of the DaemonSet's controller, which would undo a direct edit.
    owner: tuple[str, str] | None = None
    # By the name of the pod's field, such as `tolerations`.
    sources: Mapping[str, SourceFix] = {}


class NoFix(NamedTuple):
    """Why a finding of this rule has no fix."""

    rule: str
    reason: str
    # For a reader who may not list nodes, if `reason` is not for all.
    public_reason: str | None = None


class RuleSummary(NamedTuple):
    name: str
    check: str
    action: AppliedAction
    # As in `default.yaml:19`.
    citation: str
    description: str
    message: str
    deny_from: date | None = None
    # An audit sees no change, so its silence on such a rule is no pass.
    judges_changes_only: bool = False
    location: Location | None = None


class ExemptionSummary(NamedTuple):
    citation: str
    reason: str
    # The one that a change must set or alter, as for break-glass.
    annotation: str | None
    # Its last day, or the datetime at which it ends. Given only in its last week.
    expires: date | None


@dataclass(frozen=True, kw_only=True, eq=False)
class RuleFinding:
    rule: RuleSummary
    code: str
    headline: str
    # For a reader who may not list nodes, if that differs.
    public_headline: str | None = None
    action: AppliedAction
    # Why the action is not simply the rule's own.
    because: Because | None
    exemption: ExemptionSummary | None = None
    # Given if it would have denied, and the metrics count what waived that.
    waived_by: WaivedBy | None = None
    # The rule could not be judged, so this is no violation.
    unchecked: bool = False
    nodes: NodeSet = 0
    pools: Sequence[str] = ()
    location: Location | None = None
    # For a drop: the values of the two annotations that would waive it.
    confirm_drop: str | None = None
    leaves: str | None = None
    details: Sequence[Detail] = ()
    causes: Sequence[Cause] = ()
    fix: Fix | None = None
    no_fix: Sequence[NoFix] = ()

    @property
    def key(self) -> tuple[str, str]:
        """The same for the same finding in another version, or in another cluster."""
        return self.rule.name, self.code


class Fault(NamedTuple):
    """A bug of ours that the verdict survived."""

    # As in `rule exporter-everywhere`.
    where: str
    error: Exception


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    daemon_set: DaemonSet
    verdict: Verdict
    # The rules that apply and their findings, in policy order.
    rules: Sequence[RuleSummary]
    findings: Sequence[RuleFinding]
    fix: Fix | None = None
    not_evaluated: Sequence[Note]
    # Has the names behind each set of nodes.
    fleet: Fleet | None
    # The nodes that get a pod. None if there are no nodes to judge by.
    desired: NodeSet | None
    # Why a rule that needed nodes had none, if that happened.
    lacked_nodes: str | None
    faults: Sequence[Fault]
    on_admission: bool
    # For each finding that `fix` was sought for and does not clear.
    no_fix: Sequence[NoFix] = ()
    # The policy's own, if this denies or warns.
    message: str = ""
    # The name of the cluster that it was judged in, if that has one.
    cluster: str | None = None
    # The change removes the DaemonSet, so `desired` is no node.
    deleted: bool = False
    # In `check`: it is the cluster's own, and the manifests change what is around it.
    installed: bool = False

    # The rest is only for `Needs.before_and_after`.
    # As `desired`, of the version that this replaces, if there is one.
    old_desired: NodeSet | None = None
    virtual_nodes: NodeSet = 0
    # For each judged pool: whether it is covered `always`, `sometimes`, `never` or `unknown`.
    pools: Mapping[str, str] = field(default_factory=dict)
    # Those whose possible nodes differ, before and after. Before, it may also be `no such pool`,
    # or None for a new DaemonSet.
    pool_changes: Mapping[str, tuple[str | None, str]] = field(default_factory=dict)
    # Of the version after the change.
    coverage: Coverage | None = None

    @property
    def unchecked(self) -> bool:
        return any(finding.because == "unchecked" for finding in self.findings)

    def with_action(self, action: AppliedAction) -> list[RuleFinding]:
        return [finding for finding in self.findings if finding.action == action]
