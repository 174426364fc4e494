"""Holds one DaemonSet against the policy's rules."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from webhook.checks.findings.deletions import GuardsDeletions
from webhook.checks.sdk import Finding
from webhook.checks.sdk.context import NO_NODES, Context, NodesUnknownError
from webhook.common import deadline
from webhook.kube.pod import PodSpec
from webhook.placement.cluster import Cluster
from webhook.policy.baseline import Baseline, Before
from webhook.policy.change import DaemonSetChange
from webhook.policy.evaluation import INTERNAL_ERROR, Evaluation, Ruling
from webhook.policy.policy import Policy, Rule
from webhook.policy.waivers import ruling_on


def judge(
    policy: Policy,
    cluster: Cluster,
    change: DaemonSetChange,
    now: datetime,
    before: Before | None = None,
) -> Evaluation:
    """`cluster` is as it will be."""
    # Denying the garbage collector's updates would leave the object Terminating for ever.
    rules = [
        rule
        for rule in (() if change.is_terminating else policy.rules)
        if not rule.check.audit_only
        and rule.check.applies_to(change.daemon_set, cluster, change.old)
    ]
    return _run_rules(_prepared(policy, cluster, change, now, before, rules))


def judge_deletion(
    policy: Policy, cluster: Cluster, change: DaemonSetChange, now: datetime
) -> Evaluation:
    """`cluster` is as it will be, without the DaemonSet."""
    rules = [
        replace(rule, action=check.deletion_action(rule.action, on_admission=change.on_admission))
        for rule in policy.rules
        if isinstance(check := rule.check, GuardsDeletions)
        and check.minimum()
        and check.applies_to(change.daemon_set, cluster)
    ]
    evaluation = _run_rules(_prepared(policy, cluster, change, now, None, rules))
    if change.on_admission:
        evaluation.rulings += _against_restoring(evaluation)
    return evaluation


def _against_restoring(deletion: Evaluation) -> Iterator[Ruling]:
    """A warning for each rule that would deny the DaemonSet if it were applied again tomorrow."""
    deleted = deletion.change.daemon_set
    restore = replace(deletion.change, deleted=False, old=deleted, replaces=True, restores=True)
    denials = judge_again(deletion, change=restore).with_action("deny")
    warning = Finding("not-restorable", f"{deleted} could not be created again as it is")
    for rule in dict.fromkeys(denial.rule for denial in denials if not denial.finding.unchecked):
        yield Ruling(rule, warning, "warn")


def judge_again(
    judged: Evaluation, *, policy: Policy | None = None, change: DaemonSetChange | None = None
) -> Evaluation:
    """In the same clusters, under another policy or for another change."""
    cluster = judged.context.cluster
    return judge(
        policy or judged.policy, cluster, change or judged.change, judged.now, judged.before
    )


def judge_instead(judged: Evaluation, pod: PodSpec) -> Evaluation:
    """The same change with another pod spec. What is known of the old version is shared."""
    change = judged.change
    pod = change.mutation.applied_to(pod) if change.mutation else pod
    daemon_set = change.daemon_set.model_copy(update={"pod": pod})
    change = replace(
        change, daemon_set=daemon_set, spec_changed=True, template_changed=True, specs=None
    )
    context = replace(
        judged.context,
        daemon_set=daemon_set,
        template_changed=change.old is not None,
        borrows_pool_fleet=True,
    )
    return _run_rules(replace(judged, change=change, context=context, rulings=[]))


def as_update(installed: Evaluation) -> Evaluation:
    """The base for trying a fix of an installed DaemonSet, which would be an update of it."""
    daemon_set, context = installed.change.daemon_set, installed.context
    return replace(
        installed,
        change=DaemonSetChange(daemon_set=daemon_set, old=daemon_set),
        context=replace(context, old=context),
        before=None,
        baseline=Baseline(context=context, on_new_nodes=context),
    )


def without_rules(
    policy: Policy, cluster: Cluster, change: DaemonSetChange, now: datetime
) -> Evaluation:
    """For a DaemonSet whose template is not to be judged."""
    return _prepared(policy, cluster, change, now, None, [])


def with_audit_findings(judged: Evaluation, findings: Mapping[Rule, Finding | None]) -> Evaluation:
    """Adds rules that were judged on the whole cluster, with what each found in this DaemonSet."""
    if not findings:
        return judged
    position = {rule: index for index, rule in enumerate(judged.policy.rules)}
    added = [
        ruling_on(rule, finding, judged, of_template=False)
        for rule, finding in findings.items()
        if finding
    ]
    return replace(
        judged,
        rules=sorted([*judged.rules, *findings], key=position.__getitem__),
        rulings=sorted([*judged.rulings, *added], key=lambda ruling: position[ruling.rule]),
    )


def _prepared(
    policy: Policy,
    cluster: Cluster,
    change: DaemonSetChange,
    now: datetime,
    before: Before | None,
    rules: Sequence[Rule],
) -> Evaluation:
    context_of = partial(
        Context,
        settings=policy.settings,
        checks=[rule.check for rule in rules],
        on_admission=change.on_admission,
    )
    old = baseline = None
    if change.old:
        old = context_of(daemon_set=change.old, cluster=before.on_new_nodes if before else cluster)
        baseline = Baseline(context=old, on_new_nodes=old)
        if before and before.alters_nodes:
            baseline.context = context_of(daemon_set=change.old, cluster=before.cluster)
            baseline.context.sample_pools()
    context = context_of(
        daemon_set=change.daemon_set,
        cluster=cluster,
        old=old,
        template_changed=old is not None and change.spec_changed and change.template_changed,
        replaces=change.replaces,
        old_is_live=change.old_is_live,
    )
    exemptions = policy.exemptions_for(change, cluster)
    exempt = (policy.settings.node_sets[found.nodes] for found in exemptions if found.nodes)
    context.sample_pools([label for query in exempt for label in query.requirements])
    return Evaluation(
        policy=policy,
        change=change,
        now=now,
        context=context,
        before=before,
        baseline=baseline,
        rules=rules,
        exemptions=exemptions,
    )


def _run_rules(evaluation: Evaluation) -> Evaluation:
    rulings = evaluation.rulings
    for rule in evaluation.rules:
        deadline.check()
        try:
            for finding in evaluation.findings_of(rule, evaluation.context):
                rulings.append(ruling_on(rule, finding, evaluation))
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
    return ruling_on(rule, Finding(code, headline, unchecked=True), evaluation)
