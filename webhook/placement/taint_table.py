"""A fleet's taints, sorted by what they do to daemon pods."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from webhook.common import deadline
from webhook.kube import well_known
from webhook.kube.pod import PodSpec
from webhook.kube.taints import NO_EXECUTE, NO_SCHEDULE, Taint
from webhook.kube.tolerations import Toleration
from webhook.placement.automatic import automatic_tolerations
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet

UNTOLERATED_TAINT = "untolerated-taint"
TEMPORARY_TAINT = "temporary-taint"


class TaintedNodes(NamedTuple):
    """A taint that keeps pods off its nodes."""

    taint: Taint
    nodes: NodeSet
    temporary: bool
    evicts: bool
    cause: Cause


class TaintTable:
    def __init__(self, taints_in_use: Sequence[TaintedNodes], judged: NodeSet) -> None:
        # Lasting ones first: they are the better reason to give for a node that has both.
        self.taints_in_use = sorted(
            taints_in_use, key=lambda each: (each.temporary, not each.evicts)
        )
        # All but the nodes that are still joining, whose labels are incomplete.
        self.judged = judged
        # The taints that each possible toleration matches. A value of None stands for Exists.
        self._tolerated_by: dict[tuple[str, str | None, str], list[int]] = {}
        for position, tainted in enumerate(self.taints_in_use):
            taint = tainted.taint
            for shape in product((taint.key, ""), (taint.value, None), (taint.effect, "")):
                self._tolerated_by.setdefault(shape, []).append(position)
        self._automatic = [self._tolerated(automatic_tolerations(each)) for each in (False, True)]

    def in_the_way_of(self, pod: PodSpec) -> list[TaintedNodes]:
        """The taints that neither the template's tolerations nor the controller's match."""
        tolerated = self._tolerated(pod.tolerations) | self._automatic[pod.host_network]
        return [each for at, each in enumerate(self.taints_in_use) if at not in tolerated]

    def _tolerated(self, tolerations: Iterable[Toleration]) -> set[int]:
        tolerated: set[int] = set()
        # Each shape is looked up once, however often a template repeats it.
        shapes: set[tuple[str, str | None, str]] = set()
        for item in tolerations:
            operator = item.operator
            if operator == "Exists":
                shapes.add((item.key, None, item.effect))
            elif operator == "Equal" or not operator:
                shapes.add((item.key, item.value, item.effect))
            else:
                deadline.check()
                of_key = self._tolerated_by.get((item.key, None, item.effect), ())
                taints = self.taints_in_use
                tolerated.update(at for at in of_key if item.tolerates(taints[at].taint))
        for shape in shapes:
            tolerated.update(self._tolerated_by.get(shape, ()))
        return tolerated


def taint_table(fleet: Fleet, conventions: Conventions) -> TaintTable:
    return fleet.memo.get(conventions, lambda: _build(fleet, conventions))


def _build(fleet: Fleet, conventions: Conventions) -> TaintTable:
    taints_in_use = []
    judged = fleet.everyone
    for taint, nodes in fleet.taints:
        if taint.key in well_known.JOINING_TAINTS:
            judged = without(judged, nodes)
        if taint.effect not in (NO_SCHEDULE, NO_EXECUTE):
            continue
        temporary = taint.key in conventions.temporary_taints
        code, kind = (TEMPORARY_TAINT, "temporary ") if temporary else (UNTOLERATED_TAINT, "")
        cause = Cause(code, f"untolerated {kind}taint {taint}", nodes, taint)
        taints_in_use.append(
            TaintedNodes(taint, nodes, temporary, taint.effect == NO_EXECUTE, cause)
        )
    return TaintTable(taints_in_use, judged)
