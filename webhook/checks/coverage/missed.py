"""Why nodes are missed, and how to reach them."""

from collections.abc import Iterator

from webhook.checks.sdk import Check, Context, Detail, NoFixError
from webhook.checks.shared.details import by_cause, pools_by_cause, waiting
from webhook.checks.shared.lower_bounds import advice_on, nodes_or_pools
from webhook.checks.shared.platforms import other_system
from webhook.checks.shared.remedies import (
    confined,
    corrected,
    is_choosy,
    loosened,
    reaching,
    targets_of,
)
from webhook.checks.shared.stand_ins import idle_members, look_alike
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.scheduler import codes
from webhook.placement.selection import selected_nodes


def subject(context: Context) -> str:
    """Who is short of nodes."""
    daemon_set, agents = context.daemon_set, context.settings.agents
    if agents.members_beside(daemon_set, context.cluster):
        return f"{daemon_set} and the rest of the agent {agents.name_of(daemon_set)}"
    return str(daemon_set)


def missed_details(
    context: Context, check: Check, members: NodeSet, missed: NodeSet, pools: NodeSet, losers: int
) -> Iterator[Detail]:
    yield from by_cause(context.nodes, missed, "missed")
    for contest in context.nodes.sure_blockage.contests if losers else ():
        if nodes := contest.nodes & without(members, missed):
            yield Detail(contest.message, nodes, kind="cause", count=losers, outcome="blocked")
    yield from pools_by_cause(context.pools, pools, "missed")
    yield from waiting(context.nodes, without(members & context.nodes.covered, missed))
    yield from idle_members(context)
    if other := look_alike(context, check, missed):
        advice = f"if it stands in for {other}, have both listed under `agents` in the policy"
        yield Detail(advice, kind="advice")


def missed_remedies(
    context: Context, check: Check, missed: NodeSet, pools: NodeSet, spare: int
) -> Iterator[PodSpec]:
    pod, placed, set_name = context.daemon_set.pod, context.nodes, check.expected_nodes() or "all"
    blockage = nodes_or_pools(context).sure_blockage
    refusals = [cause for cause in blockage.causes if cause.code in codes.REFUSALS]
    refusals += (cause for cause in placed.obstacles if cause.holder and cause.nodes & missed)
    if refusals or not (missed or pools):
        raise NoFixError(advice_on([*refusals, *blockage.contests]))
    targets = targets_of(context, missed, pools)
    yield from reaching(pod, targets, spare=spare)
    has_others = context.settings.agents.members_beside(context.daemon_set, context.cluster)
    if has_others or look_alike(context, check, missed):
        raise NoFixError("which DaemonSet takes those nodes is your choice")
    if not check.fully_expected_nodes() and is_choosy(pod):
        raise NoFixError("its selectors match too few nodes, and which to add is your choice")
    # The policy wants nodes that the author left out on purpose: the selector has to give.
    pod = corrected(pod, placed.fleet)
    allowed = placed.in_set(set_name) | selected_nodes(pod, placed.fleet)
    pod = loosened(
        pod, lambda label: any(without(nodes, on.fleet.satisfying(label)) for on, nodes in targets)
    )
    if outside := without(selected_nodes(pod, placed.fleet) & placed.real, allowed):
        pod = confined(context, pod, context.settings.node_sets[set_name], [(placed, outside)])
        if without(placed.covered, selected_nodes(pod, placed.fleet)):
            raise NoFixError("a selector for the set would lose nodes that it has now")
    yield from reaching(pod, targets, spare=spare)
    if any(nodes & other_system(pod, on.fleet) for on, nodes in targets):
        raise NoFixError("the set has nodes of another operating system than most images are for")
    if any(without(nodes, selected_nodes(pod, on.fleet)) for on, nodes in targets):
        raise NoFixError("its selectors keep it off those nodes, and its image may need them to")
