"""gunicorn's master process, which starts the worker again if it dies."""

import mmap
import signal

from gunicorn.arbiter import Arbiter

_LENGTH_BYTES = 4


class Master(Arbiter):  # type: ignore[misc]
    def handle_hup(self) -> None:
        """gunicorn would replace the worker, and lose its cache and its last good policy."""
        self.kill_workers(signal.SIGHUP)


class SharedBytes:
    """A value that outlives the worker that stores it. Make it before the fork."""

    def __init__(self, capacity: int = 64 * 2**20) -> None:
        self._memory = mmap.mmap(-1, capacity)  # Pages cost nothing until they are written.

    def load(self) -> bytes:
        length = int.from_bytes(self._memory[:_LENGTH_BYTES])
        return self._memory[_LENGTH_BYTES : _LENGTH_BYTES + length]

    def store(self, value: bytes) -> None:
        """A value that does not fit, or whose writer is killed, leaves nothing stored."""
        self._memory[:_LENGTH_BYTES] = bytes(_LENGTH_BYTES)
        if _LENGTH_BYTES + len(value) <= len(self._memory):
            self._memory[_LENGTH_BYTES : _LENGTH_BYTES + len(value)] = value
            self._memory[:_LENGTH_BYTES] = len(value).to_bytes(_LENGTH_BYTES)
