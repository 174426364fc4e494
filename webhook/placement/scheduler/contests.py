"""A DaemonSet's pods against each other: how many run is known, which ones is not."""

from collections import defaultdict
from collections.abc import Sequence

from webhook.common.text import some_of
from webhook.placement.bitsets import NodeSet, positions_in, set_of
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Contest
from webhook.placement.scheduler import codes


def keeping_apart(keys: Sequence[str], runnable: NodeSet, fleet: Fleet) -> list[Contest]:
    """Pods with anti-affinity to each other leave one in each domain."""
    shared = [
        (set_of(group), key)
        for key in keys
        for group in _groups([key], runnable, fleet)
        if len(group) > 1
    ]
    widest: list[NodeSet] = []
    deciding: dict[str, None] = {}
    contested = crossed = 0
    for domain, key in sorted(shared, key=lambda pair: -pair[0].bit_count()):
        if domain & contested and any(domain & wider == domain for wider in widest):
            continue
        crossed += bool(domain & contested)
        widest.append(domain)
        deciding[key] = None
        contested |= domain
    if not contested:
        return []
    message = f"its pod anti-affinity allows one of its pods for each {some_of(list(deciding))}"
    # Where domains of two topologies cross, one pod may use up several of them.
    least = 1 if crossed else len(widest)
    most = min(len(widest), contested.bit_count() - 1)
    return [Contest(codes.POD_ANTI_AFFINITY, message, contested, least, most)]


def keeping_together(keys: Sequence[str], runnable: NodeSet, fleet: Fleet) -> list[Contest]:
    """Pods with affinity to each other, and to no pod yet, all follow the first one."""
    sizes = [len(group) for group in _groups(keys, runnable, fleet)]
    if len(sizes) < 2:
        return []
    message = f"its pod affinity keeps its pods in the {some_of(keys)} where the first one lands"
    return [Contest(codes.POD_AFFINITY, message, runnable, min(sizes), max(sizes))]


def open_outcome(nodes: NodeSet) -> Contest:
    message = (
        "pod affinity, spread and preemption act on each other here, "
        "so the order of scheduling decides"
    )
    return Contest(codes.SCHEDULING_ORDER, message, nodes, 0, nodes.bit_count())


def _groups(keys: Sequence[str], nodes: NodeSet, fleet: Fleet) -> list[list[int]]:
    groups = defaultdict(list)
    for position in positions_in(nodes):
        values = tuple(map(fleet.nodes[position].labels.get, keys))
        if None not in values:
            groups[values].append(position)
    return list(groups.values())
