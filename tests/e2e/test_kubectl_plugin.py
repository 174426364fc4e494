"""`kubectl daemonguard`, as real kubectl finds, runs and completes it."""

import json
import os
import subprocess
import sysconfig

import pytest

from tests.support import programs
from tests.support.judging import exists, manifest, node, rule, write


@pytest.fixture(scope="module")
def folder(control_plane, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    for name in ("logs", "team"):
        control_plane.kubectl("create", "namespace", name)
    everywhere = manifest("logs/shipper", tolerations=[exists("batch")])
    for raw in (node("web"), node("batch", {}, "batch:NoSchedule"), everywhere, manifest()):
        control_plane.api.create(raw)
    config = json.loads(control_plane.kubeconfig.read_text())
    in_logs = {"cluster": "test", "user": "test", "namespace": "logs"}
    config["contexts"].append({"name": "logs", "context": in_logs})
    (folder / "config").write_text(json.dumps(config))
    write(folder / "policy.yaml", {"version": 1, "rules": [rule("coverage")]})
    return folder


@pytest.fixture
def kubectl(folder):
    def run(*arguments, **variables):
        variables |= {"PATH": sysconfig.get_path("scripts"), "HOME": str(folder)}
        return subprocess.run(
            [programs.find("kubectl"), *arguments],
            cwd=folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


@pytest.fixture
def audit(kubectl):
    flags = "--policy=policy.yaml", "--kubeconfig", "config", "-o=json"
    return lambda *arguments: kubectl("daemonguard", "audit", *flags, *arguments)


def names(result):
    return [f"{it['namespace']}/{it['name']}" for it in json.loads(result.stdout)["daemonSets"]]


def test_usage_says_how_it_was_called(kubectl):
    assert kubectl("daemonguard", "-h").stdout.startswith("Usage: kubectl daemonguard [OPTIONS]")
    misused = kubectl("daemonguard", "audit", "--no-such-flag")
    assert misused.returncode == 2
    assert "Try 'kubectl daemonguard audit " in misused.stderr


@pytest.mark.parametrize(
    ("flags", "status", "audited"),
    [
        (["-n=logs"], 0, ["logs/shipper"]),
        (["-n", "logs", "-A"], 1, ["logs/shipper", "team/agent"]),
        # An audit that a context had narrowed would pass over the rest in silence.
        (["--context", "logs"], 1, ["logs/shipper", "team/agent"]),
    ],
)
def test_namespaces_and_the_exit_status(audit, flags, status, audited):
    result = audit(*flags)
    assert (result.returncode, names(result)) == (status, audited)


def test_it_finds_the_cluster_as_kubectl_does(kubectl):
    result = kubectl("daemonguard", "explain", "ds/agent", "-A", "-ojson", KUBECONFIG="config")
    assert json.loads(result.stdout)["daemonSets"][0]["desired"] == ["web"]


def test_a_manifest_goes_where_kubectl_apply_would_put_it(kubectl, folder):
    raw = manifest()
    del raw["metadata"]["namespace"]
    write(folder / "agent.yaml", raw)
    flags = "agent.yaml", "--kubeconfig=config", "--context=logs", "-ojson"
    applied = json.loads(kubectl("apply", "--dry-run=server", "-f", *flags).stdout)
    assert applied["metadata"]["namespace"] == "logs"
    assert names(kubectl("daemonguard", "check", "--policy=policy.yaml", *flags)) == ["logs/agent"]
    assert names(kubectl("daemonguard", "explain", *flags)) == ["logs/agent"]


def test_it_reads_with_the_rights_of_the_user_that_it_impersonates(audit):
    refused = audit("--as", "jane")
    assert refused.returncode == 2
    assert 'User "jane" cannot list' in refused.stderr
    assert names(audit("--as=jane", "--as-group=system:masters")) == ["logs/shipper", "team/agent"]


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["li"], ["list-checks", ":4"]),
        (["audit", "--all"], ["--all-namespaces", ":4"]),
        (["check", "-o", "sa"], ["sarif", ":4"]),
        (["check", "--policy", ""], [":0"]),
        (["no-such-command", "x"], [":4"]),
    ],
)
def test_completion(kubectl, words, offered):
    assert kubectl("__complete", "daemonguard", *words).stdout.split() == offered
