from types import SimpleNamespace

import pytest

from webhook.common import rate_limit


def test_a_burst_passes_at_once_then_the_rate_holds_and_rest_earns_one_burst(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(rate_limit, "time", clock)
    limiter = rate_limit.RateLimiter(per_second=2, burst=3)
    for start in (0, 1000):
        clock.now = start
        times = [limiter.wait() or clock.now - start for _ in range(6)]
        assert times == pytest.approx([0, 0, 0, 0.5, 1, 1.5])
