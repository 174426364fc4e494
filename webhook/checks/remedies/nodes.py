"""Remedies that several checks share: reaching more nodes, and keeping to fewer."""

from collections.abc import Callable, Iterator, Sequence

from webhook.checks.details.causes import label_requirements
from webhook.checks.details.near_misses import MOST_HINTED, is_misspelling, label_miss
from webhook.checks.remedies.platforms import on_own_system, other_system
from webhook.checks.sdk import Context, JudgedPlacement, edits
from webhook.kube.labels import Requirement, Selector
from webhook.kube.pod import PodSpec
from webhook.kube.taints import Taint
from webhook.kube.tolerations import Toleration, added_to
from webhook.kube.well_known import PLATFORM_LABELS
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.fleet import Fleet
from webhook.placement.membership import leaving_nodes
from webhook.placement.queries import NodeQuery
from webhook.placement.selection import selected_nodes
from webhook.placement.taint_table import TaintedNodes

# Some nodes, or some pools.
Target = tuple[JudgedPlacement, NodeSet]

_MOST_TO_PRUNE = 32


def reaching(
    pod: PodSpec, targets: Sequence[Target], *, spare: int = 0, despite_temporary: NodeSet = 0
) -> Iterator[PodSpec]:
    """The pod changed to run on the targets, but for `spare` nodes of the first.

    Corrects a sure typo before it adds tolerations. It never drops a selector that was meant.
    Temporary taints are tolerated only for the nodes in `despite_temporary`. No taint is
    tolerated that would put the image on another operating system, or that marks a leaving node.
    """
    if any(without(nodes, placed.placement.selected) for placed, nodes in targets):
        pod = corrected(pod, targets[0][0].fleet)
    taints: list[Taint] = []
    for placed, nodes in targets:
        unchanged = pod is placed.placement.daemon_set.pod
        selected = placed.placement.selected if unchanged else selected_nodes(pod, placed.fleet)
        selected = without(selected, other_system(pod, placed.fleet))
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
    if despite_temporary:
        despite_temporary = without(despite_temporary, leaving_nodes(placed.fleet))
    awaiting_it = {cause.subject for cause in placed.deadlocks}
    found = [
        part
        for tainted in placement.untolerated
        for part in tainted.on(
            nodes & despite_temporary
            if tainted.temporary and tainted.taint not in awaiting_it
            else nodes
        )
    ]
    table = placed.placement.taints
    found += (tainted for tainted, _ in table.time_limited(placement.daemon_set.pod, nodes))
    return sorted(found, key=lambda tainted: -tainted.nodes.bit_count())


def _fewest(taints_in_use: list[TaintedNodes], nodes: NodeSet, spare: int) -> list[TaintedNodes]:
    """Leaves the rarest taints untolerated for as long as no more than `spare` nodes are lost."""
    needed, lost = taints_in_use[:-_MOST_TO_PRUNE], 0
    for tainted in reversed(taints_in_use[-_MOST_TO_PRUNE:]):
        if (lost | tainted.nodes & nodes).bit_count() <= spare:
            lost |= tainted.nodes & nodes
        else:
            needed.append(tainted)
    return needed


def tolerating_less(context: Context, unwanted: Sequence[Toleration]) -> PodSpec:
    """The search for a fix then names the taints that the pods still need to get past."""
    pod = edits.not_tolerating(context.daemon_set.pod, unwanted)
    return on_own_system(context, pod) if any(not item.key for item in unwanted) else pod


def superfluous_tolerations(written: PodSpec, fixed: Sequence[Context]) -> set[Toleration]:
    """In a fixed pod spec: misspelt ones beside the right one, and new ones that open no node."""
    placements = [placed for context in fixed for placed in context.placements]

    def is_idle(toleration: Toleration) -> bool:
        return not any(placed.fleet.with_taint(toleration.pattern) for placed in placements)

    conventions = fixed[0].settings.conventions
    superfluous: set[Toleration] = set()
    for added in added_to(written.tolerations, fixed[0].daemon_set.pod.tolerations):
        for item in written.tolerations[:MOST_HINTED]:
            if item.key and is_misspelling(item, added) and is_idle(item):
                superfluous.add(item)
        # One remedy may have added it for nodes that a later one stopped selecting.
        taint = added.pattern
        opens_nodes = any(on.fleet.with_taint(taint) & on.placement.selected for on in placements)
        if not (opens_nodes or added.key in conventions.temporary_taints or is_idle(added)):
            superfluous.add(added)
    return superfluous


def is_choosy(pod: PodSpec) -> bool:
    """Whether the template asks anything of a node beyond its platform."""
    keys = [*pod.node_selector]
    for term in pod.required_terms or ():
        keys += [label.key for label in term.requirements if not label.only_excludes]
    return any(key not in PLATFORM_LABELS for key in keys)


def loosened(pod: PodSpec, is_in_the_way: Callable[[Requirement], bool]) -> PodSpec:
    """Without those requirements, but for its platform: the image needs that."""
    for _, requirement in label_requirements(pod):
        if requirement.key not in PLATFORM_LABELS and is_in_the_way(requirement):
            pod = edits.replacing(pod, requirement, None)
    return pod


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
