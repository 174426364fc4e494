"""Every DaemonSet of a cluster against a policy. The command and the server both call this."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from webhook.analysis.audit.gaps import coverage_under_policy
from webhook.analysis.audit.observations import failed_create, lacks_pods, observations_of
from webhook.analysis.audit.overhead import overhead_by_pool
from webhook.analysis.audit.required_sets import RequiredSets
from webhook.analysis.audit.stuck_taints import StuckTaints
from webhook.analysis.clusters import EvaluationOf
from webhook.analysis.policy_observations import ExemptionUse, policy_observations_of
from webhook.analysis.pools.coverage import pool_caveats, pool_coverage, unjudged_pools
from webhook.analysis.requirements import require_daemon_sets
from webhook.checks.sdk.check import NO_READINESS
from webhook.common.errors import InputError, Location, did_you_mean
from webhook.common.text import some_of
from webhook.inputs.snapshots.state import State
from webhook.kube import kinds
from webhook.kube.kinds import DAEMON_SET
from webhook.placement.cluster import Cluster
from webhook.placement.notes import Note
from webhook.policy.change import Change, DaemonSetChange
from webhook.policy.evaluate import evaluate
from webhook.policy.evaluation import Evaluation
from webhook.policy.finishing import finish, lack_of_nodes
from webhook.policy.judge import judge
from webhook.policy.policy import Policy
from webhook.policy.scopes import scope_notes, scope_warnings
from webhook.results.audit import Audit, Audited, Evidence, RuleCount
from webhook.results.needs import SEVEREST_FIRST, AppliedAction, Needs
from webhook.results.report import Report
from webhook.results.verdict import Result


def audit_report(
    policy: Policy,
    state: State,
    now: datetime,
    needs: Needs,
    namespace: str | None,
    on_judged: Callable[[], None],
) -> tuple[Report, EvaluationOf]:
    cluster, policy = state.cluster, policy.in_cluster(state.cluster.name)
    # Where a rule requires a DaemonSet, a cluster that has none is a finding and no error.
    if not (cluster.knows(DAEMON_SET) and any(rule.check.audit_only for rule in policy.rules)):
        require_daemon_sets(cluster)
    # A format has one Needs for all its commands, and an audit has no before.
    needs = needs._replace(before_and_after=False)
    locations = state.locations if needs.locations else None
    found = audit(
        policy, cluster, now, needs, namespace=namespace, locations=locations, on_judged=on_judged
    )

    def judged_again(result: Result) -> Evaluation | None:
        """Evaluations are not kept, as those of many clusters would take much memory."""
        if result.daemon_set.key not in cluster.daemon_sets:
            return None
        return judge(policy, cluster, DaemonSetChange.audited(result.daemon_set), now)

    report = Report(found.results, found.errors, scope_warnings(policy), audits=[found])
    return report, judged_again


def audit(
    policy: Policy,
    cluster: Cluster,
    now: datetime,
    needs: Needs,
    *,
    namespace: str | None = None,
    locations: Mapping[tuple[str, str], Location] | None = None,
    on_judged: Callable[[], None] = lambda: None,
    most_findings: int | None = None,
) -> Audit:
    """Judges each as a create. `on_judged` is called after each."""
    conventions = policy.settings.conventions
    if not policy.is_whole:
        # With rules left out, an observation could wrongly say that no rule requires a node.
        needs = needs._replace(observations=False)
    required = RequiredSets(policy, cluster, now)
    absent = list(required.absent(namespace))
    known = {daemon_set.namespace for daemon_set in cluster.active_daemon_sets()}
    if namespace and not absent and namespace not in known:
        raise InputError(f"no DaemonSet found in {namespace}{did_you_mean(namespace, known)}")
    audited, pod_notes, use, findings = [], list[Note](), ExemptionUse(), 0
    stuck = (
        StuckTaints(cluster, conventions, cluster.taken_at or now) if needs.observations else None
    )
    # All are judged even for one namespace: an exemption may be needed in another.
    # No evaluation is kept: each may hold possible nodes of its own for every pool.
    for evaluation in map(
        required.completed, evaluate(policy, Change(before=None, after=cluster), now)
    ):
        context = evaluation.context
        use.add(evaluation)
        pod_notes += () if context.why_no_nodes else context.nodes.pods.caveats
        findings += len(evaluation.rulings)
        if most_findings and findings > most_findings:
            raise InputError(f"more than {most_findings:,} findings; run `daemonguard audit`")
        if not namespace or context.daemon_set.namespace == namespace:
            audited.append(_audited(evaluation, needs, locations, stuck))
        on_judged()
    for evaluation in absent:
        # It has no pod spec to fix, and no nodes to count.
        result = replace(finish(evaluation, needs.without_fixes), desired=None)
        audited.append(Audited(result=result, absent=True))
        use.add(evaluation)
    of_policy = []
    if cluster.knows(kinds.DAEMON_SET):
        of_policy = policy_observations_of(policy, cluster, use, now, namespace)
    only_rules = () if policy.is_whole else [rule.name for rule in policy.rules]
    return Audit(
        now=now,
        fleet=cluster.fleet,
        virtual_nodes=conventions.virtual.select(cluster.fleet) if cluster.fleet else 0,
        daemon_sets=audited,
        policy_observations=of_policy,
        not_evaluated=[
            *scope_notes(policy),
            *_not_compared(cluster, audited),
            *dict.fromkeys(pod_notes),
            *(stuck.caveats if stuck else ()),
            *pool_caveats(cluster, policy.settings),
            *unjudged_pools(cluster, policy.settings),
        ],
        errors=lack_of_nodes(entry.result for entry in audited) + _lack_of_readiness(audited),
        rule_counts=_rule_counts(policy, audited),
        required_sets=required.concerning(namespace),
        evidence=Evidence(
            cluster.name, cluster.id, cluster.taken_at, policy.digest, only_rules, namespace
        ),
        declared_pools=[
            pool for pool in policy.settings.pools.nodes if pool.name in policy.pool_locations
        ],
        namespaces=cluster.namespaces.keys() if cluster.knows(kinds.NAMESPACE) else (),
        overhead=overhead_by_pool(cluster, conventions) if needs.overhead else (),
    )


def _audited(
    evaluation: Evaluation,
    needs: Needs,
    locations: Mapping[tuple[str, str], Location] | None,
    stuck: StuckTaints | None,
) -> Audited:
    context = evaluation.context
    locate = None if locations is None else lambda *_path: locations.get(context.daemon_set.key)
    result = finish(evaluation, needs, locate)
    observations = list(stuck.observations(context)) if stuck else []
    if needs.observations:
        observations += failed_create(context.daemon_set, context.cluster)
    if reason := context.why_no_nodes:
        no_nodes = Note("no-nodes", f"not evaluated: placement ({reason})")
        return Audited(result=result, observations=observations, not_evaluated=[no_nodes])
    coverage = coverage_under_policy(evaluation)
    observations += observations_of(evaluation, coverage) if needs.observations else []
    caveats = context.nodes.forecast.caveats if context.nodes.covered else ()
    pools = (
        pool_coverage(context.daemon_set, context.cluster, context.settings) if needs.pools else {}
    )
    return Audited(
        result=result,
        coverage=coverage,
        observations=observations,
        not_evaluated=[*dict.fromkeys([*caveats, *result.not_evaluated])],
        pools=pools,
        agent=context.settings.agents.name_of(context.daemon_set),
    )


def _lack_of_readiness(audited: Sequence[Audited]) -> list[InputError]:
    """As with nodes: a command that had nothing to judge a rule by has not succeeded."""
    findings = (finding for entry in audited for finding in entry.result.findings)
    headlines = [
        finding.headline
        for finding in findings
        if finding.code == NO_READINESS and not finding.exemption
    ]
    return [InputError(headline) for headline in headlines[:1]]


def _rule_counts(policy: Policy, audited: Sequence[Audited]) -> list[RuleCount]:
    findings, severest = Counter[str](), Counter[tuple[str, AppliedAction]]()
    for entry in audited:
        actions = defaultdict(list)
        for finding in entry.result.findings:
            actions[finding.rule.name].append(finding.action)
        for name, taken in actions.items():
            findings[name] += len(taken)
            severest[name, min(taken, key=SEVEREST_FIRST.index)] += 1
    return [
        RuleCount(
            rule.summary,
            findings[rule.name],
            {action: severest[rule.name, action] for action in SEVEREST_FIRST},
        )
        for rule in policy.rules
    ]


def _not_compared(cluster: Cluster, audited: Sequence[Audited]) -> Iterator[Note]:
    if missing := cluster.why_missing(kinds.DAEMON_SET):
        message = "not evaluated: the DaemonSets of the namespaces that were not dumped"
        yield Note("not-evaluated", message, missing=missing)
    if missing := cluster.why_missing(kinds.POD):
        reason = missing.error or "give --pods, or a snapshot that has them"
        message = f"not compared with the pods that really run: {reason}"
        yield Note("no-pods", message, missing=missing)
    short = [str(entry.daemon_set) for entry in audited if lacks_pods(entry.daemon_set)]
    if short and (missing := cluster.why_missing(kinds.EVENT)):
        why = f"which may say why pods of {some_of(short)} are missing"
        remedy = missing.error or "audit the live cluster"
        yield Note("no-events", f"not read: the controller's Events, {why} ({remedy})")
    if names := [
        str(entry.daemon_set) for entry in audited if not (entry.daemon_set.status or entry.absent)
    ]:
        yield Note("no-status", f"no status to compare the prediction with: {some_of(names)}")
