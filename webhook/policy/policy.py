"""A loaded policy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal

from webhook.checks.sdk.check import Action, Check
from webhook.checks.sdk.context import ClusterSettings
from webhook.common.errors import Location
from webhook.common.globs import Globs
from webhook.kube.daemonset import DaemonSet
from webhook.policy.change import Requester


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    check: Check
    action: Action
    location: Location
    # As messages cite it: `default.yaml:19`.
    citation: str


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

    def is_about(self, rule: Rule, daemon_set: DaemonSet) -> bool:
        return (not self.rules or rule.name in self.rules) and str(daemon_set) in self.scope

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
