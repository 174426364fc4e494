"""A fleet's taints, sorted by what they do to daemon pods."""

from typing import NamedTuple

from webhook.kube import well_known
from webhook.kube.taints import NO_EXECUTE, NO_SCHEDULE, Taint
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet

UNTOLERATED_TAINT = "untolerated-taint"
TEMPORARY_TAINT = "temporary-taint"


class Barrier(NamedTuple):
    """A taint that keeps pods off its nodes."""

    taint: Taint
    nodes: NodeSet
    temporary: bool
    evicts: bool
    cause: Cause


class TaintTable(NamedTuple):
    # Lasting ones first: they are the better reason to give for a node that has both.
    barriers: tuple[Barrier, ...]
    # All but the nodes that are still joining, whose labels are incomplete.
    judged: NodeSet


def taint_table(fleet: Fleet, conventions: Conventions) -> TaintTable:
    return fleet.memo.get(conventions, lambda: _build(fleet, conventions))


def _build(fleet: Fleet, conventions: Conventions) -> TaintTable:
    barriers = []
    judged = fleet.everyone
    for taint, nodes in fleet.taints:
        if taint.key in well_known.JOINING_TAINTS:
            judged = without(judged, nodes)
        if taint.effect not in (NO_SCHEDULE, NO_EXECUTE):
            continue
        temporary = taint.key in conventions.temporary_taints
        if temporary:
            cause = Cause(TEMPORARY_TAINT, f"untolerated temporary taint {taint}", nodes, taint)
        else:
            cause = Cause(UNTOLERATED_TAINT, f"untolerated taint {taint}", nodes, taint)
        barriers.append(Barrier(taint, nodes, temporary, taint.effect == NO_EXECUTE, cause))
    barriers.sort(key=lambda barrier: (barrier.temporary, not barrier.evicts))
    return TaintTable(tuple(barriers), judged)
