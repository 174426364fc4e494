"""Placement failures that users of real DaemonSets have reported, each cut down to its cause."""

import pytest

from tests.support import ROOT
from tests.support.command_line import daemonguard
from tests.support.judging import (
    CONTROL_PLANE,
    FARGATE,
    OS,
    affinity,
    containers,
    exists,
    expression,
    fargate_node,
    fixed_pod,
    manifest,
    node,
    nodes,
    policy,
    rule,
    text,
    verdict,
    write,
)
from webhook.policy.loading import load_policy

MASTER = "node-role.kubernetes.io/master"
ETCD = "node-role.kubernetes.io/etcd"
GPU = "nvidia.com/gpu"
NOT_READY = "node.kubernetes.io/not-ready"
WEB = node("web")
DEFAULT = load_policy(ROOT / "policies/default.yaml")
COVERAGE = rule("coverage")
GPU_NODES = [WEB, node("gpu", {"gpu": "true"}, f"{GPU}=present:NoSchedule")]
PREFER_GPU = {
    "nodeAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 1, "preference": {"matchExpressions": [expression("gpu", "Exists")]}}
        ]
    }
}

CASES = {
    "the control plane's taint was renamed": (
        DEFAULT,
        [WEB, node("cp", {}, f"{CONTROL_PLANE}:NoSchedule")],
        {"tolerations": [exists(MASTER)]},
        ["the taint was renamed", "(cp)"],
    ),
    "k3s labels its servers true": (
        DEFAULT,
        [WEB, node("cp", {CONTROL_PLANE: "true"})],
        {"nodeSelector": {CONTROL_PLANE: ""}},
        ["would run on none", 'the nodes have "true"', "use Exists"],
    ),
    "a misspelt taint key": (
        DEFAULT,
        [WEB, node("cp", {}, f"{MASTER}:NoSchedule")],
        {"tolerations": [exists("noderole.kubernetes.io/master")]},
        [f"did you mean {MASTER}?"],
    ),
    "the wrong effect": (
        DEFAULT,
        [WEB, node("etcd", {}, f"{ETCD}=true:NoExecute")],
        {"tolerations": [exists(ETCD, "NoSchedule")]},
        ["the effect differs"],
    ),
    "tainted Arm nodes": (
        COVERAGE,
        [WEB, node("arm", {}, "kubernetes.io/arch=arm64:NoSchedule")],
        {},
        ["1 missed: untolerated taint kubernetes.io/arch=arm64", "only if the image is built"],
    ),
    "a priority class tolerates nothing": (
        COVERAGE,
        [WEB, node("system", {}, "CriticalAddonsOnly=true:NoSchedule")],
        {"priorityClassName": "system-node-critical"},
        ["system-node-critical tolerates nothing"],
    ),
    "a second taint on the GPU pool": (
        policy(rule("coverage", nodes="gpu"), nodeSets={"gpu": "gpu=true"}),
        [WEB, *nodes("gpu", 2, {"gpu": "true"}, f"{GPU}:NoSchedule", "dedicated=gpu:NoSchedule")],
        {"tolerations": [exists(GPU)]},
        ["0 of the 2 gpu nodes", "2 missed: untolerated taint dedicated=gpu:NoSchedule"],
    ),
    "a toleration does not attract": (
        DEFAULT,
        GPU_NODES,
        {"name": "ml/gpu-exporter", "tolerations": [exists(GPU)]},
        ["also run on 1 other", "a toleration does not attract"],
    ),
    "nor does preferred affinity": (
        DEFAULT,
        GPU_NODES,
        {"name": "ml/gpu-exporter", "tolerations": [exists(GPU)], "affinity": PREFER_GPU},
        ["also run on 1 other", "preferred node affinity, which does nothing"],
    ),
    "no node has the label": (
        DEFAULT,
        [WEB],
        {"nodeSelector": {"fpga": "true"}},
        ["would not run on the only node", "none has that label"],
    ),
    "no OS selector": (
        DEFAULT,
        [WEB, node("win", {OS: "windows"})],
        {},
        ["1 linux node", "1 windows node"],
    ),
    "everything is tolerated, Fargate too": (
        DEFAULT,
        [WEB, fargate_node(), node("vk", {"type": "virtual-kubelet"})],
        {"tolerations": [exists(None)]},
        ["blocked on 2 of its 3 nodes", "(fargate-1, vk)"],
    ),
    "terms are ORed": (
        DEFAULT,
        [WEB, node("x", {"role": "x"}), node("win", {OS: "windows"})],
        {
            "affinity": affinity(
                [expression("role", "In", "x")], [expression(OS, "NotIn", "windows")]
            )
        },
        ["ORed, not ANDed", "term 2 lets in nodes that term 1 keeps out"],
    ),
    "a network plugin that new nodes would not get": (
        rule("required-toleration", taints=[f"{NOT_READY}:NoSchedule"]),
        [WEB],
        {"hostNetwork": True},
        [f"must tolerate {NOT_READY}:NoSchedule", "no node has"],
    ),
    "a host port with surge": (
        DEFAULT,
        [WEB],
        {
            "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
            "containers": containers(ports=[{"containerPort": 80, "hostPort": 80}]),
        },
        ["every rollout will stall"],
    ),
    "seconds on not-ready": (
        DEFAULT,
        [WEB],
        {"tolerations": [exists(NOT_READY, "NoExecute", 30)]},
        ["the controller overrides"],
    ),
    "seconds on a lasting taint": (
        DEFAULT,
        [WEB, node("etcd", {}, f"{ETCD}=true:NoExecute")],
        {"tolerations": [exists(ETCD, "NoExecute", 30)]},
        ["evicted and recreated for ever"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_author_is_told(name):
    rules, fleet, fields, expected = CASES[name]
    result = verdict(rules, fleet, manifest(**fields))
    assert result.outcome == ("warn" if rules is DEFAULT else "deny")
    assert [words for words in expected if words not in text(result)] == [], text(result)


def test_virtual_nodes_are_excluded_by_affinity():
    raw = manifest("kube-system/agent", tolerations=[exists(None)])
    fixed = fixed_pod(verdict(DEFAULT, [WEB, fargate_node()], raw), raw)
    assert fixed["affinity"] == affinity([expression(FARGATE, "NotIn", "fargate")])


def test_an_upgrade_taint_hides_behind_a_full_status(tmp_path):
    upgrading = nodes("old", 13, {}, "cloud.google.com/not-target-gke-version=true:NoSchedule")
    fleet = write(tmp_path / "fleet.yaml", *nodes("new", 48), *upgrading)
    result = daemonguard("explain", write(tmp_path / "ds.yaml", manifest()), "--snapshot", fleet)
    assert "48/48, though 13 more get no pod while a temporary taint lasts" in result.stdout


def test_a_new_image_costs_a_node_that_was_tainted_since():
    taint, status = "dedicated=db:NoSchedule", {"numberMisscheduled": 1}
    new, old = manifest(containers=containers("agent:2")), manifest(status=status)
    result = verdict(DEFAULT, [WEB, node("tainted", {}, taint)], new, old)
    assert result.outcome == "warn"
    assert "this rollout removes for good 1 pod" in text(result)
    assert "(tainted)" in text(result)


def test_an_update_drops_a_toleration():
    fleet = [*nodes("web", 3), *nodes("cp", 3, {}, f"{CONTROL_PLANE}:NoSchedule")]
    result = verdict(DEFAULT, fleet, manifest(), manifest(tolerations=[exists(CONTROL_PLANE)]))
    assert result.outcome == "deny"
    assert "off 3 of 6 nodes during the rollout; coverage falls to 3" in text(result)


def test_an_unquoted_true_is_refused_with_its_line(tmp_path):
    path = write(tmp_path / "ds.yaml", manifest(nodeSelector={"master": True}))
    line = (tmp_path / "ds.yaml").read_text().splitlines().index("        master: true") + 1
    result = daemonguard("check", path, "--policy", ROOT / "policies")
    assert result.exit_code == 2
    assert result.stderr.startswith(f"{path}:{line}: error: ")
    assert 'write "true"' in result.stderr
