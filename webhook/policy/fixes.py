"""Verified fixes. A remedy is offered only if the DaemonSet, judged again, is better for it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from webhook.checks.shared.remedies import reaching
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import NodeSet, without
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.policy.judge import judge_instead
from webhook.results.verdict import Fix

# Each trial judges the whole template again. These keep a review quick whatever it holds.
MOST_ENTRIES = 1000
_MOST_REMEDIES = 4
_MOST_FOLLOW_UPS = 2


class _Trial(NamedTuple):
    """A pod spec, judged."""

    pod: PodSpec
    evaluation: Evaluation
    rulings: dict[tuple[str, str], Ruling]

    @classmethod
    def of(cls, evaluation: Evaluation) -> "_Trial":
        by_key = {ruling.key: ruling for ruling in evaluation.rulings}
        return cls(evaluation.change.daemon_set.pod, evaluation, by_key)

    @property
    def runs_somewhere(self) -> bool:
        return any(placed.covered for placed in self.evaluation.context.placements)

    def worse_than(self, other: "_Trial") -> list[Ruling]:
        """The findings that are new, are worse, or now deny."""
        return [
            ruling
            for key, ruling in self.rulings.items()
            if (earlier := other.rulings.get(key)) is None
            or not ruling.finding.adds_nothing_to(earlier.finding)
            or (ruling.action == "deny" and earlier.action != "deny")
        ]


class FixSearch:
    """The fixes of one evaluation. It judges no pod spec twice."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._start = _Trial.of(evaluation)
        self._trials: list[_Trial] = []

    def clearing(self, rulings: Sequence[Ruling]) -> Fix | None:
        """One change that clears as many of these as it can, and brings no new finding."""
        if not rulings or _entries(self._start.pod) > MOST_ENTRIES:
            return None
        current = self._start
        # The fix for the most nodes often clears the others too, which spares changes and trials.
        for asked in sorted(rulings, key=lambda ruling: -ruling.finding.nodes.bit_count()):
            if ruling := current.rulings.get(asked.key):
                current = self._cleared(current, ruling) or current
        if current is self._start:
            return None
        return self._fix(
            current, [each.rule.name for each in rulings if each.key in current.rulings]
        )

    def reaching(self, nodes: NodeSet) -> Fix | None:
        """The same for missed nodes that no rule asks for, which an audit shows."""
        for pod in reaching(self._start.pod, [(self._start.evaluation.context.nodes, nodes)]):
            if _entries(pod) <= MOST_ENTRIES:
                trial = self._judged(pod)
                missed = without(nodes, trial.evaluation.context.nodes.running)
                if not missed and not trial.worse_than(self._start):
                    return self._fix(trial, [])
        return None

    def _cleared(self, current: _Trial, ruling: Ruling) -> _Trial | None:
        for trial in self._remedied(ruling):
            # Dropping a blanket toleration, say, may call for one that another rule requires.
            worse = trial.worse_than(current)
            for _ in range(_MOST_FOLLOW_UPS):
                if not worse or worse[0].finding.advisory:
                    break
                trial = next(self._remedied(worse[0]), trial)
                worse = trial.worse_than(current)
            # A change that leaves the pods nowhere to go clears most findings, and helps nobody.
            helps = trial.runs_somewhere or not current.runs_somewhere
            if helps and not worse and ruling.key not in trial.rulings:
                return trial
        return None

    def _remedied(self, ruling: Ruling) -> Iterator[_Trial]:
        for pod in islice(ruling.finding.remedies(), _MOST_REMEDIES):
            if _entries(pod) <= MOST_ENTRIES:
                trial = self._judged(pod)
                if ruling.key not in trial.rulings:
                    yield trial

    def _judged(self, pod: PodSpec) -> _Trial:
        for trial in self._trials:
            if trial.pod == pod:
                return trial
        self._trials.append(_Trial.of(judge_instead(self._start.evaluation, pod)))
        return self._trials[-1]

    def _fix(self, trial: _Trial, left: Sequence[str]) -> Fix:
        return Fix(self._start.pod, trial.pod, list(dict.fromkeys(left)))


def _entries(pod: PodSpec) -> int:
    count = len(pod.tolerations) + len(pod.node_selector)
    count += len(pod.containers) + len(pod.init_containers)
    for term in pod.required_terms or ():
        count += 1 + sum(1 + len(each.values) for each in term.requirements)
    return count
