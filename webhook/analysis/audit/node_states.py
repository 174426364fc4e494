"""Where a DaemonSet is, held against where it is expected. Every node is in one state."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from webhook.checks.one_per_node import OnePerNode
from webhook.checks.sdk.context import JudgedPlacement
from webhook.checks.shared.details import label_requirements
from webhook.kube.well_known import OS_LABEL
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes, nodes_of
from webhook.placement.forecast import Caveat, Forecast
from webhook.placement.scheduler.predict import forecast
from webhook.policy.evaluation import Evaluation

State = Literal["missed", "blocked", "unwanted", "waiting", "covered", "not-expected"]

FAULTS: tuple[State, ...] = ("missed", "blocked", "unwanted")


class NodeStates(NamedTuple):
    placed: JudgedPlacement
    # Worst first.
    states: Mapping[State, NodeSet]
    obstacles: Sequence[Cause]
    objections: Sequence[Cause]
    caveats: Sequence[Caveat]

    @property
    def expected(self) -> NodeSet:
        return self.placed.covered | self.states["missed"]

    def causes(self, state: State) -> list[Cause]:
        """The nodes in a state, split by their first cause. Being covered needs none."""
        nodes = self.states[state]
        if state == "blocked":
            return first_causes(self.obstacles, nodes)
        if state == "unwanted":
            return first_causes(self.objections, nodes)
        if state == "waiting":
            return first_causes(self.placed.placement.skips, nodes)
        return [] if state == "covered" else self.placed.why_not_running(nodes)


def node_states_of(verdict: Evaluation) -> NodeStates:
    """The nodes must be known."""
    placed = verdict.context.nodes
    placement = placed.placement
    predicted = forecast(placement)
    obstacles = obstacles_in(predicted)
    objections = [
        Cause("unwanted", f"rule {rule.name} wants it kept off", nodes)
        for rule in verdict.rules
        if (nodes := rule.check.unwanted_nodes(verdict.context))
    ]
    blocked = nodes_of(obstacles) & placed.covered
    unwanted = without(nodes_of(objections) & placed.covered, blocked)
    sound = without(placement.covered, blocked | unwanted)
    missed = without(_wanted(verdict) & placed.real, placement.covered | nodes_of(objections))
    states: dict[State, NodeSet] = {
        "missed": missed,
        "blocked": blocked,
        "unwanted": unwanted,
        "waiting": without(sound, placement.desired),
        "covered": sound & placement.desired,
        "not-expected": without(placement.fleet.everyone, placement.covered | missed),
    }
    caveats = predicted.caveats if placed.covered else ()
    return NodeStates(placed, states, obstacles, objections, caveats)


def obstacles_in(predicted: Forecast) -> list[Cause]:
    """A contest with sure losers counts whole, since any of its nodes may be among them."""
    return [*predicted.causes] + [
        Cause(each.code, f"at most {each.at_most} of {count} can run: {each.message}", each.nodes)
        for each in predicted.contests
        if each.at_most < (count := each.nodes.bit_count())
    ]


def _wanted(verdict: Evaluation) -> NodeSet:
    """What the rules ask for. Where they name no nodes, the template's own selectors speak."""
    placed = verdict.context.nodes
    if not any(
        rule.check.expected_nodes() or isinstance(rule.check, OnePerNode) for rule in verdict.rules
    ):
        return without(placed.placement.selected, _unmeant(placed))
    wanted = 0
    for nodes in _shortfalls(verdict):
        wanted |= nodes
    return wanted


def _unmeant(placed: JudgedPlacement) -> NodeSet:
    """Windows nodes are tainted to stop the Linux pods that name no OS, and that is no gap."""
    pod, fleet = placed.placement.daemon_set.pod, placed.fleet
    names_os = any(each.key == OS_LABEL for _, each in label_requirements(pod))
    if names_os or not placed.placement.selected & fleet.with_label(OS_LABEL, "linux"):
        return 0
    return fleet.with_label(OS_LABEL, "windows")


def _shortfalls(verdict: Evaluation) -> Iterator[NodeSet]:
    """A rule that is content with part of its set asks for no more."""
    selected = verdict.context.nodes.placement.selected
    for rule, finding, *_ in verdict.rulings:
        if finding.code in ("too-few", "gap") and not finding.unchecked:
            yield finding.nodes
        elif rule.check.expected_tolerations():
            yield finding.nodes & selected
