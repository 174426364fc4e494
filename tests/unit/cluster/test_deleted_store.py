"""The format and the bounds of the ConfigMap that remembers deleted DaemonSets."""

import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import yaml

from tests.support import ROOT
from tests.support.judging import containers, exists, manifest
from webhook.cluster import deleted_store
from webhook.cluster.deleted_store import KEPT_FOR, Deleted, DeletedStore, bounded, decoded, encoded
from webhook.kube.daemonset import DaemonSet

NOW = datetime(2027, 1, 15, 12, tzinfo=UTC)
AGENT = manifest(
    "logging/agent",
    annotations={"example.com/incident": "INC-SECRET"},
    status={"numberReady": 3},
    nodeSelector={"pool": "web"},
    tolerations=[exists("gpu", "NoSchedule")],
    containers=containers(
        env=[{"name": "TOKEN", "value": "SECRET"}],
        ports=[{"containerPort": 24224, "hostPort": 24224}],
        resources={"requests": {"cpu": "100m"}},
    ),
)
STORED = DaemonSet.model_validate(AGENT).model_copy(update={"status": None})


def deleted(name, at=NOW):
    return Deleted(DaemonSet.model_validate(manifest(name)), at)


def names(value):
    return [entry.daemon_set.name for entry in decoded(value)]


def test_it_holds_the_judged_fields_and_no_others():
    value = encoded([Deleted(DaemonSet.model_validate(AGENT), NOW)])
    assert decoded(value) == [Deleted(STORED, NOW)]
    assert "SECRET" not in value


def test_format_1_opens():
    data = yaml.safe_load((ROOT / "tests/fixtures/0.3.0/deleted.yaml").read_text())["data"]
    [(daemon_set, at)] = decoded(data["logging"])
    assert (str(daemon_set), at) == ("logging/agent", NOW)
    assert (daemon_set.pod, daemon_set.annotation_digests) == (
        STORED.pod,
        STORED.annotation_digests,
    )


def test_a_namespace_flushes_only_its_own_oldest(monkeypatch):
    flood = [deleted(f"tenant/agent-{number}") for number in range(200)]
    values = bounded({"logging": [deleted("logging/agent")], "tenant": flood})
    assert len(values["tenant"]) <= deleted_store.MOST_BYTES_PER_NAMESPACE
    assert names(values["tenant"])[-1] == "agent-199"

    monkeypatch.setattr(deleted_store, "MOST_BYTES", 8000)
    tenants = {f"tenant-{number}": flood[:10] for number in range(10)}
    values = bounded({"logging": [deleted("logging/agent")], **tenants})
    assert sum(map(len, values.values())) <= 8000
    assert names(values["logging"]) == ["agent"]


@pytest.fixture
def stored(monkeypatch):
    """A store whose ConfigMap begins with the given data, and the patches that it writes."""

    def start(**data):
        config_map, patches = {"metadata": {"resourceVersion": "1"}, "data": data}, []

        def follow(watched):
            watched.current = config_map
            return watched

        monkeypatch.setattr(deleted_store.ApiObject, "follow", follow)

        def request(_method, _path, body=None, **_):
            patches.extend([body["data"]] if body else [])
            return config_map

        return DeletedStore(SimpleNamespace(request=request), "ours", "deleted"), patches

    return start


def test_an_entry_lasts_seven_days(stored):
    store, patches = stored(logging=encoded([deleted("logging/agent")]))
    last_second = NOW + KEPT_FOR - timedelta(seconds=1)
    assert store.find(("logging", "agent"), last_second)
    assert not store.find(("logging", "other"), last_second)
    assert not store.find(("logging", "agent"), NOW + KEPT_FOR)
    for now in (last_second, NOW + KEPT_FOR):
        store.update({}, now)
    assert patches == [{"logging": None}]


def test_a_damaged_value_is_replaced_and_a_newer_one_left_alone(stored):
    store, patches = stored(damaged="{", newer=json.dumps({"version": 2}))
    news = [deleted("damaged/agent"), deleted("newer/agent")]
    assert not store.find(("damaged", "agent"), NOW)
    store.update({entry.daemon_set.key: entry for entry in news}, NOW)
    assert patches == [{"damaged": encoded(news[:1])}]


def test_a_namesake_that_went_with_no_finding_clears_the_entry(stored):
    store, patches = stored(logging=encoded([deleted("logging/agent")]))
    store.update({("logging", "agent"): None}, NOW)
    assert patches == [{"logging": None}]


def test_the_latest_news_of_a_daemon_set_replaces_its_entry(stored):
    """A replica can take one for deleted in the instant before its creation is published."""
    store, patches = stored(logging=encoded([deleted("logging/agent", NOW - timedelta(days=6))]))
    store.update({("logging", "agent"): Deleted(STORED, NOW)}, NOW)
    assert decoded(patches[0]["logging"]) == [Deleted(STORED, NOW)]


def test_one_that_is_too_large_to_keep_flushes_no_other():
    huge = manifest("logging/huge", tolerations=[exists(f"key-{n}") for n in range(2000)])
    deletions = [deleted("logging/agent"), Deleted(DaemonSet.model_validate(huge), NOW)]
    assert names(bounded({"logging": deletions})["logging"]) == ["agent"]
