"""How long a new node goes unseen after a broken watch, on a slow or throttling API server."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import fleets
from benchmarks.contenders import THREE_RULES, Contenders
from tests.support.control_plane import ControlPlane
from tests.support.faulty_proxy import FaultyProxy
from tests.support.server import Server
from tests.support.serving import node

# The latency in seconds, and the share of calls for nodes that get a 429.
FAULTS = {"100 ms of latency": (0.1, 0), "40% of calls get 429": (0, 0.4)}


def recovery(contenders: Contenders) -> dict[str, dict[str, float]]:
    with ControlPlane() as plane, FaultyProxy(plane, contenders.scratch()) as proxy:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(plane.api.create, fleets.nodes(3000, whole=True)))
        with contenders.server(THREE_RULES, f"--kubeconfig={proxy.kubeconfig}") as server:
            return {
                name: {
                    "broken": _seconds_unseen(plane, proxy, server, *fault, expired=False),
                    "expired": _seconds_unseen(plane, proxy, server, *fault, expired=True),
                }
                for name, fault in FAULTS.items()
            }


def _seconds_unseen(
    plane: ControlPlane,
    proxy: FaultyProxy,
    server: Server,
    latency: float,
    throttled: float,
    *,
    expired: bool,
) -> float:
    chance, expiries = random.Random(1), [410] if expired else []

    def refuse(path: str) -> int | None:
        if "/nodes?watch" in path and expiries:
            return expiries.pop()
        return 429 if "/nodes?" in path and chance.random() < throttled else None

    time.sleep(3)  # for the watch to settle
    count = int(server.metric("daemonguard_nodes"))
    proxy.latency, proxy.refuse = latency, refuse
    started = time.monotonic()
    proxy.break_watches()
    plane.api.create(node(f"new-{count}"))
    server.wait_until(lambda: server.metric("daemonguard_nodes") > count, "the node", timeout=300)
    proxy.latency, proxy.refuse = 0, lambda _: None
    return time.monotonic() - started
