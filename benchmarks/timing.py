"""A keep-alive client, and ways to time servers against each other."""

import http.client
import json
import re
import ssl
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks import daemonsets
from benchmarks.fleets import Raw

_A_FIX = re.compile(rb"\\n(partial )?fix")


class Target(NamedTuple):
    port: int
    path: str
    ca_file: Path
    # Only daemonguard's answers must be denials with a fix.
    teaches: bool = False


class Client:
    def __init__(self, target: Target) -> None:
        self._target = target
        context = ssl.create_default_context(cafile=target.ca_file)
        self._connection = http.client.HTTPSConnection(
            "127.0.0.1", target.port, context=context, timeout=120
        )

    def post(self, body: bytes) -> bytes:
        headers = {"Content-Type": "application/json"}
        self._connection.request("POST", self._target.path, body, headers)
        response = self._connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise RuntimeError(f"HTTP {response.status}: {answer[:300]!r}")
        return answer

    def review(self, daemon_set: Raw) -> Raw:
        response: Raw = json.loads(self.post(daemonsets.review_body(daemon_set)))["response"]
        return response

    def milliseconds(self, body: bytes) -> float:
        started = time.perf_counter()
        answer = self.post(body)
        elapsed = time.perf_counter() - started
        if self._target.teaches and not (b"missed: " in answer and _A_FIX.search(answer)):
            raise RuntimeError(f"expected a denial with causes and a fix, got {answer[:600]!r}")
        return elapsed * 1000


def denied_bodies(seed: int = 0) -> Iterator[bytes]:
    return map(daemonsets.review_body, daemonsets.denied(seed))


def in_turns(
    targets: Mapping[str, Target],
    *,
    rounds: int = 20,
    seconds: float = 0.25,
    bodies_of: Callable[[int], Iterator[bytes]] = denied_bodies,
) -> dict[str, list[float]]:
    """Each target gets a short turn in every round, so that the machine's moods hit all alike."""
    clients = {name: Client(target) for name, target in targets.items()}
    times: dict[str, list[float]] = {name: [] for name in targets}
    for round_ in range(-1, rounds):
        bodies = list(islice(bodies_of(round_), 200))
        for name, client in clients.items():
            turn, deadline = [], time.monotonic() + seconds
            for body in bodies:
                turn.append(client.milliseconds(body))
                if time.monotonic() > deadline:
                    break
            if round_ >= 0:  # the first only warms up
                times[name] += turn
    return times


def medians_in_turns(
    actions: Mapping[str, Callable[[], object]],
    rounds: int,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """The same for whole commands. In milliseconds."""
    times: dict[str, list[float]] = {name: [] for name in actions}
    for _ in range(rounds + 1):
        for name, action in actions.items():
            started = clock()
            action()
            times[name].append((clock() - started) * 1000)
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def p99(times: list[float]) -> float:
    return statistics.quantiles(times, n=100, method="inclusive")[-1]
