"""A loaded policy."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Literal

from webhook.checks.sdk import Action, Check, ClusterSettings
from webhook.common.errors import InputError, Location, unknown_name
from webhook.common.globs import Globs
from webhook.common.times import day_or_time
from webhook.inputs.manifests.manifest import Manifest
from webhook.kube.daemonset import DaemonSet
from webhook.kube.labels import matches
from webhook.kube.objects import Namespace
from webhook.placement.cluster import Cluster
from webhook.placement.notes import Note
from webhook.policy.change import DaemonSetChange, Requester
from webhook.policy.document import ExemptionDocument, MutationDocument
from webhook.policy.mutations import Mutation
from webhook.results.verdict import ExemptionSummary, RuleSummary


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    check: Check
    action: Action
    location: Location

    @property
    def allows_rollbacks(self) -> bool:
        check = self.check
        return (check.rollbacks or ("deny" if check.is_boundary else check.existing)) != "deny"

    @cached_property
    def summary(self) -> RuleSummary:
        check = self.check
        return RuleSummary(
            name=self.name,
            check=check.check,
            action=self.action,
            citation=_cited(self.location),
            description=(type(check).__doc__ or check.check).splitlines()[0],
            message=check.message,
            deny_from=check.deny_from,
            judges_changes_only=check.needs_old_version,
            location=self.location,
        )


class Exemption(ExemptionDocument):
    """An entry of a loaded policy. A field that was not given matches anything."""

    location: Location

    @cached_property
    def scope(self) -> Globs:
        return Globs(self.for_)

    @cached_property
    def _requesters(self) -> tuple[Globs, Globs]:
        return Globs(self.users), Globs(self.groups)

    @property
    def is_for_one_change(self) -> bool:
        """Whether it depends on who asks and how, which an audit cannot see."""
        return bool(self.users or self.groups or self.annotation)

    def has_expired(self, now: datetime) -> bool:
        if isinstance(self.expires, datetime):
            return now >= self.expires
        return self.expires is not None and now.astimezone(UTC).date() > self.expires

    @property
    def end(self) -> str:
        """As in `on 2027-03-31`, or `at 2027-03-31T18:00:00Z`."""
        preposition = "at" if isinstance(self.expires, datetime) else "on"
        return f"{preposition} {day_or_time(self.expires)}" if self.expires else "never"

    def expires_soon(self, now: datetime) -> bool:
        return self.has_expired(now + timedelta(days=7)) and not self.has_expired(now)

    def waives(self, rule: Rule) -> bool:
        return not self.rules or rule.name in self.rules

    def is_for(self, requester: Requester | None, namespace: Namespace | None) -> bool:
        """Where the requester or the Namespace matters and is unknown, it is not."""
        if self.namespaces and not (namespace and matches(self.namespaces, namespace.labels)):
            return False
        users, groups = self._requesters
        if self.users and not (requester and requester.username in users):
            return False
        return not self.groups or bool(requester and any(own in groups for own in requester.groups))

    def holds(self, change: DaemonSetChange, cluster: Cluster, now: datetime) -> bool:
        key = self.annotation
        announced = key is None or key in change.altered_annotations(cluster)
        return announced and not self.has_expired(now)

    def summary(self, now: datetime) -> ExemptionSummary:
        expires = self.expires if self.expires_soon(now) else None
        return ExemptionSummary(_cited(self.location), self.reason, self.annotation, expires)


def _cited(location: Location) -> str:
    return str(Location(Path(location.file).name, location.line))


@dataclass(frozen=True, eq=False)
class Policy:
    """As it holds in one cluster. `in_cluster` gives it for another."""

    rules: Sequence[Rule]
    exemptions: Sequence[Exemption]
    mutations: Sequence[MutationDocument]
    settings: ClusterSettings
    when_unchecked: Literal["warn", "deny"]
    node_set_locations: Mapping[str, Location]
    pool_locations: Mapping[str, Location]
    agent_locations: Mapping[str, Location]
    # Likely mistakes, which do not stop it from loading.
    warnings: Sequence[Note] = ()
    message: str = ""
    # If `--rule` has left some rules out, the policy that has them all.
    narrowed_from: "Policy | None" = None
    digest: str = ""
    cluster_name: str | None = None
    # The policy as it was loaded, before `in_cluster` left out what is for other clusters.
    source: "Policy | None" = None

    @classmethod
    def without_rules(cls) -> "Policy":
        return cls((), (), (), ClusterSettings.built_in(), "warn", {}, {}, {})

    @property
    def of_all_clusters(self) -> "Policy":
        return self.source or self

    @property
    def is_whole(self) -> bool:
        return self.narrowed_from is None

    @property
    def unnarrowed(self) -> "Policy":
        return self.narrowed_from.in_cluster(self.cluster_name) if self.narrowed_from else self

    def in_cluster(self, name: str | None) -> "Policy":
        """Where the name is unknown, every rule applies, but nothing that is for some clusters."""
        whole = self.of_all_clusters

        def holds(patterns: Sequence[str]) -> bool:
            return not patterns or (name is not None and name in Globs(patterns))

        def applying(rules: Sequence[Rule]) -> list[Rule]:
            return [rule for rule in rules if name is None or holds(rule.check.clusters)]

        # A rule that `--rule` leaves out still says which taints are temporary.
        all_rules = applying((whole.narrowed_from or whole).rules)
        gates = tuple(gate for rule in all_rules for gate in rule.check.gates())
        conventions = whole.settings.conventions.with_gates(gates)
        return replace(
            whole,
            rules=applying(whole.rules),
            settings=whole.settings._replace(conventions=conventions),
            exemptions=[exemption for exemption in whole.exemptions if holds(exemption.clusters)],
            mutations=[entry for entry in whole.mutations if holds(entry.clusters)],
            cluster_name=name,
            source=whole,
        )

    @cached_property
    def reads_namespaces(self) -> bool:
        by_exemption = any(exemption.namespaces for exemption in self.exemptions)
        return by_exemption or any(rule.check.reads_namespace for rule in self.rules)

    def only(self, names: Collection[str]) -> "Policy":
        """With no rules but these."""
        whole = self.of_all_clusters
        known = [rule.name for rule in whole.rules]
        for name in names:
            if name not in known:
                raise InputError(unknown_name("rule", name, known))
        rules = [rule for rule in whole.rules if rule.name in names]
        return replace(whole, rules=rules, narrowed_from=whole).in_cluster(self.cluster_name)

    def exemptions_for(self, change: DaemonSetChange, cluster: Cluster) -> list[Exemption]:
        """Those for any change come first, so that an emergency one is used only if needed."""
        found = self._exemptions_naming(change.daemon_set)
        namespace = cluster.namespaces.get(change.daemon_set.namespace) if found else None
        found = [exemption for exemption in found if exemption.is_for(change.requester, namespace)]
        return sorted(found, key=lambda exemption: exemption.is_for_one_change)

    def mutation_of(self, daemon_set: DaemonSet) -> Mutation | None:
        found = [entry for entry in self.mutations if entry.names(daemon_set)]
        return Mutation.of(found) if found else None

    def as_admitted(self, manifest: Manifest) -> Manifest:
        mutation = self.mutation_of(manifest.daemon_set)
        return mutation.mutated(manifest) if mutation else manifest

    def _exemptions_naming(self, daemon_set: DaemonSet) -> list[Exemption]:
        """In the policy's order. It may have one for each DaemonSet, so not all are asked."""
        if not self.exemptions:
            return []
        name, index = str(daemon_set), self._exemption_index
        keys = name, f"{daemon_set.namespace}/*", f"*/{daemon_set.name}", "*"
        positions = sorted({position for key in keys for position in index.get(key, ())})
        likely = (self.exemptions[position] for position in positions)
        return [exemption for exemption in likely if name in exemption.scope]

    @cached_property
    def _exemption_index(self) -> dict[str, list[int]]:
        """Their positions: by a whole name, else by the part that has no wildcard, else by "*"."""
        index: dict[str, list[int]] = {}
        for position, exemption in enumerate(self.exemptions):
            for pattern in exemption.scope.patterns:
                parts = ("*" if "*" in part else part for part in pattern.split("/"))
                index.setdefault("/".join(parts).replace("*/*", "*"), []).append(position)
        return index
