from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from webhook.checks.details.causes import by_cause, pools_by_cause
from webhook.checks.findings.lower_bounds import (
    advice_on,
    nodes_or_pools,
    served,
    unless_foreign_scheduler,
)
from webhook.checks.findings.pools import pools_where
from webhook.checks.remedies.nodes import corrected, is_choosy, reaching
from webhook.checks.sdk import Action, Check, Context, Detail, Finding, NoFixError
from webhook.checks.startup_deadlock import placement_on_any_nodes, untolerated_startup_taints
from webhook.common.globs import Globs
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import without
from webhook.placement.deadlocks import never_finish_joining
from webhook.placement.selection import selected_nodes
from webhook.placement.startup_taints import taints_to_tolerate


class EmptyCoverage(Check):
    """The pods must run on at least one node.

    Covering a pool is enough. It warns at most if only pools were read, or if temporary taints
    other than your `temporaryTaints` hold back every pod.

    Example:
        rule: {}
        nodes:
          web-1: {labels: {kubernetes.io/os: linux}}
        fires:
          nodeSelector: {kubernetes.io/os: Linux}
        passes:
          nodeSelector: {kubernetes.io/os: linux}
    """

    # Zero can be meant: the nodes may come later.
    default_action: ClassVar[Action] = "warn"

    def findings(self, context: Context) -> Iterator[Finding]:
        # Joining nodes are not judged, so report here that they will never finish joining.
        joining = placement_on_any_nodes(context) if context.why_no_nodes else None
        if joining and never_finish_joining(joining):
            yield from untolerated_startup_taints(context, taints_to_tolerate(context.daemon_set))
        nodes = served(context, context.nodes)
        pools, unchecked = (0, ()) if nodes else pools_where(context, partial(served, context))
        if nodes or pools:
            yield from unless_foreign_scheduler(context)
            yield from _unless_held_back(context)
            return
        if unchecked:
            yield from unchecked
            return
        only_pools_read, status = context.cluster.fleet is None, context.daemon_set.status
        if only_pools_read and status and status.desired_number_scheduled:
            return
        total = context.nodes.placement.judged.bit_count()
        where = f"run on none of the {total} nodes" if total > 1 else "not run on the only node"
        if context.pools_stand_in:
            where = "run in none of the pools"
        yield Finding(
            "covers-nothing",
            f"{context.daemon_set} would {where}",
            expected=context.nodes.placement.selected & context.nodes.real,
            details=partial(_details, context),
            remedies=partial(_remedies, context),
            wanted=lambda placed: placed.placement.selected & placed.real,
            # There may be nodes outside the pools.
            advisory=only_pools_read,
        )


def _unless_held_back(context: Context) -> Iterator[Finding]:
    """A taint that is meant to be temporary may never go, as when the network plugin is broken."""
    placement, waiting = context.nodes.placement, context.nodes.runnable
    if not waiting or placement.desired:
        return
    # The policy's authors vouch for the taints that they list themselves.
    vouched = Globs(context.settings.conventions.declared_temporary_taints)
    taints = (tainted for tainted in placement.untolerated if tainted.nodes & waiting)
    if any(tainted.taint.key not in vouched for tainted in taints):
        yield Finding(
            "held-back",
            f"{context.daemon_set} gets no pod until a temporary taint has gone",
            details=partial(by_cause, context.nodes, waiting, "waiting"),
            advisory=True,
        )


def _details(context: Context) -> Iterator[Detail]:
    placement = context.nodes.placement
    # If the selectors match some nodes, explain only those.
    nodes = placement.selected & placement.judged or placement.judged
    if context.pools:
        yield from pools_by_cause(context.pools, context.pools.placement.selected, "missed")
    yield from by_cause(context.nodes, nodes, "missed")


def _remedies(context: Context) -> Iterator[PodSpec]:
    pod = corrected(context.daemon_set.pod, nodes_or_pools(context).fleet)
    # The pools matter only if it selects no node of today.
    for placed in context.placements:
        if selected := selected_nodes(pod, placed.fleet) & placed.real:
            break
    else:
        raise NoFixError("its selectors match no node, and which ones it is for is your choice")
    if pod is not context.daemon_set.pod:
        # That may be all that it needs. Nothing asks for the tainted nodes too.
        yield pod
    elif not without(selected, placed.covered):
        raise NoFixError(advice_on(placed.obstacles))
    for remedy in reaching(pod, [(placed, selected)]):
        if is_choosy(pod) or len(remedy.tolerations) <= len(pod.tolerations) + 1:
            yield remedy
    if not is_choosy(pod):
        raise NoFixError("it selects no particular nodes, and which ones it is for is your choice")
