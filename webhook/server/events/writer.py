"""The one queue for all Events, with its retries. Only one thread may use it."""

import logging
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from http import HTTPStatus

from webhook.cluster.api import ApiError
from webhook.cluster.events import EventClient

log = logging.getLogger(__name__)

# Topics take turns, so that neither a large audit nor a flood of denials holds the others back.
MOST_AT_ONCE = 3
MOST_QUEUED = 5000  # for each topic
RETRY_SECONDS, MOST_ATTEMPTS = 10, 30
_FINAL_REFUSALS = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.UNPROCESSABLE_ENTITY)

Write = Callable[[EventClient], object]


@dataclass
class _Job:
    write: Write
    not_before: float = 0
    attempts: int = 0


class EventWriter:
    def __init__(self, client: EventClient) -> None:
        self._client = client
        self._queues: dict[str, dict[Hashable, _Job]] = defaultdict(dict)
        self._logged_statuses: set[int] = set()

    def enqueue(self, topic: str, key: Hashable, write: Write) -> None:
        """It takes the place of a write with the same key that is still waiting."""
        queue = self._queues[topic]
        if key in queue or len(queue) < MOST_QUEUED:
            queue[key] = _Job(write)

    def write_some(self, clock: float) -> None:
        for queue in self._queues.values():
            due = [key for key, job in queue.items() if job.not_before <= clock]
            for key in due[:MOST_AT_ONCE]:
                job = queue.pop(key)
                try:
                    job.write(self._client)
                except ApiError as error:
                    self._log_once(error)
                    job.not_before, job.attempts = clock + RETRY_SECONDS, job.attempts + 1
                    if error.status not in _FINAL_REFUSALS and job.attempts < MOST_ATTEMPTS:
                        queue[key] = job

    def _log_once(self, error: ApiError) -> None:
        """Once for each kind of failure: the messages differ with every namespace."""
        if error.status not in self._logged_statuses:
            self._logged_statuses.add(error.status)
            log.warning("cannot write Events, and will keep trying quietly: %s", error)
