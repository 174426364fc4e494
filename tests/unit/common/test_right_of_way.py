"""On a clock that moves only while a thread waits or works."""

from types import SimpleNamespace

import pytest

from webhook.common import deadline, right_of_way
from webhook.common.right_of_way import BURST_SECONDS, LONGEST_WAIT_SECONDS, REST_SECONDS


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now

    perf_counter = monotonic

    def sleep(self, seconds):
        self.now += max(seconds, 0)


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()

    class Event:
        is_set = False

        def set(self):
            self.is_set = True

        def clear(self):
            self.is_set = False

        def wait(self, seconds):
            clock.sleep(0 if self.is_set else seconds)

    monkeypatch.setattr(right_of_way, "time", clock)
    monkeypatch.setattr(deadline, "perf_counter", clock.perf_counter)
    monkeypatch.setattr(right_of_way, "Event", Event)
    monkeypatch.setattr(right_of_way, "requests", right_of_way.Requests())
    monkeypatch.setattr(right_of_way, "_turn", SimpleNamespace(lasts_until=0))
    return clock


def test_nothing_waits_before_the_first_request_or_after_the_last(clock):
    right_of_way.step_aside()
    right_of_way.requests.arrived()
    right_of_way.requests.all_answered()
    right_of_way.step_aside()
    assert clock.now == 0


def test_a_request_that_stalls_is_waited_for_once(clock):
    right_of_way.requests.arrived()
    for _ in range(10):
        right_of_way.step_aside()
        clock.sleep(1)
    assert clock.now == pytest.approx(10 + LONGEST_WAIT_SECONDS)


def test_requests_that_never_end_leave_a_watch_half_of_its_time(clock):
    for _ in range(1000):
        right_of_way.requests.arrived()
        right_of_way.step_aside()
        clock.sleep(0.001)
    assert 1.5 < clock.now <= 2 + LONGEST_WAIT_SECONDS


def test_work_in_bursts_rests_after_each_and_never_runs_out_of_time(clock):
    with right_of_way.in_bursts():
        for _ in range(10):
            clock.sleep(0.6 * BURST_SECONDS)
            deadline.check()
    assert clock.now == pytest.approx(6 * BURST_SECONDS + 5 * REST_SECONDS)
