"""The one function behind the webhook, `check`, `audit` and `test`. It does no I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from webhook.checks.sdk import Finding
from webhook.checks.sdk.context import NO_NODES, Context, Expecting, NodesUnknownError
from webhook.common import deadline
from webhook.kube.pod import PodSpec
from webhook.placement.cluster import Cluster
from webhook.policy.change import Change, RawChange
from webhook.policy.evaluation import INTERNAL_ERROR, Evaluation, Ruling
from webhook.policy.old_pools import OldPools
from webhook.policy.policy import Policy, Rule
from webhook.policy.rollbacks import rollback_of
from webhook.results.needs import AppliedAction


def judge(policy: Policy, cluster: Cluster, change: Change, now: datetime) -> Evaluation:
    daemon_set, on_admission = change.daemon_set, change.on_admission
    # Denying the garbage collector's updates would leave the object Terminating for ever.
    rules = [
        rule for rule in policy.rules if rule.check.applies_to(daemon_set, cluster, change.old)
    ]
    rules = [] if change.is_deletion else [rule for rule in rules if not rule.check.audit_only]
    checks = [rule.check for rule in rules]
    old = None
    if change.old:
        old = Context(change.old, cluster, policy.settings, checks, on_admission=on_admission)
    context = _context(change, cluster, policy, checks, old)
    context.sample_pools()
    exemptions = policy.exemptions_for(change, cluster)
    evaluation = Evaluation(policy, change, now, context, rules, [], exemptions, {})
    if old and change.old_cluster:
        today = Context(old.daemon_set, change.old_cluster, policy.settings, checks)
        today.sample_pools()
        evaluation.old_pools = OldPools(today, old)
    return _run_rules(evaluation)


def judge_instead(judged: Evaluation, pod: PodSpec) -> Evaluation:
    """The same change with another pod spec. What is known of the old version is shared."""
    change, was = judged.change, judged.context
    pod = change.mutation.applied_to(pod) if change.mutation else pod
    daemon_set = change.daemon_set.model_copy(update={"pod": pod})
    change = change._replace(
        daemon_set=daemon_set, spec_changed=True, template_changed=True, specs=None
    )
    context = _context(change, was.cluster, judged.policy, was.checks, was.old)
    context.pool_fleet, context.borrows_pool_fleet = was.pool_fleet, True
    shared = judged.exemptions, judged.old_findings, judged.old_pools
    return _run_rules(
        Evaluation(judged.policy, change, judged.now, context, judged.rules, [], *shared)
    )


def without_rules(policy: Policy, cluster: Cluster, change: Change, now: datetime) -> Evaluation:
    """For a DaemonSet that does not exist, and so has no template to judge."""
    context, exemptions = (
        _context(change, cluster, policy, [], None),
        policy.exemptions_for(change, cluster),
    )
    return Evaluation(policy, change, now, context, [], [], exemptions, {})


def with_audit_findings(judged: Evaluation, findings: Mapping[Rule, Finding | None]) -> Evaluation:
    """Adds rules that were judged on the whole cluster, with what each found in this DaemonSet."""
    if not findings:
        return judged
    position = {rule: at for at, rule in enumerate(judged.policy.rules)}
    added = [
        _with_waivers(_ruling(rule, finding, judged), judged)
        for rule, finding in findings.items()
        if finding
    ]
    return replace(
        judged,
        rules=sorted([*judged.rules, *findings], key=position.__getitem__),
        rulings=sorted([*judged.rulings, *added], key=lambda ruling: position[ruling.rule]),
    )


def must_be_checked(policy: Policy, cluster: Cluster, change: Change | RawChange) -> bool:
    """Whether a change is denied when it cannot be checked."""
    if policy.when_unchecked != "deny" or change.is_deletion or not change.moves_pods:
        return False
    # A new cluster needs its network plugin before any node can be judged.
    return cluster.fleet is None or not policy.settings.why_no_nodes(cluster)


def _context(
    change: Change,
    cluster: Cluster,
    policy: Policy,
    checks: Sequence[Expecting],
    old: Context | None,
) -> Context:
    template_changed = old is not None and change.spec_changed and change.template_changed
    facts = template_changed, change.on_admission, change.replaces, change.old_is_live
    return Context(change.daemon_set, cluster, policy.settings, checks, old, *facts)


def _run_rules(evaluation: Evaluation) -> Evaluation:
    context, rulings = evaluation.context, evaluation.rulings
    for rule in evaluation.rules:
        deadline.check()
        try:
            for finding in rule.check.findings(context):
                rulings.append(_ruling(rule, finding, evaluation))
        except NodesUnknownError as reason:
            rulings.append(_unchecked(rule, NO_NODES, str(reason), evaluation))
        except Exception as error:  # noqa: BLE001 (one broken check must not stop the others)
            cause = f"internal error ({type(error).__name__})"
            rulings.append(
                _unchecked(rule, INTERNAL_ERROR, cause, evaluation)._replace(error=error)
            )
    if evaluation.change.specs and evaluation.outcome == "deny":
        _waive_rollback(evaluation)
    rulings[:] = [_with_waivers(ruling, evaluation) for ruling in rulings]
    return evaluation


def _with_waivers(ruling: Ruling, evaluation: Evaluation) -> Ruling:
    """These come last, so that it is known whether they waive a denial."""
    rule, now, denies = ruling.rule, evaluation.now, ruling.action == "deny"
    if denies and rule.check.deny_from and now.astimezone(UTC).date() < rule.check.deny_from:
        ruling, denies = ruling._replace(action="warn", because=ruling.because or "trial"), False
    for exemption in evaluation.exemptions:
        if exemption.waives(rule) and exemption.holds(evaluation.change, now):
            action = "none" if ruling.action == "audit" else exemption.action
            return ruling._replace(
                action=action, because="exempt", exemption=exemption, waives_denial=denies
            )
    return ruling


def _waive_rollback(evaluation: Evaluation) -> None:
    context = evaluation.context
    rollback = rollback_of(evaluation.change, context.cluster, evaluation.now)
    if not rollback or not (context.why_no_nodes or any(it.running for it in context.placements)):
        return
    for position, ruling in enumerate(evaluation.rulings):
        check = ruling.rule.check
        allowed = (check.rollbacks or check.existing) == "warn"
        allowed &= rollback == "undo" or not check.keeps_pods_off(ruling.finding)
        if ruling.finding.pools and not check.needs_old_version:
            allowed &= not evaluation.is_new_on_these_pools(ruling.rule, ruling.finding)
        if ruling.action == "deny" and allowed:
            because = ruling.because or "rollback"
            evaluation.rulings[position] = ruling._replace(action="warn", because=because)


def _unchecked(rule: Rule, code: str, cause: str, evaluation: Evaluation) -> Ruling:
    headline = f"{evaluation.change.daemon_set} was not checked: {cause}"
    return _ruling(rule, Finding(code, headline, unchecked=True), evaluation)


def _ruling(rule: Rule, finding: Finding, evaluation: Evaluation) -> Ruling:
    if rule.action != "deny" or finding.advisory:
        action: AppliedAction = "audit" if rule.action == "audit" else "warn"
        return Ruling(rule, finding, action, "unchecked" if finding.unchecked else None)
    change = evaluation.change
    if finding.unchecked:
        if change.replaces and rule.check.existing == "deny":
            change = change._replace(old=None)
        denied = must_be_checked(evaluation.policy, evaluation.context.cluster, change)
        return Ruling(rule, finding, "deny" if denied else "warn", "unchecked")
    given = change.daemon_set.confirm_drop
    if finding.intended or (given and finding.confirmation and given == finding.confirmation()):
        return Ruling(rule, finding, "warn", "confirmed")
    if _is_existing(rule, finding, evaluation):
        return Ruling(rule, finding, "warn", "existing")
    return Ruling(rule, finding, "deny")


def _is_existing(rule: Rule, finding: Finding, evaluation: Evaluation) -> bool:
    if evaluation.context.old is None:
        return False
    if evaluation.change.replaces and rule.check.needs_old_version:
        # The old pods are gone, and a denial would leave none at all.
        return True
    if evaluation.is_new_on_these_pools(rule, finding):
        return False
    if not evaluation.change.spec_changed:
        return True
    return rule.check.existing != "deny" and evaluation.old_version_had(rule, finding)
