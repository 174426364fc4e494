"""A server that watches 5,000 real nodes while they come, go and change, and answers reviews."""

import multiprocessing
import statistics
import threading
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import cycle

from benchmarks import fleets
from benchmarks.contenders import THREE_RULES, Contenders, Running
from benchmarks.fleets import Raw
from benchmarks.timing import Client, Target, denied_bodies, p99
from tests.support.control_plane import ControlPlane
from tests.support.faulty_proxy import FaultyProxy

CHANGES_A_SECOND = 100
# Of those changes, so many replace a node: one joins and another leaves.
REPLACEMENTS_A_SECOND = 10
REVIEWS_A_SECOND = 50
RELIST_EVERY_SECONDS = 30
_GONE = b'{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old"}}\n'


def under_churn(
    contenders: Contenders, plane: ControlPlane, names: list[str], seconds: float
) -> Raw:
    expire = threading.Event()

    def with_410_on_request(data: bytes) -> bytes:
        # A real API server cannot be made to expire one watch at will.
        if expire.is_set() and data.startswith(b'{"type":"MODIFIED"') and data.endswith(b"\n"):
            expire.clear()
            return data + _GONE
        return data

    # The client gets a process of its own, so that it never waits for our interpreter.
    client = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with client, contenders.floor() as floor, FaultyProxy(plane, contenders.scratch()) as proxy:
        proxy.rewrite = with_410_on_request
        with contenders.daemonguard(THREE_RULES, f"--kubeconfig={proxy.kubeconfig}") as running:
            proxy.paths.clear()
            reviews = client.submit(_review_steadily, [running.target, floor.target], seconds)
            with ThreadPoolExecutor(8) as pool:
                changes = _change_steadily(plane, names, seconds, pool, expire, running)
            times, floor_times = reviews.result()
    first_pages = [
        p for p in proxy.paths if "/nodes?" in p and "watch" not in p and "continue" not in p
    ]
    return {
        "seconds": seconds,
        "reviews": len(times),
        "median": statistics.median(times),
        "p99": p99(times),
        "floor p99": p99(floor_times),
        "worst": max(times),
        "floor worst": max(floor_times),
        "relists": len(first_pages),
        **changes,
    }


def _change_steadily(
    plane: ControlPlane,
    names: list[str],
    seconds: float,
    pool: ThreadPoolExecutor,
    expire: threading.Event,
    running: Running,
) -> Raw:
    """No change can be dropped as a heartbeat, and each replacement costs a whole new index."""
    # The last nodes are replaced and the others relabelled, so that no patch meets a deleted node.
    names, replaceable = names[:-500], deque(names[-500:])
    newcomers = cycle(fleets.nodes(100, whole=True, seed=1))
    started, pending, megabytes = time.monotonic(), [], []
    for number in range(int(seconds * CHANGES_A_SECOND)):
        time.sleep(max(0, started + number / CHANGES_A_SECOND - time.monotonic()))
        if number % (CHANGES_A_SECOND // REPLACEMENTS_A_SECOND):
            patch = {"metadata": {"labels": {"example.com/image": f"next-{number // len(names)}"}}}
            pending.append(pool.submit(_patch, plane, names[number % len(names)], patch))
        else:
            replaceable.append(name := f"joined-{number}")
            pending.append(
                pool.submit(_replace, plane, replaceable.popleft(), name, next(newcomers))
            )
        second, rest = divmod(number, CHANGES_A_SECOND)
        if not rest:
            megabytes.append(running.megabytes())
            if second % RELIST_EVERY_SECONDS == 5:
                expire.set()
    for future in pending:
        future.result()
    return {"changes a second": len(pending) / (time.monotonic() - started), "megabytes": megabytes}


def _patch(plane: ControlPlane, name: str, patch: Raw) -> None:
    plane.api.patch(f"/api/v1/nodes/{name}", patch)


def _replace(plane: ControlPlane, leaving: str, joining: str, like: Raw) -> None:
    labels = like["metadata"]["labels"] | {"kubernetes.io/hostname": joining}
    plane.api.create(like | {"metadata": like["metadata"] | {"name": joining, "labels": labels}})
    plane.api.delete(f"/api/v1/nodes/{leaving}")


def _review_steadily(targets: list[Target], seconds: float) -> list[list[float]]:
    """In turns, so that the floor shows what the busy machine alone does to a request."""
    clients, started = list(map(Client, targets)), time.monotonic()
    times: list[list[float]] = [[] for _ in targets]
    for number, body in enumerate(denied_bodies()):
        due = started + number / REVIEWS_A_SECOND / len(targets)
        if max(due, time.monotonic()) > started + seconds:
            break
        time.sleep(max(0, due - time.monotonic()))
        turn = number % len(targets)
        times[turn].append(clients[turn].milliseconds(body))
    return times
