import json

import pytest

from tests.support import ROOT
from tests.support.audited import daemon_set, files, node, pod
from tests.support.command_line import daemonguard
from tests.support.judging import manifest, write

FLEET = f"--snapshot={ROOT / 'examples/fleet.yaml'}"
EXAMPLES = ROOT / "examples/daemonsets"


def test_the_fleet_is_grouped_by_cause_and_each_node_counted_once():
    lines = daemonguard("explain", EXAMPLES / "node-exporter-gaps.yaml", FLEET).stdout.splitlines()
    assert lines[0] == "monitoring/node-exporter: 12 of 22 nodes get a pod"
    rows = [line.split(maxsplit=2) for line in lines if line.startswith(" ")]
    assert sum(int(count) for count, _, _ in rows) == 22
    gpu = "untolerated taint nvidia.com/gpu=present:NoSchedule, in pool gpu (gpu-1, gpu-2, gpu-3)"
    assert ["3", "skipped", gpu] in rows


def test_one_node_gets_every_cause():
    result = daemonguard("explain", EXAMPLES / "ssd-cache.yaml", FLEET, "--node=gpu-1")
    assert result.stdout.splitlines() == [
        "storage/ssd-cache gets no pod on gpu-1",
        "  nodeSelector disk=ssd does not match: the node has no such label",
        "  untolerated taint nvidia.com/gpu=present:NoSchedule",
        "to get a pod there, if it should have one:",
        "  label the node disk=ssd, or take that out of the nodeSelector",
        "  add the toleration {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}",
    ]


def test_json_parts_the_fleet_into_desired_and_skipped():
    result = daemonguard("explain", EXAMPLES / "log-collector-blanket.yaml", FLEET, "-ojson")
    (entry,) = json.loads(result.stdout)["daemonSets"]
    assert entry["desired"] == sorted(entry["desired"])
    assert (len(entry["desired"]), list(entry["skipped"])) == (20, ["win-1", "win-2"])
    assert [cause["code"] for cause in entry["skipped"]["win-1"]] == ["node-selector"]
    assert list(entry["blocked"]) == ["fargate-1", "fargate-2"]


def test_a_daemon_set_of_the_cluster_is_named(tmp_path):
    live = write(tmp_path / "live.yaml", manifest("team/agent", nodeSelector={"disk": "ssd"}))
    result = daemonguard("explain", "team/agent", FLEET, "--snapshot", live)
    assert result.stdout.startswith("team/agent: 3 of 22 nodes")
    assert (
        daemonguard("explain", "agent", "-nteam", FLEET, "--snapshot", live).stdout == result.stdout
    )
    assert (
        "did you mean team/agent?"
        in daemonguard("explain", "team/agnt", FLEET, "--snapshot", live).stderr
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([EXAMPLES, FLEET, "--node=gpu1"], "did you mean gpu-1?"),
        (["team/agent", FLEET], "no DaemonSets were read"),
        ([EXAMPLES, f"--snapshot={EXAMPLES / 'ssd-cache.yaml'}"], "the snapshot has no nodes"),
        ([ROOT / "examples/fleet.yaml", FLEET], "no DaemonSet found"),
    ],
)
def test_what_cannot_be_explained_is_an_error(arguments, words):
    result = daemonguard("explain", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_each_example_gets_the_verdict_that_its_comment_states(path):
    stated = {"Admitted": "admit", "Warned": "warn", "Denied": "deny"}
    word = path.read_text().split()[1].rstrip(":")
    result = daemonguard("check", path, FLEET, "--policy", ROOT / "policies", "-ojson")
    assert json.loads(result.stdout)["daemonSets"][0]["verdict"] == stated[word]


def explained(folder, objects, *arguments):
    result = daemonguard("explain", *arguments, *files(folder, objects))
    return (result.stdout + result.stderr).splitlines()


@pytest.mark.parametrize(
    "words",
    [
        "agent",
        "agent -n team",
        "team/agent",
        "ds/agent",
        "ds/agent -n team",
        "daemonset/agent",
        "daemonsets.apps/agent",
        "daemonset.apps/agent -n team",
    ],
)
def test_kubectls_spellings_name_a_daemon_set(tmp_path, words):
    objects = [node("a"), daemon_set(namespace="team"), daemon_set("other")]
    assert explained(tmp_path, objects, *words.split())[0].startswith("team/agent: 1 of 1")


@pytest.mark.parametrize("namespace", ["ds", "pod"])
def test_a_namespace_with_the_name_of_a_kind_is_still_a_namespace(tmp_path, namespace):
    objects = [node("a"), daemon_set(namespace=namespace), daemon_set(namespace="team")]
    first = explained(tmp_path, objects, f"{namespace}/agent", "-nteam")[0]
    assert first.startswith(f"{namespace}/agent:")


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("agent", "agent is in default, team; choose one with -n"),
        ("ds/agnt", "did you mean agent?"),
        ("pod/agent-x7k2p", "take the snapshot with --pods; or try `explain default/agent --node"),
    ],
)
def test_a_name_that_settles_nothing_says_what_would(tmp_path, name, error):
    objects = [node("a"), daemon_set(), daemon_set(namespace="team")]
    assert error in explained(tmp_path, objects, name)[0]


def test_a_pod_stands_for_its_daemon_set_on_its_node(tmp_path):
    objects = [node("a"), node("b", "gpu:NoSchedule"), daemon_set(), pod("b")]
    assert explained(tmp_path, objects, "pod/agent-b")[0] == "default/agent gets no pod on b"
    assert "no pod called agent-c" in explained(tmp_path, objects, "pod/agent-c")[0]


def test_a_node_alone_gets_every_daemon_set(tmp_path):
    others = daemon_set("big", cpu="9"), daemon_set("ssd", nodeSelector={"disk": "ssd"})
    lines = explained(tmp_path, [node("a", pool="web"), daemon_set(), *others], "--node=a")
    assert lines[:4] == [
        "a, in pool web: gets a pod from 2 of 3 DaemonSets",
        "  blocked     default/big    needs 9 CPU, 4 allocatable",
        "  gets a pod  default/agent",
        "  skipped     default/ssd    nodeSelector disk=ssd does not match: "
        "the node has no such label",
    ]
    assert sum("not evaluated" in line for line in lines) == 1


@pytest.mark.parametrize(
    ("target", "spec", "steps"),
    [
        (node("b", "karpenter.sh/disrupted:NoSchedule"), {}, ["wait until the temporary taint"]),
        (node("b", "x:NoExecute", cpu="1"), {"cpu": "2"}, ["add the tol", "even then its pod"]),
        (node("b", "x:NoSchedule", type="virtual-kubelet"), {}, ["nothing would help"]),
        (node("b"), {"nodeName": "a"}, ["remove nodeName"]),
        (node("b"), {"nodeSelector": {"kubernetes.io/os": "windows"}}, ["take kubernetes.io/os"]),
    ],
)
def test_a_skipped_node_is_told_what_it_would_take(tmp_path, target, spec, steps):
    lines = explained(
        tmp_path, [node("a"), target, daemon_set(**spec)], "agent", "--node=b", "-ojson"
    )
    told = json.loads("".join(lines))["daemonSets"][0]["toReach"]
    assert [line[: len(step)] for line, step in zip(told, steps, strict=True)] == steps


def test_only_a_ready_pod_runs(tmp_path):
    objects = [*map(node, "abc"), daemon_set(status=(3, 2, 1, 0))]
    assert explained(tmp_path, objects, "agent")[1] == "  3 get a pod   a, b, c"
    objects += [pod("a", ready=True), pod("b")]
    assert explained(tmp_path, objects, "agent")[1:4] == [
        "  1 runs        a",
        "  1 not ready   the pod is not Ready (b)",
        "  1 not ready   the controller has made no pod (c)",
    ]
    assert explained(tmp_path, objects, "pod/agent-a")[0] == "default/agent runs on a"
    assert explained(tmp_path, objects, "pod/agent-b")[0] == "default/agent has no Ready pod on b"


def test_a_node_without_a_ready_pod_says_what_it_has_instead(tmp_path):
    nodes = [node(name) for name in "abcd"]
    pods = [pod("a", ready=True), pod("b"), pod("c", "Pending")]
    options = files(tmp_path, [*nodes, daemon_set(), *pods])
    assert daemonguard("explain", "ds", "agent", *options).stdout.splitlines()[1:5] == [
        "  1 runs        a",
        "  1 not ready   the pod is not Ready (b)",
        "  1 not ready   the pod is Pending (c)",
        "  1 not ready   the controller has made no pod (d)",
    ]
    assert daemonguard("explain", "pod", "agent-c", *options).stdout.splitlines()[:2] == [
        "default/agent has no Ready pod on c",
        "  the pod is Pending",
    ]


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        (["ds/agent", "-nkube-system"], "default/agent"),
        (["kube-system/agent"], "default/agent"),
        (["--node=ip-10-0-1-7"], "ip-10-0-1-7.eu-west-1.compute.internal"),
    ],
)
def test_the_wrong_namespace_or_a_short_host_name_gets_a_hint(tmp_path, arguments, meant):
    options = files(tmp_path, [node("ip-10-0-1-7.eu-west-1.compute.internal"), daemon_set()])
    assert f"did you mean {meant}?" in daemonguard("explain", *arguments, *options).stderr
