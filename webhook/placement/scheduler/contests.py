"""Where a DaemonSet's own pods exclude each other, we can count those that run, not name them."""

from collections.abc import Sequence

from webhook.common import deadline
from webhook.common.text import some_of
from webhook.placement.bitsets import NodeSet, set_of
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Contest
from webhook.placement.scheduler import codes


def anti_affinity_contests(keys: Sequence[str], runnable: NodeSet, fleet: Fleet) -> list[Contest]:
    """Pods with anti-affinity to each other can run only once in each topology domain."""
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
        deadline.check()
        if domain & contested and any(domain & wider == domain for wider in widest):
            continue
        crossed += bool(domain & contested)
        widest.append(domain)
        deciding[key] = None
        contested |= domain
    if not contested:
        return []
    message = f"its pod anti-affinity allows one of its pods for each {some_of(list(deciding))}"
    # Where domains of two topologies cross, one pod may exclude the pods of several domains.
    least = 1 if crossed else len(widest)
    most = min(len(widest), contested.bit_count() - 1)
    return [Contest(codes.POD_ANTI_AFFINITY, message, contested, least, most)]


def affinity_contests(keys: Sequence[str], runnable: NodeSet, fleet: Fleet) -> list[Contest]:
    """Pods with affinity to each other, and to no pod yet, all follow the first one."""
    sizes = [len(group) for group in _groups(keys, runnable, fleet)]
    if len(sizes) < 2:
        return []
    message = f"its pod affinity keeps its pods in the {some_of(keys)} where the first one lands"
    return [Contest(codes.POD_AFFINITY, message, runnable, min(sizes), max(sizes))]


def _groups(keys: Sequence[str], nodes: NodeSet, fleet: Fleet) -> list[list[int]]:
    """The nodes by topology domain. One that lacks a key is in no domain."""
    groups = fleet.grouped(nodes, lambda node: tuple(map(node.labels.get, keys)))
    return [group for values, group in groups.items() if None not in values]
