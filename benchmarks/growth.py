"""Clusters and policies that are large in an unusual way, each beside a plain one.

Times are processor time, which other work on the machine disturbs less than it does the clock.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path

import yaml

from benchmarks import daemonsets, fleets
from benchmarks.contenders import STRICT, THREE_RULES, Contenders, Running
from benchmarks.fleets import Raw
from benchmarks.timing import Client

# The taints, as key and effect, of which each node has a value of its own.
_OWN_TAINTS = {
    "plain": [],
    "a taint value for each node": [("example.com/lease", "NoSchedule")],
    "three such taints, one NoExecute": [
        ("example.com/lease", "NoSchedule"),
        ("example.com/owner", "NoSchedule"),
        ("example.com/serial", "NoExecute"),
    ],
}
_ROUNDS = 5
# A server's turn ends with whichever comes first.
_REVIEWS_A_TURN = 300
_SECONDS_A_TURN = 3


def growth(contenders: Contenders) -> Raw:
    """By what was run, and then by case. The first case is the one to compare with."""
    return {
        "`audit`, 5,000 nodes and 100 DaemonSets": _audit_with_taints(contenders),
        "A denied review, 50,000 nodes": _review_with_taints(contenders),
        "`audit`, 100 nodes and 3,000 DaemonSets": _audit_with_exemptions(contenders),
        "A denied review, 100 nodes": _review_with_rules(contenders),
        "A denied review, 1,000 nodes": _review_with_pools(contenders),
    }


def _audit_with_taints(contenders: Contenders) -> Raw:
    agents = list(islice(_agents(), 100))
    return _audits(
        {
            case: (STRICT, contenders.dump(chain(_nodes(5000, taints), agents)))
            for case, taints in _OWN_TAINTS.items()
        }
    )


def _review_with_taints(contenders: Contenders) -> Raw:
    cases = {
        case: (THREE_RULES, contenders.dump(_nodes(50_000, taints)))
        for case, taints in _OWN_TAINTS.items()
    }
    return _reviews(contenders, cases)


def _audit_with_exemptions(contenders: Contenders) -> Raw:
    agents = list(islice(daemonsets.denied(), 3000))
    snapshot = contenders.dump(chain(_nodes(100, []), agents))
    exemptions = [
        {"for": [f"monitoring/{each['metadata']['name']}"], "rules": ["covers"], "reason": "known"}
        for each in agents
    ]
    exempting = _policy(contenders, yaml.safe_load(THREE_RULES.read_text()), exemptions=exemptions)
    return _audits(
        {"plain": (THREE_RULES, snapshot), "an exemption for each": (exempting, snapshot)}
    )


def _review_with_rules(contenders: Contenders) -> Raw:
    snapshot = contenders.dump(_nodes(100, []))
    rules = [
        {"name": f"rule-{n}", "check": "required-toleration", "taints": [f"team-{n}:NoSchedule"]}
        for n in range(300)
    ]
    cases = {
        f"{count} rules broken": (
            _policy(contenders, {"version": 1}, rules=rules[:count]),
            snapshot,
        )
        for count in (30, 300)
    }
    return _reviews(contenders, cases)


def _review_with_pools(contenders: Contenders) -> Raw:
    policy = _policy(contenders, yaml.safe_load(THREE_RULES.read_text()))
    cases = {
        f"{count} Karpenter pools": (
            policy,
            contenders.dump(chain(_nodes(1000, []), map(fleets.node_pool, range(count)))),
        )
        for count in (0, 100)
    }
    return _reviews(contenders, cases)


def _nodes(count: int, taints: list[tuple[str, str]]) -> Iterator[Raw]:
    for node in fleets.nodes(count, whole=False):
        name = node["metadata"]["name"]
        node["spec"]["taints"] += [{"key": k, "value": name, "effect": e} for k, e in taints]
        yield node


def _agents(seed: int = 0) -> Iterator[Raw]:
    """In turn they tolerate none of the nodes' own taints, all of them, and one value of each."""
    taints = max(_OWN_TAINTS.values(), key=len)
    one_node = next(fleets.nodes(100, whole=False))["metadata"]["name"]
    ways = [
        [],
        [{"key": key, "operator": "Exists"} for key, _ in taints],
        [{"key": key, "value": one_node} for key, _ in taints],
    ]
    for number, daemon_set in enumerate(daemonsets.denied(seed)):
        daemon_set["spec"]["template"]["spec"]["tolerations"] += ways[number % len(ways)]
        yield daemon_set


def _policy(contenders: Contenders, document: Raw, **sections: object) -> Path:
    path = contenders.scratch() / "policy.yaml"
    path.write_text(yaml.safe_dump(document | sections))
    return path


def _audits(cases: Mapping[str, tuple[Path, Path]]) -> Raw:
    """From launch to exit. Each case is a policy and a snapshot."""
    times: dict[str, list[float]] = {case: [] for case in cases}
    for _ in range(_ROUNDS):
        for case, (policy, snapshot) in cases.items():
            command = [sys.executable, "-m", "webhook", "audit"]
            command += [f"--policy={policy}", f"--snapshot={snapshot}"]
            before = os.times()
            result = subprocess.run(command, capture_output=True, timeout=600)
            after = os.times()
            if result.returncode != 1:
                raise RuntimeError(f"exit status {result.returncode}: {result.stderr!r}")
            times[case].append(sum(after[2:4]) - sum(before[2:4]))  # of children: user, system
    return {case: {"ms": statistics.median(each) * 1000} for case, each in times.items()}


def _reviews(contenders: Contenders, cases: Mapping[str, tuple[Path, Path]]) -> Raw:
    """The server's time for each review, and its memory at its peak."""
    with ExitStack() as stack:
        servers = {
            case: stack.enter_context(contenders.daemonguard(policy, f"--snapshot={snapshot}"))
            for case, (policy, snapshot) in cases.items()
        }
        turns: dict[str, list[float]] = {case: [] for case in cases}
        for round_ in range(_ROUNDS + 1):
            agents = list(islice(_agents(round_), _REVIEWS_A_TURN))
            for case, server in servers.items():
                turns[case].append(_turn(server, agents))
        return {
            case: {
                "ms": statistics.median(turns[case][1:]),  # the first turn only warms up
                "megabytes": server.megabytes("VmHWM"),
            }
            for case, server in servers.items()
        }


def _turn(server: Running, agents: list[Raw]) -> float:
    """The mean, in milliseconds."""
    client, before, done = Client(server.target), server.cpu_seconds(), 0
    end = time.monotonic() + _SECONDS_A_TURN
    while done < len(agents) and time.monotonic() < end:
        if client.review(agents[done])["allowed"]:
            raise RuntimeError(f"expected a denial of {agents[done]['metadata']['name']}")
        done += 1
    return (server.cpu_seconds() - before) * 1000 / done
