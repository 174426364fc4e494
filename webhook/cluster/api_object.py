"""One object in the API server, read, patched or followed with rights to its name alone."""

import logging
import time
from collections.abc import Callable
from http import HTTPStatus
from threading import Thread
from typing import Self, TypeVar
from urllib.parse import quote

from webhook.cluster.api import Api, ApiError, ignoring
from webhook.cluster.watch import MAX_WATCH_SECONDS
from webhook.common.errors import InputError
from webhook.kube.raw import Json

log = logging.getLogger(__name__)

RETRY_SECONDS = 3
LONGEST_RETRY_SECONDS = 60  # while a permission is missing

T = TypeVar("T")


def namespaced_path(root: str, namespace: str, *rest: str) -> str:
    return f"/{root}/namespaces/" + "/".join(quote(part, safe="") for part in (namespace, *rest))


def if_found(read: Callable[[], T]) -> T | None:
    with ignoring(HTTPStatus.NOT_FOUND):
        return read()
    return None


class ApiObject:
    """`collection` is the path that lists such objects."""

    def __init__(self, api: Api, collection: str, name: str) -> None:
        self.name = name
        self.current: Json | None = None  # as last seen; None if there is no such object
        self.known = False  # False before the first read, and after a failure
        self._api = api
        self._collection = collection
        self._path = f"{collection}/{quote(name, safe='')}"

    def read(self) -> Json:
        """The object as it is now, which `current` may not show yet."""
        return self._api.request("GET", self._path)

    def patch(self, version: str, changes: Json) -> None:
        """Fails with 409 if anyone has written since `version` was read."""
        self._api.request(
            "PATCH",
            self._path,
            changes | {"metadata": {"resourceVersion": version}},
            content_type="application/strategic-merge-patch+json",
        )

    def follow(self) -> Self:
        """From now on a thread keeps `current` up to date."""
        Thread(target=self._follow, name=self.name, daemon=True).start()
        return self

    def _follow(self) -> None:
        pause, logged = RETRY_SECONDS, set()
        while True:
            status = None
            try:
                self.current, self.known = if_found(self.read), True
                while self._watch_once():
                    pass
            except Exception as error:
                self.known = False
                status = error.status if isinstance(error, ApiError) else 0
                if status not in logged:
                    logged.add(status)
                    unexpected = not isinstance(error, InputError)
                    log.warning("cannot follow %s: %s", self.name, error, exc_info=unexpected)
            forbidden = status == HTTPStatus.FORBIDDEN
            pause = min(2 * pause, LONGEST_RETRY_SECONDS) if forbidden else RETRY_SECONDS
            time.sleep(pause)

    def _watch_once(self) -> bool:
        """Whether it ran its time. Each watch begins with the object as it is."""
        started, latest = time.monotonic(), None
        for event in self._api.watch_object(self._collection, self.name, MAX_WATCH_SECONDS):
            self.current = latest = None if event["type"] == "DELETED" else event["object"]
        if time.monotonic() - started < MAX_WATCH_SECONDS / 2:
            return False
        self.current = latest  # It may have been deleted between two watches.
        return True
