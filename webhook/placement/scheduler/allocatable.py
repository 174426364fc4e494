"""Requests that a node could not meet even if it were empty."""

from bisect import bisect_left
from functools import partial

from webhook.kube.node import Node
from webhook.kube.quantity import format_quantity
from webhook.kube.requests import CPU, Amounts
from webhook.placement.bitsets import NodeSet
from webhook.placement.causes import Cause
from webhook.placement.fleet import Fleet
from webhook.placement.scheduler import codes


def allocatable_causes(
    requests: Amounts, fleet: Fleet, nodes: NodeSet, note: str = ""
) -> list[Cause]:
    """A node that reports no allocatable at all is not judged."""
    causes = []
    for resource, amount in requests.items():
        ranking = fleet.allocatable(resource)
        # The scheduler rounds a node's share of a unit up, as it does a pod's.
        enough = amount if resource == CPU else amount - 999
        sizes = bisect_left(ranking.values, enough)
        if sizes and (small := ranking.below(enough) & nodes):
            largest = ranking.values[sizes - 1]
            bound = "at most " if sizes > 1 and small & ranking.below(largest) else ""
            need = needs(resource, amount) + note
            message = f"{need}, {bound}{format_quantity(largest)} allocatable"
            detail = partial(_with_allocatable, need, resource)
            causes.append(Cause(codes.EXCEEDS_ALLOCATABLE, message, small, None, detail))
    return causes


def needs(resource: str, amount: int) -> str:
    return f"needs {format_quantity(amount)} {'CPU' if resource == CPU else resource}"


def _with_allocatable(need: str, resource: str, node: Node) -> str:
    return f"{need}, {format_quantity(node.allocatable.get(resource, 0))} allocatable"
