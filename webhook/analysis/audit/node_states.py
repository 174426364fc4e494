"""Puts each node in one state, by where a DaemonSet is and where it is expected."""

from collections.abc import Sequence

from webhook.analysis.readiness import ready_nodes, unready_by_status, why_not_ready
from webhook.checks.shared.platforms import other_system
from webhook.kube.kinds import POD
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes, nodes_of
from webhook.placement.forecast import Forecast
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.results.audit import NodeStates
from webhook.results.needs import ALL_STATES, State


def node_states_of(evaluation: Evaluation, explained: Sequence[State]) -> NodeStates:
    """The nodes must be known. The `explained` states get their causes."""
    placed = evaluation.context.nodes
    placement, obstacles = placed.placement, obstacles_in(placed.forecast)
    objections = [
        Cause("unwanted", f"rule {rule.name} wants it kept off", nodes)
        for rule in evaluation.rules
        if (nodes := rule.check.unwanted_nodes(evaluation.context))
    ]
    # A node is not waiting if its taint in turn waits for this DaemonSet.
    covered = without(placement.covered, nodes_of(placed.deadlocks) & placement.judged)
    blocked = nodes_of(obstacles) & covered & placement.judged
    unwanted = without(nodes_of(objections) & placed.covered, blocked)
    sound = without(covered, blocked | unwanted)
    missed = without(_expected(evaluation) & placed.real, covered | nodes_of(objections))
    unready = why_not_ready(placement)
    not_ready = sound & nodes_of(unready)
    states: dict[State, NodeSet] = {
        "missed": missed,
        "blocked": blocked,
        "unwanted": unwanted,
        "not-ready": not_ready,
        "waiting": without(sound, placement.desired),
        "covered": without(sound & placement.desired, not_ready),
        "not-expected": without(placement.fleet.everyone, covered | missed | unwanted),
    }

    def causes(state: State) -> list[Cause]:
        if state in ("missed", "not-expected"):
            return placed.why_not_running(states[state])
        known = {
            "blocked": obstacles,
            "unwanted": objections,
            "not-ready": unready,
            "waiting": placement.skips,
            "covered": [
                Cause("ready", "it runs here: its pod is Ready", ready_nodes(placement) or 0)
            ],
        }
        return first_causes(known.get(state, ()), states[state])

    by_state = {state: causes(state) for state in explained}
    objected = [_objected_to(ruling, evaluation, states) for ruling in evaluation.rulings]
    required = 0
    for ruling, nodes in zip(evaluation.rulings, objected, strict=True):
        required |= 0 if ruling.because == "exempt" else nodes
    everyone = placement.fleet.everyone
    # One cause may stand for many values of a taint, and `first_causes` tells them apart.
    all_causes = [
        part
        for cause in ([*placement.skips, *obstacles] if explained == ALL_STATES else ())
        for part in first_causes([cause], everyone)
    ]
    return NodeStates(
        states,
        by_state,
        covered & placement.judged,
        placement.desired,
        objected,
        required,
        unready_by_status(placement, blocked | not_ready),
        all_causes,
    )


def _objected_to(ruling: Ruling, evaluation: Evaluation, states: dict[State, NodeSet]) -> NodeSet:
    finding = ruling.finding
    nodes = states["missed"] & (finding.expected | finding.nodes)
    if finding.reports_blocked:
        nodes |= states["blocked"] & finding.nodes
    if not finding.unchecked:
        if ruling.rule.check.audit_only:
            # Without the pods, such a finding cannot name the nodes.
            has_pods = evaluation.context.cluster.knows(POD)
            nodes |= states["not-ready"] & finding.nodes if has_pods else states["not-ready"]
        nodes |= states["unwanted"] & ruling.rule.check.unwanted_nodes(evaluation.context)
    return nodes


def obstacles_in(predicted: Forecast) -> list[Cause]:
    """Where only some of a group of pods can run, all its nodes count: any may be the loser."""
    return [*predicted.causes] + [
        Cause(each.code, f"at most {each.at_most} of {count} can run: {each.message}", each.nodes)
        for each in predicted.contests
        if each.at_most < (count := each.nodes.bit_count())
    ]


def _expected(evaluation: Evaluation) -> NodeSet:
    """What the rules' findings ask for or, if no rule decides that, what the template selects."""
    placed = evaluation.context.nodes
    if not any(rule.check.decides_expected_nodes() for rule in evaluation.rules):
        # Windows nodes are tainted to stop the Linux pods that name no OS, and that is no gap.
        pod = evaluation.context.daemon_set.pod
        return without(placed.placement.selected, other_system(pod, placed.fleet))
    expected = 0
    for ruling in evaluation.rulings:
        expected |= ruling.finding.expected
    return expected
