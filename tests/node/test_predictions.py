"""What daemonguard says of a pod, held against what a real kubelet does with it."""

import json
from contextlib import contextmanager

import pytest

from tests.node import images
from tests.node.cluster import NODE, PATIENCE
from tests.support.audited import policy
from tests.support.command_line import daemonguard
from tests.support.installation import daemon_set

pytestmark = pytest.mark.timeout(4 * PATIENCE, func_only=True)

THE_NODE = f"/api/v1/nodes/{NODE}"
PODS, EVENTS = (f"/api/v1/namespaces/default/{kind}" for kind in ("pods", "events"))
DAEMON_SETS = "/apis/apps/v1/namespaces/default/daemonsets"
# Each pressure's taint, and the guest's commands that start and end it.
PRESSURES = {
    "pid-pressure": ("echo 1000 >/proc/sys/kernel/pid_max", "echo 32768 >/proc/sys/kernel/pid_max"),
    "disk-pressure": (
        "fallocate -l $(($(df --output=avail / | tail -1) - 300000))K /filler",
        "rm /filler",
    ),
}


@pytest.fixture(autouse=True)
def _no_pods_left(cluster):
    yield
    cluster.api.delete(DAEMON_SETS)
    cluster.wait_until(lambda: not cluster.api.items(PODS), "the pods to end")


def agent(name, container=None, **pod):
    containers = [{"name": "agent", "image": images.PAUSE, **(container or {})}]
    return daemon_set(name, containers=containers, terminationGracePeriodSeconds=1, **pod)


def requesting(cpu):
    return {"resources": {"requests": {"cpu": cpu}}}


def predict_and_create(cluster, manifest):
    """The codes of what `explain` said beforehand would block the pod."""
    live = (f"--kubeconfig={cluster.kubeconfig}", "--pods")
    result = daemonguard("explain", "-", *live, "-ojson", stdin=json.dumps(manifest))
    [entry] = json.loads(result.stdout)["daemonSets"]
    assert entry["desired"] == [NODE]
    cluster.api.create(manifest)
    return [cause["code"] for cause in entry["blocked"].get(NODE, [])]


def pods_of(cluster, name):
    return cluster.api.items(PODS, labelSelector=f"app={name}")


def ready_pod(cluster, name):
    def ready():
        for pod in pods_of(cluster, name):
            if any(status["ready"] for status in pod["status"].get("containerStatuses", [])):
                return pod["metadata"]["name"]
        return None

    return cluster.wait_until(ready, f"a ready pod of {name}")


def events(cluster, name, reason):
    """Those of a DaemonSet's pods. They outlast a failed pod, which the controller deletes."""
    found = cluster.api.items(EVENTS, fieldSelector=f"reason={reason},involvedObject.kind=Pod")
    return [event for event in found if event["involvedObject"]["name"].rpartition("-")[0] == name]


def refusal(cluster, name, reason):
    """The kubelet's message, once it has refused a pod for this reason."""
    event = cluster.wait_until(lambda: events(cluster, name, reason), f"{reason} for {name}")[0]
    assert event["source"]["component"] == "kubelet"
    assert events(cluster, name, "Started") == []
    return event["message"]


@contextmanager
def tainted(cluster, taint):
    cluster.kubectl("taint", "node", NODE, taint)
    try:
        yield
    finally:
        cluster.kubectl("taint", "node", NODE, f"{taint}-")


def test_os_mismatch(cluster):
    labelled = agent("labelled")
    labelled["spec"]["template"]["metadata"]["labels"]["kubernetes.io/os"] = "windows"
    assert predict_and_create(cluster, labelled) == ["os-mismatch"]
    assert predict_and_create(cluster, agent("windows", os={"name": "windows"})) == ["os-mismatch"]
    assert predict_and_create(cluster, agent("linux", os={"name": "linux"})) == []
    refusal(cluster, "labelled", "PodOSSelectorNodeLabelDoesNotMatch")
    refusal(cluster, "windows", "PodOSNotSupported")
    ready_pod(cluster, "linux")


def test_time_limited_toleration(cluster):
    lasting = {"key": "dedicated", "operator": "Exists", "effect": "NoExecute"}
    limited = lasting | {"tolerationSeconds": 20}
    with tainted(cluster, "dedicated=db:NoExecute"):
        # Only the first toleration that matches counts.
        assert predict_and_create(cluster, agent("stays", tolerations=[lasting, limited])) == []
        staying = ready_pod(cluster, "stays")
        evicted = agent("evicted", tolerations=[limited, lasting])
        assert predict_and_create(cluster, evicted) == ["time-limited-toleration"]

        def pods_evicted():
            found = events(cluster, "evicted", "TaintManagerEviction")
            return {
                event["involvedObject"]["name"] for event in found if "Marking" in event["message"]
            }

        cluster.wait_until(lambda: len(pods_evicted()) >= 2, "a pod and its replacement to go")
        assert ready_pod(cluster, "stays") == staying


def test_node_name_skips_the_schedulers_rules(cluster):
    term = {"topologyKey": "no-such-label", "labelSelector": {"matchLabels": {"app": "absent"}}}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    assert predict_and_create(cluster, agent("scheduled", affinity=affinity)) == ["pod-affinity"]
    assert predict_and_create(cluster, agent("pinned", affinity=affinity, nodeName=NODE)) == []
    ready_pod(cluster, "pinned")
    cluster.wait_until(lambda: events(cluster, "scheduled", "FailedScheduling"), "the scheduler")


def test_node_name_leaves_room_and_ports_to_the_kubelet(cluster):
    most, port = requesting("700m"), {"ports": [{"containerPort": 80, "hostPort": 8080}]}
    assert predict_and_create(cluster, agent("holder", most | port)) == []
    holder = ready_pod(cluster, "holder")
    cluster.kubectl("create", "priorityclass", "high", "--value=1000")
    pinned = {"nodeName": NODE, "priorityClassName": "high"}  # the scheduler would preempt
    for name, container, code, reason in (
        ("huge", requesting("2"), "exceeds-allocatable", "OutOfcpu"),
        ("large", most, "no-room", "OutOfcpu"),
        ("listener", port, "host-port", "NodePorts"),
    ):
        manifest = agent(name, container, **pinned)
        assert predict_and_create(cluster, manifest) == [code]
        refusal(cluster, name, reason)
        cluster.api.delete(manifest)
    assert ready_pod(cluster, "holder") == holder

    critical = agent("critical", most, nodeName=NODE, priorityClassName="system-node-critical")
    assert predict_and_create(cluster, critical) == []
    ready_pod(cluster, "critical")
    cluster.wait_until(lambda: events(cluster, "holder", "Preempting"), "the kubelet's Event")


@pytest.mark.parametrize("flags", [[], ["--pods"]], ids=["by the status", "by the pods"])
def test_running_with_a_crashing_pod(cluster, tmp_path, flags):
    def audit(name):
        rule = {"name": "up", "check": "running", "for": [f"default/{name}"], "grace": "1s"}
        (tmp_path / "policy.yaml").write_text(policy(rule, whenUnchecked="deny"))
        live = (f"--kubeconfig={cluster.kubeconfig}", *flags)
        result = daemonguard("audit", f"--policy={tmp_path}/policy.yaml", *live)
        print(result.output)
        return result

    def is_backing_off():
        statuses = [pod["status"].get("containerStatuses") for pod in pods_of(cluster, "crashing")]
        return "CrashLoopBackOff" in str(statuses) and number_ready("crashing") == 0

    def number_ready(name):
        return cluster.api.get(f"{DAEMON_SETS}/{name}")["status"]["numberReady"]

    cluster.api.create(agent("healthy"))
    # Without a probe, it would be Ready for a moment at each start.
    crash = {"command": ["false"], "readinessProbe": {"tcpSocket": {"port": 80}}}
    cluster.api.create(agent("crashing", crash))
    cluster.wait_until(lambda: number_ready("healthy") == 1, "the healthy pod")
    cluster.wait_until(is_backing_off, "CrashLoopBackOff")
    assert audit("healthy").exit_code == 0
    failed = audit("crashing")
    assert failed.exit_code == 1
    assert "default/crashing runs on 0 of 1 node" in failed.output


# Last, since disk pressure costs the node the chart's images.
@pytest.mark.parametrize("pressure", PRESSURES)
def test_node_pressure(cluster, pressure):
    def is_pressed():
        return pressure in str(cluster.api.get(THE_NODE)["spec"].get("taints"))

    start, end = PRESSURES[pressure]
    name = f"under-{pressure}"
    # It keeps its image in use. A kubelet that is short of disk deletes all others.
    cluster.api.create(agent("earlier", priorityClassName="system-node-critical"))
    ready_pod(cluster, "earlier")
    cluster.shell(start)
    try:
        cluster.wait_until(is_pressed, pressure)
        assert predict_and_create(cluster, agent(name)) == ["node-pressure"]
        critical = agent("critical", priorityClassName="system-cluster-critical")
        assert predict_and_create(cluster, critical) == []
        assert "Pressure]" in refusal(cluster, name, "Evicted")
        ready_pod(cluster, "critical")
    finally:
        cluster.shell(end)
        cluster.wait_until(lambda: not is_pressed(), f"the end of {pressure}")
    ready_pod(cluster, name)
