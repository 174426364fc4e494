"""Each loop whose length a template decides looks at the deadline. The clock counts the looks."""

from itertools import count

import pytest

from tests.support.blocking import (
    REQUIRED,
    cluster_of,
    container,
    daemon_set,
    limit_range,
    node,
    pod,
)
from webhook.common import deadline
from webhook.kube.daemonset import DaemonSet
from webhook.placement.controller import place
from webhook.placement.conventions import Conventions
from webhook.placement.scheduler.predict import forecast

LOOKS = 200
NODE = node("a", {"zone": "x"}, taints=[{"key": "level", "value": "3", "effect": "NoExecute"}])


def terms(*items):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(items)}}}}


def expressions(words, **fields):
    return terms({"matchExpressions": [{"key": word, **fields} for word in words]})


def pod_terms(kind, words):
    return {"affinity": {kind: {REQUIRED: [{"topologyKey": word} for word in words]}}}


def ports(words):
    numbers = range(1, len(words) + 1)
    return {"containers": [container(ports=[{"hostPort": number} for number in numbers])]}


TEMPLATES = {
    "node selector": lambda words: {"nodeSelector": dict.fromkeys(words, "x")},
    "empty terms": lambda words: terms(*({} for _ in words)),
    "expressions": lambda words: expressions(words, operator="DoesNotExist"),
    "values": lambda words: expressions(["zone"], operator="NotIn", values=words),
    "fields": lambda words: terms(
        {"matchFields": [{"key": word, "operator": "NotIn", "values": ["b"]} for word in words]}
    ),
    "comparing tolerations": lambda words: {
        "tolerations": [{"key": "level", "operator": "Gt", "value": "1"} for _ in words]
    },
    "time-limited tolerations": lambda words: {
        "tolerations": [{"operator": "Exists", "tolerationSeconds": 1} for _ in words]
    },
    "resources": lambda words: {
        "containers": [container(requests=dict.fromkeys(words, "1"))],
        "tolerations": [{"operator": "Exists"}],
    },
    "containers": lambda words: {"containers": [container(word) for word in words]},
    "ports": ports,
    "pod affinity": lambda words: pod_terms("podAffinity", words),
    "pod anti-affinity": lambda words: pod_terms("podAntiAffinity", words),
    "spread": lambda words: {"topologySpreadConstraints": [{"topologyKey": w} for w in words]},
}


@pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)
def test_a_long_template_runs_out_of_time_and_a_short_one_does_not(template, monkeypatch):
    cluster = cluster_of(NODE, limit_range(max={"cpu": "1"}), pod("other", "a"))

    def work_out(length):
        raw = daemon_set(**template([f"word-{number}" for number in range(length)]))
        subject = DaemonSet.model_validate(raw)
        monkeypatch.setattr(deadline, "perf_counter", count().__next__)
        with deadline.until(LOOKS):
            forecast(place(subject, cluster.fleet, cluster, Conventions()))

    work_out(2)
    with pytest.raises(deadline.OutOfTime):
        work_out(LOOKS)
