from collections.abc import Iterator
from functools import partial
from typing import Annotated, ClassVar

from pydantic import Field

from webhook.checks.sdk import (
    POD_SPEC,
    Action,
    Check,
    Context,
    Detail,
    Finding,
    JudgedPlacement,
    edits,
)
from webhook.checks.sdk.parameters import LabelKey, NonEmpty
from webhook.checks.shared.details import MOST_CAUSES, may_hold_names
from webhook.common.text import counted
from webhook.kube.pod import PodSpec
from webhook.kube.well_known import ARCH_LABEL, DEPRECATED_LABELS, OS_LABEL
from webhook.placement.bitsets import NodeSet
from webhook.placement.selection import matching_term


class MixedPlatforms(Check):
    """The pods must not land on several platforms by accident.

    It fires when the covered nodes have several values of a label that the template does not
    constrain, in its nodeSelector or in each affinity term. `spec.os` is no constraint: the
    controller ignores it. To run on several on purpose, list them in a required affinity. For the
    OS, the fix selects `spec.os`, or else Linux.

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

    def findings(self, context: Context) -> Iterator[Finding]:
        fleet, covered = context.nodes.fleet, context.nodes.covered
        for key in self.keys:
            if len(fleet.label_values(key)) < 2 or _constrains(context, key):
                continue
            groups = {
                value: nodes
                for value in sorted(fleet.label_values(key))
                if (nodes := fleet.with_label(key, value) & covered)
            }
            if len(groups) < 2:
                continue
            pod = context.daemon_set.pod
            likeliest = max(groups, key=lambda value: groups[value].bit_count())
            # Most images are for Linux, however many of the nodes run Windows.
            if key == OS_LABEL and (system := pod.os_name or "linux") in groups:
                likeliest = system
            # Another key's values might be the names of nodes.
            named = key in (OS_LABEL, ARCH_LABEL) and len(groups) == 2
            kinds = f"{' and '.join(groups)} nodes" if named else f"{len(groups)} kinds of node"
            yield Finding(
                key,
                f"{context.daemon_set} does not select by {key}, so it would run on {kinds}",
                nodes=covered & fleet.with_key(key) ^ groups[likeliest],
                items=frozenset(groups),
                details=partial(_details, context, key, groups),
                remedies=partial(_remedies, pod, key, likeliest),
                unwanted=partial(_other_platforms, key, likeliest),
                path=(*POD_SPEC, "nodeSelector"),
            )


def _constrains(context: Context, key: str) -> bool:
    pod = context.daemon_set.pod
    names = {key, *(old for old, new in DEPRECATED_LABELS.items() if new == key)}
    if not names.isdisjoint(pod.node_selector):
        return True
    return pod.required_terms is not None and all(
        any(each.key in names for each in term.match_expressions)
        or not matching_term(term, context.nodes.fleet)
        for term in pod.required_terms
    )


def _details(context: Context, key: str, groups: dict[str, NodeSet]) -> Iterator[Detail]:
    private = may_hold_names(key, context.nodes.fleet)
    for value in sorted(groups, key=lambda value: groups[value].bit_count())[:MOST_CAUSES]:
        nodes = groups[value]
        yield Detail(counted(nodes.bit_count(), f"{value} node"), nodes, reveals_names=private)
    if key == OS_LABEL and context.daemon_set.pod.os_name:
        yield Detail("spec.os does not select nodes: the kubelet refuses the pods on the others")


def _other_platforms(key: str, value: str, placed: JudgedPlacement) -> NodeSet:
    return placed.fleet.with_key(key) ^ placed.fleet.with_label(key, value)


def _remedies(pod: PodSpec, key: str, value: str) -> list[PodSpec]:
    return [edits.selecting(pod, key, value)]
