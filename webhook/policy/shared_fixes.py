"""One fix for a template that goes to several clusters. It must do no harm in any of them."""

from collections.abc import Collection, Sequence
from functools import partial

from webhook.checks.sdk import NoFixError
from webhook.common.memo import lazy
from webhook.kube.pod import PodSpec
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.policy.fixes import (
    ABOUT_PODS,
    MOST_FINDINGS,
    Answer,
    FixSearch,
    improvements,
    objection_to,
)
from webhook.policy.judge import judge
from webhook.policy.trials import TOO_MANY_FINDINGS, Trial
from webhook.results.needs import SEVEREST_FIRST, Needs
from webhook.results.verdict import Fault, Fix, NoFix, Result, RuleFinding

# A rule's name and a finding's code.
Key = tuple[str, str]


def with_shared_fixes(
    results: Sequence[Result], search: "SharedSearch | str", needs: Needs
) -> list[Result]:
    """Takes one DaemonSet's results, which have no fixes yet. A text says why there can be none."""
    findings = [each for result in results for each in result.findings]
    findings.sort(key=lambda each: SEVEREST_FIRST.index(each.action))
    answers: dict[frozenset[Key], Answer] = {}
    faults: list[Fault] = []

    def answer(asked: Sequence[RuleFinding]) -> Answer:
        if isinstance(search, str):
            names = dict.fromkeys(it.rule.name for it in asked if not it.unchecked)
            return Answer(None, [NoFix(name, search) for name in names])
        keys = frozenset((it.rule.name, it.code) for it in asked)
        if keys not in answers:
            try:
                answers[keys] = search.clearing(keys)
            except Exception as error:  # noqa: BLE001 (the verdict stands, and the fault is reported)
                faults.append(Fault("the fix", error))
                answers[keys] = Answer()
        return answers[keys]

    by_action = ([each for each in findings if each.action == action] for action in needs.fix)
    to_fix = next(filter(None, by_action), None)
    fix, no_fix = answer(to_fix) if to_fix else Answer()
    if needs.fix_for_each_finding:
        own = {id(each): each._replace(**answer([each])._asdict()) for each in findings}
        results = [it._replace(findings=[own[id(each)] for each in it.findings]) for it in results]
    return [it._replace(fix=fix, no_fix=no_fix, faults=[*it.faults, *faults]) for it in results]


class SharedSearch:
    """Improves the pod spec for one cluster after another, and tries each step in all of them."""

    def __init__(
        self, written: PodSpec, evaluations: Sequence[Evaluation], *, installed: bool = False
    ) -> None:
        self._written, self._evaluations, self._installed = written, evaluations, installed

    @lazy
    def _searches(self) -> list[FixSearch]:
        return [FixSearch(each, installed=self._installed) for each in self._evaluations]

    def clearing(self, keys: Collection[Key]) -> Answer:
        asked = [it for each in self._evaluations for it in each.rulings if it.key in keys]
        clusters = [
            _ClusterTrials(self._written, evaluation, search, asked)
            for evaluation, search in zip(self._evaluations, self._searches, strict=True)
        ]
        # The only findings that `judge` does not make are those about running pods.
        reasons = dict.fromkeys(sorted(set(keys) - {each.key for each in asked}), ABOUT_PODS)
        about_pods, pod = list(reasons), self._written
        for cluster in clusters:
            current = cluster.trial(pod)
            todo = [each for key, each in current.rulings.items() if key in keys]
            todo.sort(key=lambda ruling: -ruling.finding.nodes.bit_count())
            veto = partial(_veto, cluster, clusters)
            for trial in improvements(cluster.trials, current, todo[:MOST_FINDINGS], reasons, veto):
                pod = cluster.as_written(trial.pod)
        trials = [cluster.trial(pod) for cluster in clusters]
        left = {key: it for each in trials for key, it in each.rulings.items() if key in keys}
        unfixed = [*about_pods, *(key for key, it in left.items() if not it.finding.unchecked)]
        no_fix = [NoFix(key[0], reasons.get(key, TOO_MANY_FINDINGS)) for key in unfixed]
        if pod is self._written:
            return Answer(None, no_fix)
        names = [key[0] for key in unfixed]
        names += [key[0] for key, ruling in left.items() if ruling.action == "deny"]
        leaves = next(filter(None, (trial.leaves for trial in trials)), None)
        annotated = self._evaluations[0].change.daemon_set.has_annotations
        return Answer(
            Fix(self._written, pod, list(dict.fromkeys(names)), leaves, annotated), no_fix
        )


class _ClusterTrials:
    """Each cluster may mutate the template in its own way."""

    def __init__(
        self, written: PodSpec, evaluation: Evaluation, search: FixSearch, asked: Sequence[Ruling]
    ) -> None:
        self._written, self._mutation = written, evaluation.change.mutation
        self.name = evaluation.context.cluster.name
        self.trials = search.trials_for(asked)

    def trial(self, written: PodSpec) -> Trial:
        if written is self._written:
            return self.trials.start
        return self.trials.of(self._mutation.applied_to(written) if self._mutation else written)

    def as_written(self, pod: PodSpec) -> PodSpec:
        if pod is self.trials.start.pod:
            return self._written
        return self._mutation.removed_from(pod, self._written) if self._mutation else pod


def _veto(
    source: _ClusterTrials, clusters: Sequence[_ClusterTrials], trial: Trial, current: Trial
) -> str | None:
    """Why a step that helps in `source` may not be taken."""
    after, before = source.as_written(trial.pod), source.as_written(current.pod)
    try:
        steps = [(each, each.trial(after), each.trial(before)) for each in clusters]
    except NoFixError as reason:
        return str(reason)
    leaves = next(filter(None, (new.leaves for _, new, _ in steps)), None)
    for cluster, new, was in steps:
        if cluster.trials.regressions(new, was) or (was.runs_somewhere and not new.runs_somewhere):
            return f"in cluster {cluster.name}, {objection_to(cluster.trials, new, was)}"
        if leaves and leaves != new.leaves and not _holds_with(leaves, new):
            return f"no one value of daemonguard/leaves also holds in cluster {cluster.name}"
    return None


def _holds_with(leaves: str, trial: Trial) -> bool:
    """Whether the annotation that another cluster needs serves here too, or does no harm."""
    was = trial.evaluation
    daemon_set = was.change.daemon_set.model_copy(update={"leaves": leaves})
    judged = judge(
        was.policy, was.context.cluster, was.change._replace(daemon_set=daemon_set), was.now
    )
    standing = {(each.key, each.action) for each in trial.rulings.values()}
    return all((each.key, "deny") in standing for each in judged.with_action("deny"))
