"""What an audit notices about a DaemonSet besides its findings. None of it changes a verdict."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.analysis.audit.node_states import NodeStates
from webhook.common.text import counted
from webhook.kube import kinds
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes
from webhook.placement.controller import Placement
from webhook.placement.stranded import own_pods, stranded_pods
from webhook.policy.evaluation import Evaluation

MISSED = "missed"
STRANDED = "stranded"
WAITING = "waiting"


class Observation(NamedTuple):
    # These appear in JSON output, so they never change.
    code: str
    # Follows the DaemonSet's name, and names no node.
    message: str
    nodes: NodeSet = 0
    causes: Sequence[Cause] = ()


def observations_of(verdict: Evaluation, node_states: NodeStates) -> list[Observation]:
    placement = node_states.placed.placement
    has_pods = kinds.POD in placement.cluster.listed
    return [
        *_gaps_without_a_finding(verdict, node_states),
        *_waiting(node_states),
        *_stranded(placement, has_pods),
        *_against_status(placement),
        *(_against_pods(node_states) if has_pods else _pods_by_status(placement)),
    ]


def _nodes(nodes: NodeSet) -> str:
    return counted(nodes.bit_count(), "node")


def _gaps_without_a_finding(verdict: Evaluation, node_states: NodeStates) -> Iterator[Observation]:
    missed, blocked = node_states.states["missed"], node_states.states["blocked"]
    for ruling in verdict.rulings:
        missed = without(missed, ruling.finding.nodes)
        if ruling.finding.code in ("blocked", "too-few"):
            blocked = without(blocked, ruling.finding.nodes)
    if missed:
        message = f"is kept off {_nodes(missed)} that it selects; no rule requires it there"
        yield Observation(MISSED, message, missed, node_states.placed.why_not_running(missed))
    if blocked:
        causes = first_causes(node_states.obstacles, blocked)
        yield Observation("blocked", f"cannot run on {_nodes(blocked)}", blocked, causes)


def _waiting(node_states: NodeStates) -> Iterator[Observation]:
    if nodes := node_states.states["waiting"]:
        message = f"gets no new pod on {_nodes(nodes)} while a temporary taint lasts"
        yield Observation(WAITING, message, nodes, node_states.causes("waiting"))


def _stranded(placement: Placement, has_pods: bool) -> Iterator[Observation]:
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
    message = f"will lose {counted(pods, 'pod')} for good {when}: a taint came later"
    if pods < for_good.bit_count():
        message += f" (among these {_nodes(for_good)}; --pods tells which)"
    yield Observation(STRANDED, message, for_good, first_causes(placement.skips, for_good))


def _against_status(placement: Placement) -> Iterator[Observation]:
    status, predicted = placement.daemon_set.status, placement.desired.bit_count()
    if status and status.desired_number_scheduled != predicted:
        yield Observation(
            "status-differs",
            f"should have {counted(predicted, 'pod')}, but its status says "
            f"{status.desired_number_scheduled}: the controller has not counted again since the "
            "nodes changed, or they were read at different times",
        )


def _pods_by_status(placement: Placement) -> Iterator[Observation]:
    status = placement.daemon_set.status
    if not status:
        return
    desired, current = status.desired_number_scheduled, status.current_number_scheduled
    if current < desired:
        message = f"has no pod on {desired - current} of {counted(desired, 'node')}, by its status"
        yield Observation("pods-missing", message)
    if status.number_ready < current:
        message = f"has {status.number_ready} of {counted(current, 'pod')} ready, by its status"
        yield Observation("pods-not-ready", message)
    doomed = status.number_misscheduled - without(placement.kept, placement.desired).bit_count()
    if doomed > 0:
        message = f"has {counted(doomed, 'pod')} where none may stay, by its status"
        yield Observation("pods-misscheduled", message)


def _against_pods(node_states: NodeStates) -> Iterator[Observation]:
    placement = node_states.placed.placement
    pods = own_pods(placement)
    present = placement.fleet.all_named(pod.node for pod in pods)
    started = placement.fleet.all_named(pod.node for pod in pods if pod.phase != "Pending")
    if missing := without(placement.desired, present):
        message = f"has no pod on {_nodes(missing)} that should have one"
        yield Observation("pods-missing", message, missing, _explained(node_states, missing))
    if pending := without(present & placement.desired, started):
        message = f"has a Pending pod on {_nodes(pending)}"
        yield Observation("pods-pending", message, pending, _explained(node_states, pending))
    if astray := without(present, placement.desired):
        message = f"has a pod on {_nodes(astray)} that would get none today"
        causes = first_causes(placement.skips, astray)
        yield Observation("pods-misscheduled", message, astray, causes)


def _explained(node_states: NodeStates, nodes: NodeSet) -> list[Cause]:
    rest = Cause("unexplained", "placement does not explain it; see the Events", nodes)
    return first_causes([*node_states.obstacles, rest], nodes)
