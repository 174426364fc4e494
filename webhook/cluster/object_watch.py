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

RETRY_SECONDS = 3
LONGEST_RETRY_SECONDS = 60  # while a permission is missing


class ObjectWatch:
    """`collection` is the path that lists such objects."""

    def __init__(self, api: Api, collection: str, name: str) -> None:
        self.current: Json | None = None  # as last seen; None if there is no such object
        self.known = False  # False before the first read, and after a failure
        self._api = api
        self._collection = collection
        self._name = name

    def start(self) -> "ObjectWatch":
        Thread(target=self._follow, name=self._name, daemon=True).start()
        return self

    def fetch(self) -> Json | None:
        """The object as it is now, which `current` may not show yet."""
        path = f"{self._collection}/{quote(self._name, safe='')}"
        return if_found(lambda: self._api.request("GET", path))

    def _follow(self) -> None:
        pause, logged = RETRY_SECONDS, set()
        while True:
            status = None
            try:
                self.current, self.known = self.fetch(), True
                while self._watch_once():
                    pass
            except Exception as error:
                self.known = False
                status = error.status if isinstance(error, ApiError) else 0
                if status not in logged:
                    logged.add(status)
                    unexpected = not isinstance(error, InputError)
                    log.warning("cannot follow %s: %s", self._name, error, exc_info=unexpected)
            forbidden = status == HTTPStatus.FORBIDDEN
            pause = min(2 * pause, LONGEST_RETRY_SECONDS) if forbidden else RETRY_SECONDS
            time.sleep(pause)

    def _watch_once(self) -> bool:
        """Whether it ran its time. Each watch begins with the object as it is."""
        started, latest = time.monotonic(), None
        for event in self._api.watch_object(self._collection, self._name, MAX_WATCH_SECONDS):
            self.current = latest = None if event["type"] == "DELETED" else event["object"]
        if time.monotonic() - started < MAX_WATCH_SECONDS / 2:
            return False
        self.current = latest  # It may have been deleted between two watches.
        return True
