"""Candidate fixes. Each is judged in every cluster, as the change that applying it would be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from webhook.checks.dropped_nodes.leaves import why_not_intended
from webhook.checks.remedies.nodes import reaching
from webhook.checks.sdk import NoFixError, edits
from webhook.kube.pod import PodSpec
from webhook.kube.tolerations import Toleration, added_to
from webhook.placement.bitsets import without
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.policy.harm import Harm
from webhook.policy.judge import as_update, judge_instead

# Each candidate runs every rule. These bounds keep the cost in proportion to the policy's size,
# whatever the template holds and however many rules it breaks.
MOST_CANDIDATES = 32
MOST_ENTRIES = 1000
_MOST_REMEDIES = 4

TOO_MANY_FINDINGS = "there are too many findings to try one for each"

# A rule's name and a finding's code.
Key = tuple[str, str]


@dataclass(eq=False)
class Outcome:
    """What one cluster makes of a pod spec."""

    evaluation: Evaluation
    # Without the findings that are no fault of the fix.
    rulings: dict[Key, Ruling]
    # The value of daemonguard/leaves that it needs, if it rightly takes pods off nodes.
    leaves: str | None = None


class ClusterJudge:
    """Judges pod specs in one cluster."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.start = Outcome(evaluation, {ruling.key: ruling for ruling in evaluation.rulings})
        self.name = evaluation.context.cluster.name
        self.harm = Harm(evaluation)
        self._installed = evaluation.change.installed
        self._base = as_update(evaluation) if self._installed else evaluation

    def outcome(self, pod: PodSpec) -> Outcome:
        outcome = Outcome(judge_instead(self._base, pod), {})
        for ruling in outcome.evaluation.rulings:
            finding = ruling.finding
            if self._is_exempt_remainder(ruling) or (
                not finding.leaves and self._is_inevitable(ruling)
            ):
                continue
            if finding.leaves and self._is_rightful_drop(ruling):
                if finding.intended or ruling.action == "none":
                    continue
                if leaves := finding.leaves():
                    outcome.leaves = leaves
                    continue
            outcome.rulings[ruling.key] = ruling
        return outcome

    def remedies(self, ruling: Ruling) -> Iterator[PodSpec]:
        """As the manifest would have them."""
        return map(self._as_written, islice(ruling.finding.remedies(), _MOST_REMEDIES))

    def first_remedy(self, pod: PodSpec, ruling: Ruling) -> PodSpec:
        """For what is left of one finding with this pod spec. It runs only that rule."""
        require_small(pod)
        judged = judge_instead(replace(self._base, rules=[ruling.rule]), pod)
        left = next((found for found in judged.rulings if found.key == ruling.key), None)
        return next(self.remedies(left), pod) if left else pod

    def keeping_nodes(self, outcome: Outcome) -> PodSpec | None:
        """With tolerations by name for the nodes that it loses, as far as a fix may add those."""
        context = outcome.evaluation.context
        targets = [
            (after, nodes)
            for before, after, lost in self.harm.losses(context)
            if (nodes := lost & after.placement.selected & self.harm.may_reach(before))
        ]
        if not targets:
            return None
        checks = [rule.check for rule in outcome.evaluation.rules]
        pod = context.daemon_set.pod
        for kept in reaching(pod, targets):
            added = kept.tolerations[len(pod.tolerations) :]
            if not any(check.forbids(toleration) for check in checks for toleration in added):
                return self._as_written(kept)
        return None

    def regressions(self, outcome: Outcome, before: Outcome) -> Iterator[Ruling]:
        """The findings that are new, are worse, or now deny."""
        for key, ruling in outcome.rulings.items():
            earlier = before.rulings.get(key)
            if ruling.action != "deny":
                if ruling.finding.yields_to_fixes and self.start.evaluation.outcome == "deny":
                    continue
            # The fix of an installed DaemonSet could not be applied with any denial.
            elif self._installed or (earlier and earlier.action != "deny"):
                yield ruling
                continue
            if earlier is None or not ruling.finding.adds_nothing_to(earlier.finding):
                yield ruling

    def objection(
        self, outcome: Outcome, before: Outcome, added: Sequence[Toleration]
    ) -> str | None:
        """Why the change from `before` must not be offered here."""
        context = outcome.evaluation.context
        if reason := self.harm.to_the_agent(context):
            return reason
        # A forbidden toleration is no regression where a wider one stood before.
        forbidding = (
            ruling
            for ruling in outcome.evaluation.rulings
            if ruling.because != "exempt" and any(map(ruling.rule.check.forbids, added))
        )
        broken = next(chain(forbidding, self.regressions(outcome, before)), None)
        effect = self.harm.by_leaving(context) or (broken and f"not pass rule {broken.rule.name}")
        was = before.evaluation.context.daemon_set.pod
        return f"{edits.describe(was, context.daemon_set.pod)} would {effect}" if effect else None

    def _as_written(self, pod: PodSpec) -> PodSpec:
        change = self._base.change
        return change.mutation.removed_from(pod, change.written_pod) if change.mutation else pod

    def _is_exempt_remainder(self, ruling: Ruling) -> bool:
        """Whether all that is left of a finding is on nodes that an exemption waives."""
        earlier = self.start.rulings.get(ruling.key)
        return bool(ruling.exemption and earlier and not earlier.exemption)

    def _is_inevitable(self, ruling: Ruling) -> bool:
        """Whether any fix would bring this warning."""
        start = self.start.evaluation
        if ruling.action == "deny":
            return False
        if ruling.rule.check.needs_old_version:
            # It comes with every update, as the one about the pods that a rollout removes does.
            return self._installed or ruling.key not in self.start.rulings
        # An update that left no node at all was not meant to silence the old version's warnings.
        return (
            ruling.rule.action != "deny"
            and ruling.key not in self.start.rulings
            and not any(placed.covered for placed in start.context.placements)
            and start.old_version_had(ruling.rule, ruling.finding)
        )

    def _is_rightful_drop(self, drop: Ruling) -> bool:
        """Whether the fix itself takes pods off nodes, and only off those that it may leave."""
        context = self.start.evaluation.context
        authors_drop = self.start.rulings.get(drop.key)
        # The annotation would waive the author's own drop too, which may be an accident.
        may_be_accident = authors_drop and authors_drop.because not in ("confirmed", "exempt")
        leaves_any = False
        for placed in context.placements:
            lost = drop.finding.pools if placed is context.pools else drop.finding.nodes
            by_the_fix = lost & placed.covered
            if without(lost if may_be_accident else by_the_fix, self.harm.may_leave(placed)):
                return False
            leaves_any |= bool(by_the_fix)
        return leaves_any


@dataclass(eq=False)
class Candidate:
    """A pod spec as the manifest would have it."""

    pod: PodSpec
    outcomes: dict[ClusterJudge, Outcome]

    def has(self, key: Key) -> bool:
        return any(key in outcome.rulings for outcome in self.outcomes.values())

    @property
    def leaves(self) -> str | None:
        """The entries that any cluster needs."""
        values = [outcome.leaves for outcome in self.outcomes.values() if outcome.leaves]
        return ";".join(dict.fromkeys(";".join(values).split(";"))) if values else None

    def objection(self, before: "Candidate") -> str | None:
        leaves, added = self.leaves, added_to(before.pod.tolerations, self.pod.tolerations)
        for cluster, outcome in self.outcomes.items():
            reason = cluster.objection(outcome, before.outcomes[cluster], added)
            if not reason and leaves and outcome.leaves not in (None, leaves):
                fault = why_not_intended(leaves, outcome.evaluation.context, [])
                reason = fault and "the value that daemonguard/leaves needs would not hold"
            if reason:
                return f"in cluster {cluster.name}, {reason}" if len(self.outcomes) > 1 else reason
        for toleration in added:
            if not any(cluster.harm.asks_for(toleration, self.pod) for cluster in self.outcomes):
                return f"no rule asks it to tolerate {toleration.pattern}, so that is your choice"
        return None


class Candidates:
    """Those for one DaemonSet. No pod spec is judged twice."""

    def __init__(self, written: PodSpec, clusters: Sequence[ClusterJudge]) -> None:
        self.start = Candidate(written, {cluster: cluster.start for cluster in clusters})
        self._judged: list[Candidate] = []

    def of(self, pod: PodSpec) -> Candidate:
        """Raises NoFixError past either bound."""
        for candidate in self._judged:
            if candidate.pod == pod:
                return candidate
        require_small(pod)
        if len(self._judged) == MOST_CANDIDATES:
            raise NoFixError(TOO_MANY_FINDINGS)
        outcomes = {cluster: cluster.outcome(pod) for cluster in self.start.outcomes}
        self._judged.append(Candidate(pod, outcomes))
        return self._judged[-1]


def require_small(pod: PodSpec) -> None:
    count = len(pod.tolerations) + len(pod.node_selector)
    count += len(pod.containers) + len(pod.init_containers)
    for term in pod.required_terms or ():
        count += 1 + sum(1 + len(requirement.values) for requirement in term.requirements)
    if count > MOST_ENTRIES:
        raise NoFixError(f"the template would have more than {MOST_ENTRIES:,} entries")
