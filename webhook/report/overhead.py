"""The DaemonSets' share of each pool's smallest node, as the terminal and the page show it."""

from collections.abc import Sequence

from webhook.common.text import printable, shortened
from webhook.kube.quantity import format_quantity
from webhook.kube.requests import CPU, MEMORY, PODS
from webhook.results.audit import PoolOverhead, ResourceShare

TITLE = "What the DaemonSets ask of each pool's smallest node"
HEADINGS = ("pool", "node", "CPU", "memory", "pods")
# The fullest come first, and `-o json` has them all.
MOST_POOLS = 20

_LONGEST_NAME = 48
_MEBIBYTE = 1000 * 2**20


def overhead_rows(overheads: Sequence[PoolOverhead]) -> list[list[str]]:
    rows = []
    for pool, node, shares in overheads[:MOST_POOLS]:
        name = pool or ("other nodes" if overheads[1:] else "all nodes")
        cells = {share.resource: _cell(share) for share in shares}
        names = [shortened(printable(text), _LONGEST_NAME) for text in (name, node)]
        rows.append(names + [cells.get(resource, "-") for resource in (CPU, MEMORY, PODS)])
    return rows


def _cell(share: ResourceShare) -> str:
    amounts = share.requested, share.allocatable
    if share.resource == MEMORY:
        # A kubelet reports kibibytes, which are hard to hold against requests.
        requested, allocatable = (f"{round(amount / _MEBIBYTE)}Mi" for amount in amounts)
    else:
        requested, allocatable = map(format_quantity, amounts)
    return f"{int(share.percent)}% ({requested} of {allocatable})"
