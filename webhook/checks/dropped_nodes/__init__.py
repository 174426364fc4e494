from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from pydantic import Field

from webhook.checks.details.causes import (
    MOST_CAUSES,
    blocked_details,
    by_cause,
    pool_names,
    pools_by_cause,
)
from webhook.checks.details.near_misses import MOST_HINTED, first_toleration_miss
from webhook.checks.dropped_nodes.confirmation import confirmation
from webhook.checks.dropped_nodes.leaves import (
    outdated_entries,
    proposed_leaves,
    requirements_in,
    why_not_intended,
)
from webhook.checks.dropped_nodes.losses import Losses, losses, lost_pools, stranded_pods
from webhook.checks.findings.lower_bounds import (
    doubts_unless_told,
    idle_members,
    served,
    stand_ins,
    unless_foreign_scheduler,
)
from webhook.checks.findings.pools import pools_where
from webhook.checks.remedies.nodes import reaching, targets_of
from webhook.checks.sdk import Check, Context, Detail, Finding, NoFixError, edits
from webhook.checks.sdk.parameters import Bound, WrittenBound
from webhook.checks.stalled_rollout import on_delete_note
from webhook.common.spelling import closest
from webhook.common.text import counted, some_of
from webhook.kube import kinds
from webhook.kube.daemonset import LEAVES_ANNOTATION
from webhook.kube.labels import Requirement
from webhook.kube.pod import PodSpec
from webhook.kube.taints import Taint, TaintPattern
from webhook.kube.tolerations import added_to
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.forecast import NO_OLD_VERSION, Blockage
from webhook.placement.notes import Note

_REPLACED_WHOLE = (
    "compared with the version in the cluster; if a mutating webhook adds tolerations "
    "or selectors to that, list them under `mutations` in the policy"
)


class DroppedNodes(Check):
    """An update must not take the pods off nodes by surprise.

    When a template narrows, the controller may delete pods at once, whatever `maxUnavailable` says.
    A drop that `daemonguard/leaves` declares only warns. Losing part of a pool always fires; losing
    a virtual node never does. Pods that arrived before a NoSchedule taint count if they are deleted
    at once, and otherwise warn.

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
            yield from stranded_pods(context, old, lost)
        if context.daemon_set.leaves:
            yield from _outdated_leaves(context, old)

    def label_requirements(self, context: Context) -> list[Requirement]:
        return requirements_in(context.daemon_set.leaves)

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
    """Only live nodes count here: it fires even if a pool is still covered."""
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
    if context.old_is_live and _lacks_what_a_mutation_adds(
        context.daemon_set.pod, old.daemon_set.pod
    ):
        details.append(Detail(_REPLACED_WHOLE, kind="advice"))
    return details


def _lacks_what_a_mutation_adds(pod: PodSpec, live: PodSpec) -> bool:
    """Whether the live version has a toleration more, or another value in its nodeSelector."""
    overridden = any(
        live.node_selector.get(key, own) != own for key, own in pod.node_selector.items()
    )
    return overridden or bool(added_to(pod.tolerations, live.tolerations))


def _mistyped_keys(context: Context, old: Context, lost: NodeSet) -> Iterator[tuple[str, str]]:
    """Keys that this update adds, that no node has, and that resemble a lost node's taint."""
    tolerations, fleet = context.daemon_set.pod.tolerations[:MOST_HINTED], context.nodes.fleet
    had = {toleration.key for toleration in old.daemon_set.pod.tolerations}
    added = {toleration.key for toleration in tolerations} - had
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
        pod = edits.not_tolerating(pod, (item for item in pod.tolerations if item.key in mistyped))
    # A temporary taint needs tolerating only where the old version got past it.
    had_a_pod = lost & old.nodes.placement.desired
    yield from reaching(pod, targets, spare=spare, despite_temporary=had_a_pod)
    if stand_ins(context, context.nodes) & without(old.nodes.covered, context.nodes.covered):
        # The old selectors would also take back the nodes that were handed over.
        raise NoFixError("which DaemonSet takes those nodes is your choice")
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
