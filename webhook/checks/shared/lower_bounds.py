"""What the checks that demand running pods have in common."""

from collections.abc import Iterable, Iterator

from webhook.checks.sdk import POD_SPEC, Context, Finding, JudgedPlacement, no_fix
from webhook.checks.sdk.doubts import may_follow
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
    """The nodes or, where they stand in for those, the pools."""
    return context.pools if context.pools and context.pools_stand_in else context.nodes


def doubts_unless_told(context: Context) -> Iterator[Finding]:
    if all(check.check != "blocked-nodes" for check in context.checks):
        yield from doubts(context)


def doubts(context: Context) -> Iterator[Finding]:
    """Each under its cause's code, so that it excuses no later denial."""
    placed = nodes_or_pools(context)
    for code, cause in {cause.code: cause for cause in reversed(placed.doubts)}.items():
        if may_follow(cause, on_admission=context.on_admission):
            news = "gets no pods for now"
        elif isinstance(cause, Cause) and placed.is_own_agents(cause):
            news = f"has to wait until {cause.holder} leaves its nodes, or is deleted"
        else:
            news = f"may have new pods {'refused' if code in codes.REFUSALS else 'blocked'}"
        yield Finding(
            code,
            f"{context.daemon_set} {news}: {cause.message}",
            nodes=0 if placed is context.pools else cause.nodes & placed.reached,
            # It holds wherever the pods go, so a fix that wins nodes makes it no worse.
            items=frozenset([code]),
            reports_blocked=True,
            remedies=tuple if placed.is_own_agents(cause) else no_fix(advice_on([cause])),
            path=(*POD_SPEC, _FIELDS[code]) if code in _FIELDS else POD_SPEC,
            advisory=True,
        )


def advice_on(causes: Iterable[Cause | Contest]) -> str:
    """For causes that no edit of ours cures."""
    for cause in causes:
        if isinstance(cause, Cause) and cause.unconfirmed:
            return "give the namespace a ResourceQuota whose scopeSelector names that class"
        if isinstance(cause, Cause) and cause.holder:
            return (
                f"{cause.holder} must leave those nodes first, or be deleted; "
                "if this replaces it, have both listed under `agents` in the policy"
            )
        if cause.code in _ADVICE:
            return _ADVICE[cause.code]
    return "no toleration or selector would unblock the pods"
