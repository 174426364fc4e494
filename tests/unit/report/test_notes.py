"""Every format has every note, and none prints a user's control characters."""

import json
import re
from pathlib import Path

import pytest

from tests.support.command_line import daemonguard
from tests.support.judging import manifest, node, rule, write
from webhook.report.formats import FORMATS

POOL = "karpenter.sh/nodepool"
ODD = "a\x1b[2Jb\x07c\rd\x9be\u202ef"
RAW = re.compile("[\x07\x1b\r\x9b\u202e]")
REPORTS = [
    (command, output)
    for output, commands in FORMATS.items()
    for command in commands
    if command != "list-checks"
]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path("agent.yaml"), manifest())
    write(Path("cluster.yaml"), node("web"), node("gpu", {}, "gpu:NoSchedule"), manifest())


def run(command, output, *more):
    subjects = {
        "check": ["agent.yaml"],
        "explain": ["agent.yaml"],
        "what-if": ["--like=web", "--taint=new:NoSchedule"],
    }
    flags = "--policy=policy.yaml", "--snapshot=cluster.yaml", "-o", output
    return daemonguard(command, *subjects.get(command, []), *flags, *more)


@pytest.mark.parametrize(("command", "output"), REPORTS)
def test_a_note_of_the_run_reaches_the_report(command, output):
    rules = [rule("coverage"), rule("empty-coverage", clusters=["prod"])]
    write(Path("policy.yaml"), {"version": 1, "rules": rules})
    result = run(command, output, "--cluster-name=prd")
    (note,) = [line for line in result.stderr.splitlines() if line.startswith("warning: ")]
    shown = result.stdout.replace("&#39;", "'").count(note.removeprefix("warning: "))
    assert shown == (0 if output == "text" else 1)


@pytest.mark.parametrize("output", ["json", "sarif", "markdown", "github", "gitlab", "html"])
def test_an_audits_observations_reach_the_report(output):
    rules = [rule("empty-coverage"), rule("coverage", name="idle", **{"for": ["other/*"]})]
    write(Path("policy.yaml"), {"version": 1, "rules": rules})
    text = run("audit", output).stdout
    assert "rule idle applies to no DaemonSet" in text
    assert "team/agent is kept off 1 node" in text


def test_json_has_the_errors_too():
    write(Path("policy.yaml"), {"version": 1, "rules": [rule("coverage")]})
    errors = json.loads(run("check", "json", "missing.yaml").stdout)["errors"]
    assert errors == [{"message": "no such file", "file": "missing.yaml", "line": None}]


@pytest.mark.parametrize(("command", "output"), REPORTS)
def test_no_control_character_is_printed_raw(command, output, monkeypatch):
    # As on a terminal, where escape sequences are not stripped.
    monkeypatch.setattr("click.unstyle", lambda text: re.sub(r"\x1b\[\d+m", "", text))
    monkeypatch.setattr("click.utils.strip_ansi", lambda text: text)
    taints = [{"key": "odd", "value": ODD, "effect": "NoSchedule"}]
    pool = {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": ODD},
        "spec": {"template": {"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}},
    }
    odd = node(ODD, {POOL: ODD}) | {"spec": {"taints": taints}}
    write(Path("cluster.yaml"), node("web"), odd, pool, manifest())
    exemption = {"for": ["team/*"], "rules": ["waived"], "reason": ODD}
    rules = [rule("coverage", message=ODD), rule("coverage", name="waived")]
    policy = {"version": 1, "rules": rules, "exemptions": [exemption], "message": ODD}
    write(Path("policy.yaml"), policy | {"discoverPools": True})
    verbose = ["-v"] if command == "audit" else []
    result = run(command, output, f"--cluster-name={ODD}", *verbose)
    assert result.exit_code in (0, 1), result.stderr
    assert "[2Jb" in result.stdout or output == "json"
    assert not RAW.findall((result.stdout_bytes + result.stderr_bytes).decode())


@pytest.mark.parametrize("output", ["text", "markdown", "github", "sarif"])
def test_check_names_the_pods_only_for_a_template_that_depends_on_them(output):
    write(Path("policy.yaml"), {"version": 1, "rules": [rule("blocked-nodes")]})
    assert "--pods" not in run("check", output).stdout
    assert "pods were not read" in run("check", "json").stdout
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "db"}}}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    write(Path("agent.yaml"), manifest(affinity=affinity))
    assert "give --pods" in run("check", output).stdout
