"""Verified fixes. A remedy is offered only if the DaemonSet, judged again, is better for it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from webhook.checks.shared.remedies import reaching
from webhook.kube.pod import PodSpec
from webhook.placement.bitsets import NodeSet, without
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.policy.judge import judge_instead

# Each trial judges the whole template again. These keep a review quick whatever it holds.
MOST_ENTRIES = 1000
_MOST_REMEDIES = 4
_MOST_FOLLOW_UPS = 2


class Fix(NamedTuple):
    before: PodSpec
    after: PodSpec
    # Of the rulings that were asked about, those that it does not clear.
    left: Sequence[Ruling] = ()


def fix_for(verdict: Evaluation, rulings: Sequence[Ruling]) -> Fix | None:
    """One change that clears as many of these rulings as it can, and brings no new finding."""
    before = verdict.change.daemon_set.pod
    if not rulings or _entries(before) > MOST_ENTRIES:
        return None
    current = verdict
    # The fix for the most nodes often clears the others too, which spares changes and trials.
    for asked in sorted(rulings, key=lambda ruling: -ruling.finding.nodes.bit_count()):
        if ruling := _same(asked, current):
            current = _cleared(current, ruling) or current
    if current is verdict:
        return None
    left = [ruling for ruling in rulings if _same(ruling, current)]
    return Fix(before, current.change.daemon_set.pod, left)


def fix_reaching(verdict: Evaluation, nodes: NodeSet) -> Fix | None:
    """The same for missed nodes that no rule asks for, which an audit shows."""
    before = verdict.change.daemon_set.pod
    for pod in reaching(before, [(verdict.context.nodes, nodes)]):
        if _entries(pod) <= MOST_ENTRIES:
            trial = judge_instead(verdict, pod)
            if not without(nodes, trial.context.nodes.running) and not _gained(trial, verdict):
                return Fix(before, pod)
    return None


def _cleared(verdict: Evaluation, ruling: Ruling) -> Evaluation | None:
    for trial in _trials(verdict, ruling):
        # Dropping a blanket toleration, say, may call for one that another rule requires.
        gained = _gained(trial, verdict)
        for _ in range(_MOST_FOLLOW_UPS):
            if not gained or gained[0].finding.advisory:
                break
            trial = next(_trials(trial, gained[0]), trial)
            gained = _gained(trial, verdict)
        if not gained and not _same(ruling, trial) and _runs(trial) >= _runs(verdict):
            return trial
    return None


def _runs(verdict: Evaluation) -> bool:
    """A change that leaves the pods nowhere to go clears most findings, and helps nobody."""
    return any(placed.covered for placed in verdict.context.placements)


def _trials(verdict: Evaluation, ruling: Ruling) -> Iterator[Evaluation]:
    """The verdicts on those remedies that do away with the ruling."""
    for pod in islice(ruling.finding.remedies(), _MOST_REMEDIES):
        if _entries(pod) <= MOST_ENTRIES:
            trial = judge_instead(verdict, pod)
            if not _same(ruling, trial):
                yield trial


def _same(ruling: Ruling, verdict: Evaluation) -> Ruling | None:
    for other in verdict.rulings:
        if other.rule is ruling.rule and other.finding.code == ruling.finding.code:
            return other
    return None


def _gained(trial: Evaluation, verdict: Evaluation) -> list[Ruling]:
    """The findings that are new, have new offences, or now deny."""
    return [
        ruling
        for ruling in trial.rulings
        if (earlier := _same(ruling, verdict)) is None
        or not ruling.finding.adds_nothing_to(earlier.finding)
        or (ruling.action == "deny" and earlier.action != "deny")
    ]


def _entries(pod: PodSpec) -> int:
    count = len(pod.tolerations) + len(pod.node_selector)
    count += len(pod.containers) + len(pod.init_containers)
    for term in pod.required_terms or ():
        count += 1 + sum(1 + len(each.values) for each in term.requirements)
    return count
