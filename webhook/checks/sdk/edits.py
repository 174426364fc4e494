"""Small changes to a pod spec, from which checks build their remedies."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from webhook.common.text import some_of
from webhook.kube.affinity import Affinity, NodeAffinity, NodeSelector, NodeSelectorTerm
from webhook.kube.labels import Requirement, Selector
from webhook.kube.pod import PodSpec
from webhook.kube.taints import NO_EXECUTE, Taint, TaintPattern
from webhook.kube.tolerations import Toleration, added_to, first_match
from webhook.kube.well_known import TAINTS_OF_VARYING_VALUE
from webhook.placement.startup_taints import AWAITED
from webhook.placement.taint_values import ANY_VALUE

# The fields whose changes report/fixes.py can write as YAML and as a patch.
_FIXABLE = frozenset(("affinity", "node_selector", "priority_class_name", "tolerations"))
# Past this many values of one key, a fix tolerates the key instead of listing them.
_MOST_VALUES = 4
_OPPOSITES = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}


def changed(pod: PodSpec, **fields: Any) -> PodSpec:
    if not fields.keys() <= _FIXABLE:
        raise TypeError(f"a fix can only change {', '.join(sorted(_FIXABLE))}")
    return pod.model_copy(update=fields)


def describe(before: PodSpec, after: PodSpec) -> str:
    """As in `tolerating gpu:NoSchedule`. It names no label's value, which may be private."""
    changes = []
    if removed := [str(item) for item in added_to(after.tolerations, before.tolerations)]:
        changes.append(f"removing the toleration {some_of(removed)}")
    if added := [str(item.pattern) for item in added_to(before.tolerations, after.tolerations)]:
        changes.append(f"tolerating {some_of(added)}")
    if labels := before.node_selector.items() ^ after.node_selector.items():
        verb = "changing" if before.node_selector.keys() & dict(labels) else "setting"
        changes.append(f"{verb} {some_of(sorted(dict(labels)))} in its nodeSelector")
    if before.required_terms != after.required_terms:
        changes.append("changing its node affinity")
    if before.priority_class_name != after.priority_class_name:
        changes.append(f"the priority class {after.priority_class_name}")
    return " and ".join(changes) or "the change"


def not_tolerating(pod: PodSpec, unwanted: Iterable[Toleration]) -> PodSpec:
    removed = set(unwanted)
    return changed(pod, tolerations=tuple(item for item in pod.tolerations if item not in removed))


def tolerating(pod: PodSpec, taints: Sequence[Taint]) -> Iterator[PodSpec]:
    """The pod tolerating these for good: first as people write it, then value by value."""
    values: dict[str, set[str]] = {}
    for taint in taints:
        values.setdefault(taint.key, set()).add(taint.value)
    any_value = {
        key
        for key, of_key in values.items()
        if key in TAINTS_OF_VARYING_VALUE
        or key in AWAITED
        or of_key == {""}
        or len(of_key) > _MOST_VALUES
    }
    too_many = {key for key, of_key in values.items() if ANY_VALUE in of_key}
    yield _tolerating(pod, taints, any_value | too_many)
    if any_value - too_many:
        yield _tolerating(pod, taints, too_many)


def _tolerating(pod: PodSpec, taints: Sequence[Taint], any_value: set[str]) -> PodSpec:
    tolerations = list(pod.tolerations)
    shapes = {
        (taint.key, None if taint.key in any_value else taint.value, taint.effect): taint
        for taint in taints
    }
    for (key, value, effect), taint in shapes.items():
        new = toleration_of(key, value, effect)
        limited = _limited_match(pod, taint) if effect == NO_EXECUTE else None
        if limited is None or limited not in tolerations:
            tolerations.append(new)
        elif limited.key:
            tolerations[tolerations.index(limited)] = limited.unlimited()
        else:
            # Eviction goes by the first toleration that matches.
            tolerations.insert(tolerations.index(limited), new)
    return changed(pod, tolerations=tuple(tolerations))


def tolerating_any(pod: PodSpec, taints: Sequence[TaintPattern]) -> PodSpec:
    """The pod tolerating these keys, whatever their values."""
    added = (toleration_of(taint.key, None, taint.effect) for taint in taints)
    return changed(pod, tolerations=(*pod.tolerations, *added))


def toleration_of(key: str, value: str | None, effect: str | None) -> Toleration:
    """None stands for any value, or any effect."""
    operator = "Exists" if value is None else "Equal"
    return Toleration(key=key, operator=operator, value=value or "", effect=effect or "")


def _limited_match(pod: PodSpec, taint: Taint) -> Toleration | None:
    first = first_match(pod.tolerations, taint)
    return first if first and first.toleration_seconds is not None else None


def selecting(pod: PodSpec, key: str, value: str) -> PodSpec:
    return changed(pod, node_selector={**pod.node_selector, key: value})


def with_terms(pod: PodSpec, terms: Iterable[NodeSelectorTerm]) -> PodSpec:
    """The pod with these required terms, or with no required affinity if there are none."""
    kept = tuple(terms)
    required = NodeSelector(node_selector_terms=kept) if kept else None
    node_affinity = (pod.node_affinity or NodeAffinity()).model_copy(
        update={"required_during_scheduling_ignored_during_execution": required}
    )
    affinity = (pod.affinity or Affinity()).model_copy(update={"node_affinity": node_affinity})
    return changed(pod, affinity=affinity)


def requiring(pod: PodSpec, alternatives: Sequence[Selector]) -> PodSpec:
    """The pod kept to nodes that match one of these. Terms are ORed, so each gets the addition."""
    if len(alternatives) == 1 and _fit_node_selector(pod, alternatives[0]):
        pairs = {requirement.key: requirement.values[0] for requirement in alternatives[0]}
        return changed(pod, node_selector={**pod.node_selector, **pairs})
    if pod.required_terms is None:
        terms = (NodeSelectorTerm(match_expressions=selector) for selector in alternatives)
        return with_terms(pod, terms)
    terms = (_narrowed(term, selector) for term in pod.required_terms for selector in alternatives)
    return with_terms(pod, dict.fromkeys(terms))


def _narrowed(term: NodeSelectorTerm, selector: Selector) -> NodeSelectorTerm:
    if not term.requirements:
        # It matches no node, and would start to if it were given a requirement.
        return term
    expressions = tuple(dict.fromkeys([*term.match_expressions, *selector]))
    return term.model_copy(update={"match_expressions": expressions})


def _fit_node_selector(pod: PodSpec, selector: Selector) -> bool:
    return all(
        requirement.operator == "In"
        and len(requirement.values) == 1
        and requirement.key not in pod.node_selector
        for requirement in selector
    )


def avoiding(pod: PodSpec, selectors: Iterable[Selector]) -> PodSpec:
    """The pod kept off the nodes that match any of these."""
    for selector in selectors:
        pod = requiring(
            pod, [(opposite,) for requirement in selector for opposite in opposites(requirement)]
        )
        if len(pod.required_terms or ()) > 64:
            # The terms multiply. What is left fails verification, rather than filling memory.
            break
    return pod


def opposites(requirement: Requirement) -> list[Requirement]:
    """A node fails the requirement if it meets any of these."""
    key, operator, values = requirement.key, requirement.operator, requirement.values
    if operator in ("Gt", "Lt"):
        other, bound = (
            ("Lt", int(values[0]) + 1) if operator == "Gt" else ("Gt", int(values[0]) - 1)
        )
        absent = Requirement(key=key, operator="DoesNotExist")
        if bound < 0:
            # A negative bound is no legal label value.
            return [Requirement(key=key, operator="Exists"), absent]
        return [Requirement(key=key, operator=other, values=(str(bound),)), absent]
    return [Requirement(key=key, operator=_OPPOSITES[operator], values=values)]


def replacing(pod: PodSpec, written: Requirement, meant: Requirement | None) -> PodSpec:
    """The pod with a requirement corrected, or dropped, in its nodeSelector and in every term."""
    terms = pod.required_terms or ()
    if any(written in term.match_expressions for term in terms):
        edited = [_replaced_in(term, written, meant) for term in terms]
        # A term that has lost its last requirement should match every node, not none.
        emptied = any(
            old.requirements and not new.requirements
            for old, new in zip(terms, edited, strict=True)
        )
        pod = with_terms(pod, () if emptied else edited)
    if written.operator == "In" and written.values == (pod.node_selector.get(written.key),):
        others = {key: value for key, value in pod.node_selector.items() if key != written.key}
        pod = changed(pod, node_selector=others)
        if meant:
            pod = requiring(pod, [(meant,)])
    return pod


def _replaced_in(
    term: NodeSelectorTerm, written: Requirement, meant: Requirement | None
) -> NodeSelectorTerm:
    expressions = (
        meant if requirement == written else requirement for requirement in term.match_expressions
    )
    return term.model_copy(update={"match_expressions": tuple(filter(None, expressions))})
