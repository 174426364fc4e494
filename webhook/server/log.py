"""JSON lines: decisions on stdout, and everything else, through `logging`, on stderr.

A write to a pipe that nobody reads blocks for ever, so only a thread of its own writes to each.
"""

import atexit
import json
import logging
import os
import time
from datetime import UTC, datetime
from logging.handlers import QueueListener
from queue import Full, Queue
from typing import Any

from webhook.cluster.secret_path import without_secret_path

MOST_WAITING_LINES = 10_000  # for each stream
FLUSH_SECONDS = 1


class LineWriter(QueueListener):
    """`write` never waits. A line that cannot be queued or written is dropped and counted."""

    def __init__(self, descriptor: int, capacity: int = MOST_WAITING_LINES) -> None:
        self.dropped = 0
        self._descriptor = descriptor
        self._lines = Queue[Any](capacity)
        super().__init__(self._lines)
        self.start()

    def write(self, line: bytes) -> None:
        try:
            self._lines.put_nowait(line + b"\n")
        except Full:
            self.dropped += 1

    def handle(self, record: Any) -> None:
        # Not through sys.stdout, whose lock a blocked write would hold at the exit.
        try:
            while record:
                record = record[os.write(self._descriptor, record) :]
        except OSError:
            self.dropped += 1

    def flush(self, give_up_at: float) -> None:
        while self._lines.unfinished_tasks and time.monotonic() < give_up_at:
            time.sleep(0.01)


class _JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["traceback"] = logging.Formatter().formatException(record.exc_info)
        # gunicorn and Flask log a request's path with an exception.
        text = without_secret_path(json.dumps(line, separators=(",", ":")))
        _writers["stderr"].write(text.encode())


_writers: dict[str, LineWriter] = {}


def start_logging() -> None:
    """Each process calls this for itself, since threads do not survive a fork."""
    _writers.update(stdout=LineWriter(1), stderr=LineWriter(2))
    logging.basicConfig(level=logging.WARNING, handlers=[_JsonHandler()], force=True)
    logging.getLogger("webhook").setLevel(logging.INFO)
    logging.captureWarnings(True)


def write_decision(line: bytes) -> None:
    _writers["stdout"].write(line)


def dropped_lines() -> int:
    return sum(writer.dropped for writer in _writers.values())


@atexit.register
def flush_logs() -> None:
    """Gives up after a moment, so that a stuck reader cannot keep the process from ending."""
    give_up_at = time.monotonic() + FLUSH_SECONDS
    for writer in _writers.values():
        writer.flush(give_up_at)
