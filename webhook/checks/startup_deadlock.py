from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar

from pydantic import Field

from webhook.checks.details.causes import MOST_CAUSES
from webhook.checks.sdk import POD_SPEC, Action, Check, Context, Detail, Finding, edits
from webhook.checks.sdk.parameters import TaintPatterns
from webhook.common.text import counted, some_of
from webhook.kube.taints import NO_EXECUTE, NO_SCHEDULE, TaintPattern
from webhook.placement.automatic_tolerations import effective_tolerations
from webhook.placement.bitsets import NodeSet, union
from webhook.placement.controller import Placement
from webhook.placement.deadlocks import never_finish_joining
from webhook.placement.pools.startup import pool_startup_taints
from webhook.placement.startup_taints import AWAITED, nidhogg_key, roles_of, taints_to_tolerate


class StartupDeadlock(Check):
    """An agent must tolerate the startup taints that wait for it.

    Otherwise new nodes never finish joining, so it fires even if no node has the taint now. A
    network plugin and a cloud controller manager must also tolerate each other's. While every node
    is still joining, it only warns.

    Common agents are known by name. For your own, give `for` and `taints`.

    Example:
        rule: {taints: ["example.com/agent-not-ready:NoSchedule"]}
        nodes:
          web-1: {}
          web-2: {taints: ["example.com/agent-not-ready:NoSchedule"]}
        fires: {}
        passes:
          tolerations: [{key: example.com/agent-not-ready, operator: Exists}]
    """

    default_action: ClassVar[Action] = "warn"

    taints: TaintPatterns = Field(
        (),
        description="Each as key[=value][:effect]. Default: those known to wait for this agent.",
    )

    def required_taints(self) -> tuple[TaintPattern, ...]:
        return self.taints

    def findings(self, context: Context) -> Iterator[Finding]:
        if taints := self.taints or [
            *taints_to_tolerate(context.daemon_set),
            *_of_nidhogg(context),
        ]:
            yield from untolerated_startup_taints(context, taints)


def _of_nidhogg(context: Context) -> list[TaintPattern]:
    """Only a node or a pool that has the taint shows that nidhogg waits for this DaemonSet."""
    key, cluster = nidhogg_key(context.daemon_set), context.cluster
    declared = {startup.taint.key for startup in pool_startup_taints(cluster)}
    is_in_use = (cluster.fleet and key in cluster.fleet.taints) or key in declared
    return [TaintPattern(key, None, None)] if is_in_use else []


def untolerated_startup_taints(
    context: Context, taints: Sequence[TaintPattern], code: str = "startup-deadlock"
) -> Iterator[Finding]:
    """The finding needs no nodes, and reads those that are still joining too."""
    placement = placement_on_any_nodes(context)
    tolerations = effective_tolerations(context.daemon_set.pod)
    missing: dict[TaintPattern, NodeSet] = {}
    for taint in taints:
        nodes = _kept_off(placement, taint) if placement else 0
        effects = [taint.effect] if taint.effect else [NO_SCHEDULE, NO_EXECUTE]
        shapes = [taint._replace(effect=effect) for effect in effects]
        if nodes or not any(item.tolerates_some(shape) for item in tolerations for shape in shapes):
            missing[taint] = nodes
    if not missing:
        return
    certain = placement is not None and never_finish_joining(placement)
    outcome = "the nodes will" if certain else "new nodes may"
    names = [str(taint) for taint in missing]
    yield Finding(
        code,
        f"{context.daemon_set} does not tolerate {some_of(names)}, "
        f"so {outcome} never finish joining",
        nodes=union(missing.values()),
        items=frozenset(names),
        details=partial(_details, context, missing),
        remedies=lambda: [edits.tolerating_any(context.daemon_set.pod, list(missing))],
        path=(*POD_SPEC, "tolerations"),
        # Nothing may stand in the way of a new cluster's first agents.
        advisory=placement is not None and not placement.judged,
    )


def placement_on_any_nodes(context: Context) -> Placement | None:
    """Unlike `context.nodes`, this also works while every node is still joining."""
    if (fleet := context.cluster.fleet) is None:
        return None
    return context.even_if_joining(fleet).placement


def _kept_off(placement: Placement, taint: TaintPattern) -> NodeSet:
    nodes = union(
        tainted.nodes
        for tainted in placement.untolerated
        if tainted.taint.key == taint.key and taint.effect in (None, tainted.taint.effect)
    )
    return nodes & placement.fleet.with_taint(taint) & placement.selected


def _details(context: Context, missing: dict[TaintPattern, NodeSet]) -> Iterator[Detail]:
    roles = roles_of(context.daemon_set)
    for taint, nodes in list(missing.items())[:MOST_CAUSES]:
        agent = AWAITED.get(taint.key)
        if agent is None or not roles:
            why = "stays until this agent runs"
        elif agent in roles:
            why = f"waits for {agent.title}, which this is"
        else:
            why = f"waits for {agent.title}, which may in turn be waiting for this agent"
        now = f"; it is on {counted(nodes.bit_count(), 'node')} now" if nodes else ""
        yield Detail(f"{taint.key} {why}{now}", nodes)
