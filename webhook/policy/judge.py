"""The one function behind the webhook, `check`, `audit` and `test`. It does no I/O."""

from datetime import datetime

from webhook.checks.toolkit.case import Case, NodesUnknownError
from webhook.checks.toolkit.finding import Finding
from webhook.kube.pod import PodSpec
from webhook.placement.cluster import Cluster
from webhook.policy.change import Change
from webhook.policy.policy import Policy, Rule
from webhook.policy.verdict import INTERNAL_ERROR, NO_NODES, AppliedAction, Ruling, Verdict


def judge(policy: Policy, cluster: Cluster, change: Change, now: datetime) -> Verdict:
    daemon_set = change.daemon_set
    # Denying the garbage collector's updates would leave the object Terminating for ever.
    deleting = bool(daemon_set.deletion_timestamp)
    rules = [] if deleting else [rule for rule in policy.rules if rule.check.applies_to(daemon_set)]
    checks = [rule.check for rule in rules]
    case = Case(daemon_set, cluster, policy.vocabulary, checks)
    case.on_admission = change.requester is not None
    if change.old:
        case.old = Case(change.old, cluster, policy.vocabulary, checks)
        case.old.on_admission = case.on_admission
        case.template_changed = change.spec_changed and change.template_changed
    return _heard(Verdict(policy, change, now, case, rules, []))


def judge_instead(verdict: Verdict, pod: PodSpec) -> Verdict:
    """The verdict that the same change would have got with another pod spec."""
    policy, change, now, case, rules, _ = verdict
    daemon_set = change.daemon_set.model_copy(update={"pod": pod})
    change = Change(daemon_set, change.old, True, True, change.requester)
    case = Case(
        daemon_set,
        case.cluster,
        case.vocabulary,
        case.checks,
        case.old,
        template_changed=case.old is not None,
        on_admission=case.on_admission,
    )
    return _heard(Verdict(policy, change, now, case, rules, []))


def _heard(verdict: Verdict) -> Verdict:
    """Fills in the rulings of a verdict that has none yet."""
    case, rulings = verdict.case, verdict.rulings
    for rule in verdict.rules:
        try:
            for finding in rule.check.findings(case):
                rulings.append(_ruling(rule, finding, verdict))
        except NodesUnknownError as reason:
            headline = f"{case.daemon_set} was not checked: {reason}"
            rulings.append(_ruling(rule, Finding(NO_NODES, headline, unchecked=True), verdict))
        except Exception as error:  # noqa: BLE001 (one broken check must not stop the others)
            headline = f"{case.daemon_set} was not checked: internal error ({type(error).__name__})"
            finding = Finding(INTERNAL_ERROR, headline, unchecked=True)
            rulings.append(_ruling(rule, finding, verdict)._replace(error=error))
    return verdict


def _ruling(rule: Rule, finding: Finding, verdict: Verdict) -> Ruling:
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


def _must_be_checked(verdict: Verdict) -> bool:
    if verdict.policy.when_unchecked != "deny":
        return False
    # A new cluster needs its network plugin before any node can be judged.
    is_new_cluster = verdict.case.cluster.fleet is not None and verdict.case.why_no_nodes
    return not is_new_cluster and verdict.change.spec_changed and verdict.change.moves_pods


def _is_existing(rule: Rule, finding: Finding, verdict: Verdict) -> bool:
    old = verdict.case.old
    if old is None:
        return False
    if not verdict.change.spec_changed:
        return True
    return rule.check.existing == "warn" and any(
        finding.adds_nothing_to(earlier) and not earlier.unchecked
        for earlier in rule.check.findings(old)
    )
