"""The remedy that takes tolerations away, and keeps the pods on the nodes where they belong."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from webhook.checks.sdk import Context, NoFixError, edits
from webhook.checks.shared import gpus
from webhook.checks.shared.platforms import on_own_system, other_system
from webhook.checks.shared.remedies import EXEMPT, spare_network_plugin
from webhook.common.globs import Globs
from webhook.kube import well_known
from webhook.kube.pod import PodSpec
from webhook.kube.taints import NO_SCHEDULE, PREFER_NO_SCHEDULE, Taint, TaintPattern
from webhook.kube.tolerations import Toleration
from webhook.placement import startup_taints
from webhook.placement.bitsets import without
from webhook.placement.pools.startup import pool_startup_keys
from webhook.placement.queries import NodeQuery
from webhook.placement.taint_table import TaintedNodes

_WAIT_FOR_NO_AGENT = Globs(
    [*well_known.JOINING_TAINTS, *well_known.LEAVING_TAINTS, *well_known.CONDITION_TAINTS]
)


def without_tolerations(
    context: Context, unwanted: Sequence[Toleration], allowed: Callable[[Taint], bool]
) -> Iterator[PodSpec]:
    """The pod with tolerations replaced by the allowed taints that it needs."""
    pod = context.daemon_set.pod
    pod = edits.changed(pod, tolerations=tuple(t for t in pod.tolerations if t not in unwanted))
    _require_a_gpu_taint(context, pod, allowed)
    keyless = any(not item.key and item.effect != PREFER_NO_SCHEDULE for item in unwanted)
    if keyless:
        _require_known_needs(context, pod, allowed)
        pod = on_own_system(context, pod)
    startup = _startup_taints_lost(context, unwanted, pod)
    for key, value, effect in startup:
        if not allowed(Taint(key=key, value=value or "", effect=effect or NO_SCHEDULE)):
            raise NoFixError(f"new nodes may keep the taint {key} until it runs there; {EXEMPT}")
    needed = [
        each.taint
        for each in _taints_passed(context, pod, own_system_only=keyless)
        if not each.temporary and allowed(each.taint)
    ]
    yield from (edits.tolerating_any(each, startup) for each in edits.tolerating(pod, needed))
    if keyless:
        # With one pool's taint alone, an agent for every node would read as that pool's own.
        needed.append(Taint(key=well_known.CONTROL_PLANE_KEYS[0], effect=NO_SCHEDULE))
        yield from (edits.tolerating_any(each, startup) for each in edits.tolerating(pod, needed))


def idle_tolerations(context: Context, among: Iterable[Toleration]) -> set[Toleration]:
    """Those for lasting taints that some nodes have, but none that the template selects."""
    idle, of_pools = set(), pool_startup_keys(context.cluster)
    for item in among:
        if not (item.key in context.settings.conventions.temporary_taints or item.key in of_pools):
            value = None if item.operator == "Exists" else item.value
            taint = TaintPattern(item.key, value, item.effect or None)
            found = [(it.fleet.with_taint(taint), it.placement) for it in context.placements]
            if any(nodes for nodes, _ in found) and not any(n & it.selected for n, it in found):
                idle.add(item)
    return idle


def _require_a_gpu_taint(context: Context, pod: PodSpec, allowed: Callable[[Taint], bool]) -> None:
    """Raises NoFixError if GPU software would be left with no way past a GPU taint."""
    if not gpus.is_gpu_software(context):
        return
    passed = [] if context.why_no_nodes else [it.taint for it in _taints_passed(context, pod)]
    taints = [*filter(gpus.is_gpu_taint, passed), *gpus.gpu_taints_named(context)]
    if taints and not any(map(allowed, taints)):
        raise NoFixError(gpus.ONLY_FOR_GPUS)


def _require_known_needs(context: Context, pod: PodSpec, allowed: Callable[[Taint], bool]) -> None:
    """Raises NoFixError if no list of taints can safely stand in for a keyless toleration."""
    for check in context.checks:
        name = check.fully_expected_nodes()
        if name and _takes_in_any_pool(context.settings.node_sets[name]):
            raise NoFixError(
                f"rule {check.name} wants it on every node, "
                f"and a list of today's taints would miss the next pool; {EXEMPT}"
            )
    spare_network_plugin(context)
    if reason := context.why_no_nodes:
        raise NoFixError(f"the taints that it needs are not known, as {reason}")
    if not any(placed.covered & placed.real for placed in context.placements):
        raise NoFixError("it covers no node today, so the taints that it needs are not known")
    passed = list(_taints_passed(context, pod))
    is_critical = pod.priority_class_name == "system-node-critical"
    if is_critical and not all(allowed(each.taint) for each in passed):
        raise NoFixError(f"it is node-critical, and the tainted nodes may need it; {EXEMPT}")
    keys = [each.taint.key for each in passed if each.temporary]
    # A pool's startup taints come and go, and are likeliest to wait for a critical agent.
    if is_critical or pod.host_network:
        keys += context.settings.conventions.declared_temporary_taints
        keys += pool_startup_keys(context.cluster)
    for key in keys:
        if key not in startup_taints.AWAITED and key not in _WAIT_FOR_NO_AGENT:
            raise NoFixError(f"the temporary taint {key} may be waiting for it; {EXEMPT}")


def _takes_in_any_pool(query: NodeQuery) -> bool:
    """Whether a new pool's nodes are in the set without being labelled for it."""
    return any(
        all(each.key in well_known.PLATFORM_LABELS or each.only_excludes for each in selector)
        for selector in query.selectors
    )


def _taints_passed(
    context: Context, pod: PodSpec, *, own_system_only: bool = True
) -> Iterator[TaintedNodes]:
    """The taints that would keep this pod off nodes and pools that the DaemonSet covers."""
    for placed in context.placements:
        nodes = placed.covered & placed.real
        if own_system_only:
            nodes = without(nodes, other_system(context.daemon_set.pod, placed.fleet))
        for tainted in placed.placement.taints.untolerated(pod):
            yield from tainted.on(nodes)


def _startup_taints_lost(
    context: Context, unwanted: Sequence[Toleration], pod: PodSpec
) -> list[TaintPattern]:
    """Those that wait for this agent, though no node may have them now."""
    taints = startup_taints.taints_to_tolerate(context.daemon_set)
    if pod.host_network and any(not item.key for item in unwanted):
        # It may be a network plugin whose name we do not know.
        taints += [startup_taints.NOT_READY, startup_taints.UNINITIALIZED]
    return [
        taint
        for taint in dict.fromkeys(taints)
        if any(item.tolerates_some(taint) for item in unwanted)
        and not any(
            item.tolerates_some(taint) and item.effect in ("", taint.effect)
            for item in pod.tolerations
        )
    ]
