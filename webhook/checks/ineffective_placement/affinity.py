"""Pitfalls of nodeSelector and node affinity."""

from collections.abc import Iterator, Sequence
from itertools import permutations, product, starmap

from webhook.checks.details.causes import correction_of, label_requirements
from webhook.checks.details.near_misses import MOST_HINTED, label_miss
from webhook.checks.sdk import POD_SPEC, Context, Detail, Finding, edits
from webhook.common.text import some_of
from webhook.kube.affinity import PREFERRED_KEY, REQUIRED_KEY, NodeSelectorTerm
from webhook.kube.labels import Requirement, shown_value
from webhook.kube.well_known import DEPRECATED_LABELS, PLATFORM_LABELS
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.selection import matching_term, selected_nodes

NODE_AFFINITY = (*POD_SPEC, "affinity", "nodeAffinity")
TERMS = (*NODE_AFFINITY, REQUIRED_KEY, "nodeSelectorTerms")


def preferred_affinity(context: Context) -> Iterator[Finding]:
    affinity = context.daemon_set.pod.node_affinity
    if affinity and affinity.preferred_during_scheduling_ignored_during_execution:
        advice = "each pod is made for one node; to choose nodes, make the terms required"
        yield Finding(
            "preferred-affinity",
            f"{context.daemon_set} has preferred node affinity, which does nothing in a DaemonSet",
            details=lambda: [Detail(advice, kind="advice")],
            path=(*NODE_AFFINITY, PREFERRED_KEY),
        )


def empty_term(context: Context) -> Iterator[Finding]:
    pod = context.daemon_set.pod
    terms = pod.required_terms or ()
    empty = [position for position, term in enumerate(terms) if not term.requirements]
    if empty:
        yield Finding(
            "empty-term",
            f"{context.daemon_set} has an empty node affinity term, which matches no node, not all",
            remedies=lambda: [edits.with_terms(pod, [term for term in terms if term.requirements])],
            path=(*TERMS, empty[0]),
        )


def void_term(context: Context) -> Iterator[Finding]:
    terms = context.daemon_set.pod.required_terms or ()
    void = {
        position: reason
        for position, term in enumerate(terms)
        if (reason := term.flaw() or _contradiction(term))
    }
    if void:
        first = min(void)
        yield Finding(
            "void-term",
            f"{context.daemon_set} has a node affinity term that no node can ever match",
            items=frozenset(void.values()),
            details=lambda: [Detail(f"term {first + 1}: {void[first]}")],
            path=(*TERMS, first),
        )


def _contradiction(term: NodeSelectorTerm) -> str | None:
    expressions = term.match_expressions[:MOST_HINTED]
    if len({requirement.key for requirement in expressions}) == len(expressions):
        return None
    for one, other in permutations(expressions, 2):
        if one.key == other.key and _exclude_each_other(one, other):
            return f"{one} and {other} must both hold; for either, write a term each"
    return None


def _exclude_each_other(one: Requirement, other: Requirement) -> bool:
    if one.operator == "In":
        values = one.values
        return len(values) <= MOST_HINTED and not any(other.matches({one.key: v}) for v in values)
    if one.operator == "Gt" and other.operator == "Lt":
        return int(one.values[0]) + 1 >= int(other.values[0])
    return one.operator == "DoesNotExist" and other.operator in ("Exists", "Gt", "Lt")


def pointless_term(context: Context) -> Iterator[Finding]:
    pod = context.daemon_set.pod
    terms = pod.required_terms or ()
    if not 1 < len(terms) <= MOST_HINTED or context.why_no_nodes:
        return
    matches = [
        matching_term(term, context.nodes.fleet) & context.nodes.placement.judged for term in terms
    ]
    for wide, narrow in permutations(range(len(terms)), 2):
        let_in = without(matches[wide], matches[narrow])
        if let_in and _undoes(terms[wide], terms[narrow], matches[wide], matches[narrow]):
            yield _pointless(context, terms, wide, narrow, let_in)
            return


def _undoes(
    wide: NodeSelectorTerm, narrow: NodeSelectorTerm, wide_nodes: NodeSet, narrow_nodes: NodeSet
) -> bool:
    """Whether the two look meant to hold together. One that merely matches more today does not."""
    if not narrow.requirements or len(wide.requirements) + len(narrow.requirements) > MOST_HINTED:
        return False
    if all(requirement in narrow.requirements for requirement in wide.requirements):
        return True
    only_excludes = all(
        requirement.only_excludes or requirement.key in PLATFORM_LABELS
        for requirement in wide.requirements
    )
    restated = any(starmap(_restates, product(wide.requirements, narrow.requirements)))
    return only_excludes and not restated and bool(wide_nodes & narrow_nodes)


def _restates(one: Requirement, other: Requirement) -> bool:
    """Whether both choose by one label. Two NotIn do not: each lets in what the other excludes."""
    if one.operator == other.operator == "NotIn" and one.key == other.key:
        return one.values == other.values
    return DEPRECATED_LABELS.get(one.key, one.key) == DEPRECATED_LABELS.get(other.key, other.key)


def _pointless(
    context: Context, terms: Sequence[NodeSelectorTerm], wide: int, narrow: int, let_in: NodeSet
) -> Finding:
    return Finding(
        "pointless-term",
        f"{context.daemon_set} has node affinity terms that are ORed, not ANDed: "
        f"term {wide + 1} lets in nodes that term {narrow + 1} keeps out",
        nodes=let_in,
        items=frozenset([str(terms[wide])]),
        details=lambda: [
            Detail.counting(let_in, f"match {terms[wide]} without {terms[narrow]}"),
            Detail("to demand both, put them in one term", kind="advice"),
        ],
        path=(*TERMS, wide),
    )


def near_miss_selector(context: Context) -> Iterator[Finding]:
    if context.why_no_nodes:
        return
    pod, fleet = context.daemon_set.pod, context.nodes.fleet
    lines, corrected = {}, pod
    for origin, requirement in label_requirements(pod):
        miss = label_miss(requirement, fleet)
        # What a pool has is no mistake, though no node has it today.
        if not (miss and miss.sure) or (context.pools and _known(requirement, context)):
            continue
        candidate = edits.replacing(pod, miss.written, miss.meant)
        # Manifests often list an old label beside the new one, on purpose.
        if selected_nodes(candidate, fleet) != selected_nodes(pod, fleet):
            lines[requirement] = Detail(f"{origin}: {correction_of(miss)}", kind="correction")
            corrected = edits.replacing(corrected, miss.written, miss.meant)
    if lines:
        words = [
            f"{requirement.key}={','.join(map(shown_value, requirement.values[:3]))}"
            if requirement.values
            else requirement.key
            for requirement in lines
        ]
        in_selector = next(iter(lines)).key in pod.node_selector
        yield Finding(
            "near-miss-selector",
            f"{context.daemon_set} selects by {some_of(words)}, which the nodes spell another way",
            items=frozenset(words),
            details=lines.values,
            remedies=lambda: [corrected],
            path=(*POD_SPEC, "nodeSelector", next(iter(lines)).key) if in_selector else TERMS,
        )


def _known(requirement: Requirement, context: Context) -> bool:
    fleets = [placed.fleet for placed in context.placements]
    if requirement.operator not in ("In", "NotIn"):
        return any(fleet.with_key(requirement.key) for fleet in fleets)
    values = requirement.values[:MOST_HINTED]
    return all(any(fleet.with_label(requirement.key, v) for fleet in fleets) for v in values)
