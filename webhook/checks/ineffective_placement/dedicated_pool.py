"""The belief that a toleration draws pods to the tainted nodes."""

from collections.abc import Iterator

from webhook.checks.sdk import POD_SPEC, Context, Detail, Finding
from webhook.checks.shared import gpus
from webhook.checks.shared.remedies import is_choosy
from webhook.common.text import counted
from webhook.kube.daemonset import DaemonSet
from webhook.kube.taints import Taint
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import nodes_of
from webhook.placement.taint_table import TaintedNodes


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
        path=(*POD_SPEC, "tolerations"),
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
    if taint.key in gpus.limited_resources(daemon_set):
        return True
    return gpus.is_about_gpus(taint) and gpus.is_gpu_software(daemon_set)
