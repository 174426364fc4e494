from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from pydantic import Field

from webhook.checks.sdk import POD_SPEC, Check, Context, Detail, Finding, edits
from webhook.checks.shared.details import counts
from webhook.checks.shared.lower_bounds import unless_foreign_scheduler
from webhook.checks.shared.remedies import matched_selectors
from webhook.common.text import counted
from webhook.kube.labels import Requirement
from webhook.kube.pod import PodSpec
from webhook.kube.taints import Taint
from webhook.kube.well_known import OS_LABEL
from webhook.placement.bitsets import NodeSet
from webhook.placement.causes import Cause, first_causes, nodes_of
from webhook.placement.forecast import Caveat, Contest
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.caveats import INVALID_DEFAULT_SELECTOR

# A chart often creates these a moment after the DaemonSet that names them.
_MAY_FOLLOW = {
    codes.MISSING_RUNTIME_CLASS: "runtimeClassName",
    codes.MISSING_PRIORITY_CLASS: "priorityClassName",
}


class BlockedNodes(Check):
    """The pods that the controller creates must be able to run.

    A node is blocked when its pod stays Pending, is refused by the kubelet, or is never admitted:
    its requests are too large, its host port is taken, a class that it names is missing, and so
    on. One such pod stalls a rolling update. The webhook reads no pods; the command line, given
    pods, also judges free room, preemption, pod affinity and spread. On admission a missing
    RuntimeClass or PriorityClass only warns, since a chart may be about to create it.

    Example:
        rule: {}
        nodes:
          web-1: {labels: {kubernetes.io/os: linux}}
          win-1: {labels: {kubernetes.io/os: windows}}
        fires:
          os: {name: linux}
        passes:
          os: {name: linux}
          nodeSelector: {kubernetes.io/os: linux}
    """

    max: int = Field(0, ge=0, strict=True, description="How many nodes may be blocked.")

    def findings(self, context: Context) -> Iterator[Finding]:
        covered = context.nodes.covered
        if not covered:
            return
        causes, contests, caveats = context.nodes.forecast
        if context.on_admission:
            yield from (_missing(context, cause) for cause in causes if cause.code in _MAY_FOLLOW)
            causes = [cause for cause in causes if cause.code not in _MAY_FOLLOW]

        blocked = nodes_of(causes) & covered
        lost = [contest for contest in contests if _sure_losers(contest)]
        count = blocked.bit_count() + sum(map(_sure_losers, lost))
        if count > self.max:
            yield self._too_many(context, count, blocked, causes, lost)
        else:
            yield from unless_foreign_scheduler(context)
        yield from _unchecked(context, caveats)

    def caveats(self, context: Context) -> Iterable[Caveat]:
        if context.why_no_nodes or not context.nodes.covered:
            return ()
        return context.nodes.forecast.caveats

    def _too_many(
        self,
        context: Context,
        count: int,
        blocked: NodeSet,
        causes: Sequence[Cause],
        contests: Sequence[Contest],
    ) -> Finding:
        total = counted(context.nodes.covered.bit_count(), "node")
        allowed = f", over the {self.max} allowed" if self.max else ""
        concerned = blocked
        for contest in contests:
            concerned |= contest.nodes
        return Finding(
            "blocked",
            f"{context.daemon_set} would be blocked on {count} of its {total}{allowed}",
            nodes=concerned,
            reports_blocked=True,
            details=partial(_details, blocked, causes, contests),
            remedies=partial(_remedies, context, blocked, causes),
        )


def _sure_losers(contest: Contest) -> int:
    return contest.nodes.bit_count() - contest.at_most


def _missing(context: Context, cause: Cause) -> Finding:
    return Finding(
        cause.code,
        f"{context.daemon_set} gets no pods for now: {cause.message}",
        nodes=context.nodes.covered,
        path=(*POD_SPEC, _MAY_FOLLOW[cause.code]),
        advisory=True,
    )


def _unchecked(context: Context, caveats: Sequence[Caveat]) -> Iterator[Finding]:
    for caveat in caveats:
        headline = f"{context.daemon_set} was checked only in part; {caveat.message}"
        if caveat.kind and caveat.kind in context.cluster.unreadable:
            yield Finding(f"unreadable-{caveat.kind.plural}", headline, unchecked=True)
        elif caveat.code == INVALID_DEFAULT_SELECTOR:
            yield Finding(caveat.code, headline, unchecked=True)


def _details(
    blocked: NodeSet, causes: Sequence[Cause], contests: Sequence[Contest]
) -> Iterator[Detail]:
    yield from counts(first_causes(causes, blocked), "blocked")
    for contest in contests:
        share = f"{_sure_losers(contest)} of these {contest.nodes.bit_count()}"
        least = "" if contest.will_run == contest.at_most else "at least "
        yield Detail(f"{least}{share} blocked: {contest.message}", contest.nodes)


def _remedies(context: Context, blocked: NodeSet, causes: Sequence[Cause]) -> Iterator[PodSpec]:
    """Keeps the pods off nodes that were never meant. Too little room has no such cure."""
    pod = original = context.daemon_set.pod
    taints = []
    for cause in causes:
        if not cause.nodes & blocked:
            continue
        if isinstance(cause.subject, Taint):
            taints.append(cause.subject)
        elif isinstance(cause.subject, Requirement):
            pod = edits.selecting(pod, cause.subject.key, cause.subject.values[0])
        elif cause.code == codes.OS_MISMATCH:
            system = pod.os_name or context.daemon_set.pod_labels[OS_LABEL]
            pod = edits.selecting(pod, OS_LABEL, system)
        elif cause.code == codes.VIRTUAL_NODE:
            virtual = context.settings.conventions.virtual.selectors
            pod = edits.avoiding(pod, matched_selectors(virtual, [(context.nodes, blocked)]))
    if taints:
        yield from edits.tolerating(pod, taints)
    elif pod is not original:
        yield pod
