"""What the worker needs of its surroundings, and what it sets on a connection."""

import socket
import sys
from types import SimpleNamespace

from gunicorn.config import Config

from tests.support.serving import DENIED, snapshot_server, verdict_of
from webhook.server.http.worker import DeadlineWorker


def test_a_connection_made_before_gunicorn_has_the_listener_gets_no_delay_too():
    app, accepted = SimpleNamespace(tls_context_for=lambda _: None), []
    worker = DeadlineWorker(1, 1, [], app, 0, Config(), None)
    worker.enqueue_req = accepted.append
    with (
        worker.tmp,
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()),
    ):
        worker.accept(listener)
        with accepted[0].sock as sock:
            assert sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_it_starts_and_restarts_with_no_writable_temp_folder(tmp_path):
    # Root may write anywhere, so Python is given no folder to choose from but a missing one.
    code = (
        "import runpy, sys, tempfile;"
        f"tempfile.tempdir = {str(tmp_path / 'missing')!r};"
        "del sys.argv[1:4];"
        "runpy.run_module('webhook', run_name='__main__')"
    )
    with snapshot_server(tmp_path, wrapper=[sys.executable, "-c", code]) as server:
        server.kill_worker()
        assert verdict_of(server.review(DENIED)) == "deny"
