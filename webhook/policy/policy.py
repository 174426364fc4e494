"""A loaded policy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path
from typing import Literal

from webhook.checks.sdk import Action, Check
from webhook.checks.sdk.context import ClusterSettings
from webhook.common.errors import InputError, Location
from webhook.common.globs import Globs
from webhook.kube.daemonset import DaemonSet
from webhook.policy.change import Requester
from webhook.results.verdict import RuleSummary


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    check: Check
    action: Action
    location: Location

    @cached_property
    def summary(self) -> RuleSummary:
        check, (file, line) = self.check, self.location
        citation = str(Location(Path(file).name, line))
        description = (type(check).__doc__ or check.check).splitlines()[0]
        return RuleSummary(
            self.name, check.check, self.action, citation, description, check.message
        )


@dataclass(frozen=True, eq=False)
class Exemption:
    scope: Globs
    reason: str
    # Each of these is empty if it was not given, and then matches anything.
    rules: frozenset[str]
    users: frozenset[str]
    groups: frozenset[str]
    expires: date | None
    location: Location

    def has_expired(self, now: datetime) -> bool:
        return self.expires is not None and now.astimezone(UTC).date() > self.expires

    def waives(self, rule: Rule) -> bool:
        return not self.rules or rule.name in self.rules

    def is_for(self, requester: Requester | None) -> bool:
        if requester is None:
            return not (self.users or self.groups)
        return (not self.users or requester.username in self.users) and (
            not self.groups or not self.groups.isdisjoint(requester.groups)
        )


@dataclass(frozen=True, eq=False)
class Policy:
    rules: Sequence[Rule]
    exemptions: Sequence[Exemption]
    settings: ClusterSettings
    when_unchecked: Literal["warn", "deny"]
    node_set_locations: Mapping[str, Location]
    pool_locations: Mapping[str, Location]
    # Mistakes that an earlier release loaded, and so this one must.
    warnings: Sequence[InputError] = ()

    def exemptions_for(self, daemon_set: DaemonSet, requester: Requester | None) -> list[Exemption]:
        name = str(daemon_set)
        return [each for each in self.exemptions if name in each.scope and each.is_for(requester)]
