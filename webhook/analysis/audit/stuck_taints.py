"""Nodes that still have a startup taint long after they joined, and whom each is waiting for."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import chain

from webhook.checks.sdk import Context, Detail, JudgedPlacement
from webhook.checks.shared.details import counts
from webhook.common.globs import Globs
from webhook.common.text import counted
from webhook.kube.node import Node
from webhook.kube.well_known import JOINING_TAINTS, STARTUP_TAINTS
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import first_causes
from webhook.placement.cluster import Cluster
from webhook.placement.controller import place
from webhook.placement.conventions import Conventions
from webhook.placement.deadlocks import agents_of
from webhook.placement.fleet import Fleet
from webhook.placement.membership import leaving_nodes
from webhook.placement.notes import Note
from webhook.placement.pools.startup import pool_startup_taints
from webhook.placement.startup_taints import AWAITED, NOT_READY, roles_of

STUCK_TAINT = "stuck-taint"
# By then, autoscalers give up on a node that has not become ready.
_MINUTES = 15
_STARTUP = Globs([*JOINING_TAINTS, *STARTUP_TAINTS, NOT_READY.key])


class StuckTaints:
    """Most taints do not say when they were set, so this goes by the node's age."""

    def __init__(self, cluster: Cluster, conventions: Conventions, now: datetime) -> None:
        # By the taint's key.
        self._nodes: dict[str, NodeSet] = {}
        # Of those, the ones that no DaemonSet for the awaited agent selects.
        self._unclaimed: dict[str, NodeSet] = {}
        self.caveats: list[Note] = []
        if (fleet := cluster.fleet) is None:
            return
        for key, nodes in _startup_tainted(fleet, cluster).items():
            ages = {node.name: _age(node, now) for node in fleet.members(nodes)}
            if None in ages.values() and key != NOT_READY.key:
                message = "not evaluated: how long nodes have had a startup taint; no age was read"
                self.caveats = [Note("no-node-age", message)]
            nodes = fleet.all_named(
                name for name, age in ages.items() if age and age > timedelta(minutes=_MINUTES)
            )
            self._nodes[key] = nodes
            for each in agents_of(cluster).get(AWAITED[key], ()) if key in AWAITED else ():
                nodes = without(nodes, place(each, fleet, cluster, conventions).selected)
            self._unclaimed[key] = nodes

    def observations(self, context: Context) -> Iterator[Note]:
        """For the awaited DaemonSet or, where there is none, for each that selects the node."""
        fleet = context.cluster.fleet
        if fleet is None or not any(self._nodes.values()):
            return
        placed = context.even_if_joining(fleet)
        placement = placed.placement
        roles = roles_of(context.daemon_set)
        for key, nodes in self._nodes.items():
            is_awaited = AWAITED.get(key) in roles
            nodes = (nodes if is_awaited else self._unclaimed[key]) & placement.selected
            if key == NOT_READY.key:
                # An old node is not ready for many reasons. Only a plugin that is kept off is one.
                nodes = without(nodes, placement.desired) if is_awaited else 0
            if nodes:
                yield Note(
                    STUCK_TAINT,
                    f"{'is awaited on' if is_awaited else 'selects'} "
                    f"{counted(nodes.bit_count(), 'node')} with the startup taint {key}, "
                    f"over {_MINUTES} minutes after joining",
                    nodes=nodes,
                    details=list(_own_details(placed, nodes))
                    if is_awaited
                    else [_whom(key, nodes)],
                )


def _startup_tainted(fleet: Fleet, cluster: Cluster) -> dict[str, NodeSet]:
    found: dict[str, NodeSet] = {}
    for values in chain.from_iterable(fleet.taints.values()):
        if values.key in _STARTUP and (nodes := without(values.nodes, leaving_nodes(fleet))):
            found[values.key] = found.get(values.key, 0) | nodes
    for each in sorted(pool_startup_taints(cluster)):
        if nodes := without(each.nodes(fleet), leaving_nodes(fleet)):
            found[each.taint.key] = found.get(each.taint.key, 0) | nodes
    return found


def _age(node: Node, now: datetime) -> timedelta | None:
    try:
        return now - datetime.fromisoformat(node.created)
    except (ValueError, TypeError):
        return None


def _own_details(placed: JudgedPlacement, nodes: NodeSet) -> Iterator[Detail]:
    yield from counts(first_causes(placed.skips, nodes), "without its pod")
    if desired := nodes & placed.placement.desired:
        yield Detail(f"{desired.bit_count()} should have its pod; see whether it is ready", desired)


def _whom(key: str, nodes: NodeSet) -> Detail:
    if agent := AWAITED.get(key):
        return Detail(f"it waits for {agent.title}; no DaemonSet there has such a name", nodes)
    return Detail("what it waits for is not known", nodes)
