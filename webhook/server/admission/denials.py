"""What the log, the metrics and Events say of a denial."""

import time
from collections import OrderedDict
from collections.abc import Iterator
from threading import Lock

from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from webhook.common.text import shortened
from webhook.kube.raw import field_at
from webhook.server.admission.review import Decision, Review

MOST_SERIES = 1000
IDLE_SECONDS = 3600  # after which a series may make room for a new one
# Neither can be the name of a namespace, a DaemonSet or a rule.
OTHER, NO_RULE = "(other)", "(none)"
_LONGEST_NAME = 253

Labels = tuple[str, str, str]


def headline_of(decision: Decision) -> str:
    return shortened(decision.denial.partition("\n")[0], 512)


def stable_name(review: Review) -> str:
    """The DaemonSet's name, without the random suffix that each try at a create would get."""
    prefix = field_at(review.new, "metadata", "generateName") if review.old is None else None
    generated = isinstance(prefix, str) and prefix and review.name.startswith(prefix)
    return (str(prefix) if generated else review.name)[:_LONGEST_NAME]


class DenialCounter(Collector):
    """Users choose the names, so past MOST_SERIES a new DaemonSet is counted under OTHER."""

    def __init__(self) -> None:
        self._lock = Lock()
        # The count and the time of the last denial; the longest idle comes first.
        self._series: OrderedDict[Labels, tuple[int, float]] = OrderedDict()

    def count(self, review: Review, decision: Decision) -> None:
        rules = {finding.rule for finding in decision.findings if finding.action == "deny"}
        name, now = stable_name(review), time.monotonic()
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
