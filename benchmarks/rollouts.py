"""What a review costs when it adds up the DaemonSets and foresees a rollout."""

import copy
import json
import statistics
import time
from collections.abc import Iterator
from itertools import cycle, islice

from benchmarks import daemonsets, fleets
from benchmarks.contenders import HERE, Contenders, Running
from benchmarks.fleets import Raw
from benchmarks.timing import Client

DEFAULT = HERE.parent / "policies/default.yaml"
_UNREACHABLE = {"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}
_ALL_THREE = ("pods-can-start", "rollouts-finish", "room-for-work")


def rollouts(contenders: Contenders) -> Raw:
    """An update under the default policy, on 5,000 nodes with 100 DaemonSets, in ms."""
    figures = {}
    for name, rules in (("no finding", ()), ("full nodes and a stall", _ALL_THREE)):
        nodes = list(fleets.nodes(5000, whole=False))
        for node in nodes:
            node["status"]["allocatable"]["pods"] = "250"
        for node in nodes[-3:] if rules else ():
            node["spec"]["taints"].append(_UNREACHABLE)
            node["metadata"]["labels"]["kubernetes.io/os"] = "linux"
        residents = list(_residents("60m" if rules else "10m", len(nodes)))
        figures[name] = _measure(contenders, nodes, residents, rules)
    return figures


def _residents(cpu: str, ready: int) -> Iterator[Raw]:
    for each in islice(daemonsets.admitted(), 100):
        pod = each["spec"]["template"]["spec"]
        pod["containers"][0]["resources"]["requests"]["cpu"] = cpu
        pod["tolerations"].append({"key": _UNREACHABLE["key"], "operator": "Exists"})
        yield each | {"status": {"numberReady": ready, "currentNumberScheduled": ready}}


def _measure(
    contenders: Contenders, nodes: list[Raw], residents: list[Raw], rules: tuple[str, ...]
) -> Raw:
    def updates(seed: int) -> Iterator[bytes]:
        for number, old in enumerate(cycle(residents)):
            new = copy.deepcopy(old)
            new["spec"]["template"]["spec"]["containers"][0]["image"] += f"-{seed}-{number}"
            yield daemonsets.review_body(new, old)

    metadata = {"name": "default", "namespace": "monitoring"}
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}
    snapshot = contenders.dump([*nodes, *residents, account, *fleets.empty_lists()])
    with (
        contenders.daemonguard(DEFAULT, f"--snapshot={snapshot}") as ours,
        contenders.floor() as floor,
    ):
        answer = json.loads(Client(ours.target).post(next(updates(-1))))["response"]
        found = answer.get("auditAnnotations", {}).get("findings", "")
        if not answer["allowed"] or rules != tuple(it for it in _ALL_THREE if it in found):
            raise RuntimeError(f"expected warnings of {rules}, got {answer}")
        turns = [list(islice(updates(seed), 200)) for seed in range(7)]
        times = [(_spent(floor, bodies), _spent(ours, bodies)) for bodies in turns]
    floor_ms, our_ms = map(statistics.median, zip(*times, strict=True))
    return {"floor": floor_ms, "daemonguard": our_ms}


def _spent(server: Running, bodies: list[bytes]) -> float:
    """Processor time of client and server for one review. A busy machine's queues are not in it."""
    client = Client(server.target)
    client.post(bodies[0])
    before = server.cpu_seconds() + time.process_time()
    for body in bodies[1:]:
        client.post(body)
    return (server.cpu_seconds() + time.process_time() - before) * 1000 / len(bodies[1:])
