"""Prometheus metrics. Reviews are counted as they happen; all else is read when it is scraped."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from threading import Lock
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from webhook.cluster.live import ClusterSource
from webhook.kube.kinds import REQUIRED
from webhook.server.admission.review import Decision, Review
from webhook.server.log import dropped_lines

MOST_SERIES = 1000  # of denials
IDLE_SECONDS = 3600  # after which a series may make room for a new one
# Neither can be the name of a namespace, a DaemonSet or a rule.
OTHER, NO_RULE = "(other)", "(none)"
_SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 3)


def gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"daemonguard_{name}", meaning, value)


def gauges(name: str, meaning: str, labels: str, values: Mapping[Any, float]) -> Metric:
    """`labels` are separated by spaces. A key of `values` is one label's value, or a tuple."""
    family = GaugeMetricFamily(f"daemonguard_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        family.add_metric(key if isinstance(key, tuple) else [key], value)
    return family


class Metrics(Collector):
    def __init__(self, read_state: Callable[[], Iterable[Metric]] = tuple) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(self)
        self._denials = DenialCounter()
        self._read_state = read_state
        reviews = self._counter("reviews", "Reviews answered.", "verdict")
        self._reviews = {verdict: reviews.labels(verdict) for verdict in ("admit", "warn", "deny")}
        self._findings = cache(self._counter("findings", "Findings.", "rule", "action").labels)
        self._waived = self._counter(
            "waived_denials",
            "Denials that were waived, dry runs aside. `by` is `requester` or `scope` for an "
            "exemption, and otherwise `rollback`, `replacement` or `cleanup`.",
            *("rule", "exemption", "by"),
        )
        self._unchecked = self._counter("unchecked_reviews", "Reviews not checked in full.")
        self._refused = self._counter("refused_requests", "Requests that got no review.", "code")
        self._duration = Histogram(
            "daemonguard_review_duration_seconds",
            "From a request's headers to its answer.",
            buckets=_SECONDS,
            registry=self.registry,
        )

    def count_review(self, review: Review, decision: Decision, seconds: float) -> None:
        self._reviews[decision.verdict].inc()
        self._duration.observe(seconds)
        for finding in decision.findings:
            self._findings(finding.rule.name, finding.action).inc()
            if finding.waived_by and not review.dry_run:
                citation = finding.exemption.citation if finding.exemption else ""
                self._waived.labels(finding.rule.name, citation, finding.waived_by).inc()
        if decision.unchecked:
            self._unchecked.inc()
        if decision.verdict == "deny":
            self._denials.count(review, decision)

    def count_refusal(self, code: int) -> None:
        self._refused.labels(code).inc()

    def collect(self) -> Iterator[Metric]:
        yield CounterMetricFamily(
            "daemonguard_log_lines_dropped", "Log lines that could not be written.", dropped_lines()
        )
        yield from self._denials.collect()
        yield from self._read_state()

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"daemonguard_{name}_total", meaning, labels, registry=self.registry)


class DenialCounter:
    """Users choose the names, so past MOST_SERIES a new DaemonSet is counted under OTHER."""

    def __init__(self) -> None:
        self._lock = Lock()
        # The count and the time of the last denial; the longest idle comes first.
        self._series: OrderedDict[tuple[str, str, str], tuple[int, float]] = OrderedDict()

    def count(self, review: Review, decision: Decision) -> None:
        rules = {finding.rule.name for finding in decision.findings if finding.action == "deny"}
        name, now = review.stable_name, time.monotonic()
        with self._lock:
            for rule in rules or {NO_RULE}:
                labels = review.namespace, name, rule
                if labels not in self._series and not self._make_room(now):
                    labels = OTHER, OTHER, rule
                count, _ = self._series.pop(labels, (0, now))
                self._series[labels] = count + 1, now

    def _make_room(self, now: float) -> bool:
        while len(self._series) >= MOST_SERIES:
            _, last_denial = next(iter(self._series.values()))
            if now - last_denial < IDLE_SECONDS:
                return False
            self._series.popitem(last=False)
        return True

    def collect(self) -> Iterator[Metric]:
        family = CounterMetricFamily(
            "daemonguard_denials",
            "Denials by each rule, dry runs included.",
            labels=["namespace", "daemonset", "rule"],
        )
        with self._lock:
            series = list(self._series.items())
        for labels, (count, _) in series:
            family.add_metric(labels, count)
        yield family


def cache_metrics(source: ClusterSource) -> Iterator[Metric]:
    cluster, reflectors = source.cluster, source.reflectors
    yield gauges(
        "cache_readable",
        "1 while the objects of a kind are known and fresh.",
        "kind",
        {kind.name: cluster.knows(kind) for kind in REQUIRED},
    )
    yield gauges(
        "cache_age_seconds",
        "Time since the API server last confirmed the objects of a kind.",
        "kind",
        {kind.name: reflector.age for kind, reflector in reflectors.items()},
    )
    yield gauges(
        "cache_unparsable_objects",
        "Objects that could not be read, and are left out.",
        "kind",
        {kind.name: len(reflector.unparsable) for kind, reflector in reflectors.items()},
    )
    if cluster.fleet is not None:  # Unknown is not 0.
        yield gauge("nodes", "Nodes known.", len(cluster.fleet))
