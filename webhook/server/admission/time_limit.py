"""Stops a computation that runs too long. Only for pure code: it may stop at any line."""

import ctypes
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class OutOfTime(BaseException):
    """Not an Exception, so that the engine does not take it for the fault of one check."""


def within(seconds: float, compute: Callable[[], T]) -> T:
    if seconds <= 0:
        raise OutOfTime
    # Signals reach only the main thread, and an abandoned thread would go on taking the CPU.
    timer = threading.Timer(
        seconds,
        ctypes.pythonapi.PyThreadState_SetAsyncExc,
        [ctypes.c_ulong(threading.get_ident()), ctypes.py_object(OutOfTime)],
    )
    timer.start()
    try:
        return compute()
    finally:
        timer.cancel()
        timer.join()  # If it fired just now, the exception arrives here and not later.
