"""A local copy of one kind of object: list it, watch from there, list again after an error."""

import logging
import random
import time
from collections.abc import Callable
from http import HTTPStatus
from threading import Event
from typing import Generic, TypeVar

from webhook.cluster.api import Api, ApiError
from webhook.common.errors import InputError
from webhook.common.text import shortened
from webhook.kube.kinds import Kind
from webhook.kube.raw import Json, first_fault

log = logging.getLogger(__name__)

Model = TypeVar("Model")
Key = tuple[str, str]

# Parsing a page blocks reviews, so pages are smaller once reviews are being served.
FIRST_PAGE_SIZE, LATER_PAGE_SIZE = 100, 25
# Below the minute after which load balancers commonly drop a quiet connection.
MAX_WATCH_SECONDS = 45
INITIAL_BACKOFF, MAX_BACKOFF = 0.2, 5.0
# An API server that has just started forbids everything until it has read its roles.
FORBIDDEN_GRACE_SECONDS = 3


class Reflector(Generic[Model]):
    """One thread runs `follow`; others may read the attributes, and copy the dictionaries."""

    def __init__(
        self,
        api: Api,
        kind: Kind,
        parse: Callable[[Json], Model],
        max_staleness: float,
        on_change: Callable[[], None],
    ) -> None:
        self.kind = kind
        self.objects: dict[Key, Model] = {}
        self.unparsable: dict[Key, str] = {}
        # Counts changes to the two dictionaries above. It is 0 until the first list is complete.
        self.revision = 0
        self.last_error = ""
        self._api = api
        self._parse = parse
        self._max_staleness = max_staleness
        self._on_change = on_change
        self._synced_at = time.monotonic()
        self._forbidden_since: float | None = None
        self._backoff = INITIAL_BACKOFF

    @property
    def age(self) -> float:
        """Seconds since the last list, event, bookmark or clean end of a watch."""
        return time.monotonic() - self._synced_at

    def why_unreadable(self) -> str | None:
        if not self.revision:
            return self.last_error or "not listed yet"
        since = self._forbidden_since
        if since is not None and time.monotonic() - since > FORBIDDEN_GRACE_SECONDS:
            return self.last_error
        if self.age > self._max_staleness:
            silence = f"{self._max_staleness:g}s"
            return f"stale data: no word of {self.kind.plural} from the API server for {silence}"
        return None

    def follow(self, stopping: Event) -> None:
        while not stopping.is_set():
            try:
                self._watch(self._list(), stopping)
            except Exception as error:  # noqa: BLE001 (nothing restarts this thread)
                self._handle_error(error)
                self._back_off(stopping)

    def _list(self) -> str:
        objects: dict[Key, Model] = {}
        unparsable: dict[Key, str] = {}
        size = LATER_PAGE_SIZE if self.revision else FIRST_PAGE_SIZE
        for page in self._api.pages(self.kind, size):
            version = page["metadata"]["resourceVersion"]
            for raw in page.pop("items", None) or ():
                self._store(raw, objects, unparsable)
        changed = not self.revision or (objects, unparsable) != (self.objects, self.unparsable)
        self.objects, self.unparsable = objects, unparsable
        self._synced_at = time.monotonic()
        self._forbidden_since = None
        self.revision += changed
        self._on_change()
        return str(version)

    def _watch(self, version: str, stopping: Event) -> None:
        # A quiet watch may carry no bookmark. Then only its clean end shows that we are in sync.
        seconds = max(1, int(min(MAX_WATCH_SECONDS, self._max_staleness / 3)))
        while not stopping.is_set():
            started = time.monotonic()
            for event in self._api.watch(self.kind, version, seconds):
                version = event["object"]["metadata"]["resourceVersion"]
                self._handle_event(event["type"], event["object"])
                self._synced_at = time.monotonic()
            if time.monotonic() - started < seconds / 2:
                self._back_off(stopping)  # It was cut short: do not reconnect in a tight loop.
            else:
                self._backoff, self.last_error = INITIAL_BACKOFF, ""
            self._synced_at = time.monotonic()

    def _handle_event(self, event_type: str, raw: Json) -> None:
        key = _key_of(raw)
        before = self.objects.get(key), self.unparsable.get(key)
        if event_type == "DELETED":
            self.objects.pop(key, None)
            self.unparsable.pop(key, None)
        elif event_type != "BOOKMARK":
            self._store(raw, self.objects, self.unparsable)
        if before != (self.objects.get(key), self.unparsable.get(key)):
            self.revision += 1
            self._on_change()

    def _store(self, raw: Json, objects: dict[Key, Model], unparsable: dict[Key, str]) -> None:
        key = _key_of(raw)
        try:
            model = self._parse(raw)
        except Exception as error:  # noqa: BLE001 (one odd object must not hide the others)
            fault = shortened(first_fault(error), 300)
            if self.unparsable.get(key) != fault:
                log.error("cannot read %s %s: %s", self.kind.name, "/".join(key).strip("/"), fault)
            unparsable[key] = fault
            objects.pop(key, None)
        else:
            # Reuse an unchanged model, so that a relist does not hold two copies of everything.
            known = self.objects.get(key)
            objects[key] = known if known is not None and known == model else model
            unparsable.pop(key, None)

    def _handle_error(self, error: Exception) -> None:
        status = error.status if isinstance(error, ApiError) else None
        if status == HTTPStatus.GONE:
            log.info("listing %s again: %s", self.kind.plural, error)
            return
        expected = isinstance(error, InputError)
        cause = str(error) if expected else first_fault(error)
        if cause != self.last_error:
            level = logging.INFO if self.kind.optional else logging.WARNING
            log.log(level, "cannot follow %s: %s", self.kind.plural, cause, exc_info=not expected)
        self.last_error = cause
        if status != HTTPStatus.FORBIDDEN:
            self._forbidden_since = None
        elif self._forbidden_since is None:
            self._forbidden_since = time.monotonic()
        self._on_change()

    def _back_off(self, stopping: Event) -> None:
        stopping.wait(self._backoff * random.uniform(0.5, 1))
        self._backoff = min(2 * self._backoff, MAX_BACKOFF)


def _key_of(raw: Json) -> Key:
    metadata = raw.get("metadata") or {}
    return str(metadata.get("namespace", "")), str(metadata.get("name", ""))
