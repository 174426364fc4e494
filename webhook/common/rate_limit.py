"""A token bucket."""

import time


class RateLimiter:
    """Lets `burst` calls through at once, and then `per_second`. For one thread."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._interval = 1 / per_second
        self._credit = (burst - 1) * self._interval
        self._next_at = -float("inf")

    def wait(self) -> None:
        now = time.monotonic()
        self._next_at = max(self._next_at, now - self._credit)
        if self._next_at > now:
            time.sleep(self._next_at - now)
        self._next_at += self._interval
