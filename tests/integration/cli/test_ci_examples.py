"""The action and the CI examples are linted, and their shell steps run as a runner runs them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT, programs
from tests.support.judging import exists, manifest, node, rule, write

EXAMPLES = ROOT / "examples/ci"
ACTION, SCANNING, PULL_REQUEST, GITLAB = (
    ROOT / "action.yml",
    EXAMPLES / "github-workflow.yaml",
    EXAMPLES / "github-pull-request.yaml",
    EXAMPLES / "gitlab-ci.yaml",
)
THE_ACTION = "OWNER/daemonguard@COMMIT"
GOOD = manifest(tolerations=[exists("batch")])
# Stands in for `gh api`: it lists comments.json, and prints what would be sent.
GH = """#!/bin/sh
if [ "$2" = --paginate ]; then jq "$5" comments.json; else echo "$3 $4"; cat; fi
"""


def load(path):
    return yaml.safe_load(path.read_text())


def gitlab_script():
    job = load(GITLAB)["daemonguard"]
    return job["before_script"], "\n".join(job["script"])


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=500, **options)


class Runner:
    """GitHub's, for `run` steps. An expression is looked up in `values`, or else is empty."""

    def __init__(self, folder, path=()):
        self.folder, self.path = folder, list(path)
        self.values = {
            "github.action_path": str(ROOT),
            "steps.python.outputs.python-path": sys.executable,
        }
        self.summary = ""

    def step(self, step):
        files = {name: self.folder / f".{name}" for name in ("OUTPUT", "PATH", "STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        assert "${{" not in step["run"], "a value in a script could become a command"
        env = os.environ | {f"GITHUB_{name}": str(file) for name, file in files.items()}
        env |= {name: self.expanded(value) for name, value in step.get("env", {}).items()}
        env["PATH"] = os.pathsep.join([*self.path, os.defpath])
        env |= {"RUNNER_TEMP": str(self.folder), "GITHUB_REPOSITORY": "a/b"}
        done = run("bash", "-eo", "pipefail", "-c", step["run"], cwd=self.folder, env=env)
        for name, value in re.findall("(.+?)=(.*)", files["OUTPUT"].read_text()):
            self.values[f"steps.{step['id']}.outputs.{name}"] = value
        self.path[:0] = files["PATH"].read_text().splitlines()
        self.summary += files["STEP_SUMMARY"].read_text()
        return done

    def expanded(self, text):
        return re.sub(r"\$\{\{ (.*?) }}", lambda it: self.values.get(it[1], ""), text)

    def action(self, **inputs):
        """Its last step, and its outputs."""
        action = load(ACTION)
        for name, declared in action["inputs"].items():
            self.values[f"inputs.{name}"] = inputs.pop(name, declared.get("default", ""))
        assert not inputs
        done = self.step(action["runs"]["steps"][-1])
        return done, {name: self.expanded(it["value"]) for name, it in action["outputs"].items()}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folders with the command that the action installs, and with that environment's pip."""
    runner = Runner(tmp_path_factory.mktemp("runner"))
    (runner.folder / "venv.py").write_text("raise SystemExit(9)")
    done = runner.step(load(ACTION)["runs"]["steps"][1])
    assert done.returncode == 0, done.stderr
    [folder] = runner.path
    return [folder, str(Path(folder).parent / "bin")]


@pytest.fixture
def repository(tmp_path):
    for name in ("deploy", "policy/tests"):
        (tmp_path / name).mkdir(parents=True)
    write(tmp_path / "cluster.json", node("web"), node("batch", {}, "batch:NoSchedule"))
    write(tmp_path / "deploy/agent.yaml", manifest())
    write(tmp_path / "policy/policy.yaml", {"version": 1, "rules": [rule("coverage")]})
    case = {"name": "all", "daemonSet": {"name": "a/b"}, "expect": {"verdict": "admit"}}
    suite = {"version": 1, "policy": "../policy.yaml", "nodes": {"web": {}}, "cases": [case]}
    write(tmp_path / "policy/tests/policy.test.yaml", suite)
    return tmp_path


@pytest.fixture
def runner(repository, installed):
    return Runner(repository, installed[:1])


@pytest.mark.parametrize(
    ("schema", "files"),
    [
        ("github-actions", [ACTION]),
        ("github-workflows", [SCANNING, PULL_REQUEST]),
        ("gitlab-ci", [GITLAB]),
    ],
)
def test_each_file_fits_its_hosts_schema(schema, files):
    done = run(
        sys.executable, "-m", "check_jsonschema", f"--builtin-schema=vendor.{schema}", *files
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint_accepts_the_workflows_and_their_use_of_the_action(tmp_path):
    (tmp_path / ".git").mkdir()
    (workflows := tmp_path / ".github/workflows").mkdir(parents=True)
    shutil.copy(ACTION, tmp_path)
    for file in (SCANNING, PULL_REQUEST):
        (workflows / file.name).write_text(file.read_text().replace(THE_ACTION, "./"))
    shellcheck = f"-shellcheck={programs.require('shellcheck')}"
    done = run(programs.require("actionlint"), shellcheck, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


def test_shellcheck_accepts_the_scripts_that_actionlint_does_not_read():
    scripts = [step["run"] for step in load(ACTION)["runs"]["steps"] if "run" in step]
    for script in (*scripts, gitlab_script()[1]):
        done = run(programs.require("shellcheck"), "--shell=bash", "-", input=script)
        assert done.returncode == 0, done.stdout


def test_the_action_writes_every_report_before_a_denial_fails_it(runner, repository):
    odd = "-a b;$(touch ran) *.yaml"
    write(repository / odd, manifest("team/odd"))
    done, outputs = runner.action(
        manifests=f"deploy\r\n\n{odd}\n",
        policy="policy",
        clusters="east=cluster.json\nwest=cluster.json",
        sarif="true",
    )
    assert (done.returncode, outputs["status"]) == (1, "1")
    assert done.stdout.startswith("::error file=deploy/agent.yaml,line=")
    assert runner.summary == Path(outputs["markdown"]).read_text()
    assert runner.summary.startswith("## daemonguard: 2 DaemonSets denied")
    results = json.loads(Path(outputs["sarif"]).read_text())["runs"][0]["results"]
    assert [each["properties"]["clusters"] for each in results] == [["east", "west"]] * 2
    assert not (repository / "ran").exists()


def test_only_the_actions_command_gets_the_library_path_of_its_python(installed):
    command = Path(installed[0], "daemonguard").read_text()
    assert f"LD_LIBRARY_PATH={Path(sys.executable).parent}/../lib" in command
    assert "GITHUB_ENV" not in ACTION.read_text()


def test_the_action_says_when_it_checked_nothing_and_offers_no_sarif(runner):
    done, outputs = runner.action(manifests="deploy", policy="policy", snapshot="no", sarif="true")
    assert (done.returncode, done.stderr, outputs["sarif"]) == (2, "no: error: no such file\n", "")
    assert "nothing was checked" in runner.summary


def test_the_pull_requests_workflow_compares_with_the_target_and_comments(runner, repository):
    def commit():
        who = "-c", "user.name=test", "-c", "user.email=test@example.com"
        for words in (["init"], ["add", "deploy"], [*who, "commit", "--no-gpg-sign", "-m", "a"]):
            run("git", *words, cwd=repository, check=True)

    commit()
    write(repository / "deploy/agent.yaml", GOOD)
    commit()
    (repository / "gh").write_text(GH)
    (repository / "gh").chmod(0o755)
    tools = shutil.which("git"), programs.require("jq")
    runner.path += [str(repository), *(str(Path(tool).parent) for tool in tools)]
    _checkout, base, guard, comment = load(PULL_REQUEST)["jobs"]["check"]["steps"]
    assert runner.step(base).returncode == 0
    done, outputs = runner.action(**guard["with"])
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "1 DaemonSet admitted")
    runner.values["steps.guard.outputs.markdown"] = outputs["markdown"]
    runner.values["github.event.pull_request.number"] = "7"

    def sent_beside(*comments):
        listed = [{"id": id_, "user": {"type": by}, "body": body} for id_, by, body in comments]
        (repository / "comments.json").write_text(json.dumps(listed))
        return runner.step(comment).stdout.split("\n", 1)

    plan = 2, "Bot", "Terraform will perform the following actions"
    request, body = sent_beside(plan)
    assert request == "POST repos/a/b/issues/7/comments"
    assert "| all | 2 | 1 | **2** (+1) |" in body
    request, _ = sent_beside((1, "Bot", body), plan, (3, "User", body))
    assert request == "PATCH repos/a/b/issues/comments/1"


def test_the_examples_install_the_command(repository, installed):
    runner = Runner(repository, installed[1:])
    runner.values["vars.DAEMONGUARD_SOURCE"] = str(ROOT)
    [line], _ = gitlab_script()
    for step in (
        load(SCANNING)["jobs"]["check"]["steps"][2],
        {"run": line, "env": {"DAEMONGUARD_SOURCE": str(ROOT)}},
    ):
        done = runner.step(step)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("status", [0, 1, 2])
def test_a_report_is_handed_over_unless_nothing_was_judged(runner, repository, status):
    if status == 0:
        write(repository / "deploy/agent.yaml", GOOD)
    elif status == 2:
        (repository / "cluster.json").unlink()
    *_, test, check, upload = load(SCANNING)["jobs"]["check"]["steps"]
    assert (runner.step(test).returncode, runner.step(check).returncode) == (0, status)
    assert upload["if"] == "${{ !cancelled() && steps.check.outputs.judged }}"
    assert ("steps.check.outputs.judged" in runner.values) == (status != 2)

    assert runner.step({"run": gitlab_script()[1]}).returncode == status
    report = repository / load(GITLAB)["daemonguard"]["artifacts"]["reports"]["codequality"]
    assert len(json.loads(report.read_text())) == status if status != 2 else not report.exists()
