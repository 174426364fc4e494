from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from webhook.checks.sdk import Action, Check, Context, Detail, Finding, NoFixError
from webhook.checks.shared.details import by_cause, pools_by_cause
from webhook.checks.shared.lower_bounds import unless_foreign_scheduler
from webhook.checks.shared.remedies import corrected, reaching
from webhook.kube.pod import PodSpec
from webhook.placement.selection import selected_nodes


class EmptyCoverage(Check):
    """The pods must run on at least one node.

    Kubernetes reports a DaemonSet with no pods as rolled out. It warns by default, because zero
    can be meant: the nodes may come later. Covering one of the policy's pools is enough.

    Example:
        rule: {}
        nodes:
          web-1: {labels: {kubernetes.io/os: linux}}
        fires:
          nodeSelector: {kubernetes.io/os: Linux}
        passes:
          nodeSelector: {kubernetes.io/os: linux}
    """

    default_action: ClassVar[Action] = "warn"

    def findings(self, context: Context) -> Iterator[Finding]:
        if context.nodes.running or (context.pools and context.pools.running):
            yield from unless_foreign_scheduler(context)
            return
        total = context.nodes.placement.judged.bit_count()
        where = f"run on none of the {total} nodes" if total > 1 else "not run on the only node"
        yield Finding(
            "covers-nothing",
            f"{context.daemon_set} would {where}",
            details=partial(_details, context),
            remedies=partial(_remedies, context),
        )


def _details(context: Context) -> Iterator[Detail]:
    placement = context.nodes.placement
    # Where the selectors pass some nodes, the news is what stops the pods there.
    nodes = placement.selected & placement.judged or placement.judged
    if context.pools:
        yield from pools_by_cause(context.pools, context.pools.placement.selected, "missed")
    yield from by_cause(context.nodes, nodes, "missed")


def _remedies(context: Context) -> Iterator[PodSpec]:
    placed = context.nodes
    pod = corrected(context.daemon_set.pod, placed.fleet)
    if not (selected := selected_nodes(pod, placed.fleet) & placed.real):
        raise NoFixError("its selectors match no node, and which ones it is for is your choice")
    return reaching(pod, [(placed, selected)])
