"""JSON lines: decisions on stdout, and everything else, through `logging`, on stderr."""

import json
import logging
import os
import sys
from datetime import UTC, datetime
from threading import Lock

_stdout_lock = Lock()


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, separators=(",", ":"))


def log_as_json() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("webhook").setLevel(logging.INFO)
    logging.captureWarnings(True)


def write_decision(line: bytes) -> None:
    """Bypasses `logging`, which would cost as much as all the rest of a review's transport."""
    unwritten = line + b"\n"
    with _stdout_lock:
        try:
            while unwritten:
                unwritten = unwritten[os.write(1, unwritten) :]
        except OSError:
            return  # A full disk or a closed pipe must not turn an answer into a failed call.
