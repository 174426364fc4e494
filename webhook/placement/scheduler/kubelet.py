"""Nodes that take no daemon pod although the scheduler binds one there."""

from collections.abc import Iterator

from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.priority import Priority


def kubelet_causes(placement: Placement, priority: Priority) -> Iterator[Cause]:
    fleet = placement.fleet
    if virtual := placement.conventions.virtual.select(fleet) & placement.covered:
        yield Cause(codes.VIRTUAL_NODE, "a virtual node runs no daemon pods", virtual)
    if priority.critical:
        return
    index = fleet.status_memo.get("pressures", lambda: fleet.indexed(lambda node: node.pressures))
    for pressure, pressed in sorted(index.items()):
        if nodes := pressed & placement.covered:
            message = f"under {pressure} the kubelet admits only pods of a system priority class"
            yield Cause(codes.NODE_PRESSURE, message, nodes)
