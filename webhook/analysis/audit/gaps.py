"""Lays a policy over a DaemonSet's coverage: where is it expected, and where unwanted?"""

from dataclasses import replace

from webhook.checks.remedies.platforms import other_system
from webhook.placement.bitsets import NodeSet, union, without
from webhook.placement.causes import Cause
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.results.coverage import Coverage


def coverage_under_policy(evaluation: Evaluation) -> Coverage:
    """The nodes must be known."""
    placed = evaluation.context.nodes
    unwanted = [
        Cause("unwanted", f"rule {rule.name} wants it kept off", nodes)
        for rule in evaluation.rules
        if (nodes := rule.check.unwanted_nodes(evaluation.context))
    ]
    coverage = placed.observed_coverage.with_policy(
        expected=_expected(evaluation) & placed.real, unwanted=unwanted
    )
    objections = [_objected_to(ruling, evaluation, coverage) for ruling in evaluation.rulings]
    required = union(
        nodes
        for ruling, nodes in zip(evaluation.rulings, objections, strict=True)
        if ruling.because != "exempt"
    )
    return replace(coverage, objections=objections, required=required)


def _expected(evaluation: Evaluation) -> NodeSet:
    """What the rules' findings ask for or, if no rule decides that, what the template selects."""
    placed = evaluation.context.nodes
    checks = (rule.check for rule in evaluation.rules)
    if not any(check.expected_nodes() or check.fully_expected_nodes() for check in checks):
        # Windows nodes are tainted to stop the Linux pods that name no OS, and that is no gap.
        pod = evaluation.context.daemon_set.pod
        return without(placed.placement.selected, other_system(pod, placed.fleet))
    return union(ruling.finding.expected for ruling in evaluation.rulings)


def _objected_to(ruling: Ruling, evaluation: Evaluation, coverage: Coverage) -> NodeSet:
    finding, states = ruling.finding, coverage.states
    nodes = states["missed"] & (finding.expected | finding.nodes)
    if finding.reports_blocked:
        nodes |= (states["blocked"] | states["not-ready"]) & finding.nodes
    if not finding.unchecked:
        if ruling.rule.check.audit_only and not evaluation.context.nodes.pods.were_read:
            # Without the pods, such a finding cannot name the nodes.
            nodes |= states["not-ready"]
        nodes |= states["unwanted"] & ruling.rule.check.unwanted_nodes(evaluation.context)
    return nodes
