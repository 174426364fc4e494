"""Rules that stand for many: one bound for each of 5,000 values, and one rule for 1,000 tenants."""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack

import yaml

from benchmarks import daemonsets, fleets
from benchmarks.contenders import Contenders
from benchmarks.fleets import Raw
from benchmarks.timing import Client, in_turns

TENANTS = 1000
_TEAM = "example.com/team"
_PER = {"check": "coverage", "nodes": "linux", "min": 1}
_RULES = {
    "`per` over 5,000 values": _PER | {"per": "kubernetes.io/hostname"},
    "`per` over 1,000 values of five nodes each": _PER | {"per": _TEAM, "min": "80%"},
    "`sameLabel` with 1,000 tenants": {
        "check": "only-nodes",
        "namespaces": "tier=tenant",
        "sameLabel": _TEAM,
    },
}


def tenants(contenders: Contenders) -> Raw:
    """The median denial on 5,000 nodes, in milliseconds."""
    nodes = list(fleets.nodes(5000, whole=False))
    for number, node in enumerate(nodes):
        node["metadata"]["labels"][_TEAM] = f"team-{number % TENANTS}"
    snapshot = contenders.dump([*nodes, *map(_namespace, range(TENANTS))])
    with ExitStack() as stack:
        targets = {"floor": stack.enter_context(contenders.floor()).target}
        for name, rule in _RULES.items():
            policy = contenders.scratch() / "policy.yaml"
            policy.write_text(yaml.safe_dump({"version": 1, "rules": [{"name": "one", **rule}]}))
            server = stack.enter_context(contenders.daemonguard(policy, f"--snapshot={snapshot}"))
            targets[name] = server.target._replace(teaches=False)
            answer = Client(targets[name]).review(next(_of_tenants(0)))
            if answer["allowed"] or "\nfix: " not in answer["status"]["message"]:
                raise RuntimeError(f"expected a denial with a fix, got {answer}")
        times = in_turns(
            targets, bodies_of=lambda seed: map(daemonsets.review_body, _of_tenants(seed))
        )
    return {name: statistics.median(each) for name, each in times.items()}


def _namespace(number: int) -> Raw:
    metadata = {"name": f"team-{number}", "labels": {"tier": "tenant", _TEAM: f"team-{number}"}}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def _of_tenants(seed: int) -> Iterator[Raw]:
    for number, daemon_set in enumerate(daemonsets.denied(seed), seed * 200):
        daemon_set["metadata"]["namespace"] = f"team-{number % TENANTS}"
        yield daemon_set
