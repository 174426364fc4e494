import json

import pytest

from tests.support.command_line import daemonguard
from tests.support.judging import manifest, node, rule, write

FLEET = [node("web"), node("db", {"disk": "ssd"})]


def selecting(selector, labels=None, **pod):
    raw = manifest(**pod)
    raw["spec"]["selector"] = selector
    raw["spec"]["template"]["metadata"]["labels"] = labels or {"app": "agent", "tier": "node"}
    return raw


OLD = selecting({"matchLabels": {"app": "agent"}})
NARROWER = {"matchLabels": {"app": "agent", "tier": "node"}}
RESPELT = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["agent"]}]}


@pytest.fixture(params=["--old", "dump", "snapshot"])
def source(request):
    return request.param


@pytest.fixture
def check(tmp_path, source):
    def run(*new, flags=(), edit=lambda snapshot: None):
        rules = write(tmp_path / "policy.yaml", {"version": 1, "rules": [rule("dropped-nodes")]})
        cluster = write(tmp_path / "cluster.yaml", *FLEET, *([] if source == "--old" else [OLD]))
        if source == "--old":
            flags = [*flags, "--old", write(tmp_path / "old.yaml", OLD)]
        if source == "snapshot":
            snapshot = json.loads(daemonguard("snapshot", "--snapshot", cluster).stdout)
            edit(snapshot)
            cluster = write(tmp_path / "snapshot.yaml", snapshot)
        path = write(tmp_path / "new.yaml", *new)
        return daemonguard("check", path, "--policy", rules, "--snapshot", cluster, *flags)

    return run


@pytest.mark.parametrize("selector", [NARROWER, RESPELT])
def test_a_changed_selector_is_an_error_that_hides_no_other_daemon_set(check, selector):
    result = check(selecting(selector), manifest("team/other"))
    assert result.exit_code == 2
    assert "new.yaml:8: error: spec.selector: immutable" in result.stderr
    assert "restore {matchLabels: {app: agent}}, or pass --force" in result.stderr
    assert "team/other: admitted" in result.stdout
    assert "team/agent" not in result.stdout


def test_an_empty_list_is_no_change(check):
    assert (
        check(selecting({"matchLabels": {"app": "agent"}, "matchExpressions": []})).exit_code == 0
    )


def test_with_force_it_is_a_replacement(check):
    result = check(selecting(NARROWER, nodeSelector={"disk": "ssd"}), flags=["--force"])
    assert result.exit_code == 0
    assert "this replacement leaves out 1 of 2 nodes" in result.stdout


def test_force_waives_no_ordinary_update(check):
    new = selecting(OLD["spec"]["selector"], nodeSelector={"disk": "ssd"})
    assert check(new, flags=["--force"]).exit_code == 1


@pytest.mark.parametrize("source", ["snapshot"])
def test_an_older_snapshot_tells_only_through_the_labels(check):
    def older(snapshot):
        del snapshot["daemonguard"]["laterFields"]
        del snapshot["items"][-1]["spec"]["selector"]

    result = check(selecting(NARROWER), edit=older)
    assert result.exit_code == 0
    assert "not evaluated: whether spec.selector changes" in result.stderr
    renamed = {"app": "renamed"}
    assert check(selecting({"matchLabels": renamed}, renamed), edit=older).exit_code == 2
