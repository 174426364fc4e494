from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from pydantic import Field

from webhook.checks.dropped_nodes.confirmation import confirmation
from webhook.checks.dropped_nodes.leaves import (
    outdated_entries,
    proposed_leaves,
    requirements_in,
    why_not_intended,
)
from webhook.checks.dropped_nodes.losses import Losses, losses, lost_pools
from webhook.checks.sdk import Check, Context, Detail, Finding, edits
from webhook.checks.sdk.parameters import Bound, WrittenBound
from webhook.checks.shared.details import (
    MOST_CAUSES,
    blocked_details,
    by_cause,
    counts,
    pool_names,
    pools_by_cause,
)
from webhook.checks.shared.lower_bounds import doubts_unless_told, unless_foreign_scheduler
from webhook.checks.shared.near_misses import MOST_HINTED, first_toleration_miss
from webhook.checks.shared.pools import pools_where
from webhook.checks.shared.remedies import reaching, targets_of
from webhook.checks.shared.rollouts import on_delete_note, stall_in, stall_text
from webhook.checks.shared.stand_ins import idle_members, served
from webhook.common.spelling import closest
from webhook.common.text import counted, some_of
from webhook.kube import kinds
from webhook.kube.daemonset import LEAVES_ANNOTATION
from webhook.kube.labels import Requirement
from webhook.kube.pod import PodSpec
from webhook.kube.taints import Taint, TaintPattern
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import nodes_of
from webhook.placement.daemon_pods import Bounds
from webhook.placement.forecast import NO_OLD_VERSION, Blockage
from webhook.placement.notes import Note

_REPLACED_WHOLE = (
    "compared with the version in the cluster; if a mutating webhook adds tolerations "
    "or selectors to that, list them under `mutations` in the policy"
)


class DroppedNodes(Check):
    """An update must not take the pods off nodes by surprise.

    When a selector, an affinity or a NoExecute toleration narrows, the controller deletes the pods
    at once, whatever `maxUnavailable` says. Other nodes lose theirs during the rollout. A drop that
    the annotation `daemonguard/leaves` declares only warns, and the denial names the value to set.
    Losing a pool, or a part of one, always fires; losing a virtual node, where no pod ran, never
    does. After a forced replace it only warns, since the pods are gone.

    A pod stays on a node that gets a NoSchedule taint later. Such pods count too, if the update
    deletes them at once. If only its rollout removes them, that is a warning.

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
    to_none: bool = Field(
        False, strict=True, description="Fire only if the update leaves the pods no node at all."
    )

    def findings(self, context: Context) -> Iterator[Finding]:
        old = context.old
        if old is None or not context.template_changed:
            return
        if self.to_none:
            yield from _to_no_node(context, old)
            return
        pools, unchecked = pools_where(context, partial(lost_pools, old, context))
        lost = losses(old, context, pools)
        yield from unchecked
        allowed = self.max.as_maximum(lost.had)
        if lost.total > allowed or lost.pools:
            yield _dropped(context, old, lost, allowed)
        elif context.daemon_set.pod.scheduler_name != old.daemon_set.pod.scheduler_name:
            yield from unless_foreign_scheduler(context)
        yield from doubts_unless_told(context)
        if not context.replaces:
            yield from _stranded(context, old, lost)
        if context.daemon_set.leaves:
            yield from _outdated_leaves(context, old)

    def label_requirements(self, context: Context) -> list[Requirement]:
        return requirements_in(context.daemon_set.leaves) if context.daemon_set.leaves else []

    def caveats(self, context: Context) -> Iterator[Note]:
        yield from on_delete_note(context)
        namespace = context.daemon_set.namespace
        if context.old is None and not context.cluster.knows(kinds.DAEMON_SET, namespace=namespace):
            yield Note(
                NO_OLD_VERSION,
                "not evaluated: whether an update drops nodes; "
                "give --old, or a snapshot with the DaemonSets",
            )


def _to_no_node(context: Context, old: Context) -> Iterator[Finding]:
    """A pool that it still covers is no comfort to the nodes that there are."""
    left = served(context, context.nodes) & context.nodes.real
    if not left and (lost := losses(old, context, 0)).total:
        yield _dropped(context, old, lost, 0)


def _dropped(context: Context, old: Context, lost: Losses, allowed: int) -> Finding:
    daemon_set, targets = context.daemon_set, targets_of(context, lost.nodes, lost.pools)
    objection = daemon_set.leaves and why_not_intended(daemon_set.leaves, context, targets)
    return Finding(
        "dropped",
        f"{daemon_set}: this {_what_happens(context, lost)}",
        nodes=lost.nodes,
        pools=lost.pools,
        details=partial(_details, context, old, lost, objection),
        remedies=partial(_remedies, context, old, lost.uncovered, lost.pools, allowed),
        confirmation=partial(confirmation, old.daemon_set, daemon_set),
        leaves=partial(proposed_leaves, context, old.daemon_set.pod, targets),
        intended=objection is None,
    )


def _what_happens(context: Context, lost: Losses) -> str:
    change = "replacement" if context.replaces else "update"
    if context.pools and not lost.nodes:
        return f"{change} no longer covers {pool_names(context.pools, lost.pools)}"
    share = f"{lost.total} of {counted(lost.had, 'node')}"
    if context.replaces:
        return f"replacement leaves out {share} that the deleted DaemonSet had"
    later = "during the rollout" if context.daemon_set.rolls else "as each pod is next deleted"
    at_once = without(lost.uncovered, context.nodes.placement.kept).bit_count()
    at_once += lost.deleted.at_least
    if at_once == lost.total:
        return f"update deletes its pods from {share} at once; maxUnavailable does not apply"
    if at_once:
        return f"update takes its pods off {share}: {at_once} at once, the rest {later}"
    covered = (context.nodes.runnable & context.nodes.real).bit_count() - lost.outnumbered.at_least
    gained = covered - (lost.had - lost.total)
    if gained > 0:
        return f"update takes its pods off {share} {later}; it gains {gained}, and covers {covered}"
    return f"update takes its pods off {share} {later}; coverage falls to {covered}"


def _details(context: Context, old: Context, lost: Losses, objection: str | None) -> list[Detail]:
    details = list(by_cause(context.nodes, lost.nodes, "lost"))
    if lost.outnumbered.nodes:
        details += blocked_details(Blockage(0, (), context.nodes.sure_blockage.contests))
    for key, meant in _mistyped_keys(context, old, lost.nodes):
        text = f"no node has the taint {key}; did you mean {meant}?"
        details.append(Detail(text, kind="correction"))
    # A likely typo comes first, so that nobody declares it as intended.
    details.sort(key=lambda detail: detail.kind != "correction")
    details += pools_by_cause(context.pools, lost.pools, "lost")
    details += idle_members(context)
    if nodes := lost.deleted.nodes:
        among = "" if lost.deleted.at_least == nodes.bit_count() else "some of "
        text = f"{among}these were tainted after the pods arrived, and will get no new one"
        details.append(Detail(text, nodes))
    if objection:
        details.append(Detail(f"its {LEAVES_ANNOTATION} does not waive this: {objection}"))
    if context.old_is_live:
        details.append(Detail(_REPLACED_WHOLE, kind="advice"))
    return details


def _mistyped_keys(context: Context, old: Context, lost: NodeSet) -> Iterator[tuple[str, str]]:
    """A short key such as nvidia.com/gup is no sure typo, unless it has just replaced its like."""
    tolerations, fleet = context.daemon_set.pod.tolerations[:MOST_HINTED], context.nodes.fleet
    added = {each.key for each in tolerations} - {it.key for it in old.daemon_set.pod.tolerations}
    unknown = sorted(key for key in added if not fleet.with_taint(TaintPattern(key, None, None)))
    for cause in context.nodes.why_not_running(lost)[:MOST_CAUSES] if unknown else ():
        taint = cause.subject
        if not isinstance(taint, Taint) or first_toleration_miss(tolerations, taint):
            continue
        if key := closest(taint.key, unknown):
            yield key, taint.key


def _remedies(
    context: Context, old: Context, lost: NodeSet, pools: NodeSet, spare: int
) -> Iterator[PodSpec]:
    pod, before = context.daemon_set.pod, old.daemon_set.pod
    targets = targets_of(context, lost, pools)
    if mistyped := dict(_mistyped_keys(context, old, lost)):
        kept = tuple(each for each in pod.tolerations if each.key not in mistyped)
        pod = edits.changed(pod, tolerations=kept)
    # A temporary taint needs tolerating only where the old version got past it.
    had_a_pod = lost & old.nodes.placement.desired
    yield from reaching(pod, targets, spare=spare, despite_temporary=had_a_pod)
    pod = edits.changed(pod, node_selector=before.node_selector)
    if pod.required_terms != before.required_terms:
        pod = edits.with_terms(pod, before.required_terms or ())
    yield from reaching(pod, targets, spare=spare, despite_temporary=had_a_pod)


def _outdated_leaves(context: Context, old: Context) -> Iterator[Finding]:
    entries, nodes = outdated_entries(context, old)
    if entries:
        yield Finding(
            "outdated-leaves",
            f"{context.daemon_set}: remove {some_of(entries)} from {LEAVES_ANNOTATION}; "
            f"this update covers {counted(nodes.bit_count(), 'such node')} again, "
            "and a later drop there would not be denied",
            nodes=nodes,
            advisory=True,
        )


def _stranded(context: Context, old: Context, lost: Losses) -> Iterator[Finding]:
    stranded, placement = old.nodes.pods.staying_stranded, context.nodes.placement
    if not context.daemon_set.rolls:
        # Without a rollout they stay, unless they are on nodes that the update turns away from.
        if not lost.deleted.at_least and (
            nodes := without(stranded.nodes, placement.kept | lost.nodes)
        ):
            yield Finding(
                "misscheduled",
                f"{context.daemon_set}: this update may delete pods that arrived before a taint, "
                f"on {counted(nodes.bit_count(), 'node')}",
                nodes=nodes,
                details=partial(by_cause, context.nodes, nodes, "may lose a pod"),
                advisory=True,
            )
        return
    nodes = without(stranded.nodes, placement.desired)
    # The status gives only a count. It cannot exceed the nodes that still get no new pod.
    count = min(stranded.at_least, nodes.bit_count())
    if not count:
        return
    # A node that is only down, or has another temporary taint, gets a pod again afterwards.
    for_good = Bounds(nodes, count, count).fewest_within(without(nodes, placement.covered))
    pods = _pods_on(
        for_good if for_good.at_least else Bounds(nodes, count, count),
        surely=nodes == stranded.nodes,
    )
    what = (
        f"for good {pods}" if for_good.at_least else f"{pods}; none is replaced while a taint lasts"
    )
    yield Finding(
        "misscheduled",
        f"{context.daemon_set}: this rollout removes {what}",
        nodes=nodes,
        details=partial(_stranded_details, context, nodes),
        advisory=True,
    )


def _pods_on(stranded: Bounds, *, surely: bool) -> str:
    pods, nodes = (
        f"{counted(stranded.at_least, 'pod')} that arrived before a taint",
        stranded.nodes.bit_count(),
    )
    if stranded.at_least == nodes:
        return f"{pods}, on {counted(nodes, 'node')}"
    where = f"among {nodes} tainted nodes; the status does not say which"
    return f"{'' if surely else 'up to '}{pods}, {where}"


def _stranded_details(context: Context, nodes: NodeSet) -> Iterator[Detail]:
    yield from counts(context.nodes.why_not_running(nodes), "would get no new pod")
    # A policy that has no rule for stalls should not leave the worse half of this untold.
    stall = stall_in(context) if nodes & context.nodes.covered else None
    if stall and nodes & nodes_of(stall.causes):
        yield Detail(f"the rollout {stall_text(stall, context)}")
