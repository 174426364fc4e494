"""What one review costs, against the floor and against OPA."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from itertools import chain, islice
from pathlib import Path
from threading import Barrier

from benchmarks import daemonsets, fleets
from benchmarks.contenders import STRICT, THREE_RULES, Contenders, Running
from benchmarks.fleets import Raw
from benchmarks.timing import Client, Target, denied_bodies, in_turns, p99

SIZES = (100, 1000, 5000, 50_000)
CLIENTS = 100


def by_fleet_size(contenders: Contenders, other_checkout: Path | None) -> Raw:
    with ExitStack() as stack:
        targets = {"floor": stack.enter_context(contenders.floor()).target}
        for size in SIZES:
            nodes = list(fleets.nodes(size, whole=False))
            snapshot = f"--snapshot={contenders.dump(nodes)}"
            if other_checkout and size == 5000:
                other = contenders.daemonguard(THREE_RULES, snapshot, checkout=other_checkout)
                targets["other checkout 5000"] = stack.enter_context(other).target
            ours = contenders.daemonguard(THREE_RULES, snapshot)
            targets[f"daemonguard {size}"] = stack.enter_context(ours).target
            targets[f"opa {size}"] = stack.enter_context(contenders.opa(nodes)).target
            _require_agreement(targets[f"daemonguard {size}"], targets[f"opa {size}"], size)
        stock = contenders.opa(fleets.nodes(5000, whole=False), tuned=False)
        targets["opa 5000, default store"] = stack.enter_context(stock).target
        targets["strict 5000"] = stack.enter_context(_strict(contenders)).target
        times = in_turns(targets)
    return {name: statistics.median(each) for name, each in times.items()}


def _strict(contenders: Contenders) -> AbstractContextManager[Running]:
    others = list(islice(daemonsets.admitted(), 100))
    for each in others:
        # They leave room on the smallest node. A denial gets no fix that leads to a full one.
        each["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "10m"
    objects = chain(fleets.nodes(5000, whole=False), others)
    snapshot = contenders.dump([*objects, *fleets.empty_lists()])
    return contenders.daemonguard(STRICT, f"--snapshot={snapshot}")


def _require_agreement(ours: Target, opa: Target, size: int) -> None:
    """Rule by rule, on DaemonSets that are denied and on some that are not."""
    clients, count = (Client(ours), Client(opa)), 100 if size <= 1000 else 8
    for daemon_set in chain(islice(daemonsets.denied(99), count), islice(daemonsets.admitted(), 3)):
        answers = [client.review(daemon_set) for client in clients]
        findings = answers[0]["auditAnnotations"].get("findings", "")
        message = answers[1]["status"]["message"]
        agreed = answers[0]["allowed"] == answers[1]["allowed"] and all(
            (f"{rule}=deny" in findings) == (rule in message)
            for rule in ("control-plane", "blanket", "covers")
        )
        if not agreed:
            raise RuntimeError(f"the verdicts differ on {size} nodes: {answers}")


def many_clients(contenders: Contenders) -> Raw:
    nodes = list(fleets.nodes(5000, whole=False))
    servers = {
        "floor": contenders.floor(),
        "daemonguard": contenders.daemonguard(THREE_RULES, f"--snapshot={contenders.dump(nodes)}"),
        "opa": contenders.opa(nodes),
    }
    figures = {}
    for name, server in servers.items():
        with server as running:
            figures[name] = _crowd(running.target, each=5 if name == "opa" else 100)
    return figures


def _crowd(target: Target, each: int) -> Raw:
    work = [list(islice(denied_bodies(seed), each)) for seed in range(CLIENTS)]
    start = Barrier(CLIENTS + 1)

    def send(bodies: list[bytes]) -> list[float | None]:
        client = Client(target)
        start.wait(60)
        return [_timed_or_failed(client, body) for body in bodies]

    with ThreadPoolExecutor(CLIENTS) as pool:
        pending = [pool.submit(send, bodies) for bodies in work]
        start.wait(60)
        started = time.perf_counter()
        outcomes = [outcome for future in pending for outcome in future.result()]
        seconds = time.perf_counter() - started
    times = [outcome for outcome in outcomes if outcome is not None]
    return {"per second": len(times) / seconds, "p99": p99(times), "errors": outcomes.count(None)}


def _timed_or_failed(client: Client, body: bytes) -> float | None:
    try:
        return client.milliseconds(body)
    except (OSError, RuntimeError):
        return None
