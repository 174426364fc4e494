"""Published DaemonSets, and the nodes that a real 1.34 controller chose for them."""

import json

from tests.support import ROOT
from tests.support.command_line import daemonguard


def test_each_daemon_set_gets_the_controllers_nodes_or_a_clear_error(corpus):
    expected = json.loads((corpus / "expected.json").read_text())
    predicted = {}
    for path in sorted((corpus / "daemonsets").iterdir()):
        result = daemonguard("explain", path, "--snapshot", corpus / "fleet.yaml", "-ojson")
        if result.exit_code:
            assert result.exit_code == 2
            assert result.stderr.startswith(f"{path}:"), result.stderr
        else:
            entries = json.loads(result.stdout)["daemonSets"]
            predicted[path.name] = {entry["name"]: entry["desired"] for entry in entries}
    assert predicted == expected


def test_each_node_dump_can_be_explained_against(corpus):
    dumps = sorted((corpus / "nodes").iterdir())
    assert dumps
    for path in dumps:
        example = ROOT / "examples/daemonsets/log-collector.yaml"
        result = daemonguard("explain", example, "--snapshot", path, "-ojson")
        (entry,) = json.loads(result.stdout)["daemonSets"]
        assert entry["desired"] or entry["skipped"], path


def test_the_default_policy_denies_none_of_them(corpus):
    policy, fleet = ROOT / "policies", corpus / "fleet.yaml"
    result = daemonguard(
        "check", corpus / "daemonsets", "--policy", policy, "--snapshot", fleet, "-ojson"
    )
    entries = json.loads(result.stdout)["daemonSets"]
    assert len(entries) > 40
    assert [entry["name"] for entry in entries if entry["verdict"] == "deny"] == []
