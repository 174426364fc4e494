"""What each label of a pool's next node can be."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from webhook.common import deadline
from webhook.common.memo import lazy
from webhook.kube.labels import Requirement, as_int64, holds
from webhook.kube.node_pool import NodePool, PoolRequirement
from webhook.kube.providers import (
    CLOUD_DOMAINS,
    DEVICE_TRAITS,
    MACHINE_TRAITS,
    PINNING_TRAITS,
    REGION_LABEL,
    added_labels,
    provider_of,
)
from webhook.kube.well_known import ARCH_LABEL, HOSTNAME_LABEL, OS_LABEL
from webhook.placement.fleet import Fleet

# Stands for every value that nobody names. No label can have it, so no selector matches it.
OTHER = "(other)"
PLATFORMS = {OS_LABEL: ("linux", "windows"), ARCH_LABEL: ("amd64", "arm64")}

_WINDOWS_BUILD = "node.kubernetes.io/windows-build"
_OPPOSITES = {"NotIn": "In", "DoesNotExist": "Exists"}


class LiveNodes(NamedTuple):
    """What its nodes tell of one pool. It changes far less often than the nodes do."""

    # The keys that any of them has.
    keys: frozenset[str]
    # Their operating systems and architectures, each with its key.
    platforms: frozenset[tuple[str, str]]
    # That of every node in the cluster, if there is one.
    region: str | None


def live_nodes(pools: Iterable[NodePool], fleet: Fleet) -> list[LiveNodes]:
    keys = [(key, fleet.with_key(key)) for key in fleet.label_keys()]
    platforms = [
        ((key, value), fleet.with_label(key, value))
        for key in (OS_LABEL, ARCH_LABEL)
        for value in fleet.label_values(key)
    ]
    regions = fleet.label_values(REGION_LABEL)
    region = min(regions) if len(regions) == 1 else None
    members = (fleet.with_label(provider_of(pool).pool_label, pool.name) for pool in pools)
    return [
        LiveNodes(
            frozenset(key for key, nodes in keys if nodes & own),
            frozenset(label for label, nodes in platforms if nodes & own),
            region,
        )
        for own in members
    ]


class Condition(NamedTuple):
    """A requirement, without its key."""

    operator: str
    values: frozenset[str] = frozenset()

    @classmethod
    def of(cls, requirement: Requirement) -> "Condition":
        return cls(requirement.operator, frozenset(requirement.values))

    @property
    def positive(self) -> "Condition":
        """`NotIn` as `In`, and so on: a condition and its opposite split the nodes alike."""
        return Condition(_OPPOSITES.get(self.operator, self.operator), self.values)

    def holds(self, value: str | None) -> bool:
        return holds(self.operator, self.values, value)


_PRESENT, _ABSENT = Condition("Exists"), Condition("DoesNotExist")


def _among(values: Iterable[str]) -> Condition:
    return Condition("In", frozenset(values))


class Possible(NamedTuple):
    """The values of one label."""

    conditions: tuple[Condition, ...]
    # True: the pool can launch a node with each of the values. False: we cannot tell with which.
    known: bool = True

    @property
    def listed(self) -> list[str | None] | None:
        """All the values, where the conditions list them. None stands for no label."""
        if _ABSENT in self.conditions:
            return self._allowed([None])
        lists = [condition.values for condition in self.conditions if condition.operator == "In"]
        return self._allowed(sorted(lists[0])) if lists else None

    def told_apart_by(self, questions: Sequence[Condition]) -> list[str | None]:
        """One value for each way in which the questions can be answered."""
        values = self.listed
        if values is None:
            both = [*self.conditions, *questions]
            named = sorted({value for condition in both for value in condition.values})
            if any(condition.operator in ("Gt", "Lt") for condition in both):
                numbers = [number for number in map(as_int64, named) if number is not None]
                named += (
                    str(number + step)
                    for number in numbers
                    for step in (-1, 0, 1)
                    if number + step >= 0
                )
            values = self._allowed([OTHER, None, *(text for text in named if text[:1] != "-")])
        by_answers: dict[tuple[bool, ...], str | None] = {}
        for value in values:
            deadline.check()
            by_answers.setdefault(tuple(question.holds(value) for question in questions), value)
        return list(by_answers.values())

    def _allowed(self, values: Iterable[str | None]) -> list[str | None]:
        return [
            value
            for value in values
            if all(condition.holds(value) for condition in self.conditions)
        ]


class PoolLabels:
    """A discovered pool, with what its provider and its live nodes say of it."""

    def __init__(self, pool: NodePool, live: LiveNodes) -> None:
        self.pool = pool
        self.provider = provider = provider_of(pool)
        self._live = live
        self._declared: dict[str, list[Condition]] = defaultdict(list)
        for key, value in (pool.labels | added_labels(pool)).items():
            self._declared[self.stable(key)].append(_among([value]))
        for requirement in pool.requirements:
            self._declared[self.stable(requirement.key)].append(Condition.of(requirement.plain()))
        keys = [*self._declared, *provider.choices, *PLATFORMS, HOSTNAME_LABEL]
        # One value for each key that the pool sets. Contradictory requirements leave a list empty.
        self.example_values = {key: self.possible(key).told_apart_by(()) for key in keys}

    def stable(self, key: str) -> str:
        """The key that an alias, such as beta.kubernetes.io/arch, stands for."""
        return self.provider.aliases.get(key, key)

    def possible(self, key: str) -> Possible:
        """Resolve an alias with `stable` first."""
        declared = tuple(self._declared.get(key, ()))
        # A NodePool that allows both architectures may list machines of only one.
        is_open = key == ARCH_LABEL and self.provider.is_karpenter and self._listed.get(key, [])[1:]
        if not is_open and Possible(declared).listed is not None:
            return Possible(declared)
        if self.is_hidden(key) and key not in PLATFORMS:
            return Possible(declared, known=False)
        if key == OS_LABEL and not all(condition.holds("linux") for condition in declared):
            return Possible((*declared, _among(PLATFORMS[key])))
        if provided := self._provided(key):
            return provided._replace(conditions=declared + provided.conditions)
        if declared:
            return Possible(declared)
        in_cloud = key in self.provider.domains and key not in self.provider.absent
        return Possible((), known=False) if in_cloud or self.is_on_live_nodes(key) else _NO_LABEL

    def is_hidden(self, key: str) -> bool:
        """Whether a Terraform plan hides its value. A pool cannot set the cloud's own keys."""
        is_clouds = key in CLOUD_DOMAINS and key not in self.pool.unknown_labels
        return self.pool.hides_label(key) and not is_clouds

    def is_on_live_nodes(self, key: str) -> bool:
        return key in self._live.keys

    def replacing(self, old: NodePool) -> NodePool:
        """The pool as an update of `old`.

        A label that it no longer sets is marked absent. The live nodes still have that label, so it
        would otherwise count as unknown.
        """
        gone = [
            PoolRequirement(key=key, operator="DoesNotExist")
            for key in sorted(set(map(self.stable, old.declared_keys)) - self._declared.keys())
            if not (self._provided(key) or key in self.provider.domains or self.is_hidden(key))
        ]
        return self.pool.model_copy(update={"requirements": (*self.pool.requirements, *gone)})

    def _provided(self, key: str) -> Possible | None:
        provider = self.provider
        if key in PLATFORMS:
            return self._platform(key)
        if key == HOSTNAME_LABEL:
            return Possible((_among([OTHER]),))
        if key == REGION_LABEL and self._live.region is not None:
            return Possible((_among([self._live.region]),))
        if key in provider.choices:
            return Possible((_among(provider.choices[key]),))
        if key in provider.optional:
            return Possible((), known=not self._is_pinned(key))
        if key in provider.picked:
            return Possible((_PRESENT,), known=not self._is_pinned(key))
        if key in provider.untold or (key == _WINDOWS_BUILD and self._is_windows()):
            return Possible((_PRESENT,), known=False)
        return None

    def _platform(self, key: str) -> Possible:
        seen = [value for value in PLATFORMS[key] if (key, value) in self._live.platforms]
        if not self.provider.is_karpenter:
            # A custom image tells neither, but the pool's nodes all have that one image.
            return Possible((_among(seen or PLATFORMS[key]),), known=bool(seen))
        if key == OS_LABEL:
            # The node class decides. We read none, and a Windows pool is expected to say so.
            return Possible((_among(seen or ["linux"]),))
        return Possible((_among(["amd64"]),)) if self._is_windows() else self._arch_of_machines()

    def _arch_of_machines(self) -> Possible:
        """Karpenter launches either architecture, unless the machines that it may pick have one."""
        archs, is_told = set(PLATFORMS[ARCH_LABEL]), False
        for key, arch_of in self.provider.arch_by.items():
            if key in self._listed:
                archs &= set(map(arch_of, self._listed[key]))
                is_told = True
        is_open = not any(key in PINNING_TRAITS for key in self._listed)
        return Possible((_among(archs),), known=is_told or is_open)

    def _is_pinned(self, key: str) -> bool:
        """Whether the machines that the pool lists decide this label, in a way we do not know."""
        return key in MACHINE_TRAITS and any(
            other in PINNING_TRAITS or (key in DEVICE_TRAITS and other.endswith("-category"))
            for other in self._listed
        )

    @lazy
    def _listed(self) -> dict[str, list[str]]:
        """The keys for which the pool lists values."""
        lists = {key: Possible(tuple(declared)).listed for key, declared in self._declared.items()}
        return {key: values for key in lists if (values := list(filter(None, lists[key] or ())))}

    def _is_windows(self) -> bool:
        return self.possible(OS_LABEL).listed == ["windows"]


_NO_LABEL = Possible((_ABSENT,))
