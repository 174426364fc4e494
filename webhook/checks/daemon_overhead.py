from collections.abc import Iterator
from functools import partial
from typing import Annotated

from pydantic import AfterValidator, Field

from webhook.checks.sdk import Check, Context, Detail, Finding, no_fix
from webhook.checks.sdk.parameters import Bound, LabelKey, NodeSetName, NonEmpty, WrittenBound
from webhook.common.errors import did_you_mean
from webhook.common.text import counted, some_of
from webhook.kube import kinds
from webhook.kube.quantity import format_quantity
from webhook.kube.requests import CPU, MEMORY, PODS
from webhook.placement.bitsets import NodeSet, lowest_positions, without
from webhook.placement.daemon_requests import Totals, requests_around, sure_beside, with_pod
from webhook.placement.membership import leaving_nodes
from webhook.placement.notes import Note
from webhook.placement.scheduler.admission import admit
from webhook.placement.scheduler.caveats import NOT_EVALUATED

_STANDARD = (CPU, MEMORY, PODS, "ephemeral-storage")


def _percentage(bound: Bound) -> Bound:
    if not bound.is_percentage:
        raise ValueError(f"expected a percentage such as 30%, found {bound}")
    return bound


def _resource(name: str) -> str:
    if not (name in _STANDARD or "/" in name or name.startswith("hugepages-")):
        raise ValueError(f"{name!r} is not a resource{did_you_mean(name, _STANDARD)}")
    return name


class DaemonOverhead(Check):
    """The DaemonSets of a node must together leave room for other work.

    A finding's code is the resource. An update is worse only if it asks for more, or reaches more
    such nodes. Pools, and virtual or leaving nodes, do not count.

    Example:
        rule: {max: 50%}
        nodes:
          small-1: {allocatable: {memory: 2Gi}}
          large-1: {allocatable: {memory: 64Gi}}
        others:
          shipper:
            containers: [{resources: {requests: {memory: 800Mi}}}]
        fires:
          containers: [{resources: {requests: {memory: 500Mi}}}]
        passes:
          containers: [{resources: {requests: {memory: 200Mi}}}]
    """

    nodes: NodeSetName = "all"
    max: Annotated[WrittenBound, AfterValidator(_percentage)] = Field(
        Bound("100%", 100, 100), description="A percentage of each node's allocatable."
    )
    resources: Annotated[tuple[Annotated[LabelKey, AfterValidator(_resource)], ...], NonEmpty] = (
        Field((CPU, MEMORY, PODS), description="The resources that are summed.")
    )

    def findings(self, context: Context) -> Iterator[Finding]:
        placed, daemon_set = context.nodes, context.daemon_set
        among = placed.covered & placed.real & placed.in_set(self.nodes)
        if not (among := without(among, leaving_nodes(placed.fleet))):
            return
        requests = with_pod(admit(placed.placement))
        everyone = requests_around(placed.placement)
        share = self.max.numerator, self.max.denominator or 1
        for resource in dict.fromkeys(self.resources):
            amount = requests.get(resource, 0)
            if not (amount and everyone.over(resource, amount, daemon_set.key, share) & among):
                continue
            totals = sure_beside(placed.placement)
            if nodes := totals.over(resource, amount, daemon_set.key, share) & among:
                yield Finding(
                    resource,
                    f"{daemon_set} and the other DaemonSets ask for more than {self.max} of "
                    f"allocatable {resource} on {counted(nodes.bit_count(), 'node')}",
                    nodes=nodes,
                    amount=amount,
                    details=partial(_details, context, totals, resource, amount, nodes),
                    remedies=no_fix("lower some requests, or keep some DaemonSets off these nodes"),
                    yields_to_fixes=True,
                )
        if (missing := context.cluster.why_missing(kinds.DAEMON_SET)) and (reason := missing.error):
            headline = f"{daemon_set} was checked only in part; the other DaemonSets: {reason}"
            yield Finding("unreadable-daemonsets", headline, unchecked=True)

    def caveats(self, context: Context) -> Iterator[Note]:
        if context.why_no_nodes:
            return
        if missing := context.cluster.why_missing(kinds.DAEMON_SET):
            message = "not evaluated: what the other DaemonSets ask for; daemonsets were not read"
            yield Note(NOT_EVALUATED, message, missing=missing)
        placed = context.nodes
        among = placed.covered & placed.real & placed.in_set(self.nodes)
        if unsized := without(among, placed.fleet.allocatable(PODS).ranked):
            where = counted(unsized.bit_count(), "node")
            yield Note("no-allocatable", f"not evaluated: overhead on {where} of unknown size")


def _details(
    context: Context, totals: Totals, resource: str, amount: int, nodes: NodeSet
) -> Iterator[Detail]:
    fleet, own = context.nodes.fleet, context.daemon_set
    [position] = lowest_positions(fleet.allocatable(resource).least_among(nodes), 1)
    size = fleet.nodes[position].allocatable[resource]
    asked = totals.asked(resource, position, own.key) + amount
    # Rounded up, so that it never reads as within the bound.
    percent = -(-1000 * asked // size) / 10
    numbers = f"{format_quantity(asked)} of {format_quantity(size)} ({percent:g}%)"
    subject = "on the smallest of those nodes, they" if nodes.bit_count() > 1 else "they"
    yield Detail(f"{subject} ask for {numbers}", 1 << position)
    if amount > size:
        yield Detail(f"{own} alone asks for more than that node has, so its pod cannot start there")
    elif resource != PODS:
        there = totals.largest_first(resource, position)
        sizes = [
            (other.requests[resource], str(other)) for other in there[:4] if other.key != own.key
        ]
        sizes = sorted([*sizes, (amount, str(own))], key=lambda pair: -pair[0])
        count = totals.asked(PODS, position, own.key) // 1000 + 1
        largest = [f"{name} {format_quantity(request)}" for request, name in sizes[:3]]
        yield Detail(f"the largest: {some_of(largest, count)}")
