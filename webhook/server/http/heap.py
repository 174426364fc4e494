"""Keeps freed memory from piling up. The C library's part works on glibc only."""

import ctypes
import gc
from contextlib import suppress

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_LIBC = ctypes.CDLL(None)


def tune_heap() -> None:
    with suppress(AttributeError):
        # glibc gives each thread a heap of its own, whose freed memory no other can use.
        _LIBC.mallopt(_ARENA_MAX, 1)
        # Left to itself it raises these after one large body, and keeps the next ones' memory.
        _LIBC.mallopt(_MMAP_THRESHOLD, 2**20)
        _LIBC.mallopt(_TRIM_THRESHOLD, 2**22)


def trim_heap() -> None:
    """glibc frees only the top of its heap, and lists and old fleets leave holes below that."""
    with suppress(AttributeError):
        _LIBC.malloc_trim(0)


def return_free_memory() -> None:
    gc.collect()  # It also empties Python's free lists, each entry of which can pin a megabyte.
    trim_heap()
