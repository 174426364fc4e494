"""The one function behind the webhook, `check`, `audit` and `test`. It does no I/O."""

from datetime import datetime

from webhook.checks.sdk.context import Context, NodesUnknownError
from webhook.checks.sdk.finding import Finding
from webhook.kube.pod import PodSpec
from webhook.placement.cluster import Cluster
from webhook.policy.change import Change
from webhook.policy.evaluation import INTERNAL_ERROR, NO_NODES, AppliedAction, Evaluation, Ruling
from webhook.policy.policy import Policy, Rule


def judge(policy: Policy, cluster: Cluster, change: Change, now: datetime) -> Evaluation:
    daemon_set = change.daemon_set
    # Denying the garbage collector's updates would leave the object Terminating for ever.
    deleting = bool(daemon_set.deletion_timestamp)
    rules = [] if deleting else [rule for rule in policy.rules if rule.check.applies_to(daemon_set)]
    checks = [rule.check for rule in rules]
    context = Context(daemon_set, cluster, policy.settings, checks)
    context.on_admission = change.requester is not None
    if change.old:
        context.old = Context(change.old, cluster, policy.settings, checks)
        context.old.on_admission = context.on_admission
        context.template_changed = change.spec_changed and change.template_changed
    return _run_rules(Evaluation(policy, change, now, context, rules, []))


def judge_instead(verdict: Evaluation, pod: PodSpec) -> Evaluation:
    """The verdict that the same change would have got with another pod spec."""
    policy, change, now, context, rules, _ = verdict
    daemon_set = change.daemon_set.model_copy(update={"pod": pod})
    change = Change(daemon_set, change.old, True, True, change.requester)
    context = Context(
        daemon_set,
        context.cluster,
        context.settings,
        context.checks,
        context.old,
        template_changed=context.old is not None,
        on_admission=context.on_admission,
    )
    return _run_rules(Evaluation(policy, change, now, context, rules, []))


def _run_rules(verdict: Evaluation) -> Evaluation:
    """Fills in the rulings of a verdict that has none yet."""
    context, rulings = verdict.context, verdict.rulings
    for rule in verdict.rules:
        try:
            for finding in rule.check.findings(context):
                rulings.append(_ruling(rule, finding, verdict))
        except NodesUnknownError as reason:
            headline = f"{context.daemon_set} was not checked: {reason}"
            rulings.append(_ruling(rule, Finding(NO_NODES, headline, unchecked=True), verdict))
        except Exception as error:  # noqa: BLE001 (one broken check must not stop the others)
            headline = (
                f"{context.daemon_set} was not checked: internal error ({type(error).__name__})"
            )
            finding = Finding(INTERNAL_ERROR, headline, unchecked=True)
            rulings.append(_ruling(rule, finding, verdict)._replace(error=error))
    return verdict


def _ruling(rule: Rule, finding: Finding, verdict: Evaluation) -> Ruling:
    for exemption in verdict.exemptions_from(rule):
        if not exemption.has_expired(verdict.now):
            return Ruling(rule, finding, "none", "exempt", exemption)
    if rule.action != "deny" or finding.advisory:
        action: AppliedAction = "audit" if rule.action == "audit" else "warn"
        return Ruling(rule, finding, action, "unchecked" if finding.unchecked else None)
    if finding.unchecked:
        return Ruling(rule, finding, "deny" if _must_be_checked(verdict) else "warn", "unchecked")
    given = verdict.change.daemon_set.confirm_drop
    if given and finding.confirmation and given == finding.confirmation():
        return Ruling(rule, finding, "warn", "confirmed")
    if _is_existing(rule, finding, verdict):
        return Ruling(rule, finding, "warn", "existing")
    return Ruling(rule, finding, "deny")


def _must_be_checked(verdict: Evaluation) -> bool:
    if verdict.policy.when_unchecked != "deny":
        return False
    # A new cluster needs its network plugin before any node can be judged.
    is_new_cluster = verdict.context.cluster.fleet is not None and verdict.context.why_no_nodes
    return not is_new_cluster and verdict.change.spec_changed and verdict.change.moves_pods


def _is_existing(rule: Rule, finding: Finding, verdict: Evaluation) -> bool:
    old = verdict.context.old
    if old is None:
        return False
    if not verdict.change.spec_changed:
        return True
    return rule.check.existing == "warn" and any(
        finding.adds_nothing_to(earlier) and not earlier.unchecked
        for earlier in rule.check.findings(old)
    )
