"""Logging never holds up a review, whatever becomes of stdout and stderr."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.processes import full_pipe, wait_until
from tests.support.serving import DENIED, snapshot_server, verdict_of
from webhook.server.log import LineWriter


def test_a_full_queue_drops_whole_lines_and_keeps_the_rest_in_order():
    with full_pipe() as (reader, writer):
        lines = LineWriter(writer.fileno(), capacity=10)
        for number in range(100):
            lines.write(b"%04d" % number)
        # The thread may have taken one line from the queue, and be blocked on it.
        assert lines.dropped in (89, 90)
        received = b""
        while len(received.split()) < 100 - lines.dropped:
            received += reader.read(2**16)
        assert received.split()[:10] == [b"%04d" % number for number in range(10)]


def test_lines_that_a_closed_pipe_refuses_are_counted():
    with full_pipe() as (reader, writer):
        reader.close()
        lines = LineWriter(writer.fileno())
        lines.write(b"one")
        lines.write(b"two")
        wait_until(lambda: lines.dropped == 2)


def test_with_both_streams_unread_it_answers_restarts_its_worker_and_stops(tmp_path):
    with full_pipe() as (_, writer):
        server = snapshot_server(tmp_path).start(stdout=writer, stderr=writer)
        try:
            assert {verdict_of(server.review(DENIED)) for _ in range(300)} == {"deny"}
            server.kill_worker()  # The master logs this.
            assert verdict_of(server.review(DENIED)) == "deny"
            assert server.stop() == 0
        finally:
            server.kill()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_decisions_lost_to_a_full_disk_show_in_the_metrics(tmp_path):
    with Path("/dev/full").open("wb") as full:
        server = snapshot_server(tmp_path).start(stdout=full)
    try:
        assert [verdict_of(server.review(DENIED)) for _ in range(3)] == ["deny"] * 3
        server.wait_until(lambda: server.metric("daemonguard_log_lines_dropped_total") == 3)
    finally:
        server.kill()


def test_buffered_decisions_are_written_before_the_exit(tmp_path):
    with full_pipe() as (reader, writer), ThreadPoolExecutor(1) as thread:
        server = snapshot_server(tmp_path).start(stdout=writer)
        try:
            writer.close()
            uids = [server.review(DENIED)["uid"] for _ in range(300)]
            server.process.terminate()
            output = thread.submit(reader.readall).result(60)
        finally:
            server.kill()
    assert [json.loads(line)["uid"] for line in output.splitlines() if line] == uids
