"""The belief that a toleration draws pods to the tainted nodes."""

from collections.abc import Iterator

from webhook.checks.sdk import POD_SPEC, Context, Detail, Finding, edits
from webhook.common.text import counted
from webhook.kube import well_known
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.taint_table import TaintedNodes
from webhook.placement.taint_values import ANY_VALUE


def unselected_pool(context: Context) -> Iterator[Finding]:
    """Fires only for one pool's toleration: an agent for every node tolerates more than one."""
    pod = context.daemon_set.pod
    keys = {item.key for item in pod.tolerations}
    if not keys or "" in keys or context.why_no_nodes or is_choosy(pod):
        return
    if not keys.isdisjoint(well_known.CONTROL_PLANE_KEYS):
        return
    covered = context.nodes.covered
    table = context.nodes.placement.taints
    passed = [
        part for each in table.taints_in_use if not each.temporary for part in each.on(covered)
    ]
    # Add-ons tolerate CriticalAddonsOnly by habit, whatever else they are for.
    passed = [each for each in passed if each.taint.key != "CriticalAddonsOnly"]
    pool = 0
    for tainted in passed:
        pool |= tainted.nodes
    dedicated = [
        each
        for each in passed
        if each.nodes == pool
        and each.taint.value != ANY_VALUE
        and each.taint.key not in well_known.GENERAL_PURPOSE_TAINTS
    ]
    plain = without(covered, pool)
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
        remedies=lambda: _selecting_pool(context, dedicated[0], pool, plain),
        unwanted=lambda placed: without(placed.fleet.everyone, placed.fleet.with_taint(taint)),
        guesses_intent=True,
        path=(*POD_SPEC, "tolerations"),
    )


def is_choosy(pod: PodSpec) -> bool:
    """Whether the template asks anything of a node beyond its platform."""
    keys = [*pod.node_selector]
    for term in pod.required_terms or ():
        keys += [each.key for each in term.requirements if not each.only_excludes]
    return any(key not in well_known.PLATFORM_LABELS for key in keys)


def _is_demanded(context: Context, plain: NodeSet, tainted: TaintedNodes) -> bool:
    """Whether the policy itself wants the other nodes covered, or the taint tolerated."""
    for check in context.checks:
        expected = check.expected_nodes()
        if expected and context.nodes.in_set(expected) & plain:
            return True
        if tainted.taint in check.expected_tolerations():
            return True
    return False


def _selecting_pool(
    context: Context, tainted: TaintedNodes, pool: NodeSet, plain: NodeSet
) -> Iterator[PodSpec]:
    """A selector on a label that all of the pool has, and none of the others."""
    fleet, taint = context.nodes.fleet, tainted.taint
    telling = [
        (key, value)
        for key, value in next(fleet.members(pool)).labels.items()
        if not fleet.is_name(value) and fleet.with_label(key, value) & (pool | plain) == pool
    ]
    telling.sort(key=lambda pair: (not pair[0].startswith(taint.key), pair[1] != taint.value, pair))
    return (edits.selecting(context.daemon_set.pod, key, value) for key, value in telling[:2])
