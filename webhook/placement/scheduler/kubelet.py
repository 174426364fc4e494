"""Nodes that take no daemon pod although the scheduler binds one there."""

from collections import defaultdict
from collections.abc import Iterator

from webhook.placement.bitsets import NodeSet, set_of
from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.fleet import Fleet
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.priority import Priority


def kubelet_causes(placement: Placement, priority: Priority) -> Iterator[Cause]:
    fleet = placement.fleet
    if virtual := placement.conventions.virtual.select(fleet) & placement.covered:
        yield Cause(codes.VIRTUAL_NODE, "a virtual node runs no daemon pods", virtual)
    if priority.critical:
        return
    for pressure, pressed in fleet.status_memo.get("pressures", lambda: _pressures(fleet)):
        if nodes := pressed & placement.covered:
            message = f"under {pressure} the kubelet admits only pods of a system priority class"
            yield Cause(codes.NODE_PRESSURE, message, nodes)


def _pressures(fleet: Fleet) -> list[tuple[str, NodeSet]]:
    positions = defaultdict(list)
    for position, node in enumerate(fleet.nodes):
        for pressure in node.pressures:
            positions[pressure].append(position)
    return [(pressure, set_of(positions[pressure])) for pressure in sorted(positions)]
