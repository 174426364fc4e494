"""Tells /healthz whether reviews are getting their answers."""

import time
from threading import get_ident

# No API server waits longer than 30 s, and every wait and loop in a review has a deadline.
STUCK_SECONDS = 35


class ReviewsInProgress:
    """Each review runs in a `with` block of it."""

    def __init__(self) -> None:
        self._started_by_thread: dict[int, float] = {}

    def __enter__(self) -> None:
        self._started_by_thread[get_ident()] = time.monotonic()

    def __exit__(self, *_error: object) -> None:
        del self._started_by_thread[get_ident()]

    def any_stuck(self) -> bool:
        """Python cannot stop a thread, so only a restart frees what a stuck review holds."""
        overdue = time.monotonic() - STUCK_SECONDS
        return any(started < overdue for started in self._started_by_thread.copy().values())
