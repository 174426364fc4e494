"""What the nodes on which a pod fails have in common, and no other has: a hint, not a cause."""

from collections.abc import Iterator, Mapping

from webhook.kube.well_known import ARCH_LABEL, DEPRECATED_LABELS, OS_LABEL, POOL_LABELS
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.fleet import Fleet

_WELL_KNOWN = (
    OS_LABEL,
    ARCH_LABEL,
    *POOL_LABELS,
    "node.kubernetes.io/instance-type",
    "topology.kubernetes.io/zone",
)
_SOFTWARE = {"os_image": "the OS image", "kernel": "the kernel", "runtime": "the runtime"}


def where_it_fails(
    fleet: Fleet, failing: NodeSet, others: NodeSet, revisions: Mapping[str, NodeSet]
) -> str:
    """As in `on all 3 of its nodes with arch=arm64, and on none of the other 17`, or nothing."""
    count = failing.bit_count()
    if count < 2 or not others:
        return ""
    everyone = failing | others
    traits = (
        text for text, nodes in _traits(fleet, failing, others) if nodes & everyone == failing
    )
    revision = (name for name, nodes in revisions.items() if nodes & everyone == failing)
    shared = [next(traits, ""), *(f"with the pod revision {name}" for name in revision)]
    if not any(shared):
        return ""
    which = " and ".join(filter(None, shared))
    rest = (
        f"on none of the other {others.bit_count()}"
        if others.bit_count() > 1
        else "not on the other"
    )
    return f"on {f'all {count}' if count > 2 else 'both'} of its nodes {which}, and {rest}"


def _traits(fleet: Fleet, failing: NodeSet, others: NodeSet) -> Iterator[tuple[str, NodeSet]]:
    """Those of one failing node, each with all the nodes that have it. Well-known ones first."""
    node, healthy = next(fleet.members(failing)), next(fleet.members(others))

    def label(key: str) -> tuple[str, NodeSet]:
        return f"with {key}={node.labels[key]}", fleet.with_label(key, node.labels[key])

    yield from (label(key) for key in _WELL_KNOWN if key in node.labels)
    for field, words in _SOFTWARE.items():
        if version := getattr(node, field):
            yield f"with {words} {version}", fleet.by_status(field)[version]
    yield from map(label, sorted(node.labels.keys() - DEPRECATED_LABELS.keys()))
    for key in sorted(healthy.labels.keys() - node.labels.keys()):
        yield f"without the label {key}", without(fleet.everyone, fleet.with_key(key))
