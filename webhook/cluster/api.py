"""Requests to the API server, as raw JSON.

The `kubernetes` client supplies credentials and transport. Its typed models are not used: they
take 25 times the memory, and one missing field fails a whole list.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlencode

from pydantic_core import to_json

from webhook import __version__
from webhook.cluster.credentials import Configuration, find_credentials
from webhook.common.deep_json import TooCrowdedError, parse_json
from webhook.common.errors import InputError
from webhook.common.text import shortened
from webhook.kube.kinds import Kind
from webhook.kube.raw import Json

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse, PoolManager

Query = Mapping[str, str | int]

CONNECT_SECONDS = 5
READ_SECONDS = 30
# A frozen server never ends a watch, so we end it this long after it should have.
WATCH_GRACE_SECONDS = 5
ATTEMPTS = 4
MAX_RETRY_AFTER = 10
# More than any one object can be. A larger page is requested again with a lower limit.
MAX_ANSWER_BYTES = 32 * 2**20


class ApiError(InputError):
    """The API server's refusal. The status is 0 when it gave no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status, self.message = status, message


class _TooLargeError(ApiError):
    pass


class _Request(NamedTuple):
    method: str
    path: str
    query: Query | None
    read_seconds: float
    body: bytes | None = None
    content_type: str = "application/json"


def connect(kubeconfig: str | None = None, context: str | None = None) -> Api:
    """The cluster of the given kubeconfig, else $KUBECONFIG, ~/.kube/config or this pod."""
    return Api(find_credentials(kubeconfig, context))


class Api:
    """One cluster's API server. Threads may share it."""

    def __init__(self, read_credentials: Callable[[], Configuration]) -> None:
        self._read_credentials = read_credentials
        self._session = self._new_session()

    @property
    def host(self) -> str:
        return str(self._session[0].host)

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
        with self._response(request, on_warning) as response:
            return self._parsed(response.read(MAX_ANSWER_BYTES + 1))

    def list(self, kind: Kind) -> Iterator[Json]:
        """Every object of a kind, once, even if the list expires and has to start again."""
        seen: set[tuple[str | None, str]] = set()
        for attempt in range(1, ATTEMPTS + 1):
            try:
                for page in self.pages(kind, size=500):
                    for item in page.get("items") or ():
                        key = item["metadata"].get("namespace"), item["metadata"]["name"]
                        if key not in seen:
                            seen.add(key)
                            yield item
                return
            except ApiError as error:
                if error.status != HTTPStatus.GONE or attempt == ATTEMPTS:
                    raise

    def pages(self, kind: Kind, size: int) -> Iterator[Json]:
        """One consistent list. It names no resourceVersion, since "0" would ignore the limit."""
        position: dict[str, str] = {}
        while True:
            try:
                page = self.request(
                    "GET", kind.path, query={"limit": size, **kind.query, **position}
                )
            except _TooLargeError:
                if size == 1:
                    raise
                size = max(1, size // 8)
                continue
            token = page.get("metadata", {}).get("continue")
            yield page
            if not token:
                return
            position = {"continue": token}

    def watch(self, kind: Kind, version: str, seconds: int) -> Iterator[Json]:
        """The events after a version, until the server ends the watch in about `seconds`."""
        query: Query = {
            **kind.query,
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": seconds,
        }
        request = _Request("GET", kind.path, query, seconds + WATCH_GRACE_SECONDS)
        with self._response(request) as response:
            for line in _lines(response.stream(2**16)):
                event = self._parsed(line)
                if event.get("type") == "ERROR":
                    status = event["object"]
                    raise ApiError(status.get("code", 0), status.get("message", "the watch failed"))
                yield event

    def _new_session(self) -> tuple[Configuration, PoolManager]:
        from kubernetes.client.rest import RESTClientObject

        configuration = self._read_credentials()
        configuration.connection_pool_maxsize = 16  # a watch for each kind, and some to spare
        return configuration, RESTClientObject(configuration).pool_manager

    @contextmanager
    def _response(
        self, request: _Request, on_warning: Callable[[str], None] | None = None
    ) -> Iterator[BaseHTTPResponse]:
        from urllib3.exceptions import HTTPError

        try:
            for attempt in range(1, ATTEMPTS + 1):
                response = self._send(request)
                if on_warning:
                    for warning in response.headers.getlist("Warning"):
                        on_warning(warning)
                if response.status < HTTPStatus.MULTIPLE_CHOICES:
                    break
                refusal = _status_error(response)
                if response.status == HTTPStatus.UNAUTHORIZED and attempt == 1:
                    self._session = self._new_session()  # The token may have been rotated.
                elif response.status == HTTPStatus.TOO_MANY_REQUESTS and attempt < ATTEMPTS:
                    time.sleep(_retry_after(response))
                else:
                    raise refusal
            try:
                yield response
            finally:
                # A response that was read to its end has already given its connection back.
                response.close()
                response.release_conn()
        except (HTTPError, OSError) as error:
            cause = f"cannot reach the API server at {self.host}: {_root_cause(error)}"
            raise ApiError(0, cause) from error

    def _send(self, request: _Request) -> BaseHTTPResponse:
        from kubernetes.config import ConfigException
        from urllib3 import Timeout

        configuration, pool = self._session
        headers = {"Accept": "application/json", "User-Agent": f"daemonguard/{__version__}"}
        if request.body is not None:
            headers["Content-Type"] = request.content_type
        try:
            token = configuration.get_api_key_with_prefix("BearerToken")
        except ConfigException as error:
            raise ApiError(0, f"cannot renew the token: {error}") from error
        if token:
            headers["Authorization"] = token.strip()
        return pool.urlopen(
            request.method,
            f"{configuration.host}{request.path}?{urlencode(request.query or {})}".rstrip("?"),
            body=request.body,
            headers=headers,
            timeout=Timeout(connect=CONNECT_SECONDS, read=request.read_seconds),
            retries=False,  # urllib3's own would multiply every timeout by four
            redirect=False,
            preload_content=False,
        )

    def _parsed(self, data: bytes | bytearray) -> Json:
        if len(data) > MAX_ANSWER_BYTES:
            raise _TooLargeError(0, f"the answer of {self.host} is too long")
        try:
            document = parse_json(data)
        except TooCrowdedError as error:
            raise _TooLargeError(0, f"cannot read the answer of {self.host}: {error}") from error
        except ValueError as error:
            raise ApiError(0, f"cannot read the answer of {self.host}: {error}") from error
        if not isinstance(document, dict):
            raise ApiError(0, f"the answer of {self.host} is not a Kubernetes object")
        return document


def _lines(chunks: Iterator[bytes]) -> Iterator[bytearray]:
    unfinished = bytearray()
    for chunk in chunks:
        unfinished += chunk
        if b"\n" in chunk:
            *lines, unfinished = unfinished.split(b"\n")
            yield from filter(None, lines)
    if unfinished:
        yield unfinished


def _status_error(response: BaseHTTPResponse) -> ApiError:
    body = response.read()
    try:
        message = str(parse_json(body)["message"])
    except (ValueError, KeyError, TypeError):
        text = shortened(body.decode(errors="replace").strip(), 200)
        message = f"the API server answered {response.status}: {text or response.reason}"
    if response.status == HTTPStatus.UNAUTHORIZED:
        message = f"the API server does not accept these credentials: {message}"
    return ApiError(response.status, message)


def _retry_after(response: BaseHTTPResponse) -> int:
    seconds = response.headers.get("Retry-After", "")
    return min(int(seconds), MAX_RETRY_AFTER) if seconds.isdecimal() else 1


def _root_cause(error: BaseException) -> str:
    from urllib3.exceptions import ProtocolError, ProxyError

    if isinstance(error, ProtocolError):
        return "the connection broke"
    if isinstance(error, ProxyError):
        return f"the proxy failed: {_root_cause(error.original_error)}"
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or str(error)
