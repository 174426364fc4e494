"""Requests go before background work.

Two busy threads pass the interpreter back and forth, and on a loaded machine each pass can wait a
whole time slice for a core. So background work stands still while a request is being answered.
"""

import math
import time
from threading import Event, local

from webhook.common.deadline import Limit

BURST_SECONDS = 0.0005
REST_SECONDS = 0.002
# Counted from the latest arrival, so neither a slow review nor a stalled peer stops the watches.
LONGEST_WAIT_SECONDS = 0.01


class Requests:
    """Whether any are being answered. Only the server's main loop reports to it."""

    def __init__(self) -> None:
        self._none = Event()
        self._latest_arrival = -math.inf

    def arrived(self) -> None:
        self._latest_arrival = time.monotonic()
        self._none.clear()

    def all_answered(self) -> None:
        self._none.set()

    def wait(self) -> None:
        self._none.wait(self._latest_arrival + LONGEST_WAIT_SECONDS - time.monotonic())


requests = Requests()


class _Turn(local):
    lasts_until = -math.inf


_turn = _Turn()


def step_aside() -> None:
    """Waits for the requests in flight. Under any load, the thread keeps half of its time."""
    if (started := time.monotonic()) >= _turn.lasts_until:
        requests.wait()
        ended = time.monotonic()
        _turn.lasts_until = ended + (ended - started)


def give_way() -> None:
    """Also rests, since a thread that never does is the one that loses its core."""
    time.sleep(REST_SECONDS)
    step_aside()


class in_bursts(Limit):  # noqa: N801 (a context manager)
    """Makes the block give way between short bursts, wherever its loops look at the deadline."""

    def __init__(self) -> None:
        self.moment = time.perf_counter() + BURST_SECONDS

    def on_passed(self) -> None:
        give_way()
        self.moment = time.perf_counter() + BURST_SECONDS
