"""The search for one fix: it composes the checks' remedies, and keeps only what was verified."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from webhook.checks.remedies.nodes import superfluous_tolerations
from webhook.checks.sdk import NoFixError, edits
from webhook.common import deadline
from webhook.common.private_text import public, whole
from webhook.kube import kinds
from webhook.policy.candidates import (
    TOO_MANY_FINDINGS,
    Candidate,
    Candidates,
    ClusterJudge,
    Key,
    require_small,
)
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.policy.judge import judge_again
from webhook.results.needs import SEVEREST_FIRST, Needs
from webhook.results.verdict import Fault, Fix, NoFix, Result, RuleFinding

# A fix for more findings than this would be too long to read.
_MOST_FINDINGS = 32
# With more findings than this, their first remedies are tried together before any is tried alone.
_FEW_FINDINGS = 4
_MOST_FOLLOW_UPS = 3

_NO_REMEDY = "no safe change of tolerations, selectors or priority class clears it"
_NO_TIME = "no time was left to verify one"
_ABOUT_PODS = (
    "`daemonguard explain NAME --pods` shows each node that lacks a Ready pod; "
    "for nodes that get no pod, a `coverage` rule offers a fix"
)


class Answer(NamedTuple):
    fix: Fix | None = None
    # Why it leaves each of the findings that it does not clear.
    no_fix: Sequence[NoFix] = ()


class FixSearch:
    """The fixes of one DaemonSet, which has an evaluation for each cluster that it goes to."""

    def __init__(self, evaluations: Sequence[Evaluation]) -> None:
        self._evaluations = evaluations
        self._change = evaluations[0].change
        self._candidates: dict[bool, Candidates] = {}

    def clearing(self, findings: Sequence[RuleFinding]) -> Answer:
        """One change that clears as many of these as it can, does no harm and brings no finding.

        When the deadline passes, it is the best that has been verified by then.
        """
        # The fix for the most nodes often clears the others too, which spares candidates.
        by_size = sorted(findings, key=lambda finding: -finding.nodes.bit_count())
        rulings = (ruling for evaluation in self._evaluations for ruling in evaluation.rulings)
        judged = {ruling.key for ruling in rulings if not ruling.rule.check.audit_only}
        # The others are about the pods that run, against which no pod spec can be verified.
        reasons = {finding.key: _ABOUT_PODS for finding in findings if finding.key not in judged}
        keys = list(dict.fromkeys(finding.key for finding in by_size if finding.key not in reasons))
        best, untried = None, TOO_MANY_FINDINGS
        try:
            deadline.check()
            candidates = self._for(findings)
            for best in _improvements(candidates, keys[:_MOST_FINDINGS], reasons):  # noqa: B007
                pass
        except deadline.OutOfTime:
            untried = _NO_TIME
        left = [
            finding
            for finding in findings
            if best is None or best.has(finding.key) or finding.key not in keys
            # A rule that could not be judged has found nothing to fix, unless it denies for that.
            if finding.action == "deny" or not finding.unchecked
        ]
        no_fix = [
            NoFix(finding.rule.name, whole(reason), public(reason))
            for finding in left
            if not finding.unchecked and (reason := reasons.get(finding.key, untried))
        ]
        names = list(dict.fromkeys(finding.rule.name for finding in left))
        written, daemon_set = self._change.written_pod, self._change.daemon_set
        annotated, owner = daemon_set.has_annotations, daemon_set.controller
        fix = Fix(written, best.pod, names, best.leaves, annotated, owner) if best else None
        return Answer(fix, list(dict.fromkeys(no_fix)))

    def _for(self, findings: Sequence[RuleFinding]) -> Candidates:
        # A rule with `action: audit` is only being tried out, and has no say in others' fixes.
        audits = any(finding.rule.action == "audit" for finding in findings)
        if audits not in self._candidates:
            clusters = [ClusterJudge(_in_full(judged, audits)) for judged in self._evaluations]
            self._candidates[audits] = Candidates(self._change.written_pod, clusters)
        return self._candidates[audits]


def with_fixes(results: Sequence[Result], search: FixSearch | str, needs: Needs) -> list[Result]:
    """Takes one DaemonSet's result in each cluster. A text as `search` is why there is no fix."""
    findings = [finding for result in results for finding in result.findings]
    faults: list[Fault] = []

    def answer(asked: Sequence[RuleFinding]) -> Answer:
        if isinstance(search, str):
            names = dict.fromkeys(finding.rule.name for finding in asked if not finding.unchecked)
            return Answer(None, [NoFix(name, search) for name in names])
        try:
            return search.clearing(asked) if asked else Answer()
        except Exception as error:  # noqa: BLE001 (the verdict stands, and the fault is reported)
            faults.append(Fault("the fix", error))
            return Answer()

    # The one fix is for all the findings that have the first action of `needs.fix`.
    by_action = ([found for found in findings if found.action == action] for action in needs.fix)
    for_all = answer(next(filter(None, by_action), []))
    own: dict[Key, Answer] = {}
    if needs.fix_for_each_finding:
        # The candidates are limited in number, so the severest findings go first.
        for finding in sorted(findings, key=lambda finding: SEVEREST_FIRST.index(finding.action)):
            if finding.key not in own:
                own[finding.key] = answer([finding])
    return [
        replace(
            result,
            findings=[
                replace(finding, **own[finding.key]._asdict()) if own else finding
                for finding in result.findings
            ],
            fix=for_all.fix,
            no_fix=for_all.no_fix,
            faults=[*result.faults, *faults],
        )
        for result in results
    ]


def _in_full(evaluation: Evaluation, audits: bool) -> Evaluation:
    """Judged by the whole policy, whatever `--rule` says, and on every pool that is known."""
    policy, cluster = evaluation.policy.unnarrowed, evaluation.context.cluster
    rules = [rule for rule in policy.rules if audits or rule.action != "audit"]
    knows_pools = policy.settings.discovers_pools or not cluster.of(kinds.NODE_POOL)
    if rules == evaluation.policy.rules and knows_pools:
        return evaluation
    policy = replace(policy, rules=rules, settings=policy.settings._replace(discovers_pools=True))
    return judge_again(evaluation, policy=policy)


def _improvements(
    candidates: Candidates, keys: Sequence[Key], reasons: dict[Key, str]
) -> Iterator[Candidate]:
    """Ever better candidates. `reasons` gets one for each finding that could not be cleared."""
    best = candidates.start
    if len(keys) > _FEW_FINDINGS and (together := _all_together(candidates, keys)):
        yield (best := together)
    for key in keys:
        deadline.check()
        reasons[key] = _NO_REMEDY
        cleared = best
        try:
            for cluster in best.outcomes:
                if ruling := cleared.outcomes[cluster].rulings.get(key):
                    cleared = _cleared(candidates, cleared, cluster, ruling)
        except NoFixError as reason:
            reasons[key] = str(reason)
        except deadline.OutOfTime:
            del reasons[key]
            raise
        else:
            if cleared is not best:
                yield (best := cleared)
    if best is not candidates.start and (tidied := _tidied(candidates, best)):
        yield tidied


def _all_together(candidates: Candidates, keys: Sequence[Key]) -> Candidate | None:
    """Each finding's first remedy, one upon the other, which takes a single candidate."""
    start, pod = candidates.start, candidates.start.pod
    for cluster, outcome in start.outcomes.items():
        for ruling in filter(None, map(outcome.rulings.get, keys)):
            with suppress(NoFixError):
                pod = cluster.first_remedy(pod, ruling)
    with suppress(NoFixError):
        candidate = start if pod is start.pod else candidates.of(pod)
        # A remedy that failed would stay in the fix to no purpose.
        if not any(map(candidate.has, keys)) and not candidate.objection(start):
            return candidate
    return None


def _cleared(
    candidates: Candidates, best: Candidate, cluster: ClusterJudge, ruling: Ruling
) -> Candidate:
    """Raises NoFixError with the objection to the narrowest remedy."""
    if ruling.finding.advisory and ruling.finding.remedies is tuple:
        # Its details have the advice, so there is nothing to add.
        raise NoFixError("")
    require_small(best.pod)
    objection = None
    try:
        for remedied in _remedied(candidates, cluster, ruling):
            remedied = _keeping_nodes(candidates, remedied)
            candidate = _followed_up(candidates, remedied, best)
            is_cleared = ruling.key not in candidate.outcomes[cluster].rulings
            if is_cleared and not candidate.objection(best):
                return candidate
            objection = objection or remedied.objection(best)
    except NoFixError:
        if not objection:
            raise
    raise NoFixError(objection or _NO_REMEDY)


def _remedied(candidates: Candidates, cluster: ClusterJudge, ruling: Ruling) -> Iterator[Candidate]:
    for candidate in map(candidates.of, cluster.remedies(ruling)):
        if ruling.key not in candidate.outcomes[cluster].rulings:
            yield candidate


def _keeping_nodes(candidates: Candidates, candidate: Candidate) -> Candidate:
    """A remedy that removes a wide toleration leaves it to us to name those that are needed."""
    for cluster in candidate.outcomes:
        if pod := cluster.keeping_nodes(candidate.outcomes[cluster]):
            candidate = candidates.of(pod)
    return candidate


def _followed_up(candidates: Candidates, candidate: Candidate, best: Candidate) -> Candidate:
    """Dropping a toleration, say, may call for another that some rule requires."""
    for cluster, before in best.outcomes.items():
        for _ in range(_MOST_FOLLOW_UPS):
            worse = next(cluster.regressions(candidate.outcomes[cluster], before), None)
            if not worse or worse.finding.advisory:
                break
            # Its remedy would undo what the author has confirmed.
            if (earlier := cluster.start.rulings.get(worse.key)) and earlier.because == "confirmed":
                break
            try:
                candidate = next(_remedied(candidates, cluster, worse))
            except (StopIteration, NoFixError):
                break
    return candidate


def _tidied(candidates: Candidates, best: Candidate) -> Candidate | None:
    """Without the tolerations that the other changes have made pointless."""
    contexts = [outcome.evaluation.context for outcome in best.outcomes.values()]
    if pointless := superfluous_tolerations(candidates.start.pod, contexts):
        with suppress(NoFixError):
            candidate = candidates.of(edits.not_tolerating(best.pod, pointless))
            return None if candidate.objection(best) else candidate
    return None
