"""Nodes that still have a startup taint long after they joined, and whom each is waiting for."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from webhook.checks.details.causes import counts
from webhook.checks.sdk import Context, Detail, JudgedPlacement
from webhook.common.globs import Globs
from webhook.common.text import counted
from webhook.common.times import parse_time
from webhook.kube.taints import TaintPattern
from webhook.kube.well_known import JOINING_TAINTS, NIDHOGG_PREFIX, STARTUP_TAINTS
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import first_causes
from webhook.placement.cluster import Cluster
from webhook.placement.controller import place
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet
from webhook.placement.membership import leaving_nodes
from webhook.placement.notes import Note
from webhook.placement.pools.startup import pool_startup_taints
from webhook.placement.startup_taints import AWAITED, NOT_READY, keys_waiting_for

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
        for key, nodes in _startup_tainted(fleet, cluster, conventions).items():
            born = {node.name: parse_time(node.created) for node in fleet.members(nodes)}
            if None in born.values() and key != NOT_READY.key:
                message = "not evaluated: how long nodes have had a startup taint; no age was read"
                self.caveats = [Note("no-node-age", message)]
            self._nodes[key] = fleet.all_named(
                name
                for name, time in born.items()
                if time and now - time > timedelta(minutes=_MINUTES)
            )
        self._unclaimed = dict(self._nodes)
        for daemon_set in cluster.active_daemon_sets() if any(self._nodes.values()) else ():
            for key in self._nodes.keys() & keys_waiting_for(daemon_set, conventions):
                selected = place(daemon_set, fleet, cluster, conventions).selected
                self._unclaimed[key] = without(self._unclaimed[key], selected)

    def observations(self, context: Context) -> Iterator[Note]:
        """For the awaited DaemonSet or, where there is none, for each that selects the node."""
        fleet = context.cluster.fleet
        if fleet is None or not any(self._nodes.values()):
            return
        placed = context.even_if_joining(fleet)
        own_keys = keys_waiting_for(context.daemon_set, context.settings.conventions)
        for key, stuck in self._nodes.items():
            is_awaited = key in own_keys
            nodes = (stuck if is_awaited else self._unclaimed[key]) & placed.placement.selected
            if key == NOT_READY.key:
                # An old node is not ready for many reasons. Only a plugin that is kept off is one.
                nodes = without(nodes, placed.placement.desired) if is_awaited else 0
            if nodes:
                yield Note(
                    "stuck-taint",
                    f"{'is awaited on' if is_awaited else 'selects'} "
                    f"{counted(nodes.bit_count(), 'node')} with the startup taint {key}, "
                    f"over {_MINUTES} minutes after joining",
                    nodes=nodes,
                    details=[*_own_details(placed, nodes)] if is_awaited else [_whom(key, nodes)],
                )


def _startup_tainted(
    fleet: Fleet, cluster: Cluster, conventions: Conventions
) -> dict[str, NodeSet]:
    gates = {gate.key for gate in conventions.gates}
    keys = [key for key in fleet.taints if key in _STARTUP or key in gates]
    found = {key: fleet.with_taint(TaintPattern(key, None, None)) for key in keys}
    for declared in sorted(pool_startup_taints(cluster)):
        found[declared.taint.key] = found.get(declared.taint.key, 0) | declared.nodes(fleet)
    staying = {key: without(nodes, leaving_nodes(fleet)) for key, nodes in found.items()}
    return {key: nodes for key, nodes in staying.items() if nodes}


def _own_details(placed: JudgedPlacement, nodes: NodeSet) -> Iterator[Detail]:
    yield from counts(first_causes(placed.skips, nodes), "without its pod")
    if desired := nodes & placed.placement.desired:
        yield Detail(f"{desired.bit_count()} should have its pod; see whether it is ready", desired)


def _whom(key: str, nodes: NodeSet) -> Detail:
    if agent := AWAITED.get(key):
        return Detail(f"it waits for {agent.title}; no DaemonSet there has such a name", nodes)
    if key.startswith(NIDHOGG_PREFIX):
        name = key.removeprefix(NIDHOGG_PREFIX).replace(".", "/", 1)
        return Detail(f"it waits for {name}; no such DaemonSet selects the node", nodes)
    return Detail("what it waits for is not known", nodes)
