"""A time limit for a computation, which its loops look at by calling `check`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import perf_counter

_moment: ContextVar[float | None] = ContextVar("deadline", default=None)


class OutOfTime(BaseException):
    """Not an Exception: code that turns a fault into "unchecked", and so admits, lets it pass."""


@contextmanager
def until(moment: float | None) -> Iterator[None]:
    """Sets this thread's deadline, on the clock of `time.perf_counter`. None lifts the limit.

    It replaces the deadline of an enclosing block, even an earlier one, until this block ends.
    """
    token = _moment.set(moment)
    try:
        yield
    finally:
        _moment.reset(token)


def check() -> None:
    """Raises OutOfTime if the deadline has passed."""
    moment = _moment.get()
    if moment is not None and perf_counter() >= moment:
        raise OutOfTime
