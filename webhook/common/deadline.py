"""A time limit for a computation, which its loops look at by calling `check`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from time import perf_counter, thread_time
from typing import TypeVar

T = TypeVar("T")

# So many nodes take about a tenth of a millisecond in a plain loop.
_ITEMS_BETWEEN_CHECKS = 64


class OutOfTime(BaseException):
    """Not an Exception: code that turns a fault into "unchecked", and so admits, lets it pass."""


# The readings of `perf_counter` and of `thread_time` that must both have passed.
_limit: ContextVar[tuple[float, float] | None] = ContextVar("deadline", default=None)


@contextmanager
def until(moment: float | None, *, after_using: float = 0) -> Iterator[None]:
    """After `moment`, `check` raises OutOfTime in this thread. None lifts an enclosing limit.

    Even then, the block may run on until it has had `after_using` seconds of the processor.
    """
    used_up_at = after_using and thread_time() + after_using
    token = _limit.set(None if moment is None else (moment, used_up_at))
    try:
        yield
    finally:
        _limit.reset(token)


def check() -> None:
    limit = _limit.get()
    if limit is not None and perf_counter() >= limit[0] and thread_time() >= limit[1]:
        raise OutOfTime


def checking(items: Iterable[T]) -> Iterator[T]:
    """The items, with a `check` now and then. For a loop whose steps are too short for one each."""
    rest = iter(items)

    def batches() -> Iterator[list[T]]:
        while batch := list(islice(rest, _ITEMS_BETWEEN_CHECKS)):
            check()
            yield batch

    return chain.from_iterable(batches())
