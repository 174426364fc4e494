"""Input that says less than it seems to is not taken for the whole."""

import json
from pathlib import Path

import pytest

from tests.support.command_line import daemonguard
from tests.support.input_cases import MINIMAL, document_of, in_pod

NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}
POLICY = """
version: 1
rules:
  - {name: kept, check: dropped-nodes}
  - {name: starts, check: blocked-nodes}
  - {name: required, check: running, for: [security/agent]}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("policy").write_text(POLICY)
    Path("agent").write_text(in_pod("serviceAccountName: agent"))


def daemon_set(namespace, name="agent"):
    return document_of(MINIMAL).value | {"metadata": {"name": name, "namespace": namespace}}


def core(kind, namespace):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "namespace": namespace}}


def run(command, *dumps):
    for index, objects in enumerate(dumps):
        Path(f"dump{index}").write_text(json.dumps({"kind": "List", "items": [NODE, *objects]}))
    snapshots = [f"--snapshot=dump{index}" for index in range(len(dumps))]
    return daemonguard(*command.split(), *snapshots)


def test_a_manifest_with_no_namespace_is_not_judged_as_new_beside_its_namesake():
    result = run("check agent --policy=policy", [daemon_set("security")])
    assert result.exit_code == 2
    assert "the cluster has security/agent; give -n security" in result.stderr
    assert "default/agent" not in result.stdout


@pytest.mark.parametrize(
    ("option", "homes"),
    [("-n default", ["security"]), ("", ["security", "default"]), ("", [])],
)
def test_otherwise_it_stands_in_default(option, homes):
    result = run(f"check agent --policy=policy {option}", list(map(daemon_set, homes)))
    assert (result.exit_code, "default/agent: admitted" in result.stdout) == (0, True)


WEB = [daemon_set("web", "other"), core("ServiceAccount", "web")]
LOGS = [daemon_set("logs", "other"), core("ServiceAccount", "logs")]


@pytest.mark.parametrize(
    ("dumps", "namespace", "is_known"),
    [
        ([WEB], "web", True),
        ([WEB], "security", False),
        ([WEB, LOGS], "web", True),
        ([WEB, LOGS], "security", False),
        ([WEB + LOGS], "security", True),
        ([WEB, WEB + LOGS], "security", True),
        ([[*WEB, core("Service", "default")]], "security", True),
    ],
)
@pytest.mark.parametrize("through_a_snapshot", [False, True])
def test_a_dump_of_one_namespace_says_nothing_of_others(
    dumps, namespace, is_known, through_a_snapshot
):
    command = f"check agent --policy=policy -n {namespace}"
    if through_a_snapshot:
        Path("saved").write_text(run("snapshot", *dumps).stdout)
        result = run(f"{command} --snapshot=saved")
    else:
        result = run(command, *dumps)
    assert ("ServiceAccount agent does not exist" in result.stdout) == is_known
    assert ("not evaluated: whether an update drops nodes" in result.output) != is_known


@pytest.mark.parametrize(
    ("objects", "is_known"),
    [(WEB, False), (WEB + LOGS, True), ([daemon_set("security", "other")], True)],
)
def test_a_required_agent_is_absent_only_from_a_namespace_that_was_dumped(objects, is_known):
    result = run("audit --policy=policy -v", objects)
    assert result.exit_code != 0
    assert ("does not exist" in result.output) == is_known
    assert ("not every DaemonSet was read" in result.output) != is_known
