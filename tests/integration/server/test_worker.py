"""What the worker needs of its surroundings, and what it sets on a connection."""

import socket
import sys

from tests.support.serving import DENIED, snapshot_server, verdict_of
from webhook.server.http.runner import bind
from webhook.server.settings import Address


def test_a_connection_made_before_gunicorn_has_the_listener_gets_no_delay_too():
    with (
        bind(Address("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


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
