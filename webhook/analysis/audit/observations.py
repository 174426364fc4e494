"""What an audit notices about a DaemonSet besides its findings. None of it changes a verdict."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from webhook.checks.details.causes import blocked_details, counts
from webhook.checks.sdk import Detail, JudgedPlacement
from webhook.common.text import counted
from webhook.common.times import parse_time
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import EVENT
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes, nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.forecast import Blockage
from webhook.placement.membership import down_nodes, leaving_nodes
from webhook.placement.notes import Note
from webhook.placement.rollout import UNREACHABLE
from webhook.policy.evaluation import Evaluation
from webhook.results.coverage import Coverage

# As a Deployment's default progress deadline. A DaemonSet has none.
_PATIENCE = timedelta(minutes=10)


def observations_of(evaluation: Evaluation, coverage: Coverage) -> list[Note]:
    placed = evaluation.context.nodes
    return [
        *_gaps_without_a_finding(evaluation, coverage),
        *_waiting(placed, coverage.states["waiting"]),
        *_stranded(placed),
        *_stuck_rollout(placed, evaluation.context.cluster.taken_at or evaluation.now),
        *_against_status(placed),
        *(_against_pods(placed) if placed.pods.were_read else _pods_by_status(placed)),
    ]


def _nodes(nodes: NodeSet) -> str:
    return counted(nodes.bit_count(), "node")


def _by_cause(code: str, message: str, nodes: NodeSet, causes: Sequence[Cause], word: str) -> Note:
    return Note(code, message, nodes=nodes, details=[*counts(first_causes(causes, nodes), word)])


def _gaps_without_a_finding(evaluation: Evaluation, coverage: Coverage) -> Iterator[Note]:
    missed, blocked = coverage.states["missed"], coverage.blockage.concerned
    for ruling in evaluation.rulings:
        missed = without(missed, ruling.finding.nodes | ruling.finding.expected)
        if ruling.finding.reports_blocked:
            blocked = without(blocked, ruling.finding.nodes)
    if missed:
        message = f"is kept off {_nodes(missed)} that it selects; no rule requires it there"
        # It has no fix: the taint may well be there to keep this DaemonSet away.
        yield _by_cause("missed", message, missed, coverage.reasons["missed"], "missed")
    contests = [contest for contest in coverage.blockage.contests if contest.nodes & blocked]
    if (untold := Blockage(blocked, coverage.blockage.causes, contests)).count:
        message = f"cannot run on {counted(untold.count, 'node')}"
        yield Note("blocked", message, nodes=blocked, details=[*blocked_details(untold)])


def _waiting(placed: JudgedPlacement, nodes: NodeSet) -> Iterator[Note]:
    if nodes:
        message = f"gets no new pod on {_nodes(nodes)} while a temporary taint lasts"
        yield _by_cause("waiting", message, nodes, placed.skips, "waiting")


def _stranded(placed: JudgedPlacement) -> Iterator[Note]:
    stranded = placed.pods.stranded
    for_good = without(stranded.nodes, placed.placement.covered)
    # The status has only a count. Nodes behind a temporary taint are its likeliest reason.
    pods = stranded.within(without(stranded.nodes, placed.covered)).at_least
    if not (pods := min(pods, for_good.bit_count())):
        return
    when = "at its next rollout" if placed.placement.daemon_set.rolls else "once deleted"
    why = "the taint was added after the pods arrived"
    message = f"will lose {counted(pods, 'pod')} for good {when}: {why}"
    if pods < for_good.bit_count():
        message += f" (among these {_nodes(for_good)}; --pods tells which)"
    yield _by_cause("stranded", message, for_good, placed.skips, "kept off")


def _against_status(placed: JudgedPlacement) -> Iterator[Note]:
    status, predicted = placed.pods.status, placed.placement.desired.bit_count()
    if status and status.desired_number_scheduled != predicted:
        yield Note(
            "status-differs",
            f"should have {counted(predicted, 'pod')}, but its status says "
            f"{status.desired_number_scheduled}: the controller has not counted again since the "
            "nodes changed, or they were read at different times",
        )


def _pods_by_status(placed: JudgedPlacement) -> Iterator[Note]:
    placement, status = placed.placement, placed.pods.status
    if not status:
        return
    desired, current = status.desired_number_scheduled, status.current_number_scheduled
    if current < desired:
        message = f"has no pod on {desired - current} of {counted(desired, 'node')}, by its status"
        yield Note("pods-missing", message)
    if status.number_ready < current:
        message = f"has {status.number_ready} of {counted(current, 'pod')} ready, by its status"
        yield Note("pods-not-ready", message)
    doomed = status.number_misscheduled - without(placement.kept, placement.desired).bit_count()
    if doomed > 0:
        message = f"has {counted(doomed, 'pod')} where none may stay, by its status"
        yield Note("pods-misscheduled", message)


def _against_pods(placed: JudgedPlacement) -> Iterator[Note]:
    pods, desired, status = placed.pods, placed.placement.desired, placed.pods.status
    rest = "placement does not explain it; see the Events"
    if status and 0 < status.updated_number_scheduled < status.current_number_scheduled:
        rest = "a rollout is not finished; if this lasts, see the Events"
    causes = [*pods.troubles, *placed.blockage.reasons, Cause("unexplained", rest, desired)]
    if missing := without(desired, pods.present):
        message = f"has no pod on {_nodes(missing)} that should have one"
        yield _by_cause("pods-missing", message, missing, causes, "missing")
    if pending := pods.pending & desired:
        message = f"has a Pending pod on {_nodes(pending)}"
        yield _by_cause("pods-pending", message, pending, causes, "pending")
    if down := without(pods.started & desired, pods.ready.nodes):
        message = f"has a pod that is not Ready on {_nodes(down)}"
        yield _by_cause("pods-not-ready", message, down, pods.why_not_ready, "not Ready")
    if misscheduled := without(pods.present, desired):
        message = f"has a pod on {_nodes(misscheduled)} that would get none today"
        yield _by_cause("pods-misscheduled", message, misscheduled, placed.skips, "misscheduled")


def _stuck_rollout(placed: JudgedPlacement, now: datetime) -> Iterator[Note]:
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


def lacks_pods(daemon_set: DaemonSet) -> bool:
    status = daemon_set.status
    return bool(status and status.current_number_scheduled < status.desired_number_scheduled)


def failed_create(daemon_set: DaemonSet, cluster: Cluster) -> Iterator[Note]:
    """The latest Event. One outlives its cause by an hour, so the status must bear it out."""
    if cluster.standing(daemon_set.key) is not daemon_set:
        return  # A manifest has had no pods yet.
    events = cluster.of(EVENT).get(daemon_set.key, ())
    ours = [event for event in events if event.object_uid in (daemon_set.uid, "")]
    # With maxSurge, the old pods stay while their replacements are refused.
    if ours and (lacks_pods(daemon_set) or daemon_set.surges or not daemon_set.status):
        latest = ours[-1]
        when = f" at {latest.last_timestamp}" if latest.last_timestamp else ""
        yield Note("failed-create", f"was refused a pod{when}: {latest.refusal}")
