"""Reads request bodies within a fixed amount of memory, however many arrive at once."""

from collections.abc import Callable
from threading import Lock
from typing import TypeVar
from wsgiref.types import InputStream, WSGIEnvironment

from gunicorn.http.errors import ParseException
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge, ServiceUnavailable

from webhook.server.http.heap import return_free_memory

T = TypeVar("T")
Body = bytes | bytearray

# A review holds two objects of up to 3 MiB, in which each `<` has become six bytes. Under
# failurePolicy Ignore a 413 admits, so the cap lies above all that an API server can send.
MAX_BODY_BYTES = 40 * 2**20
SMALL_BODY_BYTES = 128 * 2**10
_HUGE_BODY_BYTES = 2**20
# For all large bodies together. Only bytes received count, not what Content-Length announces.
BUDGET_BYTES = 2 * MAX_BODY_BYTES


class BodyReader:
    def __init__(self) -> None:
        self._held = 0
        self._accounting = Lock()
        self._one_at_a_time = Lock()

    def with_body(self, environ: WSGIEnvironment, use: Callable[[Body], T]) -> T:
        """Calls `use` with the whole body. Large ones take turns, as parsing multiplies them."""
        # Not Flask's MAX_CONTENT_LENGTH, which cuts a chunked body short in silence.
        length = int(environ.get("CONTENT_LENGTH") or 0)
        if length > MAX_BODY_BYTES:
            raise _too_large()
        stream = environ["wsgi.input"]
        start = _read(stream)
        if len(start) < SMALL_BODY_BYTES:
            return use(_whole(start, length))

        body = bytearray()
        try:
            self._read_the_rest(stream, start, body)
            with self._one_at_a_time:
                return _call_and_free_memory(use, _whole(body, length))
        finally:
            size = len(body)
            body.clear()  # A refusal's traceback would keep it long after its budget is free.
            self._account(-size)

    def _read_the_rest(self, stream: InputStream, piece: bytes, body: bytearray) -> None:
        while piece:
            body += piece
            held = self._account(len(piece))
            if len(body) > MAX_BODY_BYTES:
                raise _too_large()
            if held > BUDGET_BYTES:
                # The API server repeats a call that is answered with Retry-After.
                raise ServiceUnavailable("too many large bodies at once", retry_after=1)
            piece = _read(stream)

    def _account(self, size: int) -> int:
        with self._accounting:
            self._held += size
            return self._held


def _call_and_free_memory(use: Callable[[Body], T], body: Body) -> T:
    try:
        return use(body)
    except HTTPException as refusal:
        # The frames of its traceback would keep the parsed body in memory.
        refusal.__context__ = None
        raise refusal.with_traceback(None) from None
    finally:
        if len(body) > _HUGE_BODY_BYTES:
            return_free_memory()


def _read(stream: InputStream) -> bytes:
    try:
        return stream.read(SMALL_BODY_BYTES)
    except (OSError, ParseException):
        raise BadRequest("the body broke off, or its chunks are malformed") from None


def _whole(body: Body, length: int) -> Body:
    if len(body) < length:
        raise BadRequest(f"the body ended after {len(body)} of {length} bytes")
    return body


def _too_large() -> RequestEntityTooLarge:
    return RequestEntityTooLarge(f"the body is larger than {MAX_BODY_BYTES >> 20} MiB")
