"""Seeded nodes and pods, shaped and sized like those of a large managed cluster."""

import hashlib
import random
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from webhook.kube import kinds

Raw = dict[str, Any]

CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


class Pool(NamedTuple):
    name: str
    weight: int
    cpu: int
    taint: str = ""
    labels: tuple[tuple[str, str], ...] = ()


MASTERS = Pool("control-plane", 0, 8, f"{CONTROL_PLANE}=:NoSchedule", ((CONTROL_PLANE, ""),))
POOLS = (
    Pool("general", 40, 16),
    Pool("compute", 15, 64),
    Pool("storage", 8, 32, "", (("disk", "ssd"),)),
    Pool("spot", 12, 16, "cloud.google.com/gke-spot=true:NoSchedule"),
    Pool("gpu", 7, 96, "nvidia.com/gpu=present:NoSchedule", (("nvidia.com/gpu.present", "true"),)),
    Pool("arm", 7, 8, "kubernetes.io/arch=arm64:NoSchedule", (("kubernetes.io/arch", "arm64"),)),
    Pool("payments", 4, 16, "dedicated=payments:NoSchedule"),
    Pool("system", 2, 4, "CriticalAddonsOnly=true:NoExecute"),
    Pool("windows", 5, 8, "os=windows:NoSchedule", (("kubernetes.io/os", "windows"),)),
)


def empty_lists() -> list[Raw]:
    """They say that there are no such objects, so that no part of a rule is left out."""
    return [
        {"apiVersion": k.api_version, "kind": f"{k.name}List", "items": []} for k in kinds.WATCHED
    ]


def taint_of(pool: Pool) -> Raw:
    pair, effect = pool.taint.split(":")
    key, value = pair.split("=")
    return {"key": key, **({"value": value} if value else {}), "effect": effect}


def nodes(count: int, *, whole: bool, seed: int = 0) -> Iterator[Raw]:
    """A whole node is about 8 KB of JSON. The others have only what placement depends on."""
    chance = random.Random(count + seed)
    drawn = chance.choices(POOLS, [pool.weight for pool in POOLS], k=count)
    # Every pool has a node, however small the fleet.
    for number, pool in enumerate([MASTERS] * 3 + [*POOLS, *drawn][: count - 3]):
        node = _node(f"{pool.name}-{_digest(number)[:8]}", pool, chance)
        yield _with_bulk(node, number) if whole else node


def _node(name: str, pool: Pool, chance: random.Random) -> Raw:
    zone, size = f"region-1{chance.choice('abc')}", f"standard-{pool.cpu}"
    labels = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "node.kubernetes.io/instance-type": size,
        "topology.kubernetes.io/region": "region-1",
        "topology.kubernetes.io/zone": zone,
        "topology.csi.example.com/zone": zone,
        "example.com/pool": pool.name,
        "example.com/image": f"image-{chance.randrange(6)}",
        "example.com/rack": f"rack-{chance.randrange(200)}",
        "example.com/cores": str(pool.cpu),
        "example.com/runtime": "containerd",
        **dict(pool.labels),
    }
    labels |= {
        f"beta.kubernetes.io/{key}": labels[f"kubernetes.io/{key}"] for key in ("os", "arch")
    }
    taints = [taint_of(pool)] if pool.taint else []
    if chance.random() < 0.01:
        taints.append({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
    allocatable = {
        "cpu": f"{pool.cpu * 1000 - 110}m",
        "memory": f"{pool.cpu * 3_900_000 - 4 * chance.randrange(40)}Ki",
        "ephemeral-storage": "47060071478",
        "hugepages-2Mi": "0",
        "pods": "110",
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": taints},
        "status": {"allocatable": allocatable},
    }


def _with_bulk(node: Raw, number: int) -> Raw:
    times = dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), "2026-01-01T00:00:00Z")
    states = {"MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False"}
    node["metadata"]["annotations"] = {"example.com/instance": _digest(number)}
    node["spec"]["providerID"] = f"example://region-1/{_digest(number)[:20]}"
    node["status"] |= {
        "capacity": node["status"]["allocatable"],
        "conditions": [
            {
                "type": kind,
                "status": state,
                "reason": f"Kubelet{kind}",
                "message": "as usual",
                **times,
            }
            for kind, state in (states | {"Ready": "True"}).items()
        ],
        "nodeInfo": {"machineID": _digest(number)[:32], "kubeletVersion": "v1.34.0"},
        "images": [
            {
                "names": [
                    f"registry.example/app-{n}@sha256:{_digest(n)}",
                    f"registry.example/app-{n}:1",
                ],
                "sizeBytes": 10**7 * n,
            }
            for n in range(1 + number % 50, 38 + number % 50)
        ],
    }
    return node


def pods(fleet: list[Raw], each: int) -> Iterator[Raw]:
    chance = random.Random(each)
    for node in fleet:
        for _ in range(each):
            app = chance.randrange(3000)
            requests = {"cpu": f"{50 * (1 + app % 10)}m", "memory": f"{64 * (1 + app % 16)}Mi"}
            yield {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {
                    "name": f"app-{app}-{chance.getrandbits(48):x}",
                    "namespace": f"team-{app % 100}",
                    "labels": {"app": f"app-{app}", "pod-template-hash": _digest(app)[:10]},
                },
                "spec": {
                    "nodeName": node["metadata"]["name"],
                    "priority": 1000 * (app % 3),
                    "containers": [{"name": "app", "resources": {"requests": requests}}],
                },
                "status": {"phase": "Running"},
            }


def daemon_pods(fleet: list[Raw], daemon_set: Raw) -> Iterator[Raw]:
    """One on each node. Every thousandth keeps crashing."""
    name, namespace = (daemon_set["metadata"][key] for key in ("name", "namespace"))
    crashing = {
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 1, "reason": "Error"}},
    }
    for number, node in enumerate(fleet):
        is_ready = bool(number % 1000)
        container = {"state": {"running": {}}} if is_ready else crashing
        yield {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": f"{name}-{number}",
                "namespace": namespace,
                "creationTimestamp": "2026-01-01T00:00:00Z",
                "ownerReferences": [{"kind": "DaemonSet", "name": name}],
            },
            "spec": daemon_set["spec"]["template"]["spec"] | {"nodeName": node["metadata"]["name"]},
            "status": {
                "phase": "Running",
                "conditions": [{"type": "Ready", "status": str(is_ready)}],
                "containerStatuses": [{"name": "agent", "ready": is_ready, **container}],
            },
        }


def _digest(number: int) -> str:
    return hashlib.sha256(str(number).encode()).hexdigest()


def node_pool(number: int) -> Raw:
    """It leaves the architecture open, and has the taints of one of the fleet's nodes."""
    node = next(islice(nodes(100, whole=False), number % 100, None))
    spec = {
        "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
        "requirements": [
            {"key": "karpenter.k8s.aws/instance-generation", "operator": "Gt", "values": ["4"]}
        ],
        "taints": node["spec"]["taints"],
    }
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": f"pool-{number}"},
        "spec": {"template": {"spec": spec}},
    }
