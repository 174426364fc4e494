"""Judges a DaemonSet again with other pod specs, each as the change that applying it would be."""

from dataclasses import dataclass, field, replace

from webhook.checks.sdk import NoFixError
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import without
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.policy.judge import as_update, judge_instead

# Each trial runs every rule. These bounds keep the cost in proportion to the policy's size,
# whatever the template holds and however many rules it breaks.
MOST_TRIALS = 32
MOST_ENTRIES = 1000

TOO_MANY_FINDINGS = "there are too many findings to try one for each"


@dataclass(eq=False)
class Trial:
    pod: PodSpec
    evaluation: Evaluation
    # The findings that count against it.
    rulings: dict[tuple[str, str], Ruling]
    # The value of daemonguard/leaves that it needs, if it is meant to leave nodes.
    leaves: str | None = None
    regressions: dict["Trial", list[Ruling]] = field(default_factory=dict)

    @property
    def runs_somewhere(self) -> bool:
        return any(placed.covered for placed in self.evaluation.context.placements)


class Trials:
    """The trials of one evaluation. No pod spec is judged twice."""

    def __init__(self, evaluation: Evaluation, *, installed: bool) -> None:
        by_key = {ruling.key: ruling for ruling in evaluation.rulings}
        self.start = Trial(evaluation.change.daemon_set.pod, evaluation, by_key)
        self._installed = installed
        self._base = as_update(evaluation) if installed else evaluation
        self._tried: list[Trial] = []

    def of(self, pod: PodSpec) -> Trial:
        """Raises NoFixError past either bound."""
        for trial in self._tried:
            if trial.pod == pod:
                return trial
        require_small(pod)
        if len(self._tried) == MOST_TRIALS:
            raise NoFixError(TOO_MANY_FINDINGS)
        trial = Trial(pod, judge_instead(self._base, pod), {})
        for ruling in trial.evaluation.rulings:
            if not self._is_excused(ruling, trial):
                trial.rulings[ruling.key] = ruling
        self._tried.append(trial)
        return trial

    def by_one_rule(self, pod: PodSpec, ruling: Ruling) -> Ruling | None:
        """What is left of one finding with this pod spec. It counts as no trial."""
        require_small(pod)
        judged = judge_instead(replace(self._base, rules=[ruling.rule]), pod)
        return next((each for each in judged.rulings if each.key == ruling.key), None)

    def regressions(self, trial: Trial, before: Trial) -> list[Ruling]:
        """The findings that are new, are worse, or now deny.

        For an installed DaemonSet, any denial is one: the fix could not be applied.
        """
        if before not in trial.regressions:
            trial.regressions[before] = [
                ruling
                for key, ruling in trial.rulings.items()
                if self._is_regression(ruling, before.rulings.get(key))
            ]
        return trial.regressions[before]

    def _is_regression(self, ruling: Ruling, earlier: Ruling | None) -> bool:
        if ruling.action == "deny":
            if self._installed or (earlier and earlier.action != "deny"):
                return True
        elif ruling.finding.yields_to_fixes and self.start.evaluation.outcome == "deny":
            return False
        return earlier is None or not ruling.finding.adds_nothing_to(earlier.finding)

    def _is_excused(self, ruling: Ruling, trial: Trial) -> bool:
        """Whether a finding is no fault of the fix. An intended drop sets the trial's `leaves`."""
        finding = ruling.finding
        if finding.leaves is None:
            if self._only_comes_back(ruling):
                return True
            # Any update of it would get such a warning, as about the pods that its rollout removes.
            of_updates = ruling.rule.check.needs_old_version and ruling.action != "deny"
            return of_updates and (self._installed or ruling.key not in self.start.rulings)
        if not self._is_on_purpose(ruling):
            return False
        if finding.intended or ruling.action == "none":
            return True
        trial.leaves = finding.leaves()
        return trial.leaves is not None

    def _only_comes_back(self, ruling: Ruling) -> bool:
        """Whether undoing a drop brings back the old version's warning about other nodes.

        A warning about the dropped nodes themselves still counts against the fix, as the update
        may have been meant to clear it. It does not if the update left the pods no node at all
        and the rule only warns: nobody would mean that.
        """
        finding, start = ruling.finding, self.start.evaluation
        if self._installed or ruling.action == "deny" or ruling.key in self.start.rulings:
            return False
        may_mend = self.start.runs_somewhere or ruling.rule.action == "deny"
        if not finding.nodes or (may_mend and without(finding.nodes, start.context.nodes.covered)):
            return False
        dropped = any(each.finding.leaves for each in start.rulings)
        return dropped and start.old_version_had(ruling.rule, finding)

    def _is_on_purpose(self, drop: Ruling) -> bool:
        """Whether the fix itself leaves nodes, and only ones that some finding wants left."""
        context, rulings = self.start.evaluation.context, self.start.evaluation.rulings
        own_drop = self.start.rulings.get(drop.key)
        unconfirmed = own_drop is not None and own_drop.because not in ("confirmed", "exempt")
        leaves_any = False
        for placed in context.placements:
            lost = drop.finding.pools if placed is context.pools else drop.finding.nodes
            leaves_any |= bool(lost & placed.covered)
            # The annotation would waive the author's own drop too, which may be an accident.
            unexplained = lost if unconfirmed else lost & placed.covered
            for ruling in rulings:
                if unexplained and ruling.finding.unwanted:
                    unexplained = without(unexplained, ruling.finding.unwanted(placed))
            if unexplained:
                return False
        return leaves_any


def require_small(pod: PodSpec) -> None:
    count = len(pod.tolerations) + len(pod.node_selector)
    count += len(pod.containers) + len(pod.init_containers)
    for term in pod.required_terms or ():
        count += 1 + sum(1 + len(each.values) for each in term.requirements)
    if count > MOST_ENTRIES:
        raise NoFixError(f"the template would have more than {MOST_ENTRIES:,} entries")
