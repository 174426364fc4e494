"""Remedies that several checks share: reaching more nodes, and tolerating less."""

from collections.abc import Callable, Iterator, Sequence

from webhook.checks.sdk import Context, JudgedPlacement, edits
from webhook.checks.shared.details import label_requirements
from webhook.checks.shared.near_misses import label_miss
from webhook.kube.pod import PodSpec
from webhook.kube.selectors import Selector
from webhook.kube.taints import NO_SCHEDULE, Taint
from webhook.kube.tolerations import Toleration, first_match
from webhook.kube.well_known import CONTROL_PLANE_KEYS
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.fleet import Fleet
from webhook.placement.queries import NodeQuery
from webhook.placement.selection import selected_nodes
from webhook.placement.taint_table import TaintedNodes, taint_table

# Some nodes, or some pools.
Target = tuple[JudgedPlacement, NodeSet]

_MOST_TO_PRUNE = 32
_NOT_READY = Taint(key="node.kubernetes.io/not-ready", effect=NO_SCHEDULE)


def reaching(
    pod: PodSpec, targets: Sequence[Target], *, spare: int = 0, despite_temporary: NodeSet = 0
) -> Iterator[PodSpec]:
    """The pod changed to run on the targets, but for `spare` nodes of the first.

    Corrects a sure typo before it adds tolerations. It never drops a selector that was meant.
    Temporary taints are tolerated only for the nodes in `despite_temporary`.
    """
    if any(without(nodes, placed.placement.selected) for placed, nodes in targets):
        pod = corrected(pod, targets[0][0].fleet)
    taints: list[Taint] = []
    for placed, nodes in targets:
        unchanged = pod is placed.placement.daemon_set.pod
        selected = placed.placement.selected if unchanged else selected_nodes(pod, placed.fleet)
        in_the_way = _taints_on(placed, nodes & selected, despite_temporary)
        if spare:
            spare -= without(nodes, selected).bit_count()
            in_the_way = _fewest(in_the_way, nodes & selected, spare)
        spare = despite_temporary = 0
        taints += [tainted.taint for tainted in in_the_way]
    yield from edits.tolerating(pod, taints)


def corrected(pod: PodSpec, fleet: Fleet) -> PodSpec:
    """The pod with every sure near miss in its selectors corrected."""
    for _, requirement in label_requirements(pod):
        miss = label_miss(requirement, fleet)
        if miss and miss.sure:
            pod = edits.replacing(pod, miss.written, miss.meant)
    return pod


def _taints_on(
    placed: JudgedPlacement, nodes: NodeSet, despite_temporary: NodeSet
) -> list[TaintedNodes]:
    """What keeps a pod off these nodes, or evicts it when its time is up; most nodes first."""
    placement = placed.placement
    found = [
        part
        for each in placement.untolerated
        for part in each.on(nodes & despite_temporary if each.temporary else nodes)
    ]
    table = taint_table(placed.fleet, placement.conventions)
    found += (tainted for tainted, _ in table.time_limited(placement.daemon_set.pod, nodes))
    return sorted(found, key=lambda each: -each.nodes.bit_count())


def _fewest(taints_in_use: list[TaintedNodes], nodes: NodeSet, spare: int) -> list[TaintedNodes]:
    """Leaves the rarest taints untolerated for as long as no more than `spare` nodes are lost."""
    needed, lost = taints_in_use[:-_MOST_TO_PRUNE], 0
    for tainted in reversed(taints_in_use[-_MOST_TO_PRUNE:]):
        if (lost | tainted.nodes & nodes).bit_count() <= spare:
            lost |= tainted.nodes & nodes
        else:
            needed.append(tainted)
    return needed


def without_tolerations(
    context: Context, unwanted: Sequence[Toleration], allowed: Callable[[Taint], bool]
) -> Iterator[PodSpec]:
    """The pod with tolerations replaced by the allowed taints that they let it past today."""
    pod = context.daemon_set.pod
    keyless = any(not item.key for item in unwanted)
    if keyless and context.why_no_nodes:
        # Without the nodes there is no telling which of them the pods would lose.
        return
    pod = edits.changed(pod, tolerations=tuple(t for t in pod.tolerations if t not in unwanted))
    needed = [
        part.taint
        for placed in context.placements
        for tainted in taint_table(placed.fleet, placed.placement.conventions).untolerated(pod)
        if not tainted.temporary
        for part in tainted.on(placed.covered & placed.real)
    ]
    left = first_match(pod.tolerations, _NOT_READY)
    # It may be a network plugin, without which a new node never becomes ready.
    if pod.host_network and first_match(unwanted, _NOT_READY) and not left:
        needed.append(_NOT_READY)
    needed = [taint for taint in needed if allowed(taint)]
    yield from edits.tolerating(pod, needed)
    if keyless:
        # With one pool's taint alone, an agent for every node would read as that pool's own.
        control_plane = Taint(key=CONTROL_PLANE_KEYS[0], effect=NO_SCHEDULE)
        yield from edits.tolerating(pod, [*needed, control_plane])


def confined(
    context: Context, pod: PodSpec, query: NodeQuery, outside: Sequence[Target]
) -> PodSpec:
    """The pod kept within a set, which it now leaves for the `outside` nodes."""
    for excluded in query.excluded:
        pod = edits.avoiding(pod, matched_selectors(excluded.selectors, outside))
    if not all(query.selectors):
        return pod
    selected = [(placed, selected_nodes(pod, placed.fleet)) for placed in context.placements]
    return edits.requiring(pod, matched_selectors(query.selectors, selected) or query.selectors)


def matched_selectors(selectors: Sequence[Selector], targets: Sequence[Target]) -> list[Selector]:
    """Of a node set's selectors, those that match some of the targets."""
    return [
        selector
        for selector in selectors
        if any(placed.fleet.matching(selector) & nodes for placed, nodes in targets)
    ]


def targets_of(context: Context, nodes: NodeSet, pools: NodeSet) -> list[Target]:
    return [(context.nodes, nodes), *([(context.pools, pools)] if context.pools and pools else [])]
