"""What no fix may do, whichever check proposed it and whether or not a rule would object.

A fix takes pods only off nodes that a boundary forbids, that are of another platform, or where they
cannot run. It adds a toleration only if a rule asks for it, or to keep a node that the installed
version has, and never one that a rule forbids.
"""

from collections.abc import Iterator

from webhook.checks.details.causes import pool_names
from webhook.checks.remedies.platforms import is_gpu_software, loses_every_gpu, other_system
from webhook.checks.sdk import Context, JudgedPlacement
from webhook.common.globs import Globs
from webhook.common.memo import lazy
from webhook.common.text import counted, some_of
from webhook.kube import well_known
from webhook.kube.pod import PodSpec
from webhook.kube.taints import PREFER_NO_SCHEDULE, TaintPattern
from webhook.kube.tolerations import Toleration
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.pools.startup import startup_taints_of
from webhook.placement.queries import NodeQuery
from webhook.placement.startup_taints import AWAITED, plugin_title, taints_to_tolerate
from webhook.policy.evaluation import Evaluation

EXEMPT = "ask for an exemption from this rule"
_WAITS_FOR_NO_AGENT = Globs(
    [*well_known.JOINING_TAINTS, *well_known.LEAVING_TAINTS, *well_known.CONDITION_TAINTS]
)


class Harm:
    """Holds changed pod specs against the one that was judged, in one cluster."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._context = evaluation.context
        self._pod = evaluation.context.daemon_set.pod
        self._installed = self._context if evaluation.change.installed else self._context.old
        self._rules = evaluation.rules
        self._findings = [
            ruling.finding for ruling in evaluation.rulings if ruling.because != "exempt"
        ]

    def may_leave(self, placed: JudgedPlacement) -> NodeSet:
        """The nodes, or the pools' nodes, that a fix may take the pods off."""
        nodes = without(placed.fleet.everyone, placed.real) | other_system(self._pod, placed.fleet)
        for finding in self._findings:
            nodes |= finding.unwanted(placed) if finding.unwanted else 0
        return nodes

    def may_reach(self, placed: JudgedPlacement) -> NodeSet:
        """Those whose taints a fix may tolerate."""
        is_pools, nodes = placed is self._context.pools, 0
        if self._installed and (
            had := self._installed.pools if is_pools else self._installed.nodes
        ):
            nodes |= had.covered
        for rule in self._rules:
            nodes |= placed.in_set(name) if (name := rule.check.fully_expected_nodes()) else 0
        for finding in self._findings:
            nodes |= 0 if is_pools else finding.expected
            nodes |= finding.wanted(placed) if finding.wanted else 0
        return nodes

    def losses(self, fixed: Context) -> Iterator[tuple[JudgedPlacement, JudgedPlacement, NodeSet]]:
        """The placements before and after, with the nodes that are lost and must not be."""
        for before, after in zip(self._context.placements, fixed.placements, strict=True):
            lost = without(before.covered, after.covered)
            if lost and (lost := without(lost, self.may_leave(before))):
                yield before, after, lost

    def to_the_agent(self, fixed: Context) -> str | None:
        """Why this kind of agent needs something that the fix takes away."""
        pod = fixed.daemon_set.pod
        removed = _removed_tolerations(self._pod, pod)
        if not (removed or self._shrinks(fixed)):
            return None
        keyless = any(not item.key and item.effect != PREFER_NO_SCHEDULE for item in removed)
        if keyless and (reason := self._why_it_needs_any_taint()):
            return reason
        for taint in taints_to_tolerate(fixed.daemon_set) if removed else ():
            if _tolerates(self._pod, taint) and not _tolerates(pod, taint):
                return f"new nodes may keep the taint {taint.key} until it runs there; {EXEMPT}"
        if title := plugin_title(fixed.daemon_set):
            for before, after in zip(self._context.placements, fixed.placements, strict=True):
                needed = without(
                    before.covered & before.real, other_system(self._pod, before.fleet)
                )
                if without(needed, after.covered):
                    return f"every node needs {title}; {EXEMPT}"
        if is_gpu_software(fixed.daemon_set) and loses_every_gpu(self._context, fixed):
            return f"it seems to be GPU software, which is of no use off the GPU nodes; {EXEMPT}"
        return None

    def by_leaving(self, fixed: Context) -> str | None:
        """What is wrong with the nodes that the fix loses. It follows `the change would`."""
        if not self._shrinks(fixed):
            return None
        if _covers_any(self._context) and not _covers_any(fixed):
            return "leave the pods no node"
        places, pools = [], self._context.pools
        for before, _, lost in self.losses(fixed):
            if pools and before is pools:
                places.append(pool_names(pools, lost))
            else:
                places.append(counted(lost.bit_count(), "node"))
        if not places:
            return None
        tolerates_less = not set(self._pod.tolerations) <= set(fixed.daemon_set.pod.tolerations)
        advice = "; tolerate by name the taints that it needs" if tolerates_less else ""
        return f"keep its pods off {places[0]}{advice}"

    def asks_for(self, added: Toleration, fixed: PodSpec) -> bool:
        """Whether a fix has a reason to add this toleration."""
        if not added.key:
            return False
        # It only narrows or prolongs a toleration that the author wrote.
        for written in self._pod.tolerations:
            if written.key == added.key or (not written.key and written in fixed.tolerations):
                return True
        for placed, nodes in self._reachable:
            if placed.fleet.with_taint(added.pattern) & nodes:
                return True
        return any(map(added.tolerates_some, self._required_taints))

    def _shrinks(self, fixed: Context) -> bool:
        """Most fixes only add nodes."""
        for before, after in zip(self._context.placements, fixed.placements, strict=True):
            if without(before.covered, after.covered):
                return True
        return False

    @lazy
    def _reachable(self) -> list[tuple[JudgedPlacement, NodeSet]]:
        return [(placed, self.may_reach(placed)) for placed in self._context.placements]

    @lazy
    def _required_taints(self) -> list[TaintPattern]:
        by_rules = [taint for rule in self._rules for taint in rule.check.required_taints()]
        return by_rules + taints_to_tolerate(self._context.daemon_set)

    def _why_it_needs_any_taint(self) -> str | None:
        """Why no list of taints can stand in for a toleration without a key."""
        context = self._context
        for rule in self._rules:
            name = rule.check.fully_expected_nodes()
            if name and _takes_in_any_pool(context.settings.node_sets[name]):
                return (
                    f"rule {rule.name} wants it on every node, "
                    f"and a list of today's taints would miss the next pool; {EXEMPT}"
                )
        if title := plugin_title(context.daemon_set):
            return f"every node needs {title}, whatever taints it gets later; {EXEMPT}"
        if self._pod.priority_class_name == "system-node-critical":
            return f"it is node-critical, and nodes that are tainted later may need it; {EXEMPT}"
        if self._pod.host_network:
            return f"it has hostNetwork, so a new node may need it before it is ready; {EXEMPT}"
        if reason := context.why_no_nodes:
            return f"the taints that it needs are not known, as {reason}"
        if not any(placed.covered & placed.real for placed in context.placements):
            return "it covers no node today, so the taints that it needs are not known"
        if keys := _unknown_temporary_taints(context):
            return f"the temporary taint {some_of(keys)} may be waiting for it; {EXEMPT}"
        return None


def _removed_tolerations(written: PodSpec, fixed: PodSpec) -> list[Toleration]:
    """One that only gets another time limit is kept."""
    if fixed.tolerations[: len(written.tolerations)] == written.tolerations:
        return []
    kept = {toleration.unlimited() for toleration in fixed.tolerations}
    return [toleration for toleration in written.tolerations if toleration.unlimited() not in kept]


def _covers_any(context: Context) -> bool:
    return any(placed.covered for placed in context.placements)


def _tolerates(pod: PodSpec, taint: TaintPattern) -> bool:
    return any(toleration.tolerates_some(taint) for toleration in pod.tolerations)


def _takes_in_any_pool(query: NodeQuery) -> bool:
    """Whether a new pool's nodes are in the set without being labelled for it."""
    return any(
        all(label.key in well_known.PLATFORM_LABELS or label.only_excludes for label in selector)
        for selector in query.selectors
    )


def _unknown_temporary_taints(context: Context) -> list[str]:
    """The keys of those on its nodes and pools of which we do not know what removes them."""
    keys = [
        tainted.taint.key
        for placed in context.placements
        for tainted in placed.placement.taints.taints_in_use
        if tainted.temporary and tainted.nodes & placed.covered & placed.real
    ]
    if pools := context.pools:
        startup = startup_taints_of(pools.fleet)
        keys += (taint.key for taint, nodes in startup.items() if nodes & pools.covered)
    return sorted({key for key in keys if key not in AWAITED and key not in _WAITS_FOR_NO_AGENT})
