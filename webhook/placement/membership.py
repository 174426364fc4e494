"""Which nodes a rule about a set counts, and why it leaves out the others."""

from webhook.kube.taints import TaintPattern
from webhook.placement.bitsets import without
from webhook.placement.causes import Cause
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet
from webhook.placement.queries import NodeQuery
from webhook.placement.stranded import leaving_nodes
from webhook.placement.taint_table import taint_table

NOT_IN_SET, VIRTUAL = "not-in-set", "virtual"
# The node controller sets one of these on every node whose Ready condition is not True.
_DOWN_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def never_counted(node_set: NodeQuery, fleet: Fleet, conventions: Conventions) -> list[Cause]:
    """A node may have several of these causes. The most telling comes first."""
    joining = without(fleet.everyone, taint_table(fleet, conventions).judged)
    outside = without(fleet.everyone, node_set.select(fleet))
    return [
        Cause("joining", "still joining", joining),
        Cause(VIRTUAL, "labelled as virtual", conventions.virtual.select(fleet)),
        Cause(NOT_IN_SET, f"not in the set {node_set}", outside),
    ]


def out_of_service(fleet: Fleet) -> list[Cause]:
    """Where nobody can expect a pod to be Ready."""
    not_ready, unreachable = (fleet.with_taint(TaintPattern(k, None, None)) for k in _DOWN_TAINTS)
    return [
        Cause("leaving", "being removed", leaving_nodes(fleet)),
        Cause("down", "not ready or unreachable", not_ready | unreachable),
    ]
