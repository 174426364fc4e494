"""What the checks that demand running pods have in common."""

from collections.abc import Iterator

from webhook.checks.sdk import POD_SPEC, Context, Finding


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
