"""The bounds on what denials leave behind: series of the metric, and Events."""

import json
from types import SimpleNamespace

import pytest

from tests.support.server import admission_review
from tests.support.serving import daemon_set
from webhook.cluster.events import EventClient
from webhook.server import metrics
from webhook.server.admission.review import Decision, parse_review
from webhook.server.events.denials import CHANGE_SECONDS, MOST_WAITING, REPEAT_SECONDS, DenialEvents
from webhook.server.events.writer import EventWriter

FINDINGS = [
    SimpleNamespace(rule=SimpleNamespace(name=name), action=action)
    for name, action in (("strict", "deny"), ("mild", "warn"))
]
DENIAL = Decision("deny", "it misses a node\n  details", findings=FINDINGS)


def review(name="agent", **metadata):
    new = daemon_set(name)
    new["metadata"] |= metadata
    return parse_review(json.dumps(admission_review(new)).encode())


def series(counter):
    [family] = counter.collect()
    return {tuple(sample.labels.values()): sample.value for sample in family.samples}


def test_denying_rules_are_counted_and_a_denial_by_no_rule_too():
    counter = metrics.DenialCounter()
    counter.count(review(), DENIAL)
    counter.count(review(), Decision("deny", "too large"))
    for suffix in ("x7k2p", "b9zzq"):
        counter.count(review(f"job-{suffix}", generateName="job-"), DENIAL)
    assert series(counter) == {
        ("default", "agent", "strict"): 1,
        ("default", "agent", "(none)"): 1,
        ("default", "job-", "strict"): 2,
    }


def test_series_are_bounded_and_idle_ones_make_room(monkeypatch):
    clock = [0]
    monkeypatch.setattr(metrics, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    counter = metrics.DenialCounter()
    for number in range(metrics.MOST_SERIES + 50):
        counter.count(review(f"agent-{number}"), DENIAL)
    assert len(series(counter)) == metrics.MOST_SERIES + 1
    assert series(counter)["(other)", "(other)", "strict"] == 50

    clock[0] = metrics.IDLE_SECONDS
    counter.count(review("agent-0"), DENIAL)
    counter.count(review("late"), DENIAL)
    assert len(series(counter)) == metrics.MOST_SERIES
    assert series(counter)["default", "agent-0", "strict"] == 2
    assert series(counter)["default", "late", "strict"] == 1


@pytest.fixture
def written():
    return []


@pytest.fixture
def recorder(written, monkeypatch):
    monkeypatch.setattr("webhook.cluster.events.PER_SECOND", 1e9)
    api = SimpleNamespace(request=lambda _method, _path, event, **_: written.append(event))
    writer = EventWriter(EventClient(api))
    events = DenialEvents(writer)

    def write_due(clock):
        events.enqueue_due(clock)
        writer.write_some(clock)

    return SimpleNamespace(add=events.add, write_due=write_due)


def test_an_operator_that_retries_each_second_gets_one_event_in_five_minutes(recorder, written):
    for second in range(2 * REPEAT_SECONDS + 1):
        recorder.add(review(), DENIAL)
        recorder.write_due(second)
    assert [event["count"] for event in written] == [1, REPEAT_SECONDS, REPEAT_SECONDS]
    assert written[0]["message"] == "denied create by developer: it misses a node"
    assert len({event["metadata"]["name"] for event in written}) == 3


def test_a_denial_that_says_something_else_waits_less(recorder, written):
    for second in range(CHANGE_SECONDS + 1):
        recorder.add(review(), Decision("deny", f"try {second}"))
        recorder.write_due(second)
    assert [event["message"].split(": ")[1] for event in written] == ["try 0", "try 30"]


def test_waiting_denials_are_bounded(recorder, written):
    for number in range(2 * MOST_WAITING):
        recorder.add(review(f"agent-{number}"), DENIAL)
    for _ in range(MOST_WAITING):
        recorder.write_due(0)
    assert len(written) == MOST_WAITING
