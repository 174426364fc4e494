"""A change that has been judged, with the engine's working state. `finish` makes it a Result."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from webhook.checks.sdk import Context, Finding
from webhook.policy.change import Change
from webhook.policy.old_pools import OldPools
from webhook.policy.policy import Exemption, Policy, Rule
from webhook.results.needs import AppliedAction
from webhook.results.verdict import Because, Verdict

INTERNAL_ERROR = "internal-error"


class Ruling(NamedTuple):
    """A finding, and what the policy does about it."""

    rule: Rule
    finding: Finding
    action: AppliedAction
    because: Because | None = None
    exemption: Exemption | None = None
    # Without that exemption, it would have denied.
    waives_denial: bool = False
    # What the check raised.
    error: Exception | None = None

    @property
    def guesses_intent(self) -> bool:
        return self.finding.guesses_intent

    @property
    def key(self) -> tuple[str, str]:
        """The same for the same finding in another version, or on other nodes."""
        return self.rule.name, self.finding.code


@dataclass(slots=True, eq=False)
class Evaluation:
    policy: Policy
    change: Change
    now: datetime
    context: Context
    # The rules that apply to this DaemonSet, and their rulings, in policy order.
    rules: Sequence[Rule]
    rulings: list[Ruling]
    # Those for this DaemonSet and this requester, whether or not they hold for this change.
    exemptions: Sequence[Exemption]
    # What each rule finds in the old version, filled in on first need.
    old_findings: dict[Rule, list[Finding]]
    # Only if the change has an `old_cluster`.
    old_pools: OldPools | None = None

    @property
    def outcome(self) -> Verdict:
        return verdict_of(self.rulings)

    @property
    def unchecked(self) -> bool:
        return any(ruling.because == "unchecked" for ruling in self.rulings)

    def with_action(self, action: AppliedAction) -> list[Ruling]:
        return [ruling for ruling in self.rulings if ruling.action == action]

    def is_new_on_these_pools(self, rule: Rule, finding: Finding) -> bool:
        """Whether the pools change too, and the old version did not have this on the old ones."""
        return self.old_pools is not None and not self.old_pools.had(rule, finding)

    def old_version_had(self, rule: Rule, finding: Finding) -> bool:
        old, known = self.context.old, self.old_findings
        if old is None:
            return False
        if rule not in known:
            known[rule] = [each for each in rule.check.findings(old) if not each.unchecked]
        return any(map(finding.adds_nothing_to, known[rule]))


def verdict_of(rulings: Sequence[Ruling]) -> Verdict:
    actions = [ruling.action for ruling in rulings]
    return "deny" if "deny" in actions else "warn" if "warn" in actions else "admit"
