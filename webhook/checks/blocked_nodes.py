import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from pydantic import Field

from webhook.checks.details.causes import blocked_details, pool_names, pools_by_cause
from webhook.checks.findings.lower_bounds import (
    advice_on,
    doubts,
    nodes_or_pools,
    unless_foreign_scheduler,
)
from webhook.checks.remedies.nodes import matched_selectors
from webhook.checks.sdk import Check, Context, Finding, JudgedPlacement, NoFixError, edits
from webhook.checks.sdk.placed import JudgedPools
from webhook.common.text import counted
from webhook.kube.kinds import DEVICE_CLASS
from webhook.kube.labels import Requirement
from webhook.kube.pod import PodSpec
from webhook.kube.taints import Taint
from webhook.kube.well_known import OS_LABEL
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import nodes_of
from webhook.placement.forecast import Blockage
from webhook.placement.membership import leaving_nodes
from webhook.placement.notes import Note
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.caveats import INVALID_DEFAULT_SELECTOR


class BlockedNodes(Check):
    """The pods that the controller creates must be able to run.

    A node is blocked when its pod stays Pending or is refused. Two things only warn: on admission,
    a class or ServiceAccount that may yet be created; and an old cause, while the installed version
    has all its pods.

    Example:
        rule: {}
        nodes:
          web-1: {labels: {kubernetes.io/os: linux}}
          win-1: {labels: {kubernetes.io/os: windows}}
        fires:
          os: {name: linux}
        passes:
          os: {name: linux}
          nodeSelector: {kubernetes.io/os: linux}
    """

    max: int = Field(
        0, ge=0, strict=True, description="How many nodes may be blocked. Pools count only at 0."
    )
    deny_on: tuple[str, ...] = Field((), description="Has no effect: every cause counts.")

    def findings(self, context: Context) -> Iterator[Finding]:
        placed = nodes_or_pools(context)
        if placed is context.nodes and placed.sure_blockage.count > self.max:
            yield self._on_nodes(context)
        elif (pools := context.pools) and not self.max and _blocked_in(pools):
            yield _in_pools(context, pools)
        elif placed.reached:
            yield from unless_foreign_scheduler(context)
        if not placed.reached:
            return
        if placed.doubts and placed.blockage.count > self.max:
            yield from doubts(context)
        yield from _unchecked(context, placed.forecast.caveats)

    def caveats(self, context: Context) -> Iterable[Note]:
        if context.why_no_nodes or not context.nodes.reached:
            return ()
        return context.nodes.forecast.caveats

    def _on_nodes(self, context: Context) -> Finding:
        placed = context.nodes
        blockage = placed.sure_blockage
        total = counted(placed.reached.bit_count(), "node")
        allowed = f", over the {self.max} allowed" if 0 < self.max < blockage.count else ""
        refusal = _refusal(blockage)
        return Finding(
            "blocked",
            f"{context.daemon_set} would be blocked on {blockage.count} of its {total}{allowed}",
            nodes=blockage.concerned,
            pools=_blocked_in(context.pools) if context.pools and not self.max else 0,
            items=refusal,
            # A quota's losers have no names, so only their number shows that it got worse.
            amount=math.inf if refusal else blockage.count,
            reports_blocked=True,
            details=partial(blocked_details, blockage),
            remedies=partial(_remedies, context, placed),
            unwanted=partial(_never_meant, context),
            wanted=_behind_taints,
        )


def _refusal(blockage: Blockage) -> frozenset[str]:
    """A finding's `items`. A refusal holds wherever the pods go, so more nodes make it no worse."""
    return frozenset("refused" for cause in blockage.causes if cause.code in codes.REFUSALS)


def _blocked_in(pools: JudgedPools) -> NodeSet:
    return pools.fleet.certain(pools.sure_blockage.blocked)


def _in_pools(context: Context, pools: JudgedPools) -> Finding:
    blocked = _blocked_in(pools)
    return Finding(
        "blocked",
        f"{context.daemon_set} would be blocked in {pool_names(pools, blocked)}",
        pools=blocked,
        items=_refusal(pools.sure_blockage),
        details=partial(pools_by_cause, pools, blocked, "blocked"),
        remedies=partial(_remedies, context, pools),
        unwanted=partial(_never_meant, context),
        wanted=_behind_taints,
    )


def _unchecked(context: Context, caveats: Sequence[Note]) -> Iterator[Finding]:
    for caveat in caveats:
        if caveat.code == codes.POD_SECURITY:
            continue  # Most checks of manifests have no Namespaces, and a note says so.
        headline = f"{context.daemon_set} was checked only in part; {caveat.message}"
        missing = caveat.missing
        if missing and missing.error and not missing.kind.optional:
            yield Finding(f"unreadable-{missing.kind.plural}", headline, unchecked=True)
        elif missing and missing.kind is DEVICE_CLASS:
            # The kind is optional, so its lack must not deny, even under `whenUnchecked: deny`.
            yield Finding("unreadable-deviceclasses", headline, advisory=True)
        elif caveat.code == INVALID_DEFAULT_SELECTOR:
            yield Finding(caveat.code, headline, unchecked=True)


def _never_meant(context: Context, placed: JudgedPlacement) -> NodeSet:
    """The nodes of another OS or outside an imposed selector, unless its pods run there today."""
    old = context.old and (context.old.pools if placed is context.pools else context.old.nodes)
    blocked = nodes_of(
        cause
        for cause in placed.forecast.causes
        if cause.code == codes.OS_MISMATCH or isinstance(cause.subject, Requirement)
    )
    return without(blocked, old.runnable if old else 0)


def _behind_taints(placed: JudgedPlacement) -> NodeSet:
    return nodes_of(cause for cause in placed.forecast.causes if isinstance(cause.subject, Taint))


def _remedies(context: Context, placed: JudgedPlacement) -> Iterator[PodSpec]:
    """Keeps the pods off nodes that were never meant. Too little room has no such cure."""
    pod = original = context.daemon_set.pod
    blockage = placed.sure_blockage
    blocked, causes = blockage.blocked, blockage.causes
    taints = []
    for cause in causes:
        if not cause.nodes & blocked:
            continue
        if isinstance(cause.subject, Taint):
            if not cause.nodes & leaving_nodes(placed.fleet):
                taints.append(cause.subject)
        elif isinstance(cause.subject, Requirement):
            pod = edits.selecting(pod, cause.subject.key, cause.subject.values[0])
        elif cause.code == codes.OS_MISMATCH:
            system = pod.os_name or context.daemon_set.pod_labels[OS_LABEL]
            pod = edits.selecting(pod, OS_LABEL, system)
        elif cause.code == codes.VIRTUAL_NODE:
            virtual = context.settings.conventions.virtual.selectors
            pod = edits.avoiding(pod, matched_selectors(virtual, [(placed, blocked)]))
    if taints:
        yield from edits.tolerating(pod, taints)
    elif pod is not original:
        yield pod
    raise NoFixError(advice_on(causes, blockage.contests))
