"""Requests to the API server, as raw JSON.

The typed models of the `kubernetes` client are not used: they take 25 times the memory, and one
missing field fails a whole list.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlencode

from pydantic_core import to_json

from webhook import __version__
from webhook.cluster.credentials import Credentials, Session, find_credentials
from webhook.common.deep_json import TooCrowdedError, parse_json
from webhook.common.errors import InputError
from webhook.common.text import shortened
from webhook.kube.kinds import Key, Kind
from webhook.kube.raw import Json

# urllib3 is imported late: that opens a socket, and a `check` that finds no cluster needs none.
if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

Query = Mapping[str, str | int]

CONNECT_SECONDS = 5
READ_SECONDS = 30
# A frozen server never ends a watch, so we end it this long after it should have.
WATCH_GRACE_SECONDS = 5
ATTEMPTS = 4
MAX_RETRY_AFTER = 30
# A command gives up when the API server has throttled one page of a list for this long.
THROTTLED_PAGE_SECONDS = 120
# More than any one object can be. A larger page is requested again with a lower limit.
MAX_ANSWER_BYTES = 32 * 2**20


class ApiError(InputError):
    """The API server's refusal. The status is 0 when it gave no answer."""

    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.message = status, message
        self.retry_after = retry_after  # seconds; 0 unless the status is 429


class BadAnswerError(ApiError):
    """An answer that we cannot read. The same request would get it again."""


class NotInstalledError(ApiError):
    """No CRD defines the kind, which is as good as an empty list."""


class _TooLargeError(BadAnswerError):
    pass


@contextmanager
def ignoring(status: HTTPStatus) -> Iterator[None]:
    """As `contextlib.suppress`, for an ApiError with this status."""
    try:
        yield
    except ApiError as error:
        if error.status != status:
            raise


def key_of(raw: Json) -> Key:
    metadata = raw.get("metadata") or {}
    return str(metadata.get("namespace", "")), str(metadata.get("name", ""))


# Given an error, and the seconds for which this page has been tried: waits, or raises to give up.
Retry = Callable[[ApiError, float], None]


def _wait_while_throttled(error: ApiError, seconds: float) -> None:
    if not error.retry_after or seconds > THROTTLED_PAGE_SECONDS:
        raise error
    time.sleep(error.retry_after)


class _Request(NamedTuple):
    method: str
    path: str
    query: Query | None
    read_seconds: float
    body: bytes | None = None
    content_type: str = "application/json"


def connect(
    kubeconfig: str | None = None,
    context: str | None = None,
    as_user: str | None = None,
    as_groups: Sequence[str] = (),
) -> Api:
    """The cluster of the given kubeconfig, else $KUBECONFIG, ~/.kube/config or this pod."""
    return Api(find_credentials(kubeconfig, context, as_user, as_groups))


class Api:
    """One cluster's API server. Threads may share it."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        # Of the custom kinds, as last discovered.
        self._paths: dict[Kind, str] = {}

    @property
    def host(self) -> str:
        return self._credentials.host

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Query | None = None,
        content_type: str = "application/json",
        on_warning: Callable[[str], None] | None = None,
    ) -> Json:
        """`on_warning` gets each Warning header, those of a refusal too."""
        payload = None if body is None else to_json(body)
        request = _Request(method, path, query, READ_SECONDS, payload, content_type)
        for _ in range(ATTEMPTS - 1):
            try:
                return self._read(request, on_warning)
            except ApiError as error:
                _wait_while_throttled(error, 0)
        return self._read(request, on_warning)

    def list(self, kind: Kind) -> Iterator[Json]:
        """Every object of a kind, once, even if the list expires and has to start again."""
        seen: set[Key] = set()
        for attempt in range(1, ATTEMPTS + 1):
            try:
                for page in self.pages(kind, size=500):
                    for item in page.get("items") or ():
                        if (key := key_of(item)) not in seen:
                            seen.add(key)
                            yield item
                return
            except ApiError as error:
                if error.status != HTTPStatus.GONE or attempt == ATTEMPTS:
                    raise

    def _discover(self, kind: Kind) -> None:
        """Finds the version of a custom kind that is served. Raises NotInstalledError if none is.

        RBAC forbids a kind whether or not it exists, while discovery is open to all.
        """
        group = kind.api_version.partition("/")[0]
        try:
            # The preferred version comes first.
            for offered in self.request("GET", f"/apis/{group}").get("versions") or ():
                version = offered.get("groupVersion")
                served = self.request("GET", f"/apis/{version}").get("resources") or ()
                if any(resource.get("name") == kind.plural for resource in served):
                    # Under a version that we do not know, the list gets ours or fails.
                    is_older = version in kind.older_versions
                    self._paths[kind] = f"/apis/{version}/{kind.plural}" if is_older else kind.path
                    return
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                return
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        raise NotInstalledError(HTTPStatus.NOT_FOUND, f"{kind.plural} are not installed")

    def pages(self, kind: Kind, size: int, retry: Retry = _wait_while_throttled) -> Iterator[Json]:
        """One consistent list. It names no resourceVersion, since "0" would ignore the limit.

        A page that fails is asked for again after `retry`, so the earlier pages are not lost.
        """
        if kind.custom:
            self._discover(kind)
        path = self._paths.get(kind, kind.path)
        position: dict[str, str] = {}
        asked_at = time.monotonic()
        while True:
            try:
                query: Query = {"limit": size, **kind.query, **position}
                page = self._read(_Request("GET", path, query, READ_SECONDS))
            except ApiError as error:
                if isinstance(error, _TooLargeError) and size > 1:
                    size = max(1, size // 8)
                else:
                    retry(error, time.monotonic() - asked_at)
                continue
            token = page.get("metadata", {}).get("continue")
            yield page
            if not token:
                return
            position, asked_at = {"continue": token}, time.monotonic()

    def watch(self, kind: Kind, version: str, seconds: int) -> Iterator[Json]:
        """The events after a version, until the server ends the watch in about `seconds`."""
        query = {**kind.query, "resourceVersion": version, "allowWatchBookmarks": "true"}
        return self._watch(self._paths.get(kind, kind.path), query, seconds)

    def watch_object(self, collection: str, name: str, seconds: int) -> Iterator[Json]:
        """One object as it is, and then its changes. RBAC can grant this by name."""
        # With no version, the API server waits for its cache of a quiet kind, and times out.
        query = {"fieldSelector": f"metadata.name={name}", "resourceVersion": "0"}
        return self._watch(collection, query, seconds)

    def _watch(self, path: str, query: Query, seconds: int) -> Iterator[Json]:
        query = {"watch": "true", **query, "timeoutSeconds": seconds}
        request = _Request("GET", path, query, seconds + WATCH_GRACE_SECONDS)
        with self._response(request) as response:
            for line in filter(bytes.strip, response):
                event = self._parsed(line)
                if event.get("type") == "ERROR":
                    status = event["object"]
                    raise ApiError(status.get("code", 0), status.get("message", "the watch failed"))
                yield event

    def _read(self, request: _Request, on_warning: Callable[[str], None] | None = None) -> Json:
        with self._response(request, on_warning) as response:
            return self._parsed(response.read(MAX_ANSWER_BYTES + 1))

    @contextmanager
    def _response(
        self, request: _Request, on_warning: Callable[[str], None] | None = None
    ) -> Iterator[BaseHTTPResponse]:
        from urllib3.exceptions import HTTPError

        try:
            response = self._send_with_credentials(request)
            try:
                if on_warning:
                    for warning in response.headers.getlist("Warning"):
                        on_warning(warning)
                if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                    raise _status_error(response)
                yield response
            finally:
                # A response that was read to its end has already given its connection back.
                response.close()
                response.release_conn()
        except (HTTPError, OSError) as error:
            cause = f"cannot reach the API server at {self.host}: {_root_cause(error)}"
            raise ApiError(0, cause) from error

    def _send_with_credentials(self, request: _Request) -> BaseHTTPResponse:
        from urllib3.exceptions import SSLError

        try:
            session = self._credentials.session()
            response = _send(request, session)
            if response.status == HTTPStatus.UNAUTHORIZED:
                self._credentials.reject(session)  # The token may have been rotated.
                if (renewed := self._credentials.session()) is not session:
                    response.drain_conn()
                    return _send(request, renewed)
            return response
        except SSLError:
            self._credentials.reject(session)  # The authority may have been rotated.
            raise
        except InputError as error:
            raise ApiError(0, str(error)) from error

    def _parsed(self, data: bytes) -> Json:
        if len(data) > MAX_ANSWER_BYTES:
            raise _TooLargeError(0, f"the answer of {self.host} is too long")
        try:
            document = parse_json(data)
        except TooCrowdedError as error:
            raise _TooLargeError(0, f"cannot read the answer of {self.host}: {error}") from error
        except ValueError as error:
            raise BadAnswerError(0, f"cannot read the answer of {self.host}: {error}") from error
        if not isinstance(document, dict):
            raise BadAnswerError(0, f"the answer of {self.host} is not a Kubernetes object")
        return document


def _send(request: _Request, session: Session) -> BaseHTTPResponse:
    from urllib3 import HTTPHeaderDict, Timeout

    headers = HTTPHeaderDict(session.headers())
    headers.update({"Accept": "application/json", "User-Agent": f"daemonguard/{__version__}"})
    if request.body is not None:
        headers["Content-Type"] = request.content_type
    query = f"?{urlencode(request.query)}" if request.query else ""
    return session.pool.urlopen(
        request.method,
        session.configuration.host + request.path + query,
        body=request.body,
        headers=headers,
        timeout=Timeout(connect=CONNECT_SECONDS, read=request.read_seconds),
        retries=False,  # urllib3's own would multiply every timeout by four
        redirect=False,
        preload_content=False,
    )


def _status_error(response: BaseHTTPResponse) -> ApiError:
    body = response.read()
    try:
        message = str(parse_json(body)["message"])
    except (ValueError, KeyError, TypeError):
        text = shortened(body.decode(errors="replace").strip(), 200)
        message = f"the API server answered {response.status}: {text or response.reason}"
    if response.status == HTTPStatus.UNAUTHORIZED:
        message = f"the API server does not accept these credentials: {message}"
    return ApiError(response.status, message, _retry_after(response))


def _retry_after(response: BaseHTTPResponse) -> float:
    if response.status != HTTPStatus.TOO_MANY_REQUESTS:
        return 0
    header = response.headers.get("Retry-After", "")
    seconds = min(max(float(header), 1), MAX_RETRY_AFTER) if header.isdecimal() else 1
    return seconds * random.uniform(1, 1.1)  # so that replicas do not all return at once


def _root_cause(error: BaseException) -> str:
    from urllib3.exceptions import ProtocolError, ProxyError

    if isinstance(error, ProtocolError):
        return "the connection broke"
    if isinstance(error, ProxyError):
        return f"the proxy failed: {_root_cause(error.original_error)}"
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or str(error)
