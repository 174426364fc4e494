from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from pydantic import Field

from webhook.checks.dropped_nodes.confirmation import confirmation
from webhook.checks.sdk import Check, Context, Detail, Finding, JudgedPlacement, edits
from webhook.checks.sdk.parameters import Bound, WrittenBound
from webhook.checks.shared.details import by_cause, counts, pool_names, pools_by_cause
from webhook.checks.shared.lower_bounds import unless_foreign_scheduler
from webhook.checks.shared.remedies import reaching, targets_of
from webhook.common.text import counted
from webhook.kube import kinds
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.forecast import Caveat
from webhook.placement.stranded import stranded_pods


class DroppedNodes(Check):
    """An update must not take the pods off nodes by surprise.

    When a selector, an affinity or a NoExecute toleration narrows, the controller deletes the pods
    at once, whatever `maxUnavailable` says. Other nodes lose theirs during the rollout. The denial
    names a value for the annotation `daemonguard/confirm-drop`, which waives this check for that
    one change. Losing one of the policy's pools always fires; losing a virtual node, where no pod
    ran, never does.

    It also warns when any rollout will remove, for good, pods that outlived a NoSchedule taint.

    Example:
        rule: {}
        nodes:
          web-1: {labels: {disk: hdd}}
          db-1: {labels: {disk: ssd}}
        old: {}
        fires:
          nodeSelector: {disk: ssd}
        passes:
          tolerations: [{key: dedicated, value: batch}]
    """

    needs_old_version: ClassVar[bool] = True

    max: WrittenBound = Field(
        Bound("0", 0), description="How many of its nodes an update may lose, or a percentage."
    )

    def findings(self, context: Context) -> Iterator[Finding]:
        old = context.old
        if old is None or not context.template_changed:
            return
        lost = _lost(old.nodes, context.nodes)
        pools = _lost(old.pools, context.pools) if old.pools and context.pools else 0
        had = (old.nodes.running & old.nodes.real).bit_count()
        allowed = self.max.as_maximum(had)
        if lost.bit_count() > allowed or pools:
            yield Finding(
                "dropped",
                f"{context.daemon_set}: this update {_what_happens(context, lost, pools, had)}",
                nodes=lost,
                pools=pools,
                details=partial(_details, context, lost, pools),
                remedies=partial(_remedies, context, old, lost, pools, allowed),
                confirmation=partial(confirmation, old.daemon_set, context.daemon_set),
            )
        elif context.daemon_set.pod.scheduler_name != old.daemon_set.pod.scheduler_name:
            yield from unless_foreign_scheduler(context)
        if context.daemon_set.rolls:
            yield from _stranded(context, old)

    def caveats(self, context: Context) -> Iterator[Caveat]:
        if context.old is None and kinds.DAEMON_SET not in context.cluster.listed:
            yield Caveat(
                "no-old-version",
                "not evaluated: whether an update drops nodes; "
                "give --old, or a snapshot with the DaemonSets",
            )


def _lost(old: JudgedPlacement, new: JudgedPlacement) -> NodeSet:
    had = old.running & old.real
    no_longer_desired = without(old.placement.desired, new.placement.desired)
    return without(had, new.running) | had & no_longer_desired


def _what_happens(context: Context, lost: NodeSet, pools: NodeSet, had: int) -> str:
    if context.pools and not lost:
        return f"no longer covers {pool_names(context.pools, pools)}"
    share = f"{lost.bit_count()} of {counted(had, 'node')}"
    at_once = without(lost, context.nodes.placement.kept)
    later = "during the rollout" if context.daemon_set.rolls else "as each pod is next deleted"
    if at_once == lost:
        return f"deletes its pods from {share} at once; maxUnavailable does not apply"
    if at_once:
        return f"takes its pods off {share}: {at_once.bit_count()} at once, the rest {later}"
    return f"takes its pods off {share} {later}; coverage falls to {had - lost.bit_count()}"


def _details(context: Context, lost: NodeSet, pools: NodeSet) -> Iterator[Detail]:
    yield from by_cause(context.nodes, lost, "lost")
    yield from pools_by_cause(context.pools, pools, "lost")


def _remedies(
    context: Context, old: Context, lost: NodeSet, pools: NodeSet, spare: int
) -> Iterator[PodSpec]:
    pod, before = context.daemon_set.pod, old.daemon_set.pod
    targets = targets_of(context, lost, pools)
    # A temporary taint needs tolerating only where the old version got past it.
    had_a_pod = lost & old.nodes.placement.desired
    yield from reaching(pod, targets, spare=spare, despite_temporary=had_a_pod)
    pod = edits.changed(pod, node_selector=before.node_selector)
    if pod.required_terms != before.required_terms:
        pod = edits.with_terms(pod, before.required_terms or ())
    yield from reaching(pod, targets, spare=spare, despite_temporary=had_a_pod)


def _stranded(context: Context, old: Context) -> Iterator[Finding]:
    stranded = stranded_pods(old.nodes.placement)
    nodes = (
        without(stranded.nodes, context.nodes.placement.desired) & context.nodes.placement.judged
    )
    # The status gives only a count. It cannot exceed the nodes that still get no new pod.
    count = min(stranded.pods, nodes.bit_count())
    if not count:
        return
    amount = counted(count, "pod")
    if count < nodes.bit_count():
        amount = f"{'' if nodes == stranded.nodes else 'up to '}{amount}, among"
    else:
        amount += ", on"
    yield Finding(
        "misscheduled",
        f"{context.daemon_set}: this rollout removes for good {amount} "
        f"{counted(nodes.bit_count(), 'node')} tainted since the pods arrived",
        nodes=nodes,
        details=lambda: counts(context.nodes.why_not_running(nodes), "would get no new pod"),
        advisory=True,
    )
