"""gunicorn's threaded worker, made proof against peers that stall.

As shipped it lets a peer hold a thread for ever, and it waits on its main loop for a peer to
close. Here threads are many and made on demand, each request has a deadline, and when threads
or connections run short the oldest connection is closed.
"""

import io
import logging
import os
import signal
import socket
import ssl
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from gunicorn.util import close_graceful
from gunicorn.workers import base
from gunicorn.workers.gthread import TConn, ThreadWorker

log = logging.getLogger(__name__)

# For a handshake, or for a request and its answer. The API server allows a handshake as long.
REQUEST_SECONDS = 10
# What a stopping worker still allows: enough for a review, and little for a stalled peer.
SHUTDOWN_REQUEST_SECONDS = 3
SPARE = 16  # threads and connections kept free for new clients


class _NoHeartbeat(io.FileIO):
    """Replaces a file that needs a writable temp folder, and serves a timeout that we turn off."""

    def __init__(self, _settings: Any) -> None:
        super().__init__(os.devnull)

    def notify(self) -> None:
        pass


base.WorkerTmp = _NoHeartbeat


class DeadlineWorker(ThreadWorker):  # type: ignore[misc]
    nr_conns: int
    # gunicorn resets these to their defaults in a new worker, and that of SIGHUP would kill it.
    SIGNALS = tuple(number for number in ThreadWorker.SIGNALS if number != signal.SIGHUP)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._in_flight: dict[TConn, float] = {}  # start times, the oldest first
        self._last_refusal = ""

    # On the main thread

    def init_signals(self) -> None:
        super().init_signals()
        signal.signal(signal.SIGHUP, lambda *_: self.method_queue.defer(self.app.on_sighup))

    def enqueue_req(self, conn: TConn) -> None:
        self._in_flight[conn] = time.monotonic()
        super().enqueue_req(conn)

    def finish_request(self, conn: TConn, fs: Future[bool]) -> None:
        timed_out = self._in_flight.pop(conn, None) is None
        if not timed_out and not fs.cancelled() and not fs.exception() and fs.result():
            super().finish_request(conn, fs)
        else:
            self.nr_conns -= 1
            conn.close()

    def murder_pending(self) -> None:
        """Runs after every round of the main loop, so at least once a second."""
        overdue = time.monotonic() - (REQUEST_SECONDS if self.alive else SHUTDOWN_REQUEST_SECONDS)
        while self._in_flight:
            conn, began = next(iter(self._in_flight.items()))
            if began > overdue and len(self._in_flight) <= self.cfg.threads - SPARE:
                break
            del self._in_flight[conn]
            with suppress(OSError):
                # Wakes the thread. SSLSocket's own shutdown would free TLS state that is in use.
                socket.socket.shutdown(conn.sock, socket.SHUT_RDWR)
        if self.keepalived_conns and self.nr_conns > self.worker_connections - SPARE:
            self.keepalived_conns[0].timeout = 0
            self.murder_keepalived()

    def accept(self, listener: Any) -> None:
        """Wraps the socket here, so that a thread never swaps it while its deadline passes."""
        try:
            sock, peer = listener.accept()
        except OSError:
            return
        address = listener.getsockname()
        try:
            if context := self.app.tls_context_for(address):
                sock = context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        except OSError:
            sock.close()
            return
        self.nr_conns += 1
        self.enqueue_req(TConn(self.cfg, sock, peer, address))

    # On a thread of the pool

    def handle(self, conn: TConn) -> bool:
        """One handshake or request. True keeps the connection, to wait without a thread."""
        if not conn.initialized:
            return self._shake_hands(conn)
        if super().handle(conn):
            return True
        # Closing over unread bytes sends a reset, which could overtake an answer such as a 413.
        close_graceful(conn.sock, timeout=REQUEST_SECONDS, max_drain=2**28)
        return False

    def _shake_hands(self, conn: TConn) -> bool:
        try:
            conn.init()
            if isinstance(conn.sock, ssl.SSLSocket):
                conn.sock.do_handshake()
        except ssl.SSLError as error:
            # Under failurePolicy Ignore, this is the only sign of a wrong caBundle.
            if not isinstance(error, ssl.SSLEOFError) and error.reason != self._last_refusal:
                self._last_refusal = error.reason
                log.warning("the TLS handshake with %s failed: %s", conn.client[0], error.reason)
            return False
        except OSError:
            return False
        return True
