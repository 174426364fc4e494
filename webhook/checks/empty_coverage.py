from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from webhook.checks.toolkit.base import Action, Check
from webhook.checks.toolkit.case import Case
from webhook.checks.toolkit.details import by_cause, pools_by_cause
from webhook.checks.toolkit.finding import Detail, Finding
from webhook.checks.toolkit.lower_bounds import unless_foreign_scheduler
from webhook.checks.toolkit.remedies import corrected, reaching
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

    def findings(self, case: Case) -> Iterator[Finding]:
        if case.nodes.running or (case.pools and case.pools.running):
            yield from unless_foreign_scheduler(case)
            return
        total = case.nodes.placement.judged.bit_count()
        where = f"run on none of the {total} nodes" if total > 1 else "not run on the only node"
        yield Finding(
            "covers-nothing",
            f"{case.daemon_set} would {where}",
            details=partial(_details, case),
            remedies=partial(_remedies, case),
        )


def _details(case: Case) -> Iterator[Detail]:
    placement = case.nodes.placement
    # Where the selectors pass some nodes, the news is what stops the pods there.
    nodes = placement.selected & placement.judged or placement.judged
    if case.pools:
        yield from pools_by_cause(case.pools, case.pools.placement.selected, "missed")
    yield from by_cause(case.nodes, nodes, "missed")


def _remedies(case: Case) -> Iterator[PodSpec]:
    reach = case.nodes
    pod = corrected(case.daemon_set.pod, reach.fleet)
    return reaching(pod, [(reach, selected_nodes(pod, reach.fleet) & reach.real)])
