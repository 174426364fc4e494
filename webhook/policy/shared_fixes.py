"""One fix for a template that goes to several clusters. It must do no harm in any of them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from webhook.checks.sdk import NoFixError
from webhook.common.text import some_of
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import without
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.policy.fixes import (
    ABOUT_PODS,
    MOST_FINDINGS,
    Answer,
    FixSearch,
    objection_to,
    to_fix,
)
from webhook.policy.judge import judge_again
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
    answers: dict[tuple[Key, ...], Answer] = {}
    faults: list[Fault] = []

    def answer(asked: Sequence[RuleFinding]) -> Answer:
        if isinstance(search, str):
            names = dict.fromkeys(it.rule.name for it in asked if not it.unchecked)
            return Answer(None, [NoFix(name, search) for name in names])
        keys = tuple(dict.fromkeys((it.rule.name, it.code) for it in asked))
        if keys not in answers:
            try:
                answers[keys] = search.clearing(keys)
            except Exception as error:  # noqa: BLE001 (the verdict stands, and the fault is reported)
                faults.append(Fault("the fix", error))
                answers[keys] = Answer()
        return answers[keys]

    chosen = to_fix(findings, needs)
    fix, no_fix = answer(chosen) if chosen else Answer()
    if needs.fix_for_each_finding:
        own = {id(each): each._replace(**answer([each])._asdict()) for each in findings}
        results = [it._replace(findings=[own[id(each)] for each in it.findings]) for it in results]
    return [it._replace(fix=fix, no_fix=no_fix, faults=[*it.faults, *faults]) for it in results]


class SharedSearch:
    """Joins the fixes that the clusters would each get alone, and judges that in all of them."""

    def __init__(
        self, written: PodSpec, evaluations: Sequence[Evaluation], *, installed: bool = False
    ) -> None:
        self._written = written
        self._searches = [(each, FixSearch(each, installed=installed)) for each in evaluations]

    def clearing(self, keys: Sequence[Key]) -> Answer:
        """Where a cluster objects to the whole fix, it is built up a finding at a time."""
        with suppress(NoFixError):
            if keys[1:]:
                return self._clearing_all(keys)
        answer, kept, objections = Answer(), list[Key](), []
        for key in keys[:MOST_FINDINGS]:
            try:
                answer = self._clearing_all([*kept, key])
                kept.append(key)
            except NoFixError as reason:
                objections.append(NoFix(key[0], str(reason)))
        objections += (NoFix(key[0], TOO_MANY_FINDINGS) for key in keys[MOST_FINDINGS:])
        fix, no_fix = answer
        left = dict.fromkeys([*(fix.left if fix else ()), *(each.rule for each in objections)])
        return Answer(fix and fix._replace(left=list(left)), [*no_fix, *objections])

    def _clearing_all(self, keys: Collection[Key]) -> Answer:
        """Raises NoFixError with a cluster's objection."""
        asked = [it for each, _ in self._searches for it in each.rulings if it.key in keys]
        clusters = [_InCluster(self._written, *each, asked) for each in self._searches]
        # The only findings that `judge` does not make are those about running pods.
        about_pods = [key[0] for key in sorted({*keys} - {each.key for each in asked})]
        no_fix = [*(NoFix(name, ABOUT_PODS) for name in about_pods), *_reasons(clusters)]
        if not (proposals := [each.proposal for each in clusters if each.proposal]):
            return Answer(None, no_fix)
        pod = _joined(self._written, proposals)
        trials = [each.verified(pod) for each in clusters]
        leaves = next(filter(None, (trial.leaves for trial in trials)), None)
        for cluster, trial in zip(clusters, trials, strict=True):
            if leaves and leaves != trial.leaves and not _holds_with(leaves, trial):
                raise cluster.objection("the value that daemonguard/leaves needs would not hold")
        left = [it for each in trials for it in each.rulings.values() if it.key in keys]
        names = [it.rule.name for it in left if it.action == "deny" or not it.finding.unchecked]
        annotated = self._searches[0][0].change.daemon_set.has_annotations
        fix = Fix(self._written, pod, list(dict.fromkeys([*about_pods, *names])), leaves, annotated)
        return Answer(fix, no_fix)


def search_for_installed(evaluations: Sequence[Evaluation]) -> SharedSearch | str:
    first, *others = (each.change.daemon_set.pod for each in evaluations)
    if any(each != first for each in others):
        return "its pod spec differs between the clusters; give one alone for a fix there"
    return SharedSearch(first, evaluations, installed=True)


class _InCluster:
    """A cluster's own fix, which also sets the bounds for one that is shared."""

    def __init__(
        self, written: PodSpec, evaluation: Evaluation, search: FixSearch, asked: Sequence[Ruling]
    ) -> None:
        keys = {each.key for each in asked}
        self.name, self._mutation = str(evaluation.context.cluster.name), evaluation.change.mutation
        self.rulings = [each for each in evaluation.rulings if each.key in keys]
        self._trials = search.trials_for(asked)
        self._fix, self.no_fix = search.clearing(self.rulings) if self.rulings else Answer()
        self.proposal = self._fix and self._fix.after
        if self.proposal and self._mutation:
            self.proposal = self._mutation.removed_from(self.proposal, written)

    def objection(self, text: str) -> NoFixError:
        return NoFixError(f"in cluster {self.name}, {text}")

    def verified(self, written: PodSpec) -> Trial:
        trials, start = self._trials, self._trials.start
        trial = trials.of(self._mutation.applied_to(written) if self._mutation else written)
        own = trials.of(self._fix.after) if self._fix else start
        if trial is own:
            return trial
        if trials.regressions(trial, start) or (start.runs_somewhere and not trial.runs_somewhere):
            raise self.objection(objection_to(trials, trial, start))
        for key in (each.key for each in self.rulings):
            if key in trial.rulings and key not in own.rulings:
                raise self.objection("it takes another change than in the others")
            # The check had its reason to refuse a remedy here.
            refusals = [each.reason for each in self.no_fix if each.rule == key[0]]
            if refusals and key in own.rulings and key not in trial.rulings:
                raise self.objection(refusals[0])
        # No rule need object to that: a new DaemonSet has no pods to drop.
        placements = (each.evaluation.context.placements for each in (start, own, trial))
        for before, alone, after in zip(*placements, strict=True):
            if without(before.covered & alone.covered, after.covered):
                raise self.objection("the obvious change would keep pods off nodes")
        return trial


def _joined(written: PodSpec, proposals: Sequence[PodSpec]) -> PodSpec:
    """Without each toleration that one removes, and with each that one adds."""
    first = proposals[0]
    removed = {it for each in proposals for it in written.tolerations if it not in each.tolerations}
    offered = dict.fromkeys(it for each in proposals for it in each.tolerations)
    tolerations = [it for it in first.tolerations if it not in removed]
    tolerations += (it for it in offered if it not in removed and it not in first.tolerations)
    fields: dict[str, object] = {"tolerations": tuple(tolerations)}
    # Where the clusters want different values, verifying the first one settles it.
    for name in ("node_selector", "affinity", "priority_class_name"):
        values = (getattr(each, name) for each in proposals)
        fields[name] = next(
            (it for it in values if it != getattr(written, name)), getattr(first, name)
        )
    same = all(getattr(first, name) == value for name, value in fields.items())
    return first if same else first.model_copy(update=fields)


def _reasons(clusters: Sequence[_InCluster]) -> Iterator[NoFix]:
    """With the clusters' names, unless every one that has the finding gives the reason."""
    for reason in dict.fromkeys(each for cluster in clusters for each in cluster.no_fix):
        names = [each.name for each in clusters if reason in each.no_fix]
        having = [
            each for each in clusters if any(it.rule.name == reason.rule for it in each.rulings)
        ]
        where = f"in {some_of(names)}, " if len(names) < len(having) else ""
        yield NoFix(reason.rule, where + reason.reason)


def _holds_with(leaves: str, trial: Trial) -> bool:
    """Whether the annotation that another cluster needs serves here too, or does no harm."""
    was = trial.evaluation
    daemon_set = was.change.daemon_set.model_copy(update={"leaves": leaves})
    judged = judge_again(was, change=replace(was.change, daemon_set=daemon_set))
    standing = {(each.key, each.action) for each in trial.rulings.values()}
    return all((each.key, "deny") in standing for each in judged.with_action("deny"))
