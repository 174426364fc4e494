"""A search for the slowest review: templates and policies that are as costly as we accept."""

import copy
import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, count, cycle, islice
from pathlib import Path

from benchmarks import daemonsets, fleets
from benchmarks.contenders import STRICT, Contenders
from benchmarks.fleets import Raw
from benchmarks.timing import Client
from tests.support.server import admission_review
from webhook.common.deep_json import holds_more_than
from webhook.kube import kinds
from webhook.kube.template_size import MAX_JUDGED_VALUES, judged_part
from webhook.server.admission.decision import PLAIN_VALUES

TIMEOUT_SECONDS = 3
_CONFIG_MAP_BYTES = 2**20
_REQUEST_BYTES = 3 * 2**20  # the most that the API server takes
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def _terms(terms: list[Raw]) -> Raw:
    return {"affinity": {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": terms}}}}


def _expression(key: str, operator: str, *values: str) -> Raw:
    return {"key": key, "operator": operator, "values": list(values)}


def _container(name: str = "agent", **fields: object) -> Raw:
    return {"name": name, "image": "registry.example/agent:1", **fields}


def _pod_term(number: int) -> Raw:
    return {"topologyKey": f"key-{number}", "labelSelector": {"matchLabels": {"app": "agent"}}}


# Each gives the fields of a pod spec that has so many of one thing.
_SHAPES: dict[str, Callable[[range], Raw]] = {
    "tolerations": lambda many: {
        "tolerations": [{"key": f"nvidia.com/gpu{n}", "value": "present"} for n in many]
    },
    "time-limited tolerations": lambda many: {
        "tolerations": [
            {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": n} for n in many
        ]
    },
    "selector entries": lambda many: {"nodeSelector": {f"example.com/pool{n}": "a" for n in many}},
    "terms": lambda many: _terms(
        [
            {"matchExpressions": [_expression("kubernetes.io/hostname", "In", f"general-{n:08x}")]}
            for n in many
        ]
    ),
    "numeric terms": lambda many: _terms(
        [{"matchExpressions": [_expression("example.com/cores", "Gt", str(n))]} for n in many]
    ),
    "expressions": lambda many: _terms(
        [{"matchExpressions": [_expression("example.com/rack", "NotIn", f"r{n}") for n in many]}]
    ),
    "values": lambda many: _terms(
        [{"matchExpressions": [_expression("kubernetes.io/hostname", "In", *map(hex, many))]}]
    ),
    "host ports": lambda many: {
        "containers": [
            _container(ports=[{"containerPort": 80, "hostPort": 1 + n % 65535} for n in many])
        ]
    },
    "containers": lambda many: {
        "containers": [_container(f"c{n}", resources={"requests": {"cpu": f"{n}m"}}) for n in many]
    },
    "resources": lambda many: {
        "containers": [_container(resources={"limits": {f"a.io/r{n}": "1" for n in many}})]
    },
    "anti-affinity terms": lambda many: {
        "affinity": {"podAntiAffinity": {_REQUIRED: [_pod_term(n) for n in many]}}
    },
}

_RULES: list[Raw] = [
    {"check": "coverage", "nodes": "linux", "min": "100%"},
    {"check": "coverage", "min": 1, "per": "kubernetes.io/hostname"},
    {"check": "allowed-tolerations", "taints": ["dedicated"]},
    {"check": "forbidden-toleration", "taints": ["nvidia.com/gpu", "dedicated"]},
    {"check": "required-toleration", "taints": ["team:NoSchedule"]},
    {"check": "forbidden-nodes", "nodes": "control-plane"},
    {"check": "only-nodes", "nodes": "control-plane"},
    {"check": "one-per-node", "for": ["*"]},
    {"check": "required-priority-class", "oneOf": ["high"]},
    *(
        {"check": name}
        for name in (
            "blanket-toleration",
            "blocked-nodes",
            "dropped-nodes",
            "empty-coverage",
            "ineffective-placement",
            "mixed-platforms",
            "startup-deadlock",
            "stalled-rollout",
            "daemon-overhead",
        )
    ),
]


def slowest(contenders: Contenders) -> Raw:
    """By policy: the longest that a caller waited, and for which template."""
    snapshot, figures = cluster_of(contenders), {}
    bodies = dict(reviews())
    for name, policy in policies(contenders).items():
        with contenders.daemonguard(policy, f"--snapshot={snapshot}") as server:
            seconds = {it: _seconds(Client(server.target), body) for it, body in bodies.items()}
        worst = max(seconds, key=seconds.__getitem__)
        figures[name] = {"template": worst, "seconds": seconds[worst]}
    return figures


def _seconds(client: Client, body: bytes) -> float:
    started = time.perf_counter()
    with suppress(RuntimeError):  # a refusal is an answer too
        client.post(body)
    return time.perf_counter() - started


def cluster_of(contenders: Contenders) -> Path:
    none = [
        {"apiVersion": k.api_version, "kind": f"{k.name}List", "items": []} for k in kinds.WATCHED
    ]
    others = islice(daemonsets.admitted(), 100)
    return contenders.dump(chain(fleets.nodes(5000, whole=False), others, none))


def policies(contenders: Contenders) -> dict[str, Path]:
    rules, size = [], 0
    for number, rule in zip(count(), cycle(_RULES)):
        size += len(json.dumps(named := {"name": f"r{number}", **rule})) + 2
        if size > _CONFIG_MAP_BYTES - 100:
            break
        rules.append(named)
    found = {"the strict policy": STRICT}
    for some in (rules[: 10 * len(_RULES)], rules):
        found[f"{len(some):,} rules, of every check"] = path = contenders.scratch() / "policy.json"
        path.write_text(json.dumps({"version": 1, "rules": some}))
    return found


def reviews() -> Iterator[tuple[str, bytes]]:
    """Updates, so that two versions are judged. Each is just inside one of the limits."""
    for limit in (PLAIN_VALUES // 2 - 2, MAX_JUDGED_VALUES):
        for name, shape in _SHAPES.items():
            most = _most(shape, limit)
            new, old = (_daemon_set(shape(range(first, first + most))) for first in (1, 0))
            yield f"{most:,} {name}", json.dumps(admission_review(new, old)).encode()
    for name, arguments in (
        ("escaped characters", ["<" * (_REQUEST_BYTES - 10_000)]),
        ("short arguments", ["a"] * (_REQUEST_BYTES // 4 - 10_000)),
    ):
        wordy = _daemon_set({"containers": [_container(args=arguments)]})
        # As Go writes it.
        text = json.dumps(admission_review(wordy, wordy | {"spec": _daemon_set({})["spec"]}))
        yield f"3 MiB of {name}", text.replace("<", "\\u003c").encode()


def _most(shape: Callable[[range], Raw], limit: int) -> int:
    fits, too_many = 1, limit
    while too_many - fits > 1 + fits // 50:
        middle = (fits + too_many) // 2
        daemon_set = _daemon_set(shape(range(middle)))
        if holds_more_than(limit, judged_part(daemon_set)):
            too_many = middle
        else:
            fits = middle
    return fits


_PLAIN = next(daemonsets.denied(1))


def _daemon_set(fields: Raw) -> Raw:
    daemon_set = copy.deepcopy(_PLAIN)
    daemon_set["spec"]["template"]["spec"] |= fields
    return daemon_set
