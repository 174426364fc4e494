"""A time limit for a computation, which its loops look at by calling `check`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import perf_counter, thread_time

# A reading of each of those two clocks. Both must have passed.
_limit: ContextVar[tuple[float, float] | None] = ContextVar("deadline", default=None)


class OutOfTime(BaseException):
    """Not an Exception: code that turns a fault into "unchecked", and so admits, lets it pass."""


@contextmanager
def until(moment: float | None, *, after_using: float = 0) -> Iterator[None]:
    """Sets this thread's deadline, on the clock of `time.perf_counter`. None lifts the limit.

    The block may run on until it has had `after_using` seconds of the processor.
    It replaces the deadline of an enclosing block, even an earlier one, until this block ends.
    """
    used = after_using and thread_time() + after_using
    token = _limit.set(None if moment is None else (moment, used))
    try:
        yield
    finally:
        _limit.reset(token)


def check() -> None:
    """Raises OutOfTime if the deadline has passed."""
    limit = _limit.get()
    if limit is not None and perf_counter() >= limit[0] and thread_time() >= limit[1]:
        raise OutOfTime
