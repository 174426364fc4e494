"""Keeps freed memory from piling up. The C library's part works on glibc only."""

import ctypes
import gc
from contextlib import suppress

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def tune_heap() -> None:
    with suppress(AttributeError, OSError):
        mallopt = ctypes.CDLL(None).mallopt
        # glibc gives each thread a heap of its own, whose freed memory no other can use.
        mallopt(_ARENA_MAX, 1)
        # Left to itself it raises these after one large body, and keeps the next ones' memory.
        mallopt(_MMAP_THRESHOLD, 2**20)
        mallopt(_TRIM_THRESHOLD, 2**22)


def return_free_memory() -> None:
    gc.collect()  # It also empties Python's free lists, each entry of which can pin a megabyte.
    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).malloc_trim(0)
