"""Runs a WSGI application on gunicorn: a small master, and one worker that loads everything.

There is one worker because a second would keep a second copy of the cluster; scale by replicas.
Nothing is loaded before the fork, which threads do not survive.
"""

import gc
import json
import logging
import mmap
import os
import resource
import signal
import socket
import ssl
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from webhook.common.errors import InputError, Location
from webhook.server.http.heap import tune_heap
from webhook.server.http.worker import DeadlineWorker
from webhook.server.log import flush_logs, start_logging
from webhook.server.settings import Address

log = logging.getLogger(__name__)

_LENGTH_BYTES = 4


class Site(NamedTuple):
    app: WSGIApplication
    tls_context: Callable[[], ssl.SSLContext]  # asked for each new connection
    metrics_app: WSGIApplication  # served without TLS
    on_sighup: Callable[[], None] = lambda: None


GUNICORN_SETTINGS = {
    "worker_class": DeadlineWorker,
    "workers": 1,
    "threads": 320,
    "worker_connections": 900,  # with our own files, under the usual limit of 1,024
    # The API server drops an idle connection after 90 s, and does not retry a call that we drop.
    "keepalive": 120,
    "timeout": 0,  # a large snapshot loads slowly, and /healthz shows a hang
    "graceful_timeout": 10,
    "limit_request_fields": 32,
    "control_socket_disable": True,
    "loglevel": "warning",
}


class Master(Arbiter):  # type: ignore[misc]
    def handle_hup(self) -> None:
        """gunicorn would replace the worker, and lose its cache and its last good policy."""
        self.kill_workers(signal.SIGHUP)


class SharedBytes:
    """A value that outlives the worker that stores it. Make it before the fork."""

    def __init__(self, capacity: int = 64 * 2**20) -> None:
        self._memory = mmap.mmap(-1, capacity)  # Pages cost nothing until they are written.

    def load(self) -> bytes:
        length = int.from_bytes(self._memory[:_LENGTH_BYTES])
        return self._memory[_LENGTH_BYTES : _LENGTH_BYTES + length]

    def store(self, value: bytes) -> None:
        """A value that does not fit, or whose writer is killed, leaves nothing stored."""
        self._memory[:_LENGTH_BYTES] = bytes(_LENGTH_BYTES)
        if _LENGTH_BYTES + len(value) <= len(self._memory):
            self._memory[_LENGTH_BYTES : _LENGTH_BYTES + len(value)] = value
            self._memory[:_LENGTH_BYTES] = len(value).to_bytes(_LENGTH_BYTES)


def run(load: Callable[[], Site], listen: Address, metrics_listen: Address | None = None) -> None:
    """Serves until SIGTERM or SIGINT. An InputError from `load`, in the worker, is raised here."""
    start_logging()
    server = _Server(load, bind(listen), bind(metrics_listen) if metrics_listen else None)
    master = Master(server)
    # gunicorn's warnings go through our own JSON handler.
    gunicorn_log = logging.getLogger("gunicorn.error")
    gunicorn_log.handlers, gunicorn_log.propagate = [], True
    try:
        master.run()
    except SystemExit:
        flush_logs()
        if failure := server.boot_failure():
            raise failure from None
        raise


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(
        self, load: Callable[[], Site], secure: socket.socket, plain: socket.socket | None
    ) -> None:
        self._load = load
        self._address = Address(*secure.getsockname()[:2])
        self._plain_address = Address(*plain.getsockname()[:2]) if plain else None
        self._binds = [f"fd://{sock.detach()}" for sock in (secure, plain) if sock]
        self._master = os.getpid()
        self._failure = SharedBytes()
        # After a failed boot we print the cause ourselves, so gunicorn's messages are dropped.
        logging.getLogger("gunicorn.error").addFilter(lambda _: not self.boot_failure())
        super().__init__()

    def load_config(self) -> None:
        for name, value in {**GUNICORN_SETTINGS, "bind": self._binds}.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIApplication:
        start_logging()
        _tune_process()
        try:
            self._site = self._load()
        except InputError as error:
            self._failure.store(json.dumps([error.cause, error.location]).encode())
            sys.exit(Master.WORKER_BOOT_ERROR)
        log.info("listening on https://%s", self._address)
        if self._plain_address:
            log.info("metrics are at http://%s/metrics", self._plain_address)
        return self._dispatch

    def boot_failure(self) -> InputError | None:
        if os.getpid() != self._master or not (failure := self._failure.load()):
            return None
        cause, location = json.loads(failure)
        return InputError(cause, location and Location(*location))

    def on_sighup(self) -> None:
        log.info("SIGHUP: reloading in place")
        self._site.on_sighup()

    def tls_context_for(self, listener: tuple[Any, ...]) -> ssl.SSLContext | None:
        return None if listener[:2] == self._plain_address else self._site.tls_context()

    def _dispatch(self, environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        secure = isinstance(environ["gunicorn.socket"], ssl.SSLSocket)
        body = (self._site.app if secure else self._site.metrics_app)(environ, respond)
        # gunicorn closes a connection that has much unread body, but only after it has promised
        # keep-alive, and the client's next call would race with that. No header is sent yet.
        response = respond.__self__  # type: ignore[attr-defined]
        if response.status_code >= HTTPStatus.BAD_REQUEST:
            response.force_close()
        return body


def bind(address: Address) -> socket.socket:
    # Left to gunicorn, a port in use would be tried for five seconds and end in status 1.
    both = address.host in ("", "::") and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server(address, family=family, backlog=2048, dualstack_ipv6=both)
    except (OSError, ValueError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else error
        raise InputError(f"cannot listen on {address}: {cause}") from None
    # gunicorn sets this too late for the first connections, whose answers would each wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _tune_process() -> None:
    # A review releases the GIL about eight times, and a busy thread may keep it this long.
    sys.setswitchinterval(0.0001)
    gc.set_threshold(10_000)
    threading.stack_size(2**19)
    with suppress(ValueError, OSError):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    tune_heap()
