"""Which Kubernetes the nodes run. Files do not show the control plane's own version."""

from webhook.placement.bitsets import NodeSet, Ranking
from webhook.placement.fleet import Fleet


def newest_minor(fleet: Fleet) -> int | None:
    """The 34 of 1.34. No kubelet is newer than its control plane, and most are as new."""
    return max(_ranking(fleet).values, default=None)


def older_than(minor: int, fleet: Fleet) -> NodeSet:
    """Without the nodes that do not say."""
    return _ranking(fleet).below(minor)


def _ranking(fleet: Fleet) -> Ranking:
    return fleet.status_memo.get(
        _ranking, lambda: Ranking(fleet.grouped(fleet.everyone, lambda node: node.kubelet_minor))
    )
