"""Stands for each pool by the few possible nodes that some selectors can tell apart.

For each label that they ask about, the pool's values fall into a few classes. One node for each
combination of classes makes any answer about those selectors exact, however they are combined.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import count, product
from math import prod

from webhook.common import deadline
from webhook.kube.daemonset import DaemonSet
from webhook.kube.labels import Requirement, parse_selector
from webhook.kube.node import Node
from webhook.kube.node_pool import NodePool
from webhook.kube.pod import PodSpec
from webhook.kube.providers import CLOUD_DOMAINS
from webhook.kube.well_known import JOINING_TAINTS
from webhook.placement.cluster import Cluster
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet
from webhook.placement.pools.fleet import PoolFleet, Question, Samples
from webhook.placement.pools.labels import (
    PLATFORMS,
    Condition,
    LiveNodes,
    PoolLabels,
    Possible,
    live_nodes,
)
from webhook.placement.startup_taints import AWAITED

# Past any of these, a pool gets a few nodes only, and is marked as incomplete.
MOST_QUESTIONS = 64
MOST_KEYS = 128
MOST_VALUES = 2000
MOST_NODES = 4096
# Of all the fleets that are kept for later reviews.
_MOST_NODES_KEPT = 4 * MOST_NODES

# Checks and fixes ask these of every pool.
_OF_PLATFORMS = frozenset(
    (key, Condition("In", frozenset([value])))
    for key, values in PLATFORMS.items()
    for value in values
)
_KEYS_OF_ANY_POOL = ("topology.", "node.kubernetes.io/")


def sampler_for(declared: PoolFleet, pools: Sequence[NodePool], fleet: Fleet) -> "Sampler":
    """Reuses a recent sampler if its pools are the same: most changes of nodes leave them so."""
    discovered = list(zip(pools, live_nodes(pools, fleet), strict=True))
    recent: deque[Sampler] = declared.memo.get(Sampler, lambda: deque(maxlen=2))
    for sampler in recent.copy():
        if sampler.discovered == discovered:
            return sampler
    recent.appendleft(sampler := Sampler(declared, discovered))
    return sampler


def added_requirements(
    daemon_set: DaemonSet, cluster: Cluster, conventions: Conventions
) -> Iterator[Requirement]:
    """What its RuntimeClass and its namespace may ask of a node, beside the template."""
    if runtime_class := cluster.runtime_classes.get(daemon_set.pod.runtime_class_name):
        for key, value in runtime_class.node_selector.items():
            yield Requirement(key=key, operator="In", values=(value,))
    namespace = cluster.namespaces.get(daemon_set.namespace)
    own = (namespace.node_selector, namespace.openshift_node_selector) if namespace else ()
    for text in filter(None, (*own, conventions.default_node_selector)):
        with suppress(ValueError):
            yield from parse_selector(text)


class Sampler:
    """A policy's pools and the discovered ones, in one cluster."""

    def __init__(self, declared: PoolFleet, discovered: list[tuple[NodePool, LiveNodes]]) -> None:
        self.discovered = discovered
        self._declared = list(declared.pools.values())
        pools = [
            PoolLabels(pool, live) for pool, live in discovered if pool.name not in declared.pools
        ]
        self._pools = [labels for labels in pools if all(labels.example_values.values())]
        # Those whose requirements contradict each other.
        self.empty = [
            labels.pool.name for labels in pools if not all(labels.example_values.values())
        ]
        self._keys = {
            key for labels in pools for key in (*labels.example_values, *labels.provider.aliases)
        }
        self._keys.update(*(live.keys for _, live in discovered))
        self._hides_labels = any(labels.pool.unknown_labels for labels in pools)
        self._varies = lru_cache(maxsize=1024)(self._varies_in_some_pool)
        self._kept: dict[Hashable, PoolFleet] = {}

    def fleet_for(self, pods: Iterable[PodSpec], others: Iterable[Requirement] = ()) -> PoolFleet:
        """Nodes enough for every way in which these templates and requirements can match."""
        key = of_pods, of_others = self.questions(pods), self.questions((), others)
        if (fleet := self._kept.get(key)) is None:
            fallback = of_others or _OF_PLATFORMS
            fleet = self._sampled(fallback | (of_pods or fallback), fallback, complete=all(key))
            # Replaced whole, as other threads are reading it.
            is_full = sum(map(len, self._kept.values())) > _MOST_NODES_KEPT
            self._kept = {key: fleet} if is_full else self._kept | {key: fleet}
        return fleet

    def questions(
        self, pods: Iterable[PodSpec], others: Iterable[Requirement] = ()
    ) -> frozenset[Question] | None:
        """What they ask of the labels that vary within a pool. None if that is too much."""
        found, keys = set(), set()
        for key, operator, values in _asked(pods, others):
            if key in PLATFORMS or not self._may_vary(key):
                continue
            keys.add(key)
            if self._varies(key):
                found.add((key, Condition(operator, frozenset(values)).positive))
            if len(found) > MOST_QUESTIONS or len(keys) > MOST_KEYS:
                return None
        if not found:
            return _OF_PLATFORMS
        too_many = sum(len(condition.values) for _, condition in found) > MOST_VALUES
        return None if too_many else _OF_PLATFORMS | found

    def _may_vary(self, key: str) -> bool:
        """A template may name thousands of keys, so most are dismissed without asking each pool."""
        is_common = key.startswith(_KEYS_OF_ANY_POOL) or key in CLOUD_DOMAINS
        return is_common or key in self._keys or self._hides_labels

    def _varies_in_some_pool(self, key: str) -> bool:
        deadline.check()
        possible = (labels.possible(labels.stable(key)) for labels in self._pools)
        return any(label.listed is None or label.listed[1:] for label in possible)

    def _sampled(
        self, questions: frozenset[Question], fallback: frozenset[Question], *, complete: bool
    ) -> PoolFleet:
        told_apart = cache(Possible.told_apart_by)

        def classes(pool: PoolLabels, asked: frozenset[Question]) -> _Classes:
            by_key = defaultdict(list)
            for key, condition in asked:
                by_key[pool.stable(key)].append(condition)
            found = {}
            for key in sorted(by_key):
                possible = pool.possible(key)
                # A platform's every value counts, as fixes select by them.
                values = possible.listed if key in PLATFORMS else None
                found[key] = values or told_apart(possible, tuple(by_key[key]))
            return found

        # Smallest first, so that one pool with much left open does not crowd out the others.
        plans = sorted(
            ((classes(pool, questions), pool) for pool in self._pools),
            key=lambda plan: _size(plan[0]),
        )
        samples, room = list(self._declared), MOST_NODES + 4 * len(plans)
        for done, (plan, pool) in enumerate(plans):
            share = room // (len(plans) - done)
            fewer = (classes(pool, asked) for asked in (fallback, _OF_PLATFORMS))
            fitting = plan
            if _size(plan) > share:
                fitting = next((smaller for smaller in fewer if _size(smaller) <= share), {})
            samples.append(_samples(pool, fitting, complete=complete and fitting is plan))
            room -= _size(fitting)
        return PoolFleet(samples, questions)


_Classes = dict[str, list[str | None]]


def _size(classes: _Classes) -> int:
    return prod(map(len, classes.values()))


def _asked(
    pods: Iterable[PodSpec], others: Iterable[Requirement]
) -> Iterator[tuple[str, str, Sequence[str]]]:
    for requirement in others:
        yield requirement.key, requirement.operator, requirement.values
    for pod in pods:
        for key, value in pod.node_selector.items():
            yield key, "In", (value,)
        for term in pod.required_terms or ():
            for requirement in term.match_expressions:
                yield requirement.key, requirement.operator, requirement.values


def _samples(labels: PoolLabels, classes: _Classes, *, complete: bool) -> Samples:
    pool, numbers = labels.pool, count()
    # Other startup taints only delay a pod. These can keep out the very agent that they wait for.
    startup = [taint for taint in pool.startup_taints if taint.key in AWAITED]
    taints = tuple(taint for taint in (*pool.taints, *startup) if taint.key not in JOINING_TAINTS)
    examples = {key: values[0] for key, values in labels.example_values.items()}
    known = [key for key in classes if labels.possible(key).known]
    unknown = [key for key in classes if key not in known]

    def node(values: tuple[str | None, ...]) -> Node:
        deadline.check()
        chosen = examples | dict(zip(known + unknown, values, strict=True))
        chosen |= {alias: chosen.get(key) for alias, key in labels.provider.aliases.items()}
        present = {key: value for key, value in chosen.items() if value is not None}
        # No real node has such a name, so nodeName never matches it.
        return Node(name=f"{pool.name}#{next(numbers)}", labels=present, taints=taints)

    alternatives = [
        [node(first + rest) for rest in product(*map(classes.__getitem__, unknown))]
        for first in product(*map(classes.__getitem__, known))
    ]
    varying = [key for key, values in classes.items() if values[1:]]
    return Samples(pool.name, alternatives, labels, varying, complete)
