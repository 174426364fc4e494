"""Against a real API server that holds 5,000 nodes of 8 KB, and 100 DaemonSets."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice

from benchmarks import daemonsets, fleets
from benchmarks.churn import under_churn
from benchmarks.contenders import THREE_RULES, Contenders
from benchmarks.fleets import Raw
from benchmarks.timing import Client, denied_bodies, medians_in_turns
from tests.support import programs
from tests.support.control_plane import ControlPlane

# Judged once for each node. It can say that one is missed, but not how many.
_EVERY_LINUX_NODE = """
params.metadata.labels['kubernetes.io/os'] != 'linux' || !has(params.spec.taints) ||
params.spec.taints.all(taint, taint.key.startsWith('node.kubernetes.io/') ||
  object.spec.template.spec.?tolerations.orValue([]).exists(t,
    t.?key.orValue(taint.key) == taint.key && t.?effect.orValue(taint.effect) == taint.effect &&
    (t.?operator.orValue('') == 'Exists' || t.?value.orValue('') == taint.?value.orValue(''))))
"""


def live(contenders: Contenders) -> Raw:
    with _large_cluster() as (plane, _):
        return {
            "start": _start(contenders, plane),
            "memory": _memory(contenders, plane),
            "apply": _apply(contenders, plane),
        }


def churn(contenders: Contenders, seconds: float) -> Raw:
    with _large_cluster() as (plane, names):
        return under_churn(contenders, plane, names, seconds)


@contextmanager
def _large_cluster() -> Iterator[tuple[ControlPlane, list[str]]]:
    nodes = list(fleets.nodes(5000, whole=True))
    with ControlPlane() as plane:
        plane.api.create(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "monitoring"}}
        )
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(plane.api.create, [*nodes, *islice(daemonsets.admitted(), 100)]))
        yield plane, [node["metadata"]["name"] for node in nodes]


def _start(contenders: Contenders, plane: ControlPlane) -> dict[str, float]:
    def until_ready() -> None:
        contenders.server(THREE_RULES, f"--kubeconfig={plane.kubeconfig}").start().kill()

    def run(*command: object) -> None:
        subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True, timeout=120)

    kubectl = (programs.find("kubectl"), f"--kubeconfig={plane.kubeconfig}")
    imports = "import webhook.server.assembly, webhook.server.http.runner"
    return medians_in_turns(
        {
            "kubectl get --raw": lambda: run(*kubectl, "get", "--raw", "/api/v1/nodes"),
            "imports": lambda: run(sys.executable, "-c", imports),
            "launch to ready": until_ready,
        },
        rounds=5,
    )


def _memory(contenders: Contenders, plane: ControlPlane) -> Raw:
    stored = plane.api.items("/api/v1/nodes")
    servers = {
        "daemonguard": contenders.daemonguard(THREE_RULES, f"--kubeconfig={plane.kubeconfig}"),
        "opa": contenders.opa(stored),
        "opa, default store": contenders.opa(stored, tuned=False),
        "opa, trimmed nodes": contenders.opa(fleets.nodes(5000, whole=False)),
    }
    figures = {}
    for name, server in servers.items():
        with server as running:
            client = Client(running.target)
            for body in islice(denied_bodies(), 30):
                client.post(body)
            figures[name] = running.megabytes()
    return figures


def _apply(contenders: Contenders, plane: ControlPlane) -> dict[str, float]:
    """Of DaemonSets that pass, so that each apply goes all the way to etcd."""
    good, bad = daemonsets.admitted(1), next(daemonsets.denied())

    def median() -> float:
        times = []
        for daemon_set in islice(good, 21):
            started = time.perf_counter()
            plane.kubectl("apply", "-f", "-", input=daemon_set)
            times.append((time.perf_counter() - started) * 1000)
            plane.api.delete(daemon_set)
        return statistics.median(times[1:])

    def denies() -> bool:
        path = "/apis/apps/v1/namespaces/monitoring/daemonsets"
        return bool(plane.api.request("POST", path, bad, dryRun="All").status in (403, 422))

    figures = {"no webhook": median()}
    with contenders.server(THREE_RULES, f"--kubeconfig={plane.kubeconfig}") as server:
        server.register(plane)
        plane.wait_until(denies, "daemonguard to deny")
        figures["daemonguard"] = median()
        server.unregister(plane)
    for each in (policy := _admission_policy()):
        plane.api.create(each)
    plane.wait_until(denies, "the admission policy to deny", interval=0.5)
    time.sleep(5)  # it also denies while its copy of the nodes is still filling
    figures["ValidatingAdmissionPolicy"] = median()
    for each in reversed(policy):
        plane.api.delete(each)
    return figures


def _admission_policy() -> list[Raw]:
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "every-node"}}
    rule = {
        "apiGroups": ["apps"],
        "apiVersions": ["v1"],
        "operations": ["CREATE", "UPDATE"],
        "resources": ["daemonsets"],
    }
    policy = {
        "paramKind": {"apiVersion": "v1", "kind": "Node"},
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": _EVERY_LINUX_NODE.strip(), "message": "a node is missed"}],
    }
    binding = {
        "policyName": "every-node",
        "validationActions": ["Deny"],
        "paramRef": {"selector": {}, "parameterNotFoundAction": "Allow"},
    }
    return [
        head | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    ]
