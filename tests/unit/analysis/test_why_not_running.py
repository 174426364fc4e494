"""What is said of a pod that was placed and does not run."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.audited import SILENT, daemon_set, files, node, pod, policy
from tests.support.command_line import daemonguard

ARCH = "kubernetes.io/arch"
RUNNING = {"name": "runs", "check": "running", "for": ["default/agent"]}
SECRET = "hunter2"
LOOPING = "CrashLoopBackOff in container main, last exit code 137 (OOMKilled)"


def waiting(reason, name="main", last=None):
    status = {"name": name, "state": {"waiting": {"reason": reason, "message": SECRET}}}
    return status | ({"lastState": exited(*last)["state"]} if last else {})


def exited(code, reason, name="main"):
    ended = {"exitCode": code, "reason": reason, "message": SECRET}
    return {"name": name, "state": {"terminated": ended}}


def running(name="main", ready=False):
    return {"name": name, "ready": ready, "state": {"running": {}}}


CRASHING = waiting("CrashLoopBackOff", last=(137, "OOMKilled"))


def failing(on, *statuses, init=(), phase="Running", **status):
    own = pod(on, phase)
    own["status"] |= {"containerStatuses": statuses, "initContainerStatuses": init, **status}
    return own


def reasons(tmp_path, objects):
    result = daemonguard("explain", "agent", *files(tmp_path, objects), "-ojson")
    [entry] = json.loads(result.stdout)["daemonSets"]
    return {name: causes[0]["message"] for name, causes in entry["notReady"].items()}


def snapshot_of(tmp_path, objects):
    return json.loads(daemonguard("snapshot", *files(tmp_path, objects)).stdout)


@pytest.mark.parametrize(
    ("own", "reason"),
    [
        (failing("a", running("proxy", ready=True), CRASHING), LOOPING),
        (failing("a", running("proxy"), CRASHING), LOOPING),
        (
            failing("a", waiting("ImagePullBackOff"), phase="Pending"),
            "ImagePullBackOff in container main",
        ),
        (failing("a", exited(0, "Completed")), "container main exited with code 0 (Completed)"),
        (failing("a", running()), "container main is running but not ready"),
        (
            failing(
                "a",
                waiting("PodInitializing"),
                init=[exited(0, "Completed", "first"), exited(2, "Error", "second")],
                phase="Pending",
            ),
            "init container second exited with code 2 (Error)",
        ),
        (
            failing("a", waiting("PodInitializing"), init=[running("wait")], phase="Pending"),
            "init container wait is running but not ready",
        ),
        (
            failing("a", phase="Failed", reason="Evicted", message=SECRET),
            "the pod has ended: Evicted",
        ),
        (failing("a", waiting(f"rpc error: {SECRET}")), "waiting in container main"),
        (
            failing("a", {"name": 1, "state": []}, {"state": {"terminated": 1}}),
            "the pod is not Ready",
        ),
    ],
)
def test_the_kubelets_reason_outlasts_a_snapshot_and_its_message_does_not(tmp_path, own, reason):
    objects = [node("a"), daemon_set(), own]
    snapshot = snapshot_of(tmp_path, objects)
    assert reasons(tmp_path, objects) == reasons(tmp_path, [snapshot]) == {"a": reason}
    assert SECRET not in json.dumps(snapshot)


@pytest.mark.parametrize("rule", [RUNNING, SILENT])
@pytest.mark.parametrize("form", ["text", "json", "markdown", "html"])
def test_an_audit_gives_the_reason_in_every_form(tmp_path, rule, form):
    objects = [node("a"), daemon_set(), failing("a", CRASHING)]
    output = daemonguard("audit", *files(tmp_path, objects, policy(rule)), "-o", form).stdout
    assert LOOPING in output
    assert SECRET not in output


def test_an_older_snapshot_says_that_it_lacks_the_reasons(tmp_path):
    snapshot = snapshot_of(tmp_path, [node("a"), daemon_set(), pod("a")])
    commands = ["explain", "agent"], ["audit"]

    def outputs():
        options = files(tmp_path, [snapshot], policy(SILENT))
        return [daemonguard(*command, *options).stdout for command in commands]

    assert not any("kubelet's reasons" in output for output in outputs())
    snapshot["daemonguard"]["laterFields"]["Pod"].remove("trouble")
    assert all("lacks the kubelet's reasons" in output for output in outputs())


def test_an_unreachable_nodes_last_word_is_not_repeated(tmp_path):
    down = node("a", "node.kubernetes.io/unreachable:NoExecute")
    objects = [down, daemon_set(), failing("a", running())]
    assert reasons(tmp_path, objects) == {"a": "the pod is not Ready"}


class TestWhatTheFailingNodesShare:
    def said(self, tmp_path, nodes, down="abc", pods=None):
        """Of the node `a`, after its reason. It goes through a snapshot, which must keep it all."""
        names = [own["metadata"]["name"] for own in nodes]
        pods = pods or [
            failing(on, CRASHING) if on in down else pod(on, ready=True) for on in names
        ]
        snapshot = snapshot_of(tmp_path, [*nodes, daemon_set(), *pods])
        return reasons(tmp_path, [snapshot])["a"].removeprefix(LOOPING)

    def fleet(self, odd="abc", **labels):
        return [node(name, **(labels if name in odd else {})) for name in "abcde"]

    def test_a_well_known_label_comes_first(self, tmp_path):
        assert self.said(tmp_path, self.fleet(**{"a": "1", ARCH: "arm64"})) == (
            f"; on all 3 of its nodes with {ARCH}=arm64, and on none of the other 2"
        )

    @pytest.mark.parametrize(
        ("odd", "down"), [("abcd", "abc"), ("ab", "abc"), ("a", "a"), ("abcde", "abcde")]
    )
    def test_it_must_separate_them_exactly_and_two_must_share_it(self, tmp_path, odd, down):
        assert self.said(tmp_path, self.fleet(odd, pool="x"), down) == ""

    def test_it_may_be_a_label_that_they_lack(self, tmp_path):
        assert "without the label gpu," in self.said(tmp_path, self.fleet("de", gpu="true"))

    @pytest.mark.parametrize(
        ("field", "words"),
        [
            ("kernelVersion", "kernel"),
            ("osImage", "OS image"),
            ("containerRuntimeVersion", "runtime"),
        ],
    )
    def test_it_may_be_the_nodes_software(self, tmp_path, field, words):
        nodes = self.fleet()
        for own, version in zip(nodes, "22211", strict=True):
            own["status"]["nodeInfo"] = {field: version}
        assert f"with the {words} 2," in self.said(tmp_path, nodes)

    def test_it_may_be_the_pods_revision(self, tmp_path):
        pods = [failing(on, CRASHING) for on in "ab"] + [pod(on, ready=True) for on in "cde"]
        for own, revision in zip(pods, "nnooo", strict=True):
            own["metadata"]["labels"] = {"controller-revision-hash": revision}
        assert "on both of its nodes with the pod revision n," in self.said(
            tmp_path, self.fleet(), pods=pods
        )

    def test_a_crash_loop_that_is_caught_in_several_states_is_one_fault(self, tmp_path):
        pods = [failing("a", CRASHING), failing("b", CRASHING), failing("c", exited(1, "Error"))]
        pods += [pod(on, ready=True) for on in "de"]
        said = self.said(tmp_path, self.fleet(pool="x"), pods=pods)
        assert said.startswith("; it fails on all 3 of its nodes with pool=x")


@pytest.mark.parametrize(
    ("labels", "spec", "is_noted"),
    [
        ({"cloud.google.com/autopilot-managed-node": "true"}, {"hostPID": True}, True),
        ({"cloud.google.com/compute-class": "autopilot"}, {"hostNetwork": True}, True),
        ({"cloud.google.com/compute-class": "autopilot"}, {}, False),
        ({"cloud.google.com/gke-nodepool": "standard"}, {"hostPID": True}, False),
    ],
)
def test_host_access_on_gke_autopilot_is_noted(tmp_path, labels, spec, is_noted):
    options = files(tmp_path, [node("a", **labels), daemon_set(**spec)])
    assert ("WorkloadAllowlist" in daemonguard("explain", "agent", *options).stdout) == is_noted


class TestAStuckRollout:
    """tests/e2e/test_rollouts_behind_broken_pods.py has the cases of the real controller."""

    def holders(self, tmp_path, b, *pods, minutes=11, **rolling):
        agent = daemon_set(status=(3, 3, 2, 0), tolerations=[{"operator": "Exists"}])
        agent["status"]["updatedNumberScheduled"] = 1
        agent["spec"]["updateStrategy"] = {"rollingUpdate": rolling}
        created = datetime.now(UTC) - timedelta(minutes=minutes)
        for own in pods:
            own["metadata"] |= {"creationTimestamp": created.isoformat(), "name": str(id(own))}
        healthy = [node("a"), node("c"), pod("a", ready=True), pod("c", ready=True)]
        options = files(tmp_path, [*healthy, b, agent, *pods], policy(SILENT))
        [entry] = json.loads(daemonguard("audit", *options, "-ojson").stdout)["daemonSets"]
        return [note["nodes"] for note in entry["observations"] if note["code"] == "rollout-stuck"]

    def test_a_new_pod_has_ten_minutes(self, tmp_path):
        assert self.holders(tmp_path, node("b"), failing("b", CRASHING)) == [["b"]]
        assert self.holders(tmp_path, node("b"), failing("b", CRASHING), minutes=9) == []

    def test_an_old_pod_that_is_being_deleted_holds_it_only_on_an_unreachable_node(self, tmp_path):
        going = pod("b")
        going["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z"
        unreachable = node("b", "node.kubernetes.io/unreachable:NoExecute")
        assert self.holders(tmp_path, node("b"), going) == []
        assert self.holders(tmp_path, unreachable, going) == [["b"]]

    def test_under_max_surge_only_a_new_pod_beside_a_ready_one_holds_it(self, tmp_path):
        new, surge = failing("b", CRASHING), {"maxSurge": 1, "maxUnavailable": 0}
        assert self.holders(tmp_path, node("b"), new, **surge) == []
        assert self.holders(tmp_path, node("b"), new, pod("b", ready=True), **surge) == [["b"]]
