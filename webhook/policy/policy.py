"""A loaded policy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property, reduce
from pathlib import Path
from typing import Literal

from webhook.checks.sdk import Action, Check
from webhook.checks.sdk.context import ClusterSettings
from webhook.common.errors import InputError, Location
from webhook.common.globs import Globs
from webhook.inputs.manifests.reading import Manifest
from webhook.kube.daemonset import DaemonSet
from webhook.policy.change import Requester
from webhook.policy.mutations import Mutation
from webhook.policy.scopes import ScopeIndex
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
class ScopedMutation:
    scope: Globs
    except_: Globs
    mutation: Mutation


@dataclass(frozen=True, eq=False)
class Policy:
    rules: Sequence[Rule]
    exemptions: Sequence[Exemption]
    mutations: Sequence[ScopedMutation]
    settings: ClusterSettings
    when_unchecked: Literal["warn", "deny"]
    node_set_locations: Mapping[str, Location]
    pool_locations: Mapping[str, Location]
    # Mistakes that an earlier release loaded, and so this one must.
    warnings: Sequence[InputError] = ()

    def exemptions_for(self, daemon_set: DaemonSet, requester: Requester | None) -> list[Exemption]:
        return [each for each in self._exemptions.holding(daemon_set) if each.is_for(requester)]

    def mutation_of(self, daemon_set: DaemonSet) -> Mutation | None:
        name = str(daemon_set)
        found = [
            it.mutation for it in self.mutations if name in it.scope and name not in it.except_
        ]
        return reduce(Mutation.then, found) if found else None

    def as_admitted(self, manifest: Manifest) -> Manifest:
        mutation = self.mutation_of(manifest.daemon_set)
        return mutation.mutated(manifest) if mutation else manifest

    @cached_property
    def _exemptions(self) -> ScopeIndex[Exemption]:
        return ScopeIndex((each.scope, each) for each in self.exemptions)
