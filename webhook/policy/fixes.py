"""Verified fixes. A remedy is offered only if the DaemonSet, judged again, is better for it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, TypeVar

from webhook.checks.sdk import NoFixError, edits
from webhook.checks.shared.tolerating_less import idle_tolerations
from webhook.common import deadline
from webhook.common.memo import lazy
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.policy.judge import judge_again
from webhook.policy.trials import TOO_MANY_FINDINGS, Trial, Trials, require_small
from webhook.results.needs import Needs
from webhook.results.verdict import Fix, NoFix, RuleFinding

# A fix for more findings than this would be too long to read.
MOST_FINDINGS = 32
# With more findings than this, their first remedies are tried together before any is tried alone.
_FEW_FINDINGS = 4
_MOST_REMEDIES = 4
_MOST_FOLLOW_UPS = 3

_NO_REMEDY = "no safe change of tolerations, selectors or priority class clears it"
ABOUT_PODS = (
    "`daemonguard explain NAME --pods` shows each node that lacks a Ready pod; "
    "for nodes that get no pod, a `coverage` rule offers a fix"
)
_NO_TIME = "no time was left to verify one"

F = TypeVar("F", Ruling, RuleFinding)


class Answer(NamedTuple):
    fix: Fix | None = None
    # Why it leaves each of the findings that it does not clear.
    no_fix: Sequence[NoFix] = ()


def to_fix(findings: Sequence[F], needs: Needs) -> list[F]:
    """Those that a result's one fix is for: all that have the first action of `needs.fix`."""
    fixable = [each for each in findings if needs.guesses or not each.guesses_intent]
    by_action = ([each for each in fixable if each.action == action] for action in needs.fix)
    return next(filter(None, by_action), [])


class FixSearch:
    """The fixes of one evaluation. `installed` says that the DaemonSet is in the cluster."""

    def __init__(self, evaluation: Evaluation, *, installed: bool = False) -> None:
        self._evaluation = evaluation
        self._installed = installed

    def clearing(self, rulings: Sequence[Ruling]) -> Answer:
        """One change that clears as many of these as it can, and brings no new finding.

        When the deadline passes, it is the best that has been verified by then.
        """
        trials = current = None
        about_pods = [each.key for each in rulings if each.rule.check.audit_only]
        reasons = dict.fromkeys(about_pods, ABOUT_PODS)
        untried = TOO_MANY_FINDINGS
        # The fix for the most nodes often clears the others too, which spares changes and trials.
        asked = sorted(rulings, key=lambda ruling: -ruling.finding.nodes.bit_count())
        if not (asked := [each for each in asked if each.key not in about_pods]):
            return Answer(
                None,
                [NoFix(it.rule.name, ABOUT_PODS) for it in rulings if not it.finding.unchecked],
            )
        try:
            deadline.check()
            trials = self.trials_for(rulings)
            for improved in _improvements(trials, asked[:MOST_FINDINGS], reasons):
                current = improved
        except deadline.OutOfTime:
            untried = _NO_TIME
        # A rule that could not be judged has found nothing to fix, unless it denies for that.
        left = [
            each
            for each in rulings
            if (current is None or each.key in current.rulings or each.key in about_pods)
            and (each.action == "deny" or not each.finding.unchecked)
        ]
        no_fix = [
            NoFix(each.rule.name, reasons.get(each.key, untried))
            for each in left
            if not each.finding.unchecked and not _only_informs(each)
        ]
        if trials is None or current is None:
            return Answer(None, no_fix)
        names = list(dict.fromkeys(each.rule.name for each in left))
        annotated = self._evaluation.change.daemon_set.has_annotations
        return Answer(Fix(trials.start.pod, current.pod, names, current.leaves, annotated), no_fix)

    def trials_for(self, rulings: Sequence[Ruling]) -> Trials:
        on_trial = any(ruling.rule.action == "audit" for ruling in rulings)
        return self._by_all_rules if on_trial else self._by_enforced_rules

    @lazy
    def _by_all_rules(self) -> Trials:
        return Trials(self._evaluation, installed=self._installed)

    @lazy
    def _by_enforced_rules(self) -> Trials:
        """A rule with `action: audit` is only being tried out, and has no say in others' fixes."""
        was = self._evaluation
        enforced = [rule for rule in was.rules if rule.action != "audit"]
        if len(enforced) == len(was.rules):
            return self._by_all_rules
        policy = replace(was.policy, rules=enforced)
        judged = judge_again(was, policy=policy)
        return Trials(judged, installed=self._installed)


def _only_informs(ruling: Ruling) -> bool:
    return ruling.finding.advisory and ruling.finding.remedies is tuple


def _improvements(
    trials: Trials, asked: Sequence[Ruling], reasons: dict[tuple[str, str], str]
) -> Iterator[Trial]:
    """Ever better trials. `reasons` gets the reason for each finding that could not be cleared."""
    current = trials.start
    if len(asked) > _FEW_FINDINGS and (together := _all_together(trials, asked)):
        yield (current := together)
    for each in asked:
        deadline.check()
        if ruling := current.rulings.get(each.key):
            try:
                current = _cleared(trials, current, ruling)
            except NoFixError as reason:
                reasons[each.key] = str(reason)
            else:
                yield current
    if current is not trials.start and (tidied := _tidied(trials, current)):
        yield tidied


def _tidied(trials: Trials, current: Trial) -> Trial | None:
    """One remedy may have added tolerations for nodes that a later one stopped selecting."""
    before, pod = trials.start.pod, current.pod
    if pod.node_selector == before.node_selector and pod.affinity is before.affinity:
        return None
    idle = idle_tolerations(
        current.evaluation.context, set(pod.tolerations) - {*before.tolerations}
    )
    with suppress(NoFixError):
        kept = tuple(each for each in pod.tolerations if each not in idle)
        trial = trials.of(edits.changed(pod, tolerations=kept))
        if idle and not trials.regressions(trial, current):
            return trial
    return None


def _all_together(trials: Trials, asked: Sequence[Ruling]) -> Trial | None:
    """Each finding's first remedy, one upon the other, which takes a single trial."""
    start, pod = trials.start, trials.start.pod
    for each in asked:
        with suppress(NoFixError):
            if ruling := trials.by_one_rule(pod, each):
                pod = next(iter(ruling.finding.remedies()), pod)
    with suppress(NoFixError):
        trial = start if pod is start.pod else trials.of(pod)
        # A remedy that failed would stay in the fix to no purpose.
        cleared = not any(each.key in trial.rulings for each in asked)
        if cleared and trial.runs_somewhere and not trials.regressions(trial, start):
            return trial
    return None


def _cleared(trials: Trials, current: Trial, ruling: Ruling) -> Trial:
    """Raises NoFixError with the objection to the narrowest remedy."""
    require_small(current.pod)
    objection = None
    try:
        for remedied in _remedied(trials, ruling):
            trial = _followed_up(trials, remedied, current)
            # A change that leaves the pods nowhere to go clears most findings, and helps nobody.
            helps = trial.runs_somewhere or not current.runs_somewhere
            if helps and not trials.regressions(trial, current) and ruling.key not in trial.rulings:
                return trial
            objection = objection or objection_to(trials, remedied, current)
    except NoFixError:
        if not objection:
            raise
    raise NoFixError(objection or _NO_REMEDY)


def _followed_up(trials: Trials, trial: Trial, current: Trial) -> Trial:
    """Dropping a toleration, say, may call for another that some rule requires."""
    for _ in range(_MOST_FOLLOW_UPS):
        worse = trials.regressions(trial, current)
        if not worse or worse[0].finding.advisory:
            break
        # Its remedy would undo what the author has confirmed.
        if (earlier := trials.start.rulings.get(worse[0].key)) and earlier.because == "confirmed":
            break
        try:
            trial = next(_remedied(trials, worse[0]))
        except (StopIteration, NoFixError):
            break
    return trial


def _remedied(trials: Trials, ruling: Ruling) -> Iterator[Trial]:
    for pod in islice(ruling.finding.remedies(), _MOST_REMEDIES):
        if ruling.key not in (trial := trials.of(pod)).rulings:
            yield trial


def objection_to(trials: Trials, trial: Trial, current: Trial) -> str:
    if current.runs_somewhere and not trial.runs_somewhere:
        return "the obvious change would leave the pods no node"
    broken = trials.regressions(trial, current)[0]
    if broken.finding.leaves:
        return f"the obvious change would take pods off nodes (rule {broken.rule.name})"
    return f"the obvious change would not pass rule {broken.rule.name}"
