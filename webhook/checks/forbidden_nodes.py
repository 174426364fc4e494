from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from webhook.checks.details.causes import pool_names
from webhook.checks.findings.pools import pools_where
from webhook.checks.remedies.nodes import (
    confined,
    loosened,
    matched_selectors,
    reaching,
    targets_of,
)
from webhook.checks.sdk import Check, Context, Detail, Finding, JudgedPlacement, NoFixError, edits
from webhook.checks.sdk.parameters import NodeSetName
from webhook.common.private_text import private
from webhook.common.text import counted
from webhook.kube.labels import selector_text
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.queries import NodeQuery
from webhook.placement.selection import selected_nodes


class ForbiddenNodes(Check):
    """The pods must keep off a set of nodes.

    A node counts even if the pod could not start there.

    Example:
        rule: {nodes: virtual}
        nodes:
          web-1: {}
          fargate-1:
            labels: {eks.amazonaws.com/compute-type: fargate}
            taints: ["eks.amazonaws.com/compute-type=fargate:NoSchedule"]
        fires:
          tolerations: [{operator: Exists}]
        passes: {}
    """

    is_boundary: ClassVar[bool] = True

    nodes: NodeSetName

    def findings(self, context: Context) -> Iterator[Finding]:
        query = context.settings.node_sets[self.nodes]
        return trespasses(context, query, f"in the forbidden set {query}", inside=True)

    def unwanted_nodes(self, context: Context) -> NodeSet:
        return context.nodes.in_set(self.nodes)


def trespasses(
    context: Context, query: NodeQuery, where: str, *, inside: bool
) -> Iterator[Finding]:
    """A finding if any covered node or pool is inside the set, or outside it, as `where` says."""
    unwanted = partial(_unwanted, query, inside)
    nodes = context.nodes.covered & unwanted(context.nodes)
    pools, unchecked = pools_where(context, lambda placed: placed.covered & unwanted(placed))
    yield from unchecked
    if not (nodes or pools):
        return
    places = [counted(nodes.bit_count(), "node")] if nodes else []
    if context.pools and pools:
        places.append(pool_names(context.pools, pools))
    yield Finding(
        "trespass",
        f"{context.daemon_set} would run on {' and '.join(places)} {where}",
        nodes=nodes,
        pools=pools,
        details=partial(_details, context, nodes, inside),
        remedies=partial(_keeping_out if inside else _keeping_in, context, query, nodes, pools),
        unwanted=unwanted,
        wanted=None if inside else partial(_behind_taints, query),
    )


def _unwanted(query: NodeQuery, inside: bool, placed: JudgedPlacement) -> NodeSet:
    members = query.select(placed.fleet) & placed.placement.judged
    return members if inside else without(placed.fleet.everyone, members)


def _behind_taints(query: NodeQuery, placed: JudgedPlacement) -> NodeSet:
    """The set's nodes, if the pods can keep to it only by tolerating a taint."""
    members = query.select(placed.fleet) & placed.real
    return 0 if without(members, placed.closed_to(())) else members


def _details(context: Context, nodes: NodeSet, inside: bool) -> Iterator[Detail]:
    if not nodes:
        return
    pod = context.daemon_set.pod
    yield Detail.counting(nodes, "covered")
    if inside or pod.node_selector or pod.required_terms:
        return
    if pod.node_affinity:
        yield Detail("preferred affinity means nothing to a DaemonSet: only required terms select")
    elif pod.tolerations:
        yield Detail("a toleration lets pods onto tainted nodes; it does not keep them to those")


def _keeping_in(
    context: Context, query: NodeQuery, nodes: NodeSet, pools: NodeSet
) -> Iterator[PodSpec]:
    pod, placements = context.daemon_set.pod, context.placements
    members = [(placed, query.select(placed.fleet) & placed.real) for placed in placements]
    outside = targets_of(context, nodes, pools)
    if not any(placed.placement.selected & within for placed, within in members):
        # It selects the wrong nodes altogether, so its selector has to give.
        pod = loosened(
            pod,
            lambda label: (
                not any(placed.fleet.satisfying(label) & within for placed, within in members)
            ),
        )
        outside = [(placed, _unwanted(query, False, placed)) for placed in placements]
    if not query.selectors:
        raise NoFixError("ask the platform team to label its namespace")
    if not any(within for _, within in members):
        wanted = " or ".join(map(selector_text, query.selectors)) if all(query.selectors) else ""
        empty = f"the set {query} has no node today"
        advice = f"no node matches {wanted} today; if that pool is empty for now, select it anyway"
        raise NoFixError(private(advice, empty) if wanted else empty)
    yield (pod := confined(context, pod, query, outside))
    # If that leaves it nowhere, taints keep it off the nodes that it is meant for.
    if not any(placed.covered & within for placed, within in members):
        targets = [
            (placed, within & selected_nodes(pod, placed.fleet)) for placed, within in members
        ]
        yield from reaching(pod, targets)


def _keeping_out(
    context: Context, query: NodeQuery, nodes: NodeSet, pools: NodeSet
) -> Iterator[PodSpec]:
    pod = context.daemon_set.pod
    if all(query.selectors):
        targets = targets_of(context, nodes, pools)
        yield edits.avoiding(pod, matched_selectors(query.selectors, targets))
    elif query.excluded:
        everything = [(placed, placed.covered) for placed in context.placements]
        allowed = [selector for excluded in query.excluded for selector in excluded.selectors]
        yield edits.requiring(pod, matched_selectors(allowed, everything) or allowed)
