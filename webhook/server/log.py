"""JSON lines: decisions on stdout, and everything else, through `logging`, on stderr.

A write to a pipe that nobody reads blocks for ever, so only a thread of its own writes to each.
"""

import atexit
import json
import logging
import os
import select
import threading
import time
from collections import deque
from datetime import UTC, datetime

log = logging.getLogger(__name__)

BUFFER_BYTES = 4 * 2**20  # for each stream: about 10,000 decisions
FLUSH_SECONDS = 1
# Under load the writer wakes once in this time, and not for each review.
BATCH_SECONDS = 0.05


class LineWriter:
    """`write` never waits. A line that does not fit the buffer is dropped and counted."""

    def __init__(self, descriptor: int, capacity: int = BUFFER_BYTES) -> None:
        self.dropped = 0
        self._descriptor = descriptor
        self._capacity = capacity
        self._lines: deque[bytes] = deque()
        self._unwritten_bytes = 0
        self._changed = threading.Condition()
        threading.Thread(target=self._keep_writing, name="log", daemon=True).start()

    def write(self, line: bytes) -> None:
        with self._changed:
            if self._unwritten_bytes + len(line) >= self._capacity:
                self.dropped += 1
                return
            self._lines.append(line + b"\n")
            self._unwritten_bytes += len(line) + 1
            self._changed.notify_all()

    def flush(self) -> None:
        """Gives up after a moment, so that a stuck reader cannot keep the process from ending."""
        with self._changed:
            self._changed.wait_for(lambda: not self._unwritten_bytes, FLUSH_SECONDS)

    def _keep_writing(self) -> None:
        reported = 0
        while True:
            batch = self._next_batch()
            unwritten = self._write_out(batch)
            with self._changed:
                self._unwritten_bytes -= len(batch)
                self.dropped += unwritten.count(b"\n")
                self._changed.notify_all()
            if self._lines:
                continue
            if not unwritten and (missed := self.dropped - reported):
                reported += missed
                log.warning("log lines dropped while they could not be written: %d", missed)
            time.sleep(BATCH_SECONDS)

    def _next_batch(self) -> bytes:
        """No more than a pipe takes in one piece, since both streams may go to the same pipe."""
        with self._changed:
            self._changed.wait_for(lambda: self._lines)
            batch = self._lines.popleft()
            while self._lines and len(batch) + len(self._lines[0]) <= select.PIPE_BUF:
                batch += self._lines.popleft()
            return batch

    def _write_out(self, data: bytes) -> bytes:
        """Returns what a full disk or a closed pipe did not take."""
        while data:
            try:
                data = data[os.write(self._descriptor, data) :]
            except BlockingIOError:
                select.select([], [self._descriptor], [])
            except OSError:
                break
        return data


class _JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["traceback"] = logging.Formatter().formatException(record.exc_info)
        _writers["stderr"].write(json.dumps(line, separators=(",", ":")).encode())


_writers: dict[str, LineWriter] = {}


def start_logging() -> None:
    """Each process calls this for itself, since threads do not survive a fork."""
    _writers.update(stdout=LineWriter(1), stderr=LineWriter(2))
    logging.basicConfig(level=logging.WARNING, handlers=[_JsonHandler()], force=True)
    logging.getLogger("webhook").setLevel(logging.INFO)
    logging.captureWarnings(True)


def write_decision(line: bytes) -> None:
    """Bypasses `logging`, which would cost as much as all the rest of a review's transport."""
    _writers["stdout"].write(line)


def dropped_lines() -> int:
    return sum(writer.dropped for writer in _writers.values())


@atexit.register
def flush_logs() -> None:
    for writer in _writers.values():
        writer.flush()
