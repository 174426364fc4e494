import json

import pytest

from tests.support import ROOT
from tests.support.command_line import daemonguard
from tests.support.judging import manifest, write

FLEET = f"--snapshot={ROOT / 'examples/fleet.yaml'}"
EXAMPLES = ROOT / "examples/daemonsets"


def test_the_fleet_is_grouped_by_cause_and_each_node_counted_once():
    lines = daemonguard("explain", EXAMPLES / "node-exporter-gaps.yaml", FLEET).stdout.splitlines()
    assert lines[0] == "monitoring/node-exporter: 12 of 22 nodes get a pod"
    rows = [line.split(maxsplit=2) for line in lines if line.startswith(" ")]
    assert sum(int(count) for count, _, _ in rows) == 22
    gpu = "untolerated taint nvidia.com/gpu=present:NoSchedule (gpu-1, gpu-2, gpu-3)"
    assert ["3", "skipped", gpu] in rows


def test_one_node_gets_every_cause():
    result = daemonguard("explain", EXAMPLES / "ssd-cache.yaml", FLEET, "--node=gpu-1")
    assert result.stdout.splitlines() == [
        "storage/ssd-cache gets no pod on gpu-1",
        "  nodeSelector disk=ssd does not match: the node has no such label",
        "  untolerated taint nvidia.com/gpu=present:NoSchedule",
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
