"""Prometheus metrics. Reviews are counted as they happen; all else is read when it is scraped."""

from collections.abc import Callable, Iterator
from functools import cache

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from webhook.cluster.object_watch import ObjectWatch
from webhook.kube.kinds import REQUIRED
from webhook.server.admission.denials import DenialCounter
from webhook.server.admission.review import Decision, Review
from webhook.server.log import dropped_lines
from webhook.server.sources import ClusterSource

_SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 3)


class Metrics:
    def __init__(self, source: ClusterSource, registration: ObjectWatch | None = None) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(_CacheCollector(source))
        self.registry.register(_HealthCollector(registration))
        self._denials = DenialCounter()
        self.registry.register(self._denials)
        reviews = self._counter("reviews", "Reviews answered.", "verdict")
        self._reviews = {verdict: reviews.labels(verdict) for verdict in ("admit", "warn", "deny")}
        self._findings = cache(self._counter("findings", "Findings.", "rule", "action").labels)
        self._waived = self._counter(
            "waived_denials",
            "Denials that were waived, dry runs aside. `by` is `requester` or `scope` for an "
            "exemption, and otherwise `rollback` or `replacement`.",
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
            self._findings(finding.rule, finding.action).inc()
            if finding.waived_by and not review.dry_run:
                citation = finding.exemption.citation if finding.exemption else ""
                self._waived.labels(finding.rule, citation, finding.waived_by).inc()
        if decision.unchecked:
            self._unchecked.inc()
        if decision.verdict == "deny":
            self._denials.count(review, decision)

    def count_refusal(self, code: int) -> None:
        self._refused.labels(code).inc()

    def gauge(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        Gauge(name, meaning, registry=self.registry).set_function(read)

    def info(self, name: str, meaning: str, read: Callable[[], dict[str, str]]) -> None:
        self.registry.register(_InfoCollector(name, meaning, read))

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"daemonguard_{name}_total", meaning, labels, registry=self.registry)


class _InfoCollector(Collector):
    def __init__(self, name: str, meaning: str, read: Callable[[], dict[str, str]]) -> None:
        self._name, self._meaning, self._read = name, meaning, read

    def collect(self) -> Iterator[Metric]:
        yield InfoMetricFamily(self._name, self._meaning, self._read())


class _HealthCollector(Collector):
    def __init__(self, registration: ObjectWatch | None) -> None:
        self._registration = registration

    def collect(self) -> Iterator[Metric]:
        yield CounterMetricFamily(
            "daemonguard_log_lines_dropped", "Log lines that could not be written.", dropped_lines()
        )
        if self._registration and self._registration.known:  # Unknown is not 0.
            yield GaugeMetricFamily(
                "daemonguard_registered",
                "0 while the registration is deleted or has no webhook, so that no review comes.",
                bool((self._registration.current or {}).get("webhooks")),
            )


class _CacheCollector(Collector):
    def __init__(self, source: ClusterSource) -> None:
        self._source = source

    def collect(self) -> Iterator[Metric]:
        cluster, reflectors = self._source.cluster, self._source.reflectors
        yield _by_kind(
            "daemonguard_cache_readable",
            "1 while the objects of a kind are known and fresh.",
            {kind.name: cluster.knows(kind) for kind in REQUIRED},
        )
        yield _by_kind(
            "daemonguard_cache_age_seconds",
            "Time since the API server last confirmed the objects of a kind.",
            {kind.name: reflector.age for kind, reflector in reflectors.items()},
        )
        yield _by_kind(
            "daemonguard_cache_unparsable_objects",
            "Objects that could not be read, and are left out.",
            {kind.name: len(reflector.unparsable) for kind, reflector in reflectors.items()},
        )
        if cluster.fleet is not None:  # Unknown is not 0.
            yield GaugeMetricFamily("daemonguard_nodes", "Nodes known.", len(cluster.fleet))


def _by_kind(name: str, meaning: str, values: dict[str, float]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=["kind"])
    for kind, value in values.items():
        family.add_metric([kind], value)
    return family
