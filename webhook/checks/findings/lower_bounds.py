"""What the checks that demand pods share: who stands in for a DaemonSet, and what is in doubt."""

from collections.abc import Iterable, Iterator
from itertools import islice

from webhook.checks.details.causes import message_of
from webhook.checks.remedies.nodes import is_choosy
from webhook.checks.sdk import POD_SPEC, Check, Context, Detail, Finding, JudgedPlacement, no_fix
from webhook.common import deadline
from webhook.kube.daemonset import DaemonSet
from webhook.kube.pod import shared_port
from webhook.placement.bitsets import NodeSet
from webhook.placement.causes import Cause
from webhook.placement.forecast import Contest
from webhook.placement.scheduler import codes

# The field that names each of `codes.MAY_FOLLOW`.
_FIELDS = {
    codes.MISSING_RUNTIME_CLASS: "runtimeClassName",
    codes.MISSING_PRIORITY_CLASS: "priorityClassName",
    codes.MISSING_SERVICE_ACCOUNT: "serviceAccountName",
}
_ADVICE = {
    codes.MISSING_RUNTIME_CLASS: "create the class, or name one that exists",
    codes.MISSING_PRIORITY_CLASS: "create the class, or name one that exists",
    codes.MISSING_SERVICE_ACCOUNT: "create the ServiceAccount, or name one that exists",
    codes.POD_SECURITY: "change those fields or, if the agent needs them, use a namespace "
    "labelled pod-security.kubernetes.io/enforce=privileged",
    codes.LIMIT_RANGE: "change the containers' resources, or the namespace's LimitRanges",
    codes.EXCEEDS_ALLOCATABLE: "lower the containers' requests, or use larger nodes",
    codes.RESOURCE_QUOTA: "change the containers' resources, or the namespace's ResourceQuotas",
}
_MOST_NEIGHBOURS = 8


def unless_foreign_scheduler(context: Context) -> Iterator[Finding]:
    """For a lower bound that the controller meets: the pods may still never be scheduled."""
    pod = context.daemon_set.pod
    if pod.foreign_scheduler:
        yield Finding(
            "foreign-scheduler",
            f"{context.daemon_set} was not checked: whether its pods run is up to the scheduler "
            f"{pod.scheduler_name}, and they stay Pending if nothing serves that name",
            path=(*POD_SPEC, "schedulerName"),
            unchecked=True,
        )


def nodes_or_pools(context: Context) -> JudgedPlacement:
    """The nodes or, if only pools are known, the pools."""
    return context.pools if context.pools and context.pools_stand_in else context.nodes


def doubts_unless_told(context: Context) -> Iterator[Finding]:
    """A `blocked-nodes` rule reports them itself."""
    if all(check.check != "blocked-nodes" for check in context.checks):
        yield from doubts(context)


def doubts(context: Context) -> Iterator[Finding]:
    """Warnings. Each has its cause's code, so that a later denial is not taken for an old one."""
    placed = nodes_or_pools(context)
    for code, cause in {cause.code: cause for cause in reversed(placed.doubts)}.items():
        if placed.may_follow(cause):
            news = "gets no pods for now"
        elif placed.is_own_agents(cause):
            news = f"has to wait until {cause.holder} leaves its nodes, or is deleted"
        else:
            news = f"may have new pods {'refused' if code in codes.REFUSALS else 'blocked'}"
        yield Finding(
            code,
            f"{context.daemon_set} {news}: {message_of(cause)}",
            nodes=0 if placed is context.pools else cause.nodes & placed.reached,
            # It holds wherever the pods go, so a fix that wins nodes makes it no worse.
            items=frozenset([code]),
            reports_blocked=True,
            remedies=tuple if placed.is_own_agents(cause) else no_fix(advice_on([cause])),
            path=(*POD_SPEC, _FIELDS[code]) if code in _FIELDS else POD_SPEC,
            advisory=True,
        )


def advice_on(causes: Iterable[Cause], contests: Iterable[Contest] = ()) -> str:
    """For causes that no edit of ours cures."""
    for cause in (*causes, *(contest.cause for contest in contests)):
        if cause.unconfirmed:
            return "give the namespace a ResourceQuota whose scopeSelector names that class"
        if cause.holder:
            return (
                f"{cause.holder} must leave those nodes first, or be deleted; "
                "if this replaces it, have both listed under `agents` in the policy"
            )
        if cause.code in _ADVICE:
            return _ADVICE[cause.code]
    return "no toleration or selector would unblock the pods"


def served(context: Context, placed: JudgedPlacement) -> NodeSet:
    """What lower bounds count: the nodes where it can run, or another member of its agent."""
    return placed.runnable | stand_ins(context, placed)


def stand_ins(context: Context, placed: JudgedPlacement, *, deleting: bool = False) -> NodeSet:
    """`placed` is the context's nodes or its pools, and the result is among the same."""
    nodes = 0
    for member in context.other_members:
        deadline.check()
        if _is_down(member, context, deleting):
            continue
        if placed is context.pools:
            nodes |= pools.runnable if (pools := context.beside(member).pools) else 0
        elif not context.why_no_nodes:
            nodes |= context.footprint_of(member).runnable
    return nodes & placed.placement.judged


def _is_down(member: DaemonSet, context: Context, deleting: bool) -> bool:
    """Whether it has pods and none is Ready, unless they wait for the deleted one's host port."""
    # A manifest has no status, so it is that of the version which it replaces.
    status = (context.cluster.standing(member.key) or member).status
    if not (status and status.current_number_scheduled) or status.number_ready:
        return False
    return not (deleting and shared_port(member.pod, context.daemon_set.pod))


def is_arriving(context: Context) -> bool:
    """Whether a member of an agent is being created. The rest of its move may come next."""
    is_create = context.on_admission and (context.old is None or context.replaces)
    return is_create and context.settings.agents.name_of(context.daemon_set) is not None


def look_alike(context: Context, check: Check, missed: NodeSet) -> DaemonSet | None:
    """A neighbour that covers most of the nodes which a new DaemonSet leaves out on purpose."""
    own, cluster = context.daemon_set, context.cluster
    is_update = context.old and not context.replaces
    if is_update or context.settings.agents.name_of(own) or not is_choosy(own.pod):
        return None
    stem = own.name.partition("-")[0]
    neighbours = (
        other
        for other in cluster.active_daemon_sets()
        if other.namespace == own.namespace and other.name != own.name
        if other.name.startswith(stem) or check.applies_to(other, cluster)
    )
    for other in islice(neighbours, _MOST_NEIGHBOURS) if missed else ():
        # The old agent may have gaps of its own.
        if 2 * (missed & context.footprint_of(other).runnable).bit_count() > missed.bit_count():
            return other
    return None


def idle_members(context: Context, *, deleting: bool = False) -> Iterator[Detail]:
    """Says why a member does not stand in."""
    for member in context.other_members:
        if _is_down(member, context, deleting):
            yield Detail(f"{member} has no Ready pod, so it stands in for no other")
