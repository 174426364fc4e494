"""An UpdateDenied Event for denials, since nobody reads the errors of an operator or a sync."""

import math
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from threading import Lock
from typing import NamedTuple

from webhook.cluster.events import EventClient, Subject
from webhook.common.text import printable
from webhook.kube.raw import field_at
from webhook.report.findings import headline
from webhook.report.redaction import redacted
from webhook.server.admission.review import Decision, Review
from webhook.server.events.writer import EventWriter

REASON = "UpdateDenied"
MOST_WAITING = 500
# The least time between two Events on one DaemonSet: if they say the same, and if not.
REPEAT_SECONDS, CHANGE_SECONDS = 300, 30


class _Denial(NamedTuple):
    subject: Subject
    message: str
    first: datetime
    last: datetime
    times: int


class DenialEvents:
    """Reviews call `add`, which does no I/O. The writer's thread calls `enqueue_due`."""

    def __init__(self, writer: EventWriter) -> None:
        self._writer = writer
        self._lock = Lock()
        self._waiting: dict[tuple[str, str], _Denial] = {}  # the latest for each DaemonSet
        self._written: dict[tuple[str, str], tuple[float, str]] = {}  # when, and the message

    def add(self, review: Review, decision: Decision) -> None:
        if review.dry_run:
            return  # The registration promises `sideEffects: NoneOnDryRun`.
        # The uid in a denied create is never stored, so the Event refers to the name alone.
        uid = field_at(review.old, "metadata", "uid")
        key = review.namespace, review.stable_name
        subject = Subject(*key, uid[:64] if isinstance(uid, str) else "")
        who = f"{review.operation.lower()} by {review.user}"
        message, now = printable(f"denied {who}: {_public_headline(decision)}"), datetime.now(UTC)
        with self._lock:
            earlier = self._waiting.get(key)
            if earlier and (earlier.subject, earlier.message) == (subject, message):
                self._waiting[key] = earlier._replace(last=now, times=earlier.times + 1)
            elif earlier or len(self._waiting) < MOST_WAITING:
                self._waiting[key] = _Denial(subject, message, now, now, 1)

    def enqueue_due(self, clock: float) -> None:
        self._written = {
            key: last for key, last in self._written.items() if clock - last[0] < REPEAT_SECONDS
        }
        with self._lock:
            for key, denial in list(self._waiting.items()):
                written_at, message = self._written.get(key, (-math.inf, ""))
                pause = REPEAT_SECONDS if message == denial.message else CHANGE_SECONDS
                if clock - written_at >= pause:
                    self._written[key] = clock, denial.message
                    self._writer.enqueue(REASON, key, partial(_write, self._waiting.pop(key)))


def _public_headline(decision: Decision) -> str:
    """Others than the requester will read the Event."""
    if decision.result is None:
        return decision.headline
    denials = decision.result.with_action("deny")[:1]
    return headline(redacted(replace(decision.result, findings=denials, fix=None)).findings[0])


def _write(denial: _Denial, client: EventClient) -> None:
    name = denial.subject.event_name(f"denied\n{denial.first}")
    seen = denial.first, denial.last, denial.times
    client.create(denial.subject, name, ("Warning", REASON, denial.message), seen=seen)
