"""A rolling update that is under way, and that has stopped."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from webhook.checks.details.causes import counts
from webhook.checks.sdk import Detail, JudgedPlacement
from webhook.common.text import counted
from webhook.common.times import parse_time
from webhook.kube import kinds
from webhook.placement.bitsets import without
from webhook.placement.causes import Cause, first_causes, nodes_of
from webhook.placement.membership import down_nodes, leaving_nodes
from webhook.placement.notes import Note
from webhook.placement.rollout import UNREACHABLE

# As a Deployment's default progress deadline. A DaemonSet has none.
_PATIENCE = timedelta(minutes=10)


def stuck_rollout(placed: JudgedPlacement, now: datetime) -> Iterator[Note]:
    daemon_set, pods = placed.placement.daemon_set, placed.pods
    status, began = pods.status, pods.last_update
    is_counted = placed.placement.cluster.knows(kinds.DAEMON_SET, "status.updatedNumberScheduled")
    if not (status and is_counted and daemon_set.rolls):
        return
    updated, wanted = status.updated_number_scheduled, status.desired_number_scheduled
    if updated >= status.current_number_scheduled or (
        now - began < _PATIENCE if began else not updated
    ):
        return
    budget = daemon_set.rollout_budget(wanted)
    message = f"has a rollout that is stuck, with {updated} of {counted(wanted, 'pod')} up to date"
    if pods.shows_ready:
        holders = _holders(placed, now)
        if nodes_of(holders).bit_count() >= budget:
            details = list(counts(holders, "in its way"))
            yield Note("rollout-stuck", message, nodes=nodes_of(holders), details=details)
    # A status does not say since when a pod is down, so each step so far gets the full time.
    elif began and (now - began) / _PATIENCE > updated // budget + 1:
        advice = Detail("`audit --pods` names the nodes that hold it", kind="advice")
        yield Note("rollout-stuck", f"{message}, by its status", details=[advice])


def _holders(placed: JudgedPlacement, now: datetime) -> list[Cause]:
    """The nodes that have long used up maxUnavailable or maxSurge."""
    pods, fleet, desired = placed.pods, placed.fleet, placed.placement.desired
    overdue = fleet.all_named(
        pod.node
        for pod in pods.active
        if not pod.ready and now - (parse_time(pod.created) or now) >= _PATIENCE
    )
    unreachable = pods.occupying(down_nodes(fleet)[0]).nodes
    if placed.placement.daemon_set.surges:
        # Only a new pod that waits beside an available old one counts against maxSurge.
        nodes = overdue & pods.ready.nodes
    else:
        empty = without(desired, pods.occupying(desired).nodes)
        nodes = without(overdue | unreachable | empty, pods.ready.nodes)
    causes = [
        Cause(UNREACHABLE, "the node is unreachable", unreachable),
        *pods.troubles,
        *placed.blockage.reasons,
        *pods.why_not_ready,
        Cause("surge", "the new pod is not Ready", nodes),
    ]
    return first_causes(causes, without(nodes, leaving_nodes(fleet)))
