"""Which nodes a rule about a set counts, and why it leaves out the others."""

from webhook.common.globs import Globs
from webhook.common.memo import memoized
from webhook.kube.taints import TaintPattern
from webhook.kube.well_known import LEAVING_TAINTS, NOT_READY_TAINT, UNREACHABLE_TAINT
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet
from webhook.placement.queries import NodeQuery
from webhook.placement.taint_table import taint_table

NOT_IN_SET, VIRTUAL, JOINING, DOWN = "not-in-set", "virtual", "joining", "down"
_LEAVING = Globs(LEAVING_TAINTS)


def never_counted(node_set: NodeQuery, fleet: Fleet, conventions: Conventions) -> list[Cause]:
    """A node may have several of these causes. The most telling comes first."""
    joining = without(fleet.everyone, taint_table(fleet, conventions).judged)
    outside = without(fleet.everyone, node_set.select(fleet))
    return [
        Cause(JOINING, "still joining", joining),
        Cause(VIRTUAL, "labelled as virtual", conventions.virtual.select(fleet)),
        Cause(NOT_IN_SET, f"not in the set {node_set}", outside),
    ]


def out_of_service(fleet: Fleet) -> list[Cause]:
    """Where nobody can expect a pod to be Ready."""
    unreachable, not_ready = down_nodes(fleet)
    return [
        Cause("leaving", "being removed", leaving_nodes(fleet)),
        Cause(DOWN, "not ready or unreachable", not_ready | unreachable),
    ]


@memoized
def leaving_nodes(fleet: Fleet) -> NodeSet:
    """Those that an autoscaler or a termination handler is removing."""
    return fleet.with_taint_among(_LEAVING)


def down_nodes(fleet: Fleet) -> tuple[NodeSet, NodeSet]:
    """The unreachable nodes, and the others whose Ready condition is not True."""
    unreachable = fleet.with_taint(TaintPattern(UNREACHABLE_TAINT, None, None))
    return unreachable, without(
        fleet.with_taint(TaintPattern(NOT_READY_TAINT, None, None)), unreachable
    )
