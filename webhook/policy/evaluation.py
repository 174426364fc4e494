"""What a policy makes of a change."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal, NamedTuple

from webhook.checks.sdk.context import Context
from webhook.checks.sdk.finding import Finding
from webhook.placement.forecast import Caveat
from webhook.policy.change import Change
from webhook.policy.policy import Exemption, Policy, Rule

Outcome = Literal["admit", "warn", "deny"]
AppliedAction = Literal["deny", "warn", "audit", "none"]
Because = Literal["existing", "exempt", "confirmed", "unchecked"]

NO_NODES = "no-nodes"
INTERNAL_ERROR = "internal-error"


class Ruling(NamedTuple):
    """A finding, and what the policy does about it."""

    rule: Rule
    finding: Finding
    action: AppliedAction
    # Why the action is not simply the rule's own.
    because: Because | None = None
    exemption: Exemption | None = None
    # What went wrong inside the check, for the log.
    error: Exception | None = None


class Evaluation(NamedTuple):
    policy: Policy
    change: Change
    now: datetime
    context: Context
    # Those that apply to this DaemonSet, and their rulings, in policy order.
    rules: Sequence[Rule]
    rulings: list[Ruling]

    @property
    def outcome(self) -> Outcome:
        actions = [ruling.action for ruling in self.rulings]
        return "deny" if "deny" in actions else "warn" if "warn" in actions else "admit"

    @property
    def unchecked(self) -> bool:
        return any(ruling.because == "unchecked" for ruling in self.rulings)

    @property
    def lacked_nodes(self) -> bool:
        """Whether a rule that is not waived needed nodes, and had none to read."""
        return any(
            ruling.because == "unchecked" and ruling.finding.code == NO_NODES
            for ruling in self.rulings
        )

    @property
    def caveats(self) -> list[Caveat]:
        """What the rules could not take into account."""
        failed = [ruling.rule for ruling in self.rulings if ruling.error]
        checks = [rule.check for rule in self.rules if rule not in failed]
        return list(dict.fromkeys(each for check in checks for each in check.caveats(self.context)))

    def with_action(self, action: AppliedAction) -> list[Ruling]:
        return [ruling for ruling in self.rulings if ruling.action == action]

    def exemptions_from(self, rule: Rule) -> list[Exemption]:
        """Those for this DaemonSet and this requester, expired ones too."""
        daemon_set, requester = self.change.daemon_set, self.change.requester
        return [
            each
            for each in self.policy.exemptions
            if each.is_about(rule, daemon_set) and each.is_for(requester)
        ]

    def headlines_only(self) -> "Evaluation":
        """The same verdict, with no details and no remedies."""
        rulings = [
            ruling._replace(finding=replace(ruling.finding, details=tuple, remedies=tuple))
            for ruling in self.rulings
        ]
        return self._replace(rulings=rulings)
