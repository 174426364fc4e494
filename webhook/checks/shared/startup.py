"""The finding that an agent does not tolerate the startup taints of new nodes."""

from collections.abc import Iterator, Sequence
from functools import partial

from webhook.checks.sdk import POD_SPEC, Context, Detail, Finding, edits
from webhook.checks.shared.details import MOST_CAUSES
from webhook.common.text import counted, some_of
from webhook.kube.taints import NO_EXECUTE, NO_SCHEDULE, TaintPattern
from webhook.placement.automatic_tolerations import effective_tolerations
from webhook.placement.bitsets import NodeSet
from webhook.placement.controller import Placement
from webhook.placement.deadlocks import never_finish_joining
from webhook.placement.startup_taints import AWAITED, roles_of


def untolerated_startup_taints(
    context: Context, taints: Sequence[TaintPattern], code: str = "startup-deadlock"
) -> Iterator[Finding]:
    """It needs no nodes, and reads those that are still joining too."""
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
    concerned = 0
    for nodes in missing.values():
        concerned |= nodes
    certain = placement is not None and never_finish_joining(placement)
    outcome = "the nodes will" if certain else "new nodes may"
    names = [str(taint) for taint in missing]
    yield Finding(
        code,
        f"{context.daemon_set} does not tolerate {some_of(names)}, "
        f"so {outcome} never finish joining",
        nodes=concerned,
        items=frozenset(names),
        details=partial(_details, context, missing),
        remedies=lambda: [edits.tolerating_any(context.daemon_set.pod, list(missing))],
        path=(*POD_SPEC, "tolerations"),
        # Nothing may stand in the way of a new cluster's first agents.
        advisory=placement is not None and not placement.judged,
    )


def placement_on_any_nodes(context: Context) -> Placement | None:
    """Also where rules judge none, as all are still joining."""
    if (fleet := context.cluster.fleet) is None:
        return None
    return context.even_if_joining(fleet).placement


def _kept_off(placement: Placement, taint: TaintPattern) -> NodeSet:
    nodes = 0
    for tainted in placement.untolerated:
        if tainted.taint.key == taint.key and taint.effect in (None, tainted.taint.effect):
            nodes |= tainted.nodes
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
