"""What the policy does about a finding: its rule's action, unless something waives that."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC
from functools import partial
from typing import NamedTuple

from webhook.checks.sdk import Context, Finding, JudgedPlacement
from webhook.checks.sdk.context import NO_NODES
from webhook.placement.bitsets import NodeSet, union, without
from webhook.placement.cluster import Cluster
from webhook.policy.change import DaemonSetChange, RawChange
from webhook.policy.evaluation import INTERNAL_ERROR, Evaluation, Ruling
from webhook.policy.policy import Exemption, Policy, Rule
from webhook.results.verdict import Because, WaivedBy

# Without --use-service-account-credentials, both controllers act as the controller manager.
_CLEANERS = (
    "system:serviceaccount:kube-system:generic-garbage-collector",
    "system:serviceaccount:kube-system:namespace-controller",
    "system:kube-controller-manager",
)


def ruling_on(
    rule: Rule, finding: Finding, evaluation: Evaluation, *, of_template: bool = True
) -> Ruling:
    """`of_template` is False for an AuditCheck's finding, which cannot be made again here."""
    exempt_sets: list[str] = []
    for exemption in evaluation.exemptions:
        holds = exemption.holds(evaluation.change, evaluation.context.cluster, evaluation.now)
        if not (holds and exemption.waives(rule)):
            continue
        if exemption.nodes:
            exempt_sets.append(exemption.nodes)
            if rest := _outside(exempt_sets, rule, finding, evaluation, of_template=of_template):
                finding = rest
                continue
        # The other waivers come first, so that it is known whether this one waives a denial.
        return _exempt(_unless_waived(rule, finding, evaluation), exemption)
    return _unless_waived(rule, finding, evaluation)


def must_be_checked(policy: Policy, cluster: Cluster, change: DaemonSetChange | RawChange) -> bool:
    """Whether a change is denied when it cannot be checked."""
    if policy.when_unchecked != "deny" or change.is_terminating or not change.moves_pods:
        return False
    # A new cluster needs its network plugin before any node can be judged.
    return cluster.fleet is None or not policy.settings.why_no_nodes(cluster)


def _is_advisory(_: Rule, finding: Finding, __: Evaluation) -> bool:
    return finding.advisory


def _may_go_unchecked(rule: Rule, finding: Finding, evaluation: Evaluation) -> bool:
    if not finding.unchecked:
        return False
    change = evaluation.change
    if change.deleted:
        return True
    is_create = change.replaces and (rule.check.is_boundary or rule.check.existing == "deny")
    if is_create or _is_from_surroundings(rule, finding, evaluation):
        change = replace(change, old=None)
    return not must_be_checked(evaluation.policy, evaluation.context.cluster, change)


def _is_from_surroundings(rule: Rule, finding: Finding, evaluation: Evaluation) -> bool:
    """Whether a DaemonSet that stays as it is has this finding because other objects change."""
    if evaluation.change.spec_changed or finding.code in (NO_NODES, INTERNAL_ERROR):
        return False
    return evaluation.before is not None and not evaluation.old_version_had(rule, finding)


def _is_confirmed(_: Rule, finding: Finding, evaluation: Evaluation) -> bool:
    given = evaluation.change.daemon_set.confirm_drop
    return finding.intended or bool(
        given and finding.confirmation and given == finding.confirmation()
    )


def _was_in_the_replaced(rule: Rule, finding: Finding, evaluation: Evaluation) -> bool:
    if not evaluation.change.replaces:
        return False
    # The old pods are gone, and to deny a drop would leave none at all.
    if rule.check.needs_old_version:
        return True
    # A DaemonSet that broke a boundary may have been deleted for just that.
    if rule.check.is_boundary or finding.unchecked:
        return False
    if evaluation.change.restores and rule.check.keeps_pods_off(finding):
        return False
    return _is_no_worse(rule, finding, evaluation)


def _is_existing(rule: Rule, finding: Finding, evaluation: Evaluation) -> bool:
    change = evaluation.change
    if change.old is None or change.replaces or finding.unchecked:
        return False
    if change.spec_changed:
        return _is_no_worse(rule, finding, evaluation)
    return not _is_from_surroundings(rule, finding, evaluation)


def _is_no_worse(rule: Rule, finding: Finding, evaluation: Evaluation) -> bool:
    return rule.check.existing != "deny" and evaluation.old_version_had(rule, finding)


def _is_rollback(rule: Rule, finding: Finding, evaluation: Evaluation) -> bool:
    if evaluation.change.old is None or not rule.allows_rollbacks:
        return False
    check, context, before = rule.check, evaluation.context, evaluation.before
    if finding.pools and before and before.alters_nodes and not check.needs_old_version:
        # The revision never ran on the pools as they will be.
        return False
    rollback = evaluation.rollback
    if rollback in (None, "unsettled") or (rollback == "older" and check.keeps_pods_off(finding)):
        return False
    # Going back to no pods at all repairs nothing.
    return bool(context.why_no_nodes) or any(placed.runnable for placed in context.placements)


def _is_cleanup(_: Rule, __: Finding, evaluation: Evaluation) -> bool:
    """To deny such a deletion would leave its owner or its namespace Terminating for ever."""
    change = evaluation.change
    if not (change.deleted and change.requester):
        return False
    namespace = evaluation.context.cluster.namespaces.get(change.daemon_set.namespace)
    return change.requester.username in _CLEANERS or bool(
        namespace and namespace.deletion_timestamp
    )


def _is_before_its_day(rule: Rule, _: Finding, evaluation: Evaluation) -> bool:
    first_day = rule.check.deny_from
    return first_day is not None and evaluation.now.astimezone(UTC).date() < first_day


class _Waiver(NamedTuple):
    because: Because | None
    holds: Callable[[Rule, Finding, Evaluation], bool]
    counted_as: WaivedBy | None = None


# The first that holds turns a denial into a warning.
_WAIVERS = (
    _Waiver(None, _is_advisory),
    _Waiver("unchecked", _may_go_unchecked),
    _Waiver("cleanup", _is_cleanup, "cleanup"),
    _Waiver("confirmed", _is_confirmed),
    _Waiver("existing", _was_in_the_replaced, "replacement"),
    _Waiver("existing", _is_existing),
    _Waiver("rollback", _is_rollback, "rollback"),
    _Waiver("trial", _is_before_its_day),
)


def _unless_waived(rule: Rule, finding: Finding, evaluation: Evaluation) -> Ruling:
    ruling = Ruling(rule, finding, rule.action, "unchecked" if finding.unchecked else None)
    for because, holds, counted_as in _WAIVERS if rule.action == "deny" else ():
        if holds(rule, finding, evaluation):
            because = ruling.because or because
            return ruling._replace(action="warn", because=because, waived_by=counted_as)
    return ruling


def _exempt(ruling: Ruling, exemption: Exemption) -> Ruling:
    by: WaivedBy = "requester" if exemption.users or exemption.groups else "scope"
    return ruling._replace(
        action="none" if ruling.action == "audit" else exemption.action,
        because="exempt",
        exemption=exemption,
        waived_by=by if ruling.action == "deny" else ruling.waived_by,
    )


def _outside(
    sets: Sequence[str], rule: Rule, finding: Finding, evaluation: Evaluation, *, of_template: bool
) -> Finding | None:
    """What is left of a finding when the nodes of these sets are not judged."""
    if not (finding.nodes or finding.pools or finding.amount):
        return finding
    context = evaluation.context.without_sets(tuple(sets))
    if not of_template:
        nodes = finding.nodes and finding.nodes & context.nodes.placement.judged
        pools = context.pools and finding.pools & context.pools.placement.judged
        return finding if nodes or pools or finding.amount else None
    for rest in evaluation.findings_of(rule, context):
        if rest.code == finding.code and _concerns_judged_nodes(rest, context):
            if unwanted := rest.unwanted:
                # A fix must leave the pods on the exempt nodes.
                rest.unwanted = partial(_unless_in_sets, unwanted, context.unjudged_sets)
            return rest
    return None


def _concerns_judged_nodes(finding: Finding, context: Context) -> bool:
    """A check makes a finding about tolerations even if every node with such a taint is exempt."""
    if not finding.items:
        return True
    if finding.reach:
        return any(map(finding.reach, context.placements))
    return any(
        (finding.pools if placed is context.pools else finding.nodes) & placed.placement.judged
        for placed in context.placements
    )


def _unless_in_sets(
    nodes_in: Callable[[JudgedPlacement], NodeSet], names: Sequence[str], placed: JudgedPlacement
) -> NodeSet:
    return without(nodes_in(placed), union(map(placed.in_set, names)))
