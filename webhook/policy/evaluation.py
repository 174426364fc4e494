"""One DaemonSet as it was judged, with the engine's working state. `finish` makes it a Result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from webhook.checks.findings.deletions import GuardsDeletions
from webhook.checks.sdk import Context, Finding
from webhook.checks.sdk.context import NO_NODES
from webhook.common.memo import lazy
from webhook.policy.baseline import Baseline, Before
from webhook.policy.change import DaemonSetChange
from webhook.policy.policy import Exemption, Policy, Rule
from webhook.policy.rollbacks import Rollback, rollback_of
from webhook.results.needs import AppliedAction
from webhook.results.verdict import Because, Verdict, WaivedBy

INTERNAL_ERROR = "internal-error"


class Ruling(NamedTuple):
    """A finding, and what the policy does about it."""

    rule: Rule
    finding: Finding
    action: AppliedAction
    because: Because | None = None
    exemption: Exemption | None = None
    waived_by: WaivedBy | None = None
    # What the check raised.
    error: Exception | None = None

    @property
    def key(self) -> tuple[str, str]:
        """The same for the same finding in another version, or on other nodes."""
        return self.rule.name, self.finding.code


@dataclass(kw_only=True, eq=False)
class Evaluation:
    policy: Policy
    change: DaemonSetChange
    now: datetime
    context: Context
    # None where the DaemonSet is all that changes.
    before: Before | None = None
    # None where there is no old version.
    baseline: Baseline | None = None
    # The rules that apply to this DaemonSet, and their rulings, in policy order.
    rules: Sequence[Rule] = ()
    rulings: list[Ruling] = field(default_factory=list)
    # Those for this DaemonSet and this requester, whether or not they hold for this change.
    exemptions: Sequence[Exemption] = ()

    @property
    def outcome(self) -> Verdict:
        return verdict_of(self.rulings)

    @property
    def reported(self) -> Sequence[Ruling]:
        """Of a DaemonSet that a change does not write, only what the change makes worse."""
        if not (self.change.installed and self.baseline):
            return self.rulings
        return [ruling for ruling in self.rulings if self._is_news(ruling)]

    @lazy
    def rollback(self) -> Rollback | None:
        return rollback_of(self.change, self.policy, self.context.cluster, self.now)

    def findings_of(self, rule: Rule, context: Context) -> Iterator[Finding]:
        """`context` is its own, or one that leaves out some nodes."""
        if self.change.deleted and isinstance(rule.check, GuardsDeletions):
            return rule.check.deletion_findings(context)
        return rule.check.findings(context)

    def with_action(self, action: AppliedAction) -> list[Ruling]:
        return [ruling for ruling in self.rulings if ruling.action == action]

    def old_version_had(self, rule: Rule, finding: Finding) -> bool:
        return self.baseline is not None and self.baseline.had(rule, finding, self.context)

    def _is_news(self, ruling: Ruling) -> bool:
        if ruling.error or ruling.finding.code == NO_NODES:
            return True
        return ruling.action != "none" and not self.old_version_had(ruling.rule, ruling.finding)


def verdict_of(rulings: Sequence[Ruling]) -> Verdict:
    actions = [ruling.action for ruling in rulings]
    return "deny" if "deny" in actions else "warn" if "warn" in actions else "admit"
