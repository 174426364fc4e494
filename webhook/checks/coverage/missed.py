"""Why nodes are missed, and how to reach them."""

from collections.abc import Iterator

from webhook.checks.sdk import Context, Detail, NoFixError
from webhook.checks.shared.details import by_cause, pools_by_cause, waiting
from webhook.checks.shared.lower_bounds import advice_on, nodes_or_pools
from webhook.checks.shared.platforms import other_system
from webhook.checks.shared.remedies import confined, corrected, loosened, reaching, targets_of
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.scheduler import codes
from webhook.placement.selection import selected_nodes


def missed_details(
    context: Context, members: NodeSet, missed: NodeSet, pools: NodeSet, losers: int
) -> Iterator[Detail]:
    yield from by_cause(context.nodes, missed, "missed")
    for contest in context.nodes.sure_blockage.contests if losers else ():
        if nodes := contest.nodes & without(members, missed):
            yield Detail(contest.message, nodes, kind="cause", count=losers, outcome="blocked")
    yield from pools_by_cause(context.pools, pools, "missed")
    yield from waiting(context.nodes, members ^ missed)


def missed_remedies(
    context: Context, set_name: str, missed: NodeSet, pools: NodeSet, spare: int
) -> Iterator[PodSpec]:
    pod, placed = context.daemon_set.pod, context.nodes
    blockage = nodes_or_pools(context).sure_blockage
    refusals = [cause for cause in blockage.causes if cause.code in codes.REFUSALS]
    if refusals or not (missed or pools):
        raise NoFixError(advice_on([*refusals, *blockage.contests]))
    targets = targets_of(context, missed, pools)
    yield from reaching(pod, targets, spare=spare)
    # The policy wants nodes that the author left out on purpose: the selector has to give.
    pod = corrected(pod, placed.fleet)
    allowed = placed.in_set(set_name) | selected_nodes(pod, placed.fleet)
    pod = loosened(
        pod, lambda each: any(without(nodes, it.fleet.satisfying(each)) for it, nodes in targets)
    )
    if outside := without(selected_nodes(pod, placed.fleet) & placed.real, allowed):
        pod = confined(context, pod, context.settings.node_sets[set_name], [(placed, outside)])
        if without(placed.covered, selected_nodes(pod, placed.fleet)):
            raise NoFixError("a selector for the set would lose nodes that it has now")
    yield from reaching(pod, targets, spare=spare)
    if any(nodes & other_system(pod, it.fleet) for it, nodes in targets):
        raise NoFixError("the set has nodes of another operating system than most images are for")
    if any(without(nodes, selected_nodes(pod, it.fleet)) for it, nodes in targets):
        raise NoFixError("its selectors keep it off those nodes, and its image may need them to")
