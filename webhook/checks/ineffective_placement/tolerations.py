"""Pitfalls of tolerations."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from webhook.checks.details.causes import MOST_CAUSES
from webhook.checks.details.near_misses import MOST_HINTED, toleration_miss
from webhook.checks.remedies.nodes import is_choosy
from webhook.checks.remedies.platforms import is_about_gpus, is_gpu_software, limited_resources
from webhook.checks.sdk import POD_SPEC, Context, Detail, Finding, JudgedPlacement, edits
from webhook.common.text import counted, some_of
from webhook.kube.daemonset import DaemonSet
from webhook.kube.pod import PodSpec
from webhook.kube.taints import NO_EXECUTE, Taint
from webhook.kube.tolerations import Toleration, Tolerations
from webhook.placement.automatic_tolerations import effective_tolerations, loses_its_seconds
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import nodes_of
from webhook.placement.fleet import Fleet
from webhook.placement.taint_table import TaintedNodes

TOLERATIONS = (*POD_SPEC, "tolerations")


def overridden_seconds(context: Context) -> Iterator[Finding]:
    pod = context.daemon_set.pod
    overridden = {
        position: item for position, item in enumerate(pod.tolerations) if loses_its_seconds(item)
    }
    if overridden:
        keys = sorted({item.key for item in overridden.values()})
        yield Finding(
            "overridden-seconds",
            f"{context.daemon_set} sets tolerationSeconds on {some_of(keys)}, "
            "which the controller overrides: its pods stay for as long as the node does",
            items=frozenset(keys),
            remedies=lambda: [_unlimited(pod, overridden)],
            path=(*TOLERATIONS, min(overridden), "tolerationSeconds"),
        )


def looping_seconds(context: Context) -> Iterator[Finding]:
    pod = context.daemon_set.pod
    limited = {
        position: item
        for position, item in enumerate(pod.tolerations)
        if item.toleration_seconds is not None
    }
    if not limited:
        return
    fleet, temporary = context.cluster.fleet, context.settings.conventions.temporary_taints
    # The taints that it names and no node has yet, then those on the nodes that it covers.
    absent = [
        Taint(key=item.key, value=item.value, effect=item.effect)
        for item in list(limited.values())[:MOST_HINTED]
        if item.key and item.key not in temporary and not (fleet and item.key in fleet.taints)
    ]
    tolerations = Tolerations(effective_tolerations(pod))
    loops = {
        taint: first
        for taint in absent
        if (first := tolerations.first(taint)) and first.toleration_seconds is not None
    }
    names, nodes = set(map(str, loops)), 0
    if not context.why_no_nodes:
        table = context.nodes.placement.taints
        for tainted, toleration in table.time_limited(pod, context.nodes.covered):
            loops[tainted.taint] = toleration
            names.add(tainted.name)
            nodes |= tainted.nodes
    if not loops:
        return
    culprit = next(iter(loops.values()))
    yield Finding(
        "looping-seconds",
        f"{context.daemon_set} tolerates the lasting taint {some_of(list(map(str, loops)))} "
        f"for {culprit.toleration_seconds} s: there its pods are evicted and recreated for ever",
        nodes=nodes,
        items=frozenset(names),
        details=lambda: (
            [Detail(f"on {counted(nodes.bit_count(), 'node')}", nodes)] if nodes else []
        ),
        remedies=lambda: edits.tolerating(pod, list(loops)),
        path=(*TOLERATIONS, pod.tolerations.index(culprit), "tolerationSeconds"),
    )


def _unlimited(pod: PodSpec, limited: dict[int, Toleration]) -> PodSpec:
    items = [
        item.unlimited() if position in limited else item
        for position, item in enumerate(pod.tolerations)
    ]
    return edits.changed(pod, tolerations=tuple(items))


def near_miss_toleration(context: Context) -> Iterator[Finding]:
    pod = context.daemon_set.pod
    placements = context.placements if pod.tolerations else []
    fleets = [placed.fleet for placed in placements]
    # Only a toleration that opens no node where it stands can be a slip for another.
    named = (toleration for toleration in pod.tolerations[:MOST_HINTED] if toleration.key)
    idle = [toleration for toleration in named if not _is_used(toleration, fleets)]
    misses = [miss for placed in placements if idle for miss in _misses(placed, idle)]
    if not misses:
        return
    # The nodes come before the pools, and each taint is told once.
    first: dict[Taint, _Miss] = {}
    for miss in misses:
        first.setdefault(miss.tainted.taint, miss)

    def missed(placed: JudgedPlacement) -> NodeSet:
        return nodes_of(miss.tainted.cause for miss in misses if miss.placed is placed)

    def details() -> Iterator[Detail]:
        for placed, tainted, _, text in list(first.values())[:MOST_CAUSES]:
            yield Detail(text, 0 if placed is context.pools else tainted.nodes, kind="correction")

    yield Finding(
        "near-miss-toleration",
        f"{context.daemon_set} just misses tolerating {some_of(list(map(str, first)))}",
        nodes=0 if context.why_no_nodes else missed(context.nodes),
        pools=missed(context.pools) if context.pools else 0,
        items=frozenset(miss.tainted.name for miss in misses),
        details=details,
        remedies=lambda: edits.tolerating(pod, list(first)),
        wanted=missed,
        path=(*TOLERATIONS, min(pod.tolerations.index(miss.toleration) for miss in misses)),
    )


class _Miss(NamedTuple):
    placed: JudgedPlacement
    tainted: TaintedNodes
    toleration: Toleration
    text: str


def _misses(placed: JudgedPlacement, idle: list[Toleration]) -> Iterator[_Miss]:
    for untolerated in placed.placement.untolerated[:MOST_HINTED]:
        nodes = 0 if untolerated.temporary else placed.placement.selected & placed.real
        for tainted, toleration in product(untolerated.on(nodes), idle):
            if text := toleration_miss(toleration, tainted.taint):
                yield _Miss(placed, tainted, toleration, text)


def _is_used(toleration: Toleration, fleets: list[Fleet]) -> bool:
    for fleet in fleets:
        passed = stopped = 0
        for values in fleet.taints.get(toleration.key, ()):
            tolerated = values.tolerated_by(toleration)
            passed |= tolerated
            if values.effect == NO_EXECUTE:
                stopped |= without(values.nodes, tolerated)
        if without(passed, stopped):
            return True
    return False


def unselected_pool(context: Context) -> Iterator[Finding]:
    """Only for a DaemonSet that shows what it is for. Any agent may tolerate a pool's taint."""
    pod = context.daemon_set.pod
    keys = {toleration.key for toleration in pod.tolerations}
    if not keys or "" in keys or context.why_no_nodes or is_choosy(pod):
        return
    covered = context.nodes.covered
    table = context.nodes.placement.taints
    passed = [
        part
        for tainted in table.taints_in_use
        if not tainted.temporary
        for part in tainted.on(covered)
    ]
    dedicated = [tainted for tainted in passed if _is_meant_for(context.daemon_set, tainted.taint)]
    plain = without(covered, nodes_of(tainted.cause for tainted in dedicated))
    if not dedicated or not plain or _is_demanded(context, plain, dedicated[0]):
        return
    taint = dedicated[0].taint
    yield Finding(
        "unselected-pool",
        f"{context.daemon_set} tolerates {taint} but does not select those nodes, "
        f"so it would also run on {counted(plain.bit_count(), 'other')}",
        nodes=plain,
        items=frozenset([str(taint)]),
        details=lambda: [
            Detail(f"{plain.bit_count()} without the taint", plain),
            Detail(
                "a toleration does not attract: add a nodeSelector if it is for that pool alone",
                kind="advice",
            ),
        ],
        path=TOLERATIONS,
    )


def _is_demanded(context: Context, plain: NodeSet, tainted: TaintedNodes) -> bool:
    """Whether the policy itself wants the other nodes covered, or the taint tolerated."""
    for check in context.checks:
        expected = check.expected_nodes()
        if expected and context.nodes.in_set(expected) & plain:
            return True
        if any(pattern.fits(tainted.taint) for pattern in check.required_taints()):
            return True
    return False


def _is_meant_for(daemon_set: DaemonSet, taint: Taint) -> bool:
    """A pool of devices is tainted with the name of their resource."""
    if taint.key in limited_resources(daemon_set):
        return True
    return is_about_gpus(taint) and is_gpu_software(daemon_set)
