"""The webhook's verdict on manifests, before anything is applied."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from webhook.analysis.clusters import EvaluationOf, States, report_on
from webhook.analysis.policy_observations import idle_rules
from webhook.analysis.pools.coverage import unjudged_pools
from webhook.analysis.proposal import Proposal, proposal_of
from webhook.checks.sdk.placed import JudgedPools
from webhook.common.errors import Location
from webhook.common.text import counted, named, some_of
from webhook.inputs.cloud_pools.clusters import PoolOwners
from webhook.inputs.manifests.reading import ManifestSet
from webhook.inputs.snapshots.state import State
from webhook.kube import kinds
from webhook.placement.bitsets import without
from webhook.placement.causes import nodes_of
from webhook.placement.forecast import NO_OLD_VERSION
from webhook.placement.notes import Detail, Note
from webhook.policy.change import Requester, alterations
from webhook.policy.evaluate import evaluate
from webhook.policy.evaluation import Evaluation
from webhook.policy.finishing import finish, lack_of_nodes
from webhook.policy.judge import judge
from webhook.policy.policy import Policy
from webhook.policy.scopes import scope_notes, scope_warnings
from webhook.results.needs import Needs
from webhook.results.report import Report
from webhook.results.verdict import Result, RuleFinding

_NOT_A_MANIFEST = Detail("it is not among the manifests, so the cluster's version was judged")


def check_report(
    policy: Policy,
    states: States,
    manifests: ManifestSet,
    old: ManifestSet | None,
    now: datetime,
    needs: Needs,
    requester: Requester | None,
    *,
    force: bool,
    prune: bool,
) -> Report:
    """One change in each of its clusters.

    It reads nothing, so edited manifests can be judged again on the same `states`.
    """
    owners = PoolOwners(
        [*manifests.companions, *manifests.replaced, *(old.companions if old else ())], list(states)
    )

    def of_cluster(found: ManifestSet, name: str | None) -> ManifestSet:
        companions = owners.of_cluster(name, found.companions)
        return replace(
            found, companions=companions, replaced=owners.of_cluster(name, found.replaced)
        )

    def judged_in(state: State, needs: Needs) -> tuple[Report, EvaluationOf]:
        name = state.cluster.name
        after, before = of_cluster(manifests, name), old and of_cluster(old, name)
        own = policy.in_cluster(name)
        proposal = proposal_of(own, state, after, before, requester, force=force, prune=prune)
        return _in_one_cluster(own, proposal, now, needs, has_old=bool(old))

    report = report_on(states, needs, judged_in)
    errors = [*manifests.errors, *filter(None, [owners.error()]), *report.errors]
    return report._replace(errors=errors, notes=[*owners.notes(), *report.notes])


def _in_one_cluster(
    policy: Policy, proposal: Proposal, now: datetime, needs: Needs, *, has_old: bool
) -> tuple[Report, EvaluationOf]:
    """The results include the installed DaemonSets that the change affects."""
    change = proposal.change
    pool_notes = list(unjudged_pools(change.after, policy.settings))
    results, evaluations = list[Result](), dict[Result, Callable[[], Evaluation]]()
    shut_out: dict[str, list[str]] = {}
    for evaluation in evaluate(policy, change, now):
        if (written := evaluation.change.manifest) is None:
            result = _of_installed(evaluation, needs, proposal)
        elif not (result := finish(evaluation, needs, written.document.locate)).deleted:
            own = [
                note
                for note in result.not_evaluated
                if not (has_old and note.code == NO_OLD_VERSION)
            ]
            result = replace(result, not_evaluated=[*own, *pool_notes])
        results.append(result)
        evaluations[result] = _recall(evaluation)
        if not result.findings and (place := _place_lost(evaluation)):
            shut_out.setdefault(place, []).append(str(result.daemon_set))
    installed = [result for result in results if result.installed]
    notes = [
        *scope_warnings(policy),
        # Among a few manifests most rules match nothing, so only a near miss is worth a word.
        *(note for note in idle_rules(policy, change.after) if note.is_warning),
        *scope_notes(policy),
        *proposal.notes,
        *_installed_notes(proposal, installed, loses_ground=bool(shut_out)),
    ]
    for place, names in shut_out.items():
        message = f"the change keeps {some_of(names, limit=10)} off {place}; no rule objects"
        notes.append(Note("shut-out", message, is_warning=True))
    report = Report(results, [*proposal.errors, *lack_of_nodes(results)], notes)
    return report, lambda result: evaluations[result]()


def _recall(evaluation: Evaluation) -> Callable[[], Evaluation]:
    """Keeps a manifest's evaluation. An installed DaemonSet is judged again, to save memory."""
    if evaluation.change.manifest:
        return lambda: evaluation
    policy, cluster = evaluation.policy, evaluation.context.cluster
    return partial(judge, policy, cluster, evaluation.change, evaluation.now, evaluation.before)


def _of_installed(evaluation: Evaluation, needs: Needs, proposal: Proposal) -> Result:
    result = finish(evaluation, needs)
    findings = [
        replace(
            finding,
            location=_place_of_cause(finding, evaluation, proposal),
            details=[*finding.details, _NOT_A_MANIFEST],
        )
        for finding in result.findings
    ]
    return replace(result, findings=findings, not_evaluated=(), installed=True)


def _place_of_cause(
    finding: RuleFinding, evaluation: Evaluation, proposal: Proposal
) -> Location | None:
    """The changed object that most likely brings a finding: one of its pools, if it has any."""
    altered = {
        (alteration.kind, (alteration.namespace, alteration.name))
        for alteration in (evaluation.before.alterations if evaluation.before else ())
        if alteration.concerns(evaluation.change.daemon_set)
    }
    causes = [cause for cause in proposal.companions if cause.identity in altered]
    causes.sort(key=lambda cause: cause.kind is kinds.NODE_POOL)
    pools = [cause for cause in causes if cause.kind is kinds.NODE_POOL]
    named_pools = [pool for pool in pools if pool.model.name in finding.pools]
    if (cause := next(iter(named_pools or causes), None)) is None:
        return None
    path = ("spec", "template", "spec", "taints") if cause.kind is kinds.NODE_POOL else ()
    return cause.document.locate(*path)


def _place_lost(evaluation: Evaluation) -> str | None:
    """Where a change of other objects keeps a DaemonSet from running: some pools, else nodes."""
    before, baseline, new = evaluation.before, evaluation.baseline, evaluation.context
    if evaluation.change.spec_changed or not (before and baseline):
        return None
    old = baseline.context
    pools = [
        altered.name
        for altered in before.alterations
        if altered.kind is kinds.NODE_POOL and _loses_pool(altered.name, old.pools, new.pools)
    ]
    if pools:
        return named("pool", pools)
    if old.why_no_nodes or new.why_no_nodes:
        return None
    lost = without(baseline.moved(old.nodes.runnable), new.nodes.runnable)
    return counted(lost.bit_count(), "node") if lost else None


def _loses_pool(name: str, old: JudgedPools | None, new: JudgedPools | None) -> bool:
    if not (new and (members := new.fleet.of_pool.get(name))):
        return False
    if old and old.fleet.of_pool.get(name):
        words = old.word_for(name), new.word_for(name)
        return words in (("always", "sometimes"), ("always", "never"), ("sometimes", "never"))
    # A new pool that it does not select is no loss.
    return bool(members & new.placement.selected & nodes_of(new.lasting_taints))


def _installed_notes(
    proposal: Proposal, installed: Sequence[Result], *, loses_ground: bool
) -> Iterator[Note]:
    before, after = proposal.change.before, proposal.change.after
    altered = {alteration.kind for alteration in alterations(before or after, after)}
    has_manifests = bool(proposal.change.daemon_sets)
    if not after.knows(kinds.DAEMON_SET):
        # A chart brings its own accounts and classes, which is not worth a word.
        if kinds.NODE_POOL in altered or (altered and not has_manifests):
            objects = "pools" if altered == {kinds.NODE_POOL} else "objects"
            yield Note(
                "not-evaluated",
                f"not evaluated: what the changed {objects} do to DaemonSets that are not among "
                "the manifests; give a snapshot with the DaemonSets",
            )
        return
    is_worse = loses_ground or any(result.findings for result in installed)
    if not (has_manifests or proposal.errors or is_worse):
        affected = counted(len(installed), "installed DaemonSet")
        yield Note("no-worse", f"the change affects {affected}, and makes nothing worse")
