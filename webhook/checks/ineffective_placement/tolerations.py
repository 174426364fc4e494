"""Pitfalls of tolerations."""

from collections.abc import Iterator

from webhook.checks.sdk import POD_SPEC, Context, Detail, Finding, edits
from webhook.checks.shared.details import MOST_CAUSES
from webhook.checks.shared.near_misses import MOST_HINTED, toleration_miss
from webhook.common.text import counted, some_of
from webhook.kube.pod import PodSpec
from webhook.kube.taints import NO_EXECUTE, Taint
from webhook.kube.tolerations import Toleration, Tolerations
from webhook.placement.automatic import effective_tolerations, loses_its_seconds
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.fleet import Fleet

TOLERATIONS = (*POD_SPEC, "tolerations")


def overridden_seconds(context: Context) -> Iterator[Finding]:
    pod = context.daemon_set.pod
    overridden = {at: item for at, item in enumerate(pod.tolerations) if loses_its_seconds(item)}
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
    items = [item.unlimited() if at in limited else item for at, item in enumerate(pod.tolerations)]
    return edits.changed(pod, tolerations=tuple(items))


def near_miss_toleration(context: Context) -> Iterator[Finding]:
    pod = context.daemon_set.pod
    if not pod.tolerations or context.why_no_nodes:
        return
    placement = context.nodes.placement
    wanted = placement.selected & context.nodes.real
    fleets = [placed.fleet for placed in context.placements]
    # Only a toleration that opens no node where it stands can be a slip for another.
    idle = [
        (position, item)
        for position, item in enumerate(pod.tolerations[:MOST_HINTED])
        if item.key and not _is_used(item, fleets)
    ]
    misses: dict[Taint, tuple[int, str, NodeSet]] = {}
    names = set()
    lasting = (each for each in placement.untolerated[:MOST_HINTED] if not each.temporary)
    for tainted in (part for each in lasting for part in each.on(wanted)) if idle else ():
        for position, item in idle:
            if miss := toleration_miss(item, tainted.taint):
                misses.setdefault(tainted.taint, (position, miss, tainted.nodes))
                names.add(tainted.name)
    if not misses:
        return
    concerned = 0
    for _, _, nodes in misses.values():
        concerned |= nodes
    yield Finding(
        "near-miss-toleration",
        f"{context.daemon_set} just misses tolerating {some_of(list(map(str, misses)))}",
        nodes=concerned,
        items=frozenset(names),
        details=lambda: [
            Detail(miss, nodes, kind="correction") for _, miss, nodes in misses.values()
        ][:MOST_CAUSES],
        remedies=lambda: edits.tolerating(pod, list(misses)),
        path=(*TOLERATIONS, min(position for position, _, _ in misses.values())),
    )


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
