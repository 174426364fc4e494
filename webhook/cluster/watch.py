"""A local copy of one kind of object, kept as client-go's Reflector keeps it.

It lists once and then watches. A watch that ends or breaks is resumed from the last
resourceVersion. Only when that cannot work, as after a 410, is everything listed again.
"""

import logging
import random
import time
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from threading import Event
from typing import Generic, TypeVar

from webhook.cluster.api import Api, ApiError, BadAnswerError, NotInstalledError, key_of
from webhook.common.errors import InputError
from webhook.common.text import shortened
from webhook.kube.kinds import Key, Kind
from webhook.kube.raw import Json, first_fault

log = logging.getLogger(__name__)

Model = TypeVar("Model")

# Each page costs a round trip, and no review runs while one is parsed: some 12 ms for 250 nodes.
PAGE_SIZE = 250
# Nobody waits for a later list, and its pages take memory beside a whole copy.
RELIST_PAGE_SIZE = 80
# Below the minute after which load balancers commonly drop a quiet connection.
MAX_WATCH_SECONDS = 45
# A quiet watch may carry no bookmark, so only one that runs its full time proves that we are in
# sync. After a list or a failure, the next watch is this short, to get that proof soon.
CONFIRMING_WATCH_SECONDS = 2
# Long enough to reconnect and confirm, so that one broken watch causes no warning.
RECONNECT_GRACE_SECONDS = 10
INITIAL_BACKOFF, MAX_BACKOFF = 0.2, 5.0
# An optional kind may stay forbidden for good, and each try is a line in the cluster's audit log.
MAX_REFUSED_BACKOFF = 60.0
# How often we ask whether a CRD has been installed.
ABSENT_POLL_SECONDS = 10
# An API server that has just started forbids everything until it has read its roles.
FORBIDDEN_GRACE_SECONDS = 3

_REFUSALS = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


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
        self.refused = False  # whether that error says that the kind is forbidden or absent
        self._api = api
        self._parse = parse
        self._max_staleness = max_staleness
        self._on_change = on_change
        self._synced_at = time.monotonic()
        self._resource_version = ""  # where to resume; empty when a list is needed
        self._unconfirmed_since: float | None = None  # None while watches are known to work
        self._forbidden_since: float | None = None
        self._forbidden = ""  # the API server's message, once it has outlasted the grace
        self._backoff = INITIAL_BACKOFF

    @property
    def age(self) -> float:
        """Seconds since the copy was last known to match the API server."""
        return time.monotonic() - self._synced_at

    @property
    def is_behind(self) -> bool:
        """Whether changes are being missed now. The copy is still used until it is stale."""
        since = self._unconfirmed_since
        if not self.revision or since is None:
            return False
        return not self._resource_version or time.monotonic() - since > RECONNECT_GRACE_SECONDS

    def why_unreadable(self) -> str | None:
        if not self.revision:
            return self.last_error or "not listed yet"
        if self._forbidden:
            return self._forbidden
        if self.age > self._max_staleness:
            if self._forbidden_since is not None and self.last_error:
                return self.last_error
            silence = f"{self._max_staleness:g}s"
            return f"stale data: no word of {self.kind.plural} from the API server for {silence}"
        return None

    def follow(self, stopping: Event) -> None:
        while not stopping.is_set():
            try:
                if not self._resource_version:
                    self._list(stopping)
                self._watch()
            except NotInstalledError:
                self._hold_none()
                stopping.wait(min(ABSENT_POLL_SECONDS, self._max_staleness / 3))
            except Exception as error:  # noqa: BLE001 (nothing restarts this thread)
                if self._needs_relist(error):
                    self._resource_version = ""
                self._handle_error(error)
                self._back_off(stopping, error)

    def _needs_relist(self, error: Exception) -> bool:
        """The version has expired, or resuming from it would bring the same unreadable event."""
        if not isinstance(error, ApiError) or isinstance(error, BadAnswerError):
            return True
        # A CRD may have gone, or serve other versions now. A new list finds that out.
        return error.status == HTTPStatus.GONE or (self.kind.custom and error.status in _REFUSALS)

    def _hold_none(self) -> None:
        """There is no such CRD, which is as good as an empty list. It may be installed later."""
        changed = bool(not self.revision or self.objects or self.unparsable)
        self.objects, self.unparsable, self._resource_version = {}, {}, ""
        self._confirm()
        self.revision += changed
        self._on_change()

    def _list(self, stopping: Event) -> None:
        objects: dict[Key, Model] = {}
        unparsable: dict[Key, str] = {}
        listed_at = None
        size = min(PAGE_SIZE, RELIST_PAGE_SIZE) if self.revision else PAGE_SIZE
        for page in self._api.pages(self.kind, size, partial(self._retry_page, stopping)):
            listed_at = listed_at or time.monotonic()  # All pages show the moment of the first.
            version = page["metadata"]["resourceVersion"]
            for raw in page.pop("items", None) or ():
                self._store(raw, objects, unparsable)
        changed = not self.revision or (objects, unparsable) != (self.objects, self.unparsable)
        self.objects, self.unparsable = objects, unparsable
        self._synced_at = listed_at or self._synced_at
        self._resource_version, self._unconfirmed_since = version, time.monotonic()
        self._forbidden_since, self._forbidden = None, ""
        self.revision += changed
        self._on_change()

    def _retry_page(self, stopping: Event, error: ApiError, _seconds: float) -> None:
        if self._needs_relist(error) or stopping.is_set():
            raise error
        self._handle_error(error)
        self._back_off(stopping, error)

    def _watch(self) -> None:
        confirmed = self._unconfirmed_since is None
        longest = MAX_WATCH_SECONDS if confirmed else CONFIRMING_WATCH_SECONDS
        seconds = max(1, int(min(longest, self._max_staleness / 3)))
        started = time.monotonic()
        for event in self._api.watch(self.kind, self._resource_version, seconds):
            self._handle_event(event["type"], event["object"])
            self._resource_version = event["object"]["metadata"]["resourceVersion"]
            if confirmed:  # Otherwise it may be the first of many that we have missed.
                self._synced_at = time.monotonic()
        if time.monotonic() - started < 0.9 * seconds:
            if not confirmed:
                raise ApiError(0, "the watch ended early")
            self._unconfirmed_since = time.monotonic()  # Once is normal: proxies have time limits.
            return
        self._confirm()

    def _confirm(self) -> None:
        """The copy is known to match the API server now."""
        self._synced_at, self._unconfirmed_since = time.monotonic(), None
        self._forbidden_since, self._forbidden = None, ""
        self._backoff, self.last_error = INITIAL_BACKOFF, ""

    def _handle_event(self, event_type: str, raw: Json) -> None:
        key = key_of(raw)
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
        key = key_of(raw)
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
        self._unconfirmed_since = self._unconfirmed_since or time.monotonic()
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
        self.refused = status in _REFUSALS
        if status != HTTPStatus.FORBIDDEN:
            self._forbidden_since = None
        elif self._forbidden_since is None:
            self._forbidden_since = time.monotonic()
        elif time.monotonic() - self._forbidden_since > FORBIDDEN_GRACE_SECONDS:
            self._forbidden = cause
        self._on_change()

    def _back_off(self, stopping: Event, error: Exception) -> None:
        if isinstance(error, ApiError) and error.retry_after:
            stopping.wait(error.retry_after)
            return
        # It doubles, so a permission that is granted soon is noticed soon.
        longest = MAX_REFUSED_BACKOFF if self.kind.optional and self.refused else MAX_BACKOFF
        seconds = min(self._backoff, longest)
        stopping.wait(seconds * random.uniform(0.5, 1))
        self._backoff = 2 * seconds
