"""A Terraform plan and eksctl's file, as changes that `check` and `what-if` judge."""

import json
from pathlib import Path

import pytest

from tests.support.command_line import daemonguard
from tests.support.judging import OS, exists, manifest, node, rule
from tests.support.terraform import eks, node_group, plan, resource, taint

GROUP = "eks.amazonaws.com/nodegroup"
TAINTED = node_group(taint=[taint("batch")])


@pytest.fixture(autouse=True)
def _in_a_repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    policy = {"version": 1, "discoverPools": True, "rules": [rule("coverage")]}
    Path("policy.json").write_text(json.dumps(policy))
    install()


def install(**pod):
    objects = [node("web-1"), node("batch-1", {GROUP: "batch"}), manifest(**pod)]
    Path("cluster.json").write_text(json.dumps(objects))


def run(shown, *options, command=("check",)):
    given = (
        options
        if any("--cluster=" in text for text in options)
        else ("--snapshot=cluster.json", *options)
    )
    return daemonguard(*command, "-", "--policy=policy.json", *given, stdin=json.dumps(shown))


@pytest.mark.parametrize("command", [("check",), ("what-if", "-f")])
def test_a_new_taint_is_denied_and_one_that_the_plan_leaves_is_not(command):
    result = run(plan(eks(node_group(), TAINTED)), command=command)
    assert (result.exit_code, "team/agent" in result.stdout) == (1, True)
    assert run(plan(eks(TAINTED, TAINTED, actions=["no-op"])), command=command).exit_code == 0
    install(tolerations=[exists("batch")])
    assert run(plan(eks(node_group(), TAINTED)), command=command).exit_code == 0


def pools_of(shown):
    result = run(shown, "-ojson", command=("what-if", "-f"))
    return json.loads(result.stdout)["daemonSets"][0]["pools"]


def test_an_unknown_taint_is_unknown_unless_every_taint_is_tolerated():
    shown = plan(eks(None, node_group("new"), after_unknown={"taint": True}))
    assert pools_of(shown)["new"]["covered"] == "unknown"
    assert "it depends on its taints, which the plan does not show" in run(shown).stdout
    install(tolerations=[{"operator": "Exists", "effect": e} for e in ("NoSchedule", "NoExecute")])
    assert pools_of(shown)["new"]["covered"] == "always"


@pytest.mark.parametrize("labels", [True, {"team": True}])
def test_an_unknown_label_is_not_absent(labels):
    shown = plan(eks(None, node_group("new", labels={}), after_unknown={"labels": labels}))
    install(nodeSelector={"team": "a"})
    assert pools_of(shown)["new"]["covered"] == "unknown"
    install(nodeSelector={OS: "linux"})
    assert pools_of(shown)["new"]["covered"] == "always"


def test_a_known_taint_is_denied_whatever_else_is_unknown():
    after = node_group("new", taint=[taint("batch"), None])
    shown = plan(eks(None, after, after_unknown={"labels": True, "taint": [False, True]}))
    assert run(shown).exit_code == 1


def two_clusters():
    return plan(
        eks(node_group(), TAINTED),
        eks(node_group(cluster="test"), node_group(cluster="test"), name="other"),
    )


@pytest.mark.parametrize("command", [("check",), ("what-if", "-f")])
@pytest.mark.parametrize(
    ("name", "status"),
    [("prod", 1), ("arn:aws:eks:eu-west-1:1:cluster/prod", 1), ("test", 0), ("another", 2)],
)
def test_only_the_pools_of_the_judged_cluster_count(command, name, status):
    result = run(two_clusters(), f"--cluster-name={name}", command=command)
    assert result.exit_code == status
    assert (
        "are of the clusters prod, test" if status == 2 else "not judged: the pools of"
    ) in result.stderr


def test_of_several_clusters_each_gets_its_own_pools():
    clusters = "--cluster=prod=cluster.json", "--cluster=test=cluster.json"
    for shown in (two_clusters(), plan(eks(node_group(), TAINTED))):
        entries = json.loads(run(shown, *clusters, "-ojson").stdout)["daemonSets"]
        assert [entry["cluster"] for entry in entries if entry["verdict"] == "deny"] == ["prod"]


def test_a_snapshot_takes_the_pools_of_one_cluster():
    Path("plan.json").write_text(json.dumps(two_clusters()))
    given = "audit", "--policy=policy.json", "--snapshot=cluster.json", "--snapshot=plan.json"
    names = [[], ["--cluster-name=prod"], ["--cluster-name=test"]]
    assert [daemonguard(*given, *name).exit_code for name in names] == [2, 1, 0]


@pytest.mark.parametrize("output", ["text", "json", "markdown", "sarif"])
def test_nothing_of_a_plan_but_its_pools_is_printed_or_kept(output):
    secret = {"kind": "Secret", "yaml_body": "data: [hunter2"}
    shown = plan(
        eks(node_group(), TAINTED | {"tags": {"token": "hunter2"}}),
        resource("aws_db_instance", None, {"password": "hunter2"}),
        resource("kubectl_manifest", None, secret),
    ) | {"variables": {"password": {"value": "hunter2"}}}
    result = run(shown, f"-o{output}")
    kept = daemonguard(
        "snapshot", "--snapshot=cluster.json", "--snapshot=-", stdin=json.dumps(shown)
    )
    cut = daemonguard("check", "-", "--snapshot=cluster.json", stdin=json.dumps(shown)[:-5])
    assert (result.exit_code, "batch" in kept.stdout, cut.exit_code) == (1, True, 2)
    assert "hunter2" not in result.output + kept.output + cut.output


def test_eksctls_file_counts_as_a_snapshot_and_among_the_manifests():
    group = {"name": "big", "taints": [{"key": "big", "effect": "NoSchedule"}]}
    config = {"apiVersion": "eksctl.io/v1alpha5", "kind": "ClusterConfig", "nodeGroups": [group]}
    assert run(config).exit_code == 1
    Path("eksctl.json").write_text(json.dumps(config))
    assert run(manifest("team/new"), "--snapshot=eksctl.json").exit_code == 1


def test_a_pool_that_is_not_read_is_named():
    machines = {"apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet"}
    machines["metadata"] = {"name": "infra"}
    assert (
        "MachineSet infra is a kind of pool that is not read" in run([manifest(), machines]).stderr
    )
    Path("machines.json").write_text(json.dumps(machines))
    result = run(manifest(), "--snapshot=machines.json")
    assert (result.exit_code, "MachineSet infra" in result.stderr) == (2, True)
