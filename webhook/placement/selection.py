"""Which nodes a template's nodeName, nodeSelector and required affinity let through.

OpenShift's controller also skips nodes that the namespace's node selector rejects.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from webhook.common import deadline
from webhook.common.memo import memoized
from webhook.common.text import some_of
from webhook.kube.affinity import NODE_NAME_FIELD, NodeSelectorTerm
from webhook.kube.labels import Requirement, parse_selector, shown_value
from webhook.kube.node import Node
from webhook.kube.objects import Namespace
from webhook.kube.pod import PodSpec
from webhook.kube.well_known import OPENSHIFT_LABEL
from webhook.placement.bitsets import NodeSet, union, without
from webhook.placement.causes import Cause
from webhook.placement.cluster import Cluster
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet

NODE_NAME = "node-name"
NODE_SELECTOR = "node-selector"
NODE_AFFINITY = "node-affinity"

NAMESPACE_SELECTOR = "namespace-selector"


def selected_nodes(pod: PodSpec, fleet: Fleet) -> NodeSet:
    nodes = fleet.with_labels(pod.node_selector)
    if pod.node_name:
        nodes &= fleet.named(pod.node_name)
    terms = pod.required_terms
    return nodes if terms is None else nodes & _matching_any(terms, fleet)


def _matching_any(terms: Sequence[NodeSelectorTerm], fleet: Fleet) -> NodeSet:
    return union(matching_term(term, fleet) for term in terms)


def matching_term(term: NodeSelectorTerm, fleet: Fleet) -> NodeSet:
    deadline.check()
    if _why_void(term):
        return 0
    nodes = fleet.matching(term.match_expressions)
    for requirement in term.match_fields:
        nodes &= _matching_field(requirement, fleet)
    return nodes


def _matching_field(requirement: Requirement, fleet: Fleet) -> NodeSet:
    deadline.check()
    value = requirement.values[0]
    if requirement.key == NODE_NAME_FIELD:
        equal = fleet.named(value)
    else:
        # Every other field reads as empty.
        equal = 0 if value else fleet.everyone
    return equal if requirement.operator == "In" else without(fleet.everyone, equal)


def selection_causes(pod: PodSpec, fleet: Fleet) -> Iterator[Cause]:
    """Every reason why a node is not among `selected_nodes`."""
    if pod.node_name:
        others = without(fleet.everyone, fleet.named(pod.node_name))
        yield Cause(NODE_NAME, f"nodeName is {pod.node_name}", others)
    for key, value in pod.node_selector.items():
        if failing := without(fleet.everyone, fleet.with_label(key, value)):
            requirement = Requirement(key=key, operator="In", values=(value,))
            message = f"nodeSelector {key}={shown_value(value)} does not match"
            yield _label_cause(NODE_SELECTOR, message, failing, requirement)
    terms = pod.required_terms
    if terms is not None and len(terms) == 1:
        yield from _term_causes(terms[0], fleet)
    elif terms is not None:
        failing = without(fleet.everyone, _matching_any(terms, fleet))
        message = f"none of the {len(terms)} node affinity terms matches"
        yield Cause(NODE_AFFINITY, message, failing, None, partial(_why_no_term, message, terms))


def _term_causes(term: NodeSelectorTerm, fleet: Fleet) -> Iterator[Cause]:
    if void := _why_void(term):
        yield Cause(NODE_AFFINITY, f"the node affinity term {void}", fleet.everyone)
        return
    for requirement in term.match_expressions:
        if failing := without(fleet.everyone, fleet.satisfying(requirement)):
            message = f"node affinity {requirement} does not match"
            yield _label_cause(NODE_AFFINITY, message, failing, requirement)
    for requirement in term.match_fields:
        failing = without(fleet.everyone, _matching_field(requirement, fleet))
        yield Cause(NODE_AFFINITY, f"node affinity {requirement} does not match", failing)


def _label_cause(code: str, message: str, nodes: NodeSet, requirement: Requirement) -> Cause:
    def detail(node: Node) -> str:
        value = node.labels.get(requirement.key)
        return f"{message}: the node has {'no such label' if value is None else shown_value(value)}"

    return Cause(code, message, nodes, requirement, detail)


def _why_void(term: NodeSelectorTerm) -> str | None:
    if not term.requirements:
        return "is empty, and so matches no node"
    flaw = term.flaw()
    return flaw and f"is void ({flaw})"


def _why_no_term(message: str, terms: Sequence[NodeSelectorTerm], node: Node) -> str:
    deadline.check()
    reasons = [
        f"term {number} {_why_void(term) or f'needs {_first_unmet(term, node)}'}"
        for number, term in enumerate(terms[:5], start=1)
    ]
    return f"{message}: {some_of(reasons, len(terms), limit=5)}"


def _first_unmet(term: NodeSelectorTerm, node: Node) -> Requirement:
    for requirement in term.match_expressions:
        if not requirement.matches(node.labels):
            return requirement
    return next(
        field
        for field in term.match_fields
        if not field.matches({field.key: node.name if field.key == NODE_NAME_FIELD else ""})
    )


def is_openshift(fleet: Fleet, cluster: Cluster, conventions: Conventions) -> bool:
    """`auto` asks the nodes: a namespace's owner can write its annotations on any cluster."""
    if conventions.namespace_selectors != "auto":
        return conventions.namespace_selectors == "OpenShift"
    # `fleet` may be a policy's pools, which seldom list the label. They count only without nodes.
    return OPENSHIFT_LABEL in (cluster.fleet or fleet).label_keys()


def openshift_cause(
    namespace: str, fleet: Fleet, cluster: Cluster, conventions: Conventions
) -> Cause | None:
    if not is_openshift(fleet, cluster, conventions):
        return None
    text = _selector_in_force(cluster.namespaces.get(namespace), conventions)
    return _rejected_by(fleet, text) if text else None


def _selector_in_force(namespace: Namespace | None, conventions: Conventions) -> str:
    own = (namespace.node_selector, namespace.openshift_node_selector) if namespace else ()
    return next((text for text in own if text is not None), conventions.default_node_selector)


@memoized
def _rejected_by(fleet: Fleet, text: str) -> Cause | None:
    try:
        selector = parse_selector(text)
    except ValueError:
        # OpenShift ignores a selector that it cannot parse.
        return None
    failing = without(fleet.everyone, fleet.matching(selector))
    message = f"the namespace's node selector {text} does not match"
    return Cause(NAMESPACE_SELECTOR, message, failing)
