"""A log agent's whole life, with real helm and two replicas. Only the unsafe steps are denied.

The tests are the chapters of one story, and run in order.
"""

import json
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from threading import Event, Thread

import pytest

from tests.e2e.test_node_pools import CRD
from tests.support.api_client import object_path
from tests.support.command_line import daemonguard
from tests.support.differential import node_of
from tests.support.installation import (
    CHART,
    Replica,
    ServiceProxy,
    helm,
    is_answered,
    service_address,
)
from tests.support.judging import affinity, containers, exists, expression, manifest, node, write
from tests.support.kubelets import is_ready, is_terminating
from tests.support.pools import node_pool

FLEET = [
    node("web", {"pool": "web"}),
    node("arm-1", {"pool": "arm", "canary": "yes"}),
    node("arm-2", {"pool": "arm"}),
    node("gpu", {"pool": "gpu"}, "gpu:NoSchedule"),
]
ALL = ["arm-1", "arm-2", "gpu", "web"]
POLICY = {
    "version": 1,
    "nodeSets": {"gpu": "pool=gpu"},
    "rules": [
        {"name": "logs", "check": "coverage", "for": ["logging/*"], "deletion": "deny"},
        {"name": "drops", "check": "dropped-nodes"},
        {"name": "blocked", "check": "blocked-nodes"},
        {"name": "runs", "check": "running", "for": ["security/edr", "logging/fluent*"]},
    ],
}
AGENTS = {"logs": ["logging/fluentd", "logging/fluent-bit*"]}
TOLERANT = {"tolerations": [exists("gpu")]}
PORT = {"containers": containers(ports=[{"containerPort": 2020, "hostPort": 2020}])}
DELETED = "/api/v1/namespaces/daemonguard/configmaps/daemonguard-deleted"
DENIED = "denied the request"


def off(*pools):
    return {"affinity": affinity([expression("pool", "NotIn", *pools)])}


@pytest.fixture(scope="module")
def control_plane_options():
    return {"controller_manager": True, "scheduler": True}


@contextmanager
def kubelets(plane):
    """A pod that the scheduler has bound becomes Ready, and one that is deleted goes."""
    stopping, ready = Event(), {"conditions": [{"type": "Ready", "status": "True"}]}

    def run():
        while not stopping.wait(0.1):
            for pod in plane.api.items("/api/v1/pods"):
                if is_terminating(pod):
                    plane.api.request("DELETE", pod, {"gracePeriodSeconds": 0})
                elif "nodeName" in pod["spec"] and not is_ready(pod):
                    plane.api.request(
                        "PATCH",
                        f"{object_path(pod)}/status",
                        {"status": {"phase": "Running", **ready}},
                        content_type="application/merge-patch+json",
                    )

    thread = Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


class Platform:
    """The cluster, with daemonguard installed from its chart."""

    def __init__(self, plane, folder, stack):
        self.plane, self.folder = plane, folder
        self.kubeconfig = f"--kubeconfig={plane.kubeconfig}"
        self.upgrade()
        self.replicas = [
            stack.enter_context(Replica(plane, folder / name, behind_proxy=True)) for name in "ab"
        ]
        endpoints = [replica.address for replica in self.replicas]
        self.proxy = stack.enter_context(ServiceProxy(service_address(plane), endpoints))
        self.use(0)

    def use(self, number):
        """The API server keeps a connection open, so the story says which replica answers."""
        self.proxy.send_all_to(self.replicas[number].address)
        self.plane.wait_until(lambda: is_answered(self.plane), "the API server's call")

    def upgrade(self, **sections):
        file = write(self.folder / "policy.yaml", POLICY | sections)
        helm(
            *("upgrade", "--install", "daemonguard", CHART, self.kubeconfig),
            *("--namespace=daemonguard", "--create-namespace", f"--set-file=policy.text={file}"),
            values={"failurePolicy": "Fail", "timeoutSeconds": 10},
        )

    def set_policy(self, **sections):
        """Returns the policy's digest, once every replica's metric shows it."""
        self.upgrade(**sections)
        digest = self.audit()["policy"]["digest"]
        for replica in self.replicas:
            replica.sync_volumes()
            replica.wait_until(lambda r=replica: r.metric("daemonguard_policy_info", digest=digest))
        return digest

    def audit(self):
        return json.loads(daemonguard("audit", self.kubeconfig, "-ojson").stdout)

    def release(self, release, name=None, **pod):
        chart = self.folder / "chart"
        (chart / "templates").mkdir(parents=True, exist_ok=True)
        (chart / "Chart.yaml").write_text("apiVersion: v2\nname: agent\nversion: 1.0.0\n")
        write(chart / "templates/agent.yaml", manifest(f"logging/{name or release}", **pod))
        return self.helm("upgrade", "--install", "--create-namespace", release, chart)

    def helm(self, *arguments):
        """What it prints. It fails if, and only if, it was denied."""
        result = helm(*arguments, "--namespace=logging", self.kubeconfig, check=False)
        assert bool(result.returncode) == (DENIED in result.stderr), result.stderr
        return (result.stdout + result.stderr).replace('\\"', '"')

    def try_deleting(self, name):
        command = "delete", "daemonset", name, "--namespace=logging", "--dry-run=server"
        return self.plane.kubectl(*command, check=False).stderr

    def runs(self, **nodes_by_name):
        """Waits until these are all the log agents, each with a Ready pod on just those nodes."""
        wanted = {name.replace("_", "-"): nodes for name, nodes in nodes_by_name.items()}

        def settled():
            found, api = {}, self.plane.api
            for daemon_set in api.items("/apis/apps/v1/namespaces/logging/daemonsets"):
                name, status = daemon_set["metadata"]["name"], daemon_set["status"]
                pods = api.items("/api/v1/namespaces/logging/pods", labelSelector=f"app={name}")
                counts = status["numberReady"], status.get("updatedNumberScheduled")
                is_current = (
                    status.get("observedGeneration") == daemon_set["metadata"]["generation"]
                )
                found[name] = (
                    is_current and counts == (len(pods),) * 2 and sorted(map(node_of, pods))
                )
            return found == wanted

        self.plane.wait_until(settled, f"pods on {wanted}")


@pytest.fixture(scope="module")
def platform(control_plane, tmp_path_factory):
    for raw in FLEET:
        control_plane.api.create(raw)
    control_plane.kubectl("create", "-f-", input=CRD)
    with ExitStack() as stack:
        stack.enter_context(kubelets(control_plane))
        yield Platform(control_plane, tmp_path_factory.mktemp("platform"), stack)


def test_a_canary_is_pointed_to_agents_and_then_admitted(platform):
    assert DENIED not in platform.release("fluentd", **TOLERANT)
    platform.runs(fluentd=ALL)
    canary = {"nodeSelector": {"canary": "yes"}, **PORT}
    denial = platform.release("fluent-bit", **canary)
    assert DENIED in denial
    assert "agents" in denial

    digest = platform.set_policy(agents=AGENTS)
    assert digest in daemonguard("doctor", platform.kubeconfig).stdout
    assert DENIED not in platform.release("fluent-bit", **canary)
    platform.runs(fluentd=ALL, fluent_bit=["arm-1"])


def test_a_pool_is_handed_over_with_no_annotation_but_only_in_the_safe_order(platform):
    platform.use(1)
    assert DENIED in platform.release("fluentd", **TOLERANT, **off("arm"))
    assert DENIED not in platform.release("fluent-bit", nodeSelector={"pool": "arm"}, **PORT)
    platform.runs(fluentd=ALL, fluent_bit=["arm-1", "arm-2"])
    assert DENIED in platform.release("fluentd", **off("arm"))  # It would leave the GPUs too.
    assert DENIED not in platform.release("fluentd", **TOLERANT, **off("arm"))
    platform.runs(fluentd=["gpu", "web"], fluent_bit=["arm-1", "arm-2"])


def test_the_old_agent_may_go_once_the_new_one_is_everywhere(platform):
    platform.use(0)
    assert "leaving a pod on 2 of 4 nodes" in platform.try_deleting("fluentd")
    assert DENIED not in platform.release("fluent-bit", **TOLERANT, **PORT)
    platform.runs(fluentd=["gpu", "web"], fluent_bit=ALL)
    assert DENIED not in platform.helm("uninstall", "fluentd")
    platform.runs(fluent_bit=ALL)


def test_check_and_the_webhook_agree_on_a_rename_with_a_host_port(platform):
    old, new = (
        write(platform.folder / f"{name}.yaml", manifest(f"logging/{name}", **TOLERANT, **PORT))
        for name in ("fluent-bit", "fluent-bit-v2")
    )
    assert daemonguard("check", new, f"--old={old}", "--prune", platform.kubeconfig).exit_code == 0
    beside = daemonguard("check", new, platform.kubeconfig)
    assert (beside.exit_code, "held by logging/fluent-bit" in beside.stdout) == (1, True)

    told = platform.release("fluent-bit", "fluent-bit-v2", **TOLERANT, **PORT)
    assert DENIED not in told
    assert "held by logging/fluent-bit" in told
    platform.runs(fluent_bit_v2=ALL)


def test_a_release_that_covers_less_cannot_take_its_place(platform):
    platform.use(1)
    assert DENIED not in platform.release("fluent-bit-v3")
    platform.runs(fluent_bit_v2=ALL, fluent_bit_v3=["arm-1", "arm-2", "web"])
    assert DENIED in platform.try_deleting("fluent-bit-v2")
    assert DENIED not in platform.helm("uninstall", "fluent-bit-v3")
    platform.runs(fluent_bit_v2=ALL)

    # Within one release, Helm creates the new DaemonSet and then cannot delete the old one.
    assert "leaving a pod on 3 of 4 nodes" in platform.release("fluent-bit", "fluent-bit-v4")
    platform.runs(fluent_bit_v2=ALL, fluent_bit_v4=["arm-1", "arm-2", "web"])
    assert DENIED not in platform.helm("rollback", "fluent-bit")
    platform.runs(fluent_bit_v2=ALL)


def test_an_auditor_is_told_of_the_agent_that_is_not_installed(platform):
    findings = {
        entry["name"]: [finding["code"] for finding in entry["findings"]]
        for entry in platform.audit()["daemonSets"]
    }
    assert findings == {"edr": ["absent"], "fluent-bit-v2": []}


def test_a_tainted_pool_gets_a_warning_that_names_the_agent(platform):
    applied = platform.plane.kubectl(
        "create", "-f-", input=node_pool("batch", taints=["b:NoSchedule"])
    )
    assert "would be without 1 required DaemonSet: logging/fluent-bit-v2" in applied.stderr
    platform.plane.kubectl("delete", "nodepool", "batch")


def test_an_exemption_frees_the_gpus_until_a_time_and_no_other_node(platform):
    def exempt(hours):
        expires = f"{datetime.now(UTC) + timedelta(hours=hours):%Y-%m-%dT%H:%M:%SZ}"
        exemption = {"for": ["logging/*"], "nodes": "gpu", "expires": expires, "reason": "driver"}
        platform.set_policy(exemptions=[exemption])

    exempt(hours=-1)
    assert DENIED in platform.release("fluent-bit", "fluent-bit-v2", **PORT)
    exempt(hours=1)
    assert DENIED in platform.release("fluent-bit", "fluent-bit-v2", **PORT, **off("arm"))
    assert DENIED not in platform.release("fluent-bit", "fluent-bit-v2", **PORT)
    platform.runs(fluent_bit_v2=["arm-1", "arm-2", "web"])


def test_it_goes_with_its_namespace_and_is_restored_an_hour_later_by_new_replicas(platform):
    plane, served = platform.plane, ["arm-1", "arm-2", "web"]
    platform.set_policy()  # The exemption has ended, and so the GPUs are an old gap.
    assert DENIED in platform.try_deleting("fluent-bit-v2")
    plane.kubectl("delete", "namespace", "logging")
    waived = {"rule": "logs", "exemption": "", "by": "cleanup"}
    assert platform.replicas[1].metric("daemonguard_waived_denials_total", **waived)

    def remembered():
        value = json.loads(plane.api.get(DELETED).get("data", {}).get("logging", "{}"))
        return "fluent-bit-v2" in json.dumps(value) and value

    value = plane.wait_until(remembered, "the deletion in the ConfigMap")
    for replica in platform.replicas:
        replica.stop()
    for entry in value["deleted"]:
        entry["at"] = f"{datetime.now(UTC) - timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}"
    plane.api.patch(DELETED, {"data": {"logging": json.dumps(value)}})
    platform.upgrade()  # which must leave that memory alone
    for replica in platform.replicas:
        replica.start()

    plane.kubectl("create", "namespace", "logging")
    for number in (0, 1):
        platform.use(number)
        for pod, is_denied in ((PORT, False), (PORT | off("arm"), True)):
            again = manifest("logging/fluent-bit-v2", **pod)
            tried = plane.kubectl("create", "--dry-run=server", "-f-", input=again, check=False)
            assert (DENIED in tried.stderr) == is_denied
    assert DENIED not in platform.release("fluent-bit", "fluent-bit-v2", **PORT)
    platform.runs(fluent_bit_v2=served)


def test_the_denial_of_an_operators_daemon_set_names_its_owner(platform):
    owned = manifest("logging/operated")
    owner = {"apiVersion": "example.com/v1", "kind": "Collector", "name": "main", "uid": "1"}
    owned["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    denial = platform.plane.kubectl("create", "-f-", input=owned, check=False).stderr
    assert "managed by Collector main" in denial


def test_nothing_holds_up_our_own_uninstall(platform):
    helm("uninstall", "daemonguard", "--namespace=daemonguard", platform.kubeconfig)
    platform.plane.kubectl("delete", "namespace", "daemonguard", "logging")
