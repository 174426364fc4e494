from collections.abc import Iterator
from functools import partial
from typing import Annotated, ClassVar

from pydantic import Field

from webhook.checks.details.causes import MOST_CAUSES, pool_names, quoting_label
from webhook.checks.remedies.platforms import on_own_system
from webhook.checks.sdk import POD_SPEC, Action, Check, Context, Detail, Finding, NoFixError, edits
from webhook.checks.sdk.parameters import LabelKey, NonEmpty
from webhook.common.text import counted
from webhook.kube.labels import Requirement
from webhook.kube.pod import PodSpec
from webhook.kube.well_known import ARCH_LABEL, DEPRECATED_LABELS, OS_LABEL
from webhook.placement.bitsets import NodeSet
from webhook.placement.selection import matching_term


class MixedPlatforms(Check):
    """The pods must not land on several platforms by accident.

    It fires when the covered nodes differ in a label that the template does not select by, or pools
    in their OS. To allow several values, list them in each affinity term.

    Example:
        rule: {}
        nodes:
          web-1: {labels: {kubernetes.io/os: linux}}
          web-2: {labels: {kubernetes.io/os: linux}}
          win-1: {labels: {kubernetes.io/os: windows}}
        fires: {}
        passes:
          nodeSelector: {kubernetes.io/os: linux}
    """

    default_action: ClassVar[Action] = "warn"

    keys: Annotated[tuple[LabelKey, ...], NonEmpty] = Field(
        (OS_LABEL,), description="The labels that tell platforms apart."
    )
    always: bool = Field(
        False,
        strict=True,
        description="The template must select by each key, whatever the nodes are.",
    )

    def label_requirements(self, context: Context) -> list[Requirement]:
        return [Requirement(key=OS_LABEL, operator="In", values=("windows",))]

    def findings(self, context: Context) -> Iterator[Finding]:
        for key in self.keys:
            in_pools = _systems_in_pools(context) if key == OS_LABEL else {}
            may_fire = self.always or len({*context.nodes.fleet.label_values(key), *in_pools}) > 1
            if may_fire and not _constrains(context, key, always=self.always):
                on_nodes = {} if context.why_no_nodes else _groups(context, key)
                groups = {value: on_nodes.get(value, 0) for value in sorted(on_nodes | in_pools)}
                if self.always or len(groups) > 1:
                    yield _unselected(context, key, groups)


def _systems_in_pools(context: Context) -> dict[str, NodeSet]:
    if not (pools := context.pools):
        return {}
    found = {
        system: pools.fleet.certain(pools.fleet.with_label(OS_LABEL, system) & pools.covered)
        for system in ("linux", "windows")
    }
    return {system: nodes for system, nodes in found.items() if nodes}


def _groups(context: Context, key: str) -> dict[str, NodeSet]:
    fleet, covered = context.nodes.fleet, context.nodes.covered
    found = (
        (value, fleet.with_label(key, value) & covered) for value in sorted(fleet.label_values(key))
    )
    return {value: nodes for value, nodes in found if nodes}


def _unselected(context: Context, key: str, groups: dict[str, NodeSet]) -> Finding:
    pod = context.daemon_set.pod
    likeliest = max(groups, key=lambda value: groups[value].bit_count(), default=None)
    # Most images are for Linux, however many of the nodes run Windows.
    if key == OS_LABEL and ((system := pod.os_name or "linux") in groups or not groups):
        likeliest = system
    # Another key's values might be the names of nodes.
    named = key in (OS_LABEL, ARCH_LABEL) and len(groups) == 2
    kinds = f"{' and '.join(groups)} nodes" if named else f"{len(groups)} kinds of node"
    outcome = (
        f"it would run on {kinds}" if len(groups) > 1 else "a new kind of node would get it too"
    )
    return Finding(
        key,
        f"{context.daemon_set} does not select by {key}, so {outcome}",
        nodes=sum(nodes for value, nodes in groups.items() if value != likeliest),
        items=frozenset(groups),
        details=partial(_details, context, key, groups) if groups else tuple,
        remedies=partial(_remedies, context, key, groups),
        path=(*POD_SPEC, "nodeSelector"),
    )


def _constrains(context: Context, key: str, *, always: bool) -> bool:
    pod = context.daemon_set.pod
    names = {key, *(old for old, new in DEPRECATED_LABELS.items() if new == key)}
    if not names.isdisjoint(pod.node_selector):
        return True
    # A term that lets in no node needs no constraint: today, or with `always` on any fleet.
    return pod.required_terms is not None and all(
        any(requirement.key in names for requirement in term.match_expressions)
        or not (term.requirements if always else matching_term(term, context.nodes.fleet))
        for term in pod.required_terms
    )


def _details(context: Context, key: str, groups: dict[str, NodeSet]) -> Iterator[Detail]:
    for value in sorted(groups, key=lambda value: groups[value].bit_count())[:MOST_CAUSES]:
        if nodes := groups[value]:
            yield Detail(quoting_label(key, counted(nodes.bit_count(), f"{value} node"), ""), nodes)
        elif pools := context.pools:
            yield Detail(f"{value} nodes in {pool_names(pools, _systems_in_pools(context)[value])}")
    if key == OS_LABEL and context.daemon_set.pod.os_name:
        yield Detail("spec.os does not select nodes: the kubelet refuses the pods on the others")


def _remedies(context: Context, key: str, groups: dict[str, NodeSet]) -> Iterator[PodSpec]:
    pod = context.daemon_set.pod
    system = pod.os_name or "linux"
    if key != OS_LABEL or (groups and system not in groups):
        raise NoFixError(f"select by {key} the platforms that its image is built for")
    yield edits.selecting(pod, key, system)
    yield on_own_system(context, pod)
