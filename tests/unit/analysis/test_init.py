import json

import pytest

from tests.support import ROOT
from tests.support.command_line import daemonguard
from tests.support.pools import node_pool
from webhook.inputs.files.documents import parse_documents
from webhook.inputs.manifests.reading import read_manifests

FLEET = ROOT / "examples/fleet.yaml"
EXAMPLES = ROOT / "examples/daemonsets"
LINUX = {"kubernetes.io/os": "linux"}


def node(name, labels, *taints):
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"taints": taints}}


def daemon_set(name, **pod):
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"namespace": "apps", "name": name},
        "spec": {"template": {"spec": {"containers": [{"name": "a"}], **pod}}},
    }


def init(*objects):
    return daemonguard("init", "--snapshot", "-", stdin=json.dumps(objects))


def written(result):
    assert result.exit_code == 0, result.output
    [document] = parse_documents(result.stdout_bytes, "stdout")
    return document.value


def rules(policy):
    return {rule["name"]: rule for rule in policy["rules"]}


def verdicts(manifests, policy, *snapshots):
    sources = [f"--snapshot={each}" for each in snapshots]
    result = daemonguard("check", *manifests, "--policy", policy, "-o", "json", *sources)
    return [each["verdict"] for each in json.loads(result.stdout)["daemonSets"]]


def test_todays_cluster_passes_and_a_later_gap_is_denied(tmp_path):
    today = [EXAMPLES / f"{name}.yaml" for name in ("node-exporter", "log-collector-blanket")]
    policy = tmp_path / "policy.yaml"
    daemonguard(
        "init", *(f"--snapshot={each}" for each in (FLEET, *today)), "--output-file", policy
    )
    assert verdicts(today, policy, FLEET) == ["admit", "admit"]
    assert verdicts([EXAMPLES / "node-exporter-gaps.yaml"], policy, FLEET) == ["deny"]


def test_a_violator_is_exempt_from_the_rules_that_it_breaks_and_no_others():
    policy = written(init(node("a", LINUX), daemon_set("a", tolerations=[{"operator": "Exists"}])))
    [exemption] = [found for found in policy["exemptions"] if "users" not in found]
    assert (exemption["for"], exemption["rules"]) == (["apps/a"], ["no-blanket-tolerations"])


def test_each_agent_is_held_to_the_widest_set_that_it_is_meant_for():
    role = "node-role.kubernetes.io/control-plane"
    policy = written(
        init(
            node("cp", LINUX | {role: "", "disk": "ssd"}, {"key": role, "effect": "NoSchedule"}),
            node("a", LINUX | {"pool": "db", "disk": "ssd"}),
            node("b", LINUX | {"pool": "web", "disk": "ssd"}),
            daemon_set("everywhere", tolerations=[{"key": role, "operator": "Exists"}]),
            daemon_set("workers"),
            daemon_set("db", nodeSelector={"pool": "db"}),
            daemon_set("by-chance", nodeSelector={"disk": "ssd"}),
        )
    )
    covering = {rule["nodes"]: rule["for"] for rule in policy["rules"] if "nodes" in rule}
    assert covering == {
        "linux": ["apps/everywhere"],
        "linux-workers": ["apps/workers"],
        "db": ["apps/db"],
    }


def test_nodes_alone_give_no_unused_set_and_keep_tainted_pools_reserved():
    taint = {"key": "dedicated", "value": "batch", "effect": "NoSchedule"}
    result = init(node("a", LINUX), node("b", LINUX | {"workload": "batch"}, taint))
    policy = written(result)
    assert "nodeSets" not in policy
    assert rules(policy)["keep-off-batch"]["taints"] == ["dedicated=batch"]
    assert "no DaemonSets were read" in result.stderr


def test_awkward_pool_names_stay_text_and_redefine_no_built_in_set():
    names = ["yes", "1e3", "017", "all", "linux", "null", "x" * 63, "x" * 62, "a: b\nrules: []"]
    nodes = [node(f"n{at}", {"pool": name}) for at, name in enumerate(names)]
    agents = [daemon_set(f"a{at}", nodeSelector={"pool": name}) for at, name in enumerate(names)]
    sets = written(init(*nodes, *agents))["nodeSets"]
    assert sorted(sets.values()) == sorted(f"pool={name}" for name in names[:-1])
    assert {"yes", "1e3", "pool-017", "all-2", "linux-2"} < sets.keys()


def test_a_findings_text_cannot_leave_its_comment():
    odd = daemon_set("a", schedulerName="x\nwhenUnchecked: deny\u2028rules: []")
    assert written(init(node("a", LINUX), odd))["whenUnchecked"] == "warn"


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([daemon_set("a")], "no nodes"),
        ([node("a", LINUX), daemon_set("No Name")], "cannot go in a policy"),
        (
            [
                node("a", LINUX, {"key": "karpenter.sh/unregistered", "effect": "NoExecute"}),
                daemon_set("a"),
            ],
            "still joining",
        ),
    ],
)
def test_nothing_is_written_for_a_cluster_that_cannot_be_described(objects, cause):
    result = init(*objects)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_an_existing_file_is_left_alone(tmp_path):
    file = tmp_path / "policy.yaml"
    file.write_text("mine")
    result = daemonguard("init", "--snapshot", FLEET, "--output-file", file)
    assert (result.exit_code, file.read_text()) == (2, "mine")


def test_the_whole_corpus_passes_its_starter(corpus, tmp_path):
    found = read_manifests([str(corpus / "daemonsets")], None).daemon_sets
    by_name = {str(each.daemon_set): each.document.value for each in found}
    dump, policy = tmp_path / "daemonsets.json", tmp_path / "policy.yaml"
    dump.write_text(json.dumps(list(by_name.values())))
    fleet = corpus / "fleet.yaml"
    daemonguard("init", "--snapshot", fleet, "--snapshot", dump, "--output-file", policy)
    assert len(by_name) > 30
    assert verdicts([dump], policy, fleet) == ["admit"] * len(by_name)


def test_an_agent_that_names_no_system_is_not_demanded_on_windows():
    windows = {"kubernetes.io/os": "windows"}
    taint = {"key": "gpu", "effect": "NoSchedule"}
    fleet = node("web", LINUX), node("gpu", LINUX, taint), node("win", windows)
    policy = written(init(*fleet, daemon_set("any"), daemon_set("win", nodeSelector=windows)))
    assert rules(policy)["agents-on-windows"]["for"] == ["apps/win"]


def test_an_agent_that_runs_everywhere_is_required_to_and_one_that_does_not_is_not():
    def with_ready(name, pods):
        return daemon_set(name) | {"status": {"desiredNumberScheduled": 1, "numberReady": pods}}

    result = init(node("a", LINUX), with_ready("up", 1), with_ready("down", 0))
    running = [rule for rule in written(result)["rules"] if rule["check"] == "running"]
    assert [(rule["for"], rule["nodes"]) for rule in running] == [(["apps/up"], "linux")]


@pytest.mark.parametrize("key", ["nvidia.com/gpu", "dedicated"])
def test_an_agent_may_close_its_own_gap(key, tmp_path):
    today = [node("a", LINUX), node("b", LINUX, {"key": key, "effect": "NoSchedule"})]
    today.append(daemon_set("logs"))
    closed = daemon_set("logs", tolerations=[{"key": key, "operator": "Exists"}])
    closed["spec"]["selector"] = {"matchLabels": {"app": "logs"}}
    closed["spec"]["template"]["metadata"] = {"labels": {"app": "logs"}}
    closed["spec"]["template"]["spec"]["containers"][0]["image"] = "logs:1"
    policy, dump, manifest = (tmp_path / name for name in ("p.yaml", "dump.json", "logs.json"))
    policy.write_text(init(*today).stdout)
    dump.write_text(json.dumps(today))
    manifest.write_text(json.dumps(closed))
    assert verdicts([manifest], policy, dump) == ["admit"]


def test_no_rule_is_written_for_an_agent_that_would_at_once_be_exempt_from_it():
    pool = node_pool("batch", taints=["batch:NoSchedule"])
    policy = written(init(node("a", LINUX), pool, daemon_set("logs", nodeSelector=LINUX)))
    assert "coverage" not in {rule["check"] for rule in policy["rules"]}


def test_gpu_software_is_not_required_on_nodes_without_gpus():
    plugin = daemon_set("nvidia-device-plugin")
    policy = written(init(node("a", LINUX), daemon_set("logs"), plugin))
    assert rules(policy)["agents-on-linux"]["for"] == ["apps/logs"]
