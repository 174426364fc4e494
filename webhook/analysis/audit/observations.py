"""What an audit notices about a DaemonSet besides its findings. None of it changes a verdict."""

from collections.abc import Iterator, Sequence

from webhook.analysis.audit.stuck_rollouts import stuck_rollout
from webhook.checks.details.causes import blocked_details, counts
from webhook.checks.sdk import JudgedPlacement
from webhook.common.text import counted
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes
from webhook.placement.forecast import Blockage
from webhook.placement.notes import Note
from webhook.policy.evaluation import Evaluation
from webhook.results.coverage import Coverage


def observations_of(evaluation: Evaluation, coverage: Coverage) -> list[Note]:
    placed = evaluation.context.nodes
    return [
        *_gaps_without_a_finding(evaluation, coverage),
        *_waiting(placed, coverage.states["waiting"]),
        *_stranded(placed),
        *stuck_rollout(placed, evaluation.context.cluster.taken_at or evaluation.now),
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
    pods, desired = placed.pods, placed.placement.desired
    rest = Cause("unexplained", "placement does not explain it; see the Events", desired)
    causes = [*pods.troubles, *placed.blockage.reasons, rest]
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
