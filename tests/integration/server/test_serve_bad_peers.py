"""Stalled connections and unwelcome bodies, sent to a server under the chart's memory limit."""

import contextlib
import http.client
import json
import socket
import ssl
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.server import admission_review
from tests.support.serving import DENIED, nested, snapshot_server, verdict_of
from webhook.server.http.bodies import MAX_BODY_BYTES
from webhook.server.http.worker import REQUEST_SECONDS

MEMORY_LIMIT = 512 * 2**20
ROOM_FOR_NODES = 80 * 2**20  # more than 5,000 of them take
REVIEW = json.dumps(admission_review(DENIED)).encode()
POST = b"POST /validate HTTP/1.1\r\nHost: localhost\r\n"
# The kernel refuses memory past the limit. Unlike a cgroup, it counts untouched stacks too.
CAPPED = [
    sys.executable,
    "-c",
    "import os, resource, sys;"
    f"resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY_LIMIT}, {MEMORY_LIMIT}));"
    "os.execv(sys.argv[1], sys.argv[1:])",
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with snapshot_server(tmp_path_factory.mktemp("bodies"), wrapper=CAPPED) as running:
        yield running
        assert verdict_of(running.review(DENIED)) == "deny"
        assert '"error"' not in running.log()


def connection(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=60)


def secured(server, context, data=b""):
    sock = context.wrap_socket(connection(server), server_hostname="localhost")
    sock.sendall(data)
    return sock


def half_a_handshake(server, context):
    sock, hello = connection(server), ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), hello, server_hostname="localhost").do_handshake()
    sock.sendall(hello.read())
    return sock


STALLS = {
    "before the handshake": lambda server, _: connection(server),
    "during the handshake": half_a_handshake,
    "after the handshake": secured,
    "amid the headers": lambda *to: secured(*to, POST),
    "amid the body": lambda *to: secured(*to, POST + b"Content-Length: 30000000\r\n\r\n{"),
    "instead of closing": lambda *to: secured(*to, b"GET /healthz HTTP/1.0\r\n\r\n"),
}


@contextlib.contextmanager
def stalled(server, stall, count):
    context = server.tls_context()
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(STALLS[stall](server, context)) for _ in range(count)]


def assert_a_newcomer_is_answered(server):
    """Held up by a stalled peer, it would wait for that peer's deadline, which is longer."""
    with server.client() as client:
        response = client.urlopen("POST", "/validate", body=REVIEW, timeout=REQUEST_SECONDS / 3)
    assert verdict_of(response.json()["response"]) == "deny"


@pytest.mark.parametrize("stall", STALLS)
def test_two_hundred_stalled_connections_do_not_hold_up_a_review(server, stall):
    with stalled(server, stall, 200):
        assert_a_newcomer_is_answered(server)


def test_with_more_stalled_peers_than_threads_the_oldest_give_way(tmp_path):
    with snapshot_server(tmp_path) as server, stalled(server, "before the handshake", 600):
        assert_a_newcomer_is_answered(server)


def test_a_trickling_peer_is_cut_off_but_an_idle_connection_is_kept(tmp_path):
    impatient = {"webhook.server.http.worker.REQUEST_SECONDS": 1}
    with (
        snapshot_server(tmp_path, constants=impatient) as server,
        secured(server, context := server.tls_context()) as idle,
        secured(server, context, POST + b"X: ") as trickling,
    ):

        def trickle():
            for _ in range(150):
                trickling.sendall(b"x")
                time.sleep(0.2)

        with pytest.raises((ConnectionError, ssl.SSLError)):
            trickle()
        idle.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert idle.recv(12) == b"HTTP/1.1 200"


def with_annotation(json_text):
    return REVIEW.replace(b'"metadata": {', b'"metadata": {"extra": %b, ' % json_text, 1)


def in_chunks(body, size):
    return (body[at : at + size] for at in range(0, len(body), size))


def raw_answer(server, request):
    with secured(server, server.tls_context(), request) as sock:
        response = http.client.HTTPResponse(sock)
        response.begin()
        return response.status, response.read().decode()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not JSON"),
        (REVIEW[:-9], "not JSON"),
        (b"\xff\xfe{}", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "not an AdmissionReview"),
        (REVIEW.replace(b"admission.k8s.io/v1", b"admission.k8s.io/v1beta1"), "apiVersion"),
        (REVIEW.replace(b'"request"', b'"response"'), "no request"),
        (REVIEW.replace(b'"uid"', b'"id"'), "request.uid"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_that_is_no_review_gets_a_400_that_says_why(server, body, cause):
    response = server.request("POST", "/validate", body)
    assert response.status == 400
    assert cause in response.data.decode()


def test_malformed_chunks_get_a_400(server):
    status, text = raw_answer(server, POST + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n")
    assert (status, "chunks are malformed" in text) == (400, True)


@pytest.mark.parametrize(
    "make_body",
    [
        pytest.param(lambda: with_annotation(nested(10_000).encode()), id="deep"),
        pytest.param(lambda: in_chunks(REVIEW, 7), id="chunked"),
        pytest.param(
            lambda: in_chunks(with_annotation(b'"%b"' % (b"x" * 2**22)), 2**15), id="both"
        ),
        pytest.param(lambda: with_annotation(b'"%b"' % (b"\\u003c" * 6_000_000)), id="escaped"),
        pytest.param(lambda: with_annotation(b"[%b0]" % (b"{}," * 1_600_000)), id="crowded"),
    ],
)
def test_an_awkward_review_is_judged_like_any_other(server, make_body):
    response = server.request("POST", "/validate", make_body()).json()["response"]
    assert response["auditAnnotations"] == {"verdict": "deny", "findings": "agents-everywhere=deny"}


def test_an_oversized_body_gets_a_413_however_it_is_sent(server):
    padded = REVIEW + b" " * MAX_BODY_BYTES  # cut short in silence, it would be a valid review
    before = server.metric("daemonguard_refused_requests_total", code="413") or 0
    for body in (padded, in_chunks(padded + b" " * 2**20, 2**16)):
        response = server.request("POST", "/validate", body)
        assert (response.status, response.headers["Connection"]) == (413, "close")
    assert raw_answer(server, POST + b"Content-Length: 99999999999\r\n\r\n")[0] == 413
    assert server.metric("daemonguard_refused_requests_total", code="413") == before + 3


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads the peak from /proc")
def test_many_of_the_costliest_bodies_at_once_stay_within_the_memory_limit(server):
    bodies = [
        b"[%b0]" % (b"[]," * 12_000_000),
        with_annotation(b"[%b0]" % (b'{"a":{"a":{}}},' * 280_000)),
        with_annotation('"😀%b"'.encode() % (b"x" * 36_000_000)),
    ]

    def status_of(body):
        with server.client() as client:
            return client.urlopen("POST", "/validate", body=body).status

    assert [status_of(body) for body in bodies] == [413, 200, 200]
    with ThreadPoolExecutor(12) as clients:
        assert set(clients.map(status_of, bodies * 4)) <= {200, 413, 503}
    assert status_of(bodies[2]) == 200, "the budget for large bodies is free again"

    master = server.process.pid
    tree = [master, *Path(f"/proc/{master}/task/{master}/children").read_text().split()]
    peaks = [Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0] for pid in tree]
    assert sum(map(int, peaks)) * 1024 < MEMORY_LIMIT - ROOM_FOR_NODES
