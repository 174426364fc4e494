"""The lines under a headline: counts by cause, and hints at what the author meant."""

from collections.abc import Iterator, Sequence
from functools import partial
from heapq import nsmallest

from webhook.checks.details.near_misses import (
    MOST_HINTED,
    LabelMiss,
    first_toleration_miss,
    label_miss,
)
from webhook.checks.sdk import Detail, JudgedPlacement
from webhook.checks.sdk.placed import JudgedPools
from webhook.common.grouping import group_by
from webhook.common.private_text import HIDDEN, private
from webhook.common.text import counted, named, some_of
from webhook.kube.labels import Requirement, shown_value
from webhook.kube.pod import PodSpec
from webhook.kube.taints import Taint
from webhook.kube.well_known import ARCH_LABEL, PLATFORM_LABELS
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes, nodes_of
from webhook.placement.controller import Placement
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Blockage
from webhook.placement.pools.wording import part_of
from webhook.placement.selection import NODE_NAME

MOST_CAUSES = 8


def by_cause(placed: JudgedPlacement, nodes: NodeSet, word: str) -> Iterator[Detail]:
    """Lines like `3 missed: untolerated taint ...`, then hints."""
    groups = placed.why_not_running(nodes)
    yield from counts(groups, word)
    yield from hints(placed.placement, groups[:MOST_CAUSES])


def counts(groups: Sequence[Cause], word: str) -> Iterator[Detail]:
    for group in groups[:MOST_CAUSES]:
        count = group.nodes.bit_count()
        yield Detail(message_of(group), group.nodes, kind="cause", count=count, outcome=word)
    if rest := groups[MOST_CAUSES:]:
        yield Detail.counting(nodes_of(rest), f"{word} for {counted(len(rest), 'other cause')}")


def message_of(cause: Cause) -> str:
    return private(cause.message, cause.public_message) if cause.public_message else cause.message


def blocked_details(blockage: Blockage) -> Iterator[Detail]:
    yield from counts(first_causes(blockage.causes, blockage.blocked), "blocked")
    for contest in filter(blockage.sure_losers, blockage.contests):
        nodes = without(contest.nodes, blockage.blocked)
        share = f"{blockage.sure_losers(contest)} of these {nodes.bit_count()}"
        least = "" if contest.will_run == contest.at_most else "at least "
        yield Detail(contest.message, nodes, kind="cause", outcome=f"{least}{share} blocked")


def pools_by_cause(pools: JudgedPools | None, among: NodeSet, word: str) -> Iterator[Detail]:
    if not (pools and among):
        return
    for group in pools.why_not_running(among)[:MOST_CAUSES]:
        names = pools.fleet.pools_of(group.nodes)
        by_part = group_by(names, partial(part_of, pools.fleet, cause=group))
        for part, names in list(by_part.items())[:MOST_CAUSES]:
            which = named("pool", names) + (part and f" ({part})")
            which = private(which, counted(len(names), "pool"))
            outcome = f"{which} {word}"
            yield Detail(message_of(group), kind="cause", outcome=outcome, pools=tuple(names))
        if isinstance(group.subject, Taint):
            yield from taint_hints(pools.placement.daemon_set.pod, group.subject)


def pool_names(pools: JudgedPools, among: NodeSet) -> str:
    names = pools.fleet.pools_of(among)
    return private(named("pool", names), counted(len(names), "pool"))


def waiting(placed: JudgedPlacement, nodes: NodeSet) -> Iterator[Detail]:
    """Of these covered nodes, those that get no pod today."""
    if held := without(nodes, placed.placement.desired):
        yield from counts(placed.why_not_running(held), "covered but waiting")


def hints(placement: Placement, groups: Sequence[Cause]) -> Iterator[Detail]:
    """Likely mistakes behind these causes."""
    pod, fleet = placement.daemon_set.pod, placement.fleet
    for group in groups:
        if isinstance(group.subject, Taint):
            yield from taint_hints(pod, group.subject)
        elif group.code == NODE_NAME and not fleet.named(pod.node_name):
            yield Detail(f"no node is called {pod.node_name}")
    if any(not isinstance(group.subject, Taint) for group in groups):
        for origin, requirement in label_requirements(pod):
            if requirement.operator in ("In", "Exists") and not fleet.satisfying(requirement):
                yield _unmatched(origin, requirement, fleet)


def taint_hints(pod: PodSpec, taint: Taint) -> Iterator[Detail]:
    if miss := first_toleration_miss(pod.tolerations[:MOST_HINTED], taint):
        yield Detail(f"near miss for {taint}: {miss}", kind="correction")
    elif taint.key == "CriticalAddonsOnly" and pod.priority_class_name.startswith("system-"):
        yield Detail(f"the priority class {pod.priority_class_name} tolerates nothing by itself")
    elif taint.key == ARCH_LABEL:
        yield Detail(f"tolerate {taint.key}={taint.value} only if the image is built for it")


def label_requirements(pod: PodSpec) -> list[tuple[str, Requirement]]:
    """The first few things that a template asks of labels, each with how its author wrote it."""
    written = [
        (
            f"nodeSelector {key}={shown_value(value)}",
            Requirement(key=key, operator="In", values=(value,)),
        )
        for key, value in list(pod.node_selector.items())[:MOST_HINTED]
    ]
    for term in (pod.required_terms or ())[:MOST_HINTED]:
        if len(written) < MOST_HINTED:
            sound = [
                requirement
                for requirement in term.match_expressions[:MOST_HINTED]
                if not requirement.flaw()
            ]
            written += [(f"node affinity {label}", label) for label in sound]
    return list(dict.fromkeys(written))[:MOST_HINTED]


def _unmatched(origin: str, requirement: Requirement, fleet: Fleet) -> Detail:
    miss = label_miss(requirement, fleet)
    if miss:
        return Detail(f"{origin} matches no node; {correction_of(miss)}", kind="correction")
    advice = "; none has that label"
    if values := fleet.label_values(requirement.key):
        few = some_of([shown_value(value) for value in nsmallest(5, values)], len(values), limit=5)
        advice = quoting_label(requirement.key, f"; the nodes have {few}", "")
    return Detail(f"{origin} matches no node{advice}")


def correction_of(miss: LabelMiss) -> str:
    if miss.quotes_values:
        return quoting_label(miss.meant.key, miss.advice, "it looks misspelt")
    return miss.advice


def quoting_label(key: str, text: str, instead: str = HIDDEN) -> str:
    """For a text that holds the nodes' values of this label. Only their platform is public."""
    return text if key in PLATFORM_LABELS else private(text, instead)
