"""A local copy of one named object, with rights to that name alone."""

import logging
import time
from http import HTTPStatus
from threading import Thread
from urllib.parse import quote

from webhook.cluster.api import Api, ApiError
from webhook.cluster.registration import if_found
from webhook.cluster.watch import MAX_WATCH_SECONDS
from webhook.common.errors import InputError
from webhook.kube.raw import Json

log = logging.getLogger(__name__)

POLL_SECONDS = 3  # while there is no watch
FORBIDDEN_RETRY_SECONDS = 60


class ObjectWatch:
    """Without the right to watch, it polls. `collection` is the path that lists such objects."""

    def __init__(self, api: Api, collection: str, name: str) -> None:
        self.current: Json | None = None  # as last seen; None if there is no such object
        self.known = False  # False before the first read, and while reads fail
        self._api = api
        self._collection = collection
        self._name = name
        self._may_watch_at = 0.0
        self._logged: set[tuple[str, int]] = set()

    def start(self) -> "ObjectWatch":
        Thread(target=self._follow, name=self._name, daemon=True).start()
        return self

    def _follow(self) -> None:
        pause = POLL_SECONDS
        while True:
            try:
                self._read()
            except Exception as error:  # noqa: BLE001 (nothing restarts this thread)
                self.known = False
                forbidden = self._report("get", error) == HTTPStatus.FORBIDDEN
                pause = min(2 * pause, FORBIDDEN_RETRY_SECONDS) if forbidden else POLL_SECONDS
            else:
                pause = POLL_SECONDS
                self._watch_until_it_breaks()
            time.sleep(pause)

    def _read(self) -> None:
        path = f"{self._collection}/{quote(self._name, safe='')}"
        self.current = if_found(lambda: self._api.request("GET", path))
        self.known = True

    def _watch_until_it_breaks(self) -> None:
        try:
            while time.monotonic() >= self._may_watch_at and self._watch_once():
                pass
        except Exception as error:  # noqa: BLE001 (the next read shows whether it matters)
            if self._report("watch", error) == HTTPStatus.FORBIDDEN:
                self._may_watch_at = time.monotonic() + FORBIDDEN_RETRY_SECONDS

    def _watch_once(self) -> bool:
        """Whether it ran its time. Each watch begins with the object as it is."""
        started, latest = time.monotonic(), None
        for event in self._api.watch_object(self._collection, self._name, MAX_WATCH_SECONDS):
            self.current = latest = None if event["type"] == "DELETED" else event["object"]
        if time.monotonic() - started < MAX_WATCH_SECONDS / 2:
            return False
        self.current = latest  # It may have been deleted between two watches.
        return True

    def _report(self, verb: str, error: Exception) -> int:
        """Logs each kind of failure once, and returns its HTTP status."""
        status = error.status if isinstance(error, ApiError) else 0
        if (verb, status) not in self._logged:
            self._logged.add((verb, status))
            then = f", so it is read every {POLL_SECONDS} s" if verb == "watch" else ""
            unexpected = not isinstance(error, InputError)
            log.warning("cannot %s %s%s: %s", verb, self._name, then, error, exc_info=unexpected)
        return status
