"""What an audit notices about a DaemonSet besides its findings. None of it changes a verdict."""

from collections.abc import Iterator, Sequence

from webhook.analysis.audit.node_states import obstacles_in
from webhook.analysis.readiness import nodes_with_pods, ready_nodes
from webhook.checks.shared.details import counts
from webhook.common.text import counted
from webhook.kube import kinds
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes
from webhook.placement.controller import Placement
from webhook.placement.details import Detail
from webhook.placement.notes import Note
from webhook.placement.stranded import stranded_pods
from webhook.policy.evaluation import Evaluation
from webhook.results.audit import NodeStates


def observations_of(evaluation: Evaluation, node_states: NodeStates) -> list[Note]:
    placed = evaluation.context.nodes
    placement, obstacles = placed.placement, obstacles_in(placed.forecast)
    has_pods = placement.cluster.knows(kinds.POD)
    return [
        *_gaps_without_a_finding(evaluation, node_states, obstacles),
        *_waiting(placement, node_states.states["waiting"]),
        *_stranded(placement, has_pods),
        *_against_status(placement),
        *(_against_pods(placement, obstacles) if has_pods else _pods_by_status(placement)),
    ]


def _nodes(nodes: NodeSet) -> str:
    return counted(nodes.bit_count(), "node")


def _by_cause(
    code: str, message: str, nodes: NodeSet, causes: Sequence[Cause], word: str = ""
) -> Note:
    details = counts(first_causes(causes, nodes), word or code.removeprefix("pods-"))
    return Note(code, message, nodes=nodes, details=list(details))


def _gaps_without_a_finding(
    evaluation: Evaluation, node_states: NodeStates, obstacles: Sequence[Cause]
) -> Iterator[Note]:
    missed, blocked = node_states.states["missed"], node_states.states["blocked"]
    for ruling in evaluation.rulings:
        missed = without(missed, ruling.finding.nodes | ruling.finding.expected)
        if ruling.finding.reports_blocked:
            blocked = without(blocked, ruling.finding.nodes)
    if missed:
        message = f"is kept off {_nodes(missed)} that it selects; no rule requires it there"
        # It has no fix: the taint may well be there to keep this DaemonSet away.
        yield _by_cause("missed", message, missed, evaluation.context.nodes.why_not_running(missed))
    if blocked:
        yield _by_cause("blocked", f"cannot run on {_nodes(blocked)}", blocked, obstacles)


def _waiting(placement: Placement, nodes: NodeSet) -> Iterator[Note]:
    if nodes:
        message = f"gets no new pod on {_nodes(nodes)} while a temporary taint lasts"
        yield _by_cause("waiting", message, nodes, placement.skips)


def _stranded(placement: Placement, has_pods: bool) -> Iterator[Note]:
    nodes, pods = stranded_pods(placement)
    for_good = without(nodes, placement.covered)
    if has_pods:
        pods = for_good.bit_count()
    else:
        # The status has only a count. Nodes behind a temporary taint are its likeliest reason.
        pods -= (nodes & placement.covered & placement.judged).bit_count()
        pods = min(pods, for_good.bit_count())
    if pods <= 0:
        return
    when = "at its next rollout" if placement.daemon_set.rolls else "once deleted"
    why = "the taint was added after the pods arrived"
    message = f"will lose {counted(pods, 'pod')} for good {when}: {why}"
    if pods < for_good.bit_count():
        message += f" (among these {_nodes(for_good)}; --pods tells which)"
    yield _by_cause("stranded", message, for_good, placement.skips, "kept off")


def _against_status(placement: Placement) -> Iterator[Note]:
    status, predicted = placement.daemon_set.status, placement.desired.bit_count()
    if status and status.desired_number_scheduled != predicted:
        yield Note(
            "status-differs",
            f"should have {counted(predicted, 'pod')}, but its status says "
            f"{status.desired_number_scheduled}: the controller has not counted again since the "
            "nodes changed, or they were read at different times",
        )


def _pods_by_status(placement: Placement) -> Iterator[Note]:
    status = placement.daemon_set.status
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


def _against_pods(placement: Placement, obstacles: Sequence[Cause]) -> Iterator[Note]:
    fleet = placement.fleet
    present, started = nodes_with_pods(placement)
    rest = Cause("unexplained", "placement does not explain it; see the Events", fleet.everyone)
    if missing := without(placement.desired, present):
        message = f"has no pod on {_nodes(missing)} that should have one"
        yield _by_cause("pods-missing", message, missing, [*obstacles, rest])
    if pending := without(present & placement.desired, started):
        message = f"has a Pending pod on {_nodes(pending)}"
        yield _by_cause("pods-pending", message, pending, [*obstacles, rest])
    ready = ready_nodes(placement)
    if ready is not None and (down := without(started & placement.desired, ready)):
        details = [Detail(f"{down.bit_count()} not Ready", down)]
        yield Note(
            "pods-not-ready",
            f"has a pod that is not Ready on {_nodes(down)}",
            nodes=down,
            details=details,
        )
    if misscheduled := without(present, placement.desired):
        message = f"has a pod on {_nodes(misscheduled)} that would get none today"
        yield _by_cause("pods-misscheduled", message, misscheduled, placement.skips)
