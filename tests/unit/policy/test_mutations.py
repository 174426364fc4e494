"""What a mutating webhook adds to a template, as the command line takes it from the policy."""

import json
from pathlib import Path

import jsonpatch
import pytest

from tests.support.command_line import daemonguard
from tests.support.judging import exists, manifest, node, rule, write

TEAM = {"key": "team", "value": "a", "effect": "NoSchedule"}
ADDED = {"tolerations": [TEAM], "nodeSelector": {"team": "a"}, "priorityClassName": "agents"}
FLEET = [
    node("own", {"team": "a"}, "team=a:NoSchedule"),
    node("gpu", {"team": "a"}, "gpu:NoSchedule"),
    node("other", {"team": "b"}),
]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path("fleet.yaml"), *FLEET)
    write(Path("live.yaml"), manifest(**ADDED))
    write(Path("agent.yaml"), manifest())


def run(command, *arguments, rules=(), mutations=(ADDED,)):
    sections = {"mutations": list(mutations)} if mutations else {}
    policy = {
        "version": 1,
        "nodeSets": {"ours": "team=a"},
        "rules": [rule("dropped-nodes"), *rules],
    }
    write(Path("policy.yaml"), policy | sections)
    return daemonguard(command, *arguments, "--policy=policy.yaml", "--snapshot=fleet.yaml")


@pytest.mark.parametrize("old", ["--snapshot=live.yaml", "--old=live.yaml", "--old=agent.yaml"])
def test_an_unchanged_manifest_is_unchanged(old):
    strict = rule("coverage", existing="deny")
    [entry] = json.loads(run("check", "agent.yaml", old, "-ojson", rules=[strict]).stdout)[
        "daemonSets"
    ]
    assert [(each["rule"], each["because"]) for each in entry["findings"]] == [
        ("coverage", "existing")
    ]


@pytest.mark.parametrize(
    "mutations", [[], [ADDED | {"for": ["b/*"]}], [ADDED | {"except": ["team/*"]}]]
)
def test_without_one_the_drop_says_that_the_manifest_replaces_the_object_whole(mutations):
    result = run("check", "agent.yaml", "--snapshot=live.yaml", mutations=mutations)
    assert result.exit_code == 1
    assert "list them under `mutations` in the policy" in result.stdout
    assert "whole" not in run("check", "agent.yaml", "--old=live.yaml", mutations=mutations).stdout


def test_a_drop_that_no_mutation_could_explain_does_not_suggest_one():
    write(Path("agent.yaml"), manifest(**ADDED | {"nodeSelector": {"team": "a", "disk": "ssd"}}))
    result = run("check", "agent.yaml", "--snapshot=live.yaml", mutations=[])
    assert (result.exit_code, "mutations" in result.stdout) == (1, False)


def test_a_fix_patches_the_manifest_as_it_is_written():
    rules = [rule("coverage", nodes="ours")]
    [entry] = json.loads(run("check", "agent.yaml", "-ojson", rules=rules).stdout)["daemonSets"]
    fixed = jsonpatch.apply_patch(manifest(), entry["fix"])
    assert fixed == manifest(tolerations=[exists("gpu", "NoSchedule")])
    assert run("check", write(Path("fixed.yaml"), fixed), rules=rules).exit_code == 0


def test_no_fix_removes_what_the_webhook_would_add_again():
    rules = [rule("forbidden-toleration", taints=["team"])]
    [entry] = json.loads(run("check", "agent.yaml", "-ojson", rules=rules).stdout)["daemonSets"]
    assert (entry["verdict"], entry["fix"]) == ("deny", None)


def test_explain_applies_it_and_an_audit_does_not():
    [explained] = json.loads(run("explain", "agent.yaml", "-ojson").stdout)["daemonSets"]
    [audited] = json.loads(run("audit", "--snapshot=agent.yaml", "-ojson").stdout)["daemonSets"]
    assert explained["desired"] == ["own"]
    assert [gap["nodes"] for gap in audited["gaps"]] == [["gpu"], ["own"]]


def test_a_policy_test_applies_it():
    run("check", "agent.yaml", rules=[rule("required-priority-class")])
    case = {
        "name": "gets its class",
        "daemonSet": {"name": "team/a"},
        "expect": {"verdict": "admit"},
    }
    write(Path("a.test.yaml"), {"version": 1, "policy": "policy.yaml", "cases": [case]})
    assert daemonguard("test", "a.test.yaml").exit_code == 0


@pytest.mark.parametrize(
    ("mutation", "cause"),
    [
        ({"for": ["a/*"]}, "a mutation needs"),
        ({"tolerations": [{"value": "a"}]}, "a toleration needs a key"),
        ({"tolerations": [{"key": "a", "efect": "NoSchedule"}]}, "did you mean effect?"),
    ],
)
def test_a_bad_one_is_named_with_its_line(mutation, cause):
    result = run("check", "agent.yaml", mutations=[mutation])
    assert result.exit_code == 2
    assert result.stderr.startswith("policy.yaml:")
    assert cause in result.stderr
