"""The shipped chart and default policy, with real helm and kubectl. Only mistakes are denied."""

import re
import shlex

import pytest
import yaml

from tests.support.command_line import daemonguard
from tests.support.control_plane import CONTROLLERS
from tests.support.differential import node_of
from tests.support.installation import CHART, Replica, helm, is_answered
from tests.support.recipes import DOCS, Reader
from tests.support.serving import GPU_TAINT, GPU_TOLERATION, LINUX, daemon_set, node

FLEET = [
    node("ssd-a", LINUX | {"disk": "ssd", "zone": "a"}),
    node("ssd-b", LINUX | {"disk": "ssd", "zone": "b"}),
    node("hdd-a", LINUX | {"disk": "hdd", "zone": "a"}),
    node("gpu-1", LINUX, [GPU_TAINT]),
]
PLAIN = ["hdd-a", "ssd-a", "ssd-b"]
EXPORTER = daemon_set("node-exporter", nodeSelector=LINUX)
EXPORTER["metadata"]["namespace"] = "monitoring"
# Helm applies it after the DaemonSet, and the API server refuses it.
BROKEN = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: broken}\nspec: {replicas: -1}\n"


@pytest.fixture(scope="module")
def control_plane_options():
    return {"controller_manager": True, "controllers": (*CONTROLLERS, "statefulset")}


@pytest.fixture(scope="module")
def replica(control_plane, tmp_path_factory):
    plane = control_plane
    plane.kubectl("create", "namespace", "monitoring")
    for each in FLEET:
        plane.api.create(each)
    plane.kubectl("apply", "-f", "-", input=EXPORTER)  # an offender from before the webhook
    install = ["install", "daemonguard", CHART, "-n", "daemonguard", "--create-namespace"]
    helm(*install, f"--kubeconfig={plane.kubeconfig}", values={"failurePolicy": "Fail"})
    with Replica(plane, tmp_path_factory.mktemp("replica")) as running:
        running.wait_until(lambda: is_answered(plane), "the API server's call")
        yield running


@pytest.fixture
def plane(control_plane, replica):
    return control_plane


def pods_reach(plane, name, nodes, namespace="default"):
    """With no kubelet a pod never gets ready, so a rollout replaces them all at once."""

    def placed():
        pods = plane.api.items(f"/api/v1/namespaces/{namespace}/pods", labelSelector=f"app={name}")
        return sorted(map(node_of, pods)) == sorted(nodes)

    plane.wait_until(placed, f"pods of {name} on {nodes}")


def apply(plane, manifest, *flags):
    return plane.kubectl("apply", "-f", "-", *flags, input=manifest, check=False)


def test_only_the_typo_is_denied(plane, replica, tmp_path):
    chart, seen = tmp_path / "shipper", len(replica.decisions())
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: shipper\nversion: 1.0.0\n")

    def run_helm(*arguments, check=True):
        return helm(*arguments, f"--kubeconfig={plane.kubeconfig}", check=check)

    def release(*flags, leaves=None, also="", check=True, **pod):
        manifest = daemon_set("shipper", **pod)
        if leaves:
            manifest["metadata"]["annotations"] = {"daemonguard/leaves": leaves}
        (chart / "templates/all.yaml").write_text(f"{yaml.safe_dump(manifest)}---\n{also}")
        return run_helm("upgrade", "--install", "shipper", chart, *flags, check=check)

    def reasons():
        return [each["because"] for each in replica.decisions()[-1]["findings"]]

    release()
    pods_reach(plane, "shipper", PLAIN)

    # A release that widens, a restart, and the way back.
    release(tolerations=[GPU_TOLERATION])
    pods_reach(plane, "shipper", [*PLAIN, "gpu-1"])
    plane.kubectl("rollout", "restart", "daemonset/shipper")
    run_helm("rollback", "shipper", "1")
    pods_reach(plane, "shipper", PLAIN)
    assert "rollback" in reasons()

    # An upgrade that fails after the DaemonSet has widened, and Helm's own rollback.
    flags = "--rollback-on-failure", "--timeout=2s"
    failed = release(*flags, tolerations=[GPU_TOLERATION], also=BROKEN, check=False)
    assert failed.returncode
    assert "denied the request" not in failed.stderr
    pods_reach(plane, "shipper", PLAIN)
    assert "rollback" in reasons()

    # A forced replace of an old offender.
    pods_reach(plane, "node-exporter", PLAIN, "monitoring")
    plane.kubectl("replace", "--force", "-f", "-", input=EXPORTER)
    assert "existing" in reasons()
    pods_reach(plane, "node-exporter", PLAIN, "monitoring")

    # A toleration is dropped while the autoscaler takes a node away.
    leaving = "ToBeDeletedByClusterAutoscaler"
    release(tolerations=[{"key": leaving, "operator": "Exists"}])
    plane.api.create(node("spare", LINUX, [{"key": leaving, "value": "1", "effect": "NoSchedule"}]))
    pods_reach(plane, "shipper", [*PLAIN, "spare"])
    replica.wait_until(lambda: replica.metric("daemonguard_nodes") == 5)
    release(priorityClassName="system-node-critical")
    assert reasons() == []
    plane.api.delete(node("spare"))

    # Two narrowings in a row, each declared in the chart.
    release(nodeSelector={"disk": "ssd"}, leaves="disk!=ssd")
    pods_reach(plane, "shipper", ["ssd-a", "ssd-b"])
    release(nodeSelector={"disk": "ssd", "zone": "a"}, leaves="disk!=ssd;zone!=a")
    pods_reach(plane, "shipper", ["ssd-a"])
    assert not [each for each in replica.decisions()[seen:] if each["verdict"] == "deny"]

    typo = release(
        nodeSelector={"disk": "sdd", "zone": "a"}, leaves="disk!=ssd;zone!=a", check=False
    )
    assert typo.returncode
    assert "did you mean ssd?" in typo.stderr
    pods_reach(plane, "shipper", ["ssd-a"])


def test_kubectl_undoes_a_widening_also_after_a_restart_and_check_agrees(plane, replica, tmp_path):
    narrow, wide = daemon_set("undone"), daemon_set("undone", tolerations=[GPU_TOLERATION])
    (tmp_path / "narrow.yaml").write_text(yaml.safe_dump(narrow))
    check = [
        "check",
        tmp_path / "narrow.yaml",
        f"--policy={replica.policy}",
        f"--kubeconfig={plane.kubeconfig}",
    ]
    apply(plane, narrow)
    pods_reach(plane, "undone", PLAIN)
    for restarts in (False, True):
        apply(plane, wide)
        plane.kubectl(
            "patch",
            "daemonset/undone",
            "--type=merge",
            "-p",
            yaml.safe_dump({"spec": wide["spec"]}),
        )
        pods_reach(plane, "undone", [*PLAIN, "gpu-1"])
        flags = []
        if restarts:
            plane.kubectl("rollout", "restart", "daemonset/undone")
            flags = ["--to-revision=3"]
        assert "allowed, as it is a rollback" in daemonguard(*check).stdout
        undone = plane.kubectl("rollout", "undo", "daemonset/undone", *flags)
        assert "allowed, as it is a rollback" in undone.stderr
        pods_reach(plane, "undone", PLAIN)


def test_a_revision_forged_with_a_stateful_set_is_no_history(plane):
    def labelled(**pod):
        manifest = daemon_set("forged", **pod)
        manifest["spec"]["template"]["metadata"]["labels"]["controller-revision-hash"] = "abc"
        return manifest

    def owners():
        path = "/apis/apps/v1/namespaces/default/controllerrevisions"
        found = plane.api.items(path, labelSelector="app=forged")
        return [
            owner["kind"] for it in found for owner in it["metadata"].get("ownerReferences", ())
        ]

    narrow = labelled(nodeSelector={"disk": "ssd"})
    plane.api.create(narrow | {"kind": "StatefulSet", "spec": narrow["spec"] | {"replicas": 0}})
    plane.wait_until(lambda: owners() == ["StatefulSet"])
    plane.kubectl("delete", "statefulset/forged", "--cascade=orphan")
    apply(plane, labelled())
    plane.wait_until(lambda: owners() == ["DaemonSet"] * 2, "the forgery to be adopted")
    pods_reach(plane, "forged", PLAIN)
    assert "deletes its pods from 1 of 3 nodes" in apply(plane, narrow).stderr


def test_the_printed_command_lets_one_narrowing_through_and_not_the_next(plane):
    apply(plane, daemon_set("narrowed"))
    ssd = daemon_set("narrowed", nodeSelector={"disk": "ssd"})
    plane.kubectl(
        *shlex.split(re.search("or first run: kubectl (.*)", apply(plane, ssd).stderr)[1])
    )
    assert apply(plane, ssd).returncode == 0
    pods_reach(plane, "narrowed", ["ssd-a", "ssd-b"])
    again = apply(plane, daemon_set("narrowed", nodeSelector={"disk": "ssd", "zone": "a"}))
    assert again.returncode == 1
    assert "disk!=ssd;zone!=a" in again.stderr


@pytest.mark.parametrize("strategy", ["OnDelete", "RollingUpdate"])
def test_a_typo_does_not_delete_pods_that_outlived_a_taint(plane, replica, strategy):
    name = f"db-{strategy.lower()}"

    def selecting(pool):
        manifest = daemon_set(name, nodeSelector={"pool": pool})
        manifest["spec"]["updateStrategy"] = {"type": strategy}
        return manifest

    plane.api.create(node(name, LINUX | {"pool": "storage"}))
    apply(plane, selecting("storage"))
    plane.wait_until(lambda: plane.api.get(selecting(""))["status"]["currentNumberScheduled"])
    plane.kubectl("taint", "node", name, "dedicated=db:NoSchedule")
    replica.wait_until(lambda: "tainted after the pods" in apply(plane, selecting("storge")).stderr)
    pods_reach(plane, name, [name])

    confirmed = selecting("storge")
    confirmed["metadata"]["annotations"] = {"daemonguard/leaves": "pool=storage"}
    assert apply(plane, confirmed).returncode == 0
    pods_reach(plane, name, [])
    plane.api.delete(node(name))
    replica.wait_until(lambda: replica.metric("daemonguard_nodes") == len(FLEET))


@pytest.mark.parametrize("page", ["restore.md", "denied.md", "narrow-on-purpose.md"])
def test_the_recipe_does_what_it_shows(plane, replica, tmp_path, page):
    replica.wait_until(lambda: replica.metric("daemonguard_nodes") == len(FLEET))
    Reader(tmp_path, plane).follow(DOCS / "recipes" / page)
