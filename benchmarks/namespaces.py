"""The server's memory with 2,000 namespaces, beside 5,000 live nodes and 100 DaemonSets."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

from benchmarks import daemonsets, fleets
from benchmarks.contenders import HERE, Contenders
from benchmarks.fleets import Raw
from benchmarks.timing import Client
from tests.support.api_client import object_path
from tests.support.control_plane import ControlPlane

NAMESPACES = 2000
_CHURN_SECONDS = 30
_DEFAULT_POLICY = HERE.parent / "policies/default.yaml"
_HARD = {"pods": "50", "requests.cpu": "20", "requests.memory": "64Gi", "limits.memory": "128Gi"}


def namespaces(contenders: Contenders) -> dict[str, float]:
    """Peak resident megabytes under the default policy: without the namespaces, and with them."""
    names = [f"team-{number}" for number in range(NAMESPACES)]
    with ControlPlane() as plane, ThreadPoolExecutor(8) as pool:
        plane.api.create(_object("Namespace", "monitoring"))
        agents = islice(daemonsets.admitted(), 100)
        list(pool.map(plane.api.create, [*fleets.nodes(5000, whole=True), *agents]))
        without = _peak(contenders, plane, [])
        list(pool.map(lambda name: list(map(plane.api.create, _tenant(name))), names))
        list(pool.map(lambda name: _use_quota(plane, name, 1), names))
        return {"without": without, "with": _peak(contenders, plane, names)}


def _peak(contenders: Contenders, plane: ControlPlane, names: list[str]) -> float:
    """While reviews arrive, the audit runs, and the use of the quotas keeps changing."""
    with contenders.daemonguard(_DEFAULT_POLICY, f"--kubeconfig={plane.kubeconfig}") as running:
        client, end = Client(running.target), time.monotonic() + _CHURN_SECONDS
        for turn, daemon_set in zip(count(2), daemonsets.admitted(1)):
            if names:
                _use_quota(plane, names[turn % len(names)], turn)
            client.review(daemon_set)
            time.sleep(0.02)
            if time.monotonic() > end:
                break
        if names:
            # A server that had not read the quotas would look thrifty.
            _use_quota(plane, names[-1], int(_HARD["pods"]))
            daemon_set["metadata"]["namespace"] = names[-1]
            plane.wait_until(lambda: "ResourceQuota" in str(client.review(daemon_set)))
        return running.megabytes("VmHWM")


def _tenant(name: str) -> Iterator[Raw]:
    labels = {"example.com/team": name, "pod-security.kubernetes.io/enforce": "baseline"}
    yield _object("Namespace", name, labels=labels)
    for account in ("default", "builder", "deployer", "app", "agent"):
        yield _object("ServiceAccount", account, namespace=name)
    yield _object("ResourceQuota", "compute", namespace=name) | {"spec": {"hard": _HARD}}


def _use_quota(plane: ControlPlane, namespace: str, pods: int) -> None:
    used = {"pods": str(pods), "requests.cpu": f"{pods * 100}m", "requests.memory": f"{pods}Gi"}
    status = {"hard": _HARD, "used": used | {"limits.memory": f"{pods}Gi"}}
    path = object_path(_object("ResourceQuota", "compute", namespace=namespace))
    plane.api.patch(f"{path}/status", {"status": status})


def _object(kind: str, name: str, **metadata: object) -> Raw:
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **metadata}}
