"""The one function behind the webhook, `check`, `audit` and `test`. It does no I/O."""

from datetime import datetime

from webhook.checks.sdk import Finding
from webhook.checks.sdk.context import Context, NodesUnknownError
from webhook.common import deadline
from webhook.kube.pod import PodSpec
from webhook.placement.cluster import Cluster
from webhook.policy.change import Change, RawChange
from webhook.policy.evaluation import INTERNAL_ERROR, NO_NODES, Evaluation, Ruling
from webhook.policy.policy import Policy, Rule
from webhook.results.needs import AppliedAction


def judge(policy: Policy, cluster: Cluster, change: Change, now: datetime) -> Evaluation:
    daemon_set, on_admission = change.daemon_set, change.requester is not None
    # Denying the garbage collector's updates would leave the object Terminating for ever.
    rules = [rule for rule in policy.rules if rule.check.applies_to(daemon_set)]
    rules = [] if change.is_deletion else rules
    checks = [rule.check for rule in rules]
    context = Context(daemon_set, cluster, policy.settings, checks, on_admission=on_admission)
    if change.old:
        context.old = Context(change.old, cluster, policy.settings, checks)
        context.old.on_admission = on_admission
        context.template_changed = change.spec_changed and change.template_changed
    exemptions = policy.exemptions_for(daemon_set, change.requester)
    return _run_rules(Evaluation(policy, change, now, context, rules, [], exemptions, {}))


def judge_instead(judged: Evaluation, pod: PodSpec) -> Evaluation:
    """The same change with another pod spec. What is known of the old version is shared."""
    daemon_set = judged.change.daemon_set.model_copy(update={"pod": pod})
    change = judged.change._replace(daemon_set=daemon_set, spec_changed=True, template_changed=True)
    was = judged.context
    context = Context(
        daemon_set, was.cluster, was.settings, was.checks, was.old, bool(was.old), was.on_admission
    )
    shared = judged.exemptions, judged.old_findings
    return _run_rules(
        Evaluation(judged.policy, change, judged.now, context, judged.rules, [], *shared)
    )


def must_be_checked(policy: Policy, cluster: Cluster, change: Change | RawChange) -> bool:
    """Whether a change is denied when it cannot be checked."""
    if policy.when_unchecked != "deny" or change.is_deletion or not change.moves_pods:
        return False
    # A new cluster needs its network plugin before any node can be judged.
    return cluster.fleet is None or not policy.settings.why_no_nodes(cluster)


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
    return evaluation


def _unchecked(rule: Rule, code: str, cause: str, evaluation: Evaluation) -> Ruling:
    headline = f"{evaluation.change.daemon_set} was not checked: {cause}"
    return _ruling(rule, Finding(code, headline, unchecked=True), evaluation)


def _ruling(rule: Rule, finding: Finding, evaluation: Evaluation) -> Ruling:
    for exemption in evaluation.exemptions:
        if exemption.waives(rule) and not exemption.has_expired(evaluation.now):
            return Ruling(rule, finding, "none", "exempt", exemption)
    if rule.action != "deny" or finding.advisory:
        action: AppliedAction = "audit" if rule.action == "audit" else "warn"
        return Ruling(rule, finding, action, "unchecked" if finding.unchecked else None)
    if finding.unchecked:
        denied = must_be_checked(evaluation.policy, evaluation.context.cluster, evaluation.change)
        return Ruling(rule, finding, "deny" if denied else "warn", "unchecked")
    given = evaluation.change.daemon_set.confirm_drop
    if given and finding.confirmation and given == finding.confirmation():
        return Ruling(rule, finding, "warn", "confirmed")
    if _is_existing(rule, finding, evaluation):
        return Ruling(rule, finding, "warn", "existing")
    return Ruling(rule, finding, "deny")


def _is_existing(rule: Rule, finding: Finding, evaluation: Evaluation) -> bool:
    old, known = evaluation.context.old, evaluation.old_findings
    if old is None:
        return False
    if not evaluation.change.spec_changed:
        return True
    if rule.check.existing == "deny":
        return False
    if rule not in known:
        known[rule] = [each for each in rule.check.findings(old) if not each.unchecked]
    return any(map(finding.adds_nothing_to, known[rule]))
