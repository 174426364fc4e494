"""`--policy`, given more than once."""

from pathlib import Path

import pytest

from tests.support.command_line import daemonguard
from tests.support.judging import manifest, node, rule, write
from webhook.common.errors import InputError
from webhook.policy.loading import load_policy

BASE = {"version": 1, "rules": [rule("coverage"), rule("blanket-toleration")]}


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def layered(first, second):
    write(Path("a.yaml"), first)
    write(Path("b.yaml"), second)
    return load_policy("a.yaml", "b.yaml")


def test_they_add_up_and_may_name_each_others_parts():
    exemption = {"for": ["*"], "rules": ["coverage"], "reason": "r"}
    second = {"rules": [rule("only-nodes", nodes="gpu")], "exemptions": [exemption]}
    policy = layered(BASE | {"nodeSets": {"gpu": "gpu=true"}}, second)
    assert [each.name for each in policy.rules] == ["coverage", "blanket-toleration", "only-nodes"]
    assert (len(policy.exemptions), policy.warnings) == (1, [])
    assert policy.digest != load_policy("a.yaml").digest


def test_of_one_name_the_later_wins_with_a_warning():
    def defining(word):
        return {"message": word, "nodeSets": {"s": word}, "pools": {"p": {"labels": {word: "1"}}}}

    policy = layered(
        BASE | defining("a"), {"rules": [rule("coverage", action="warn")]} | defining("b")
    )
    assert [(it.name, it.location.file) for it in policy.rules] == [
        ("coverage", "b.yaml"),
        ("blanket-toleration", "a.yaml"),
    ]
    assert policy.message == "b"
    assert [each.key for each in policy.settings.node_sets["s"].requirements] == ["b"]
    assert [each.labels for each in policy.settings.pools.nodes] == [{"b": "1"}]
    assert [(it.location.file, it.message.rpartition(":")[0]) for it in policy.warnings] == [
        ("b.yaml", f"the {what} replaces the one at a.yaml")
        for what in ("setting message", "node set s", "pool p", "rule coverage")
    ]


def test_a_clash_within_one_is_still_an_error_and_so_is_an_empty_one():
    with pytest.raises(InputError, match=r"b\.yaml"):
        layered(BASE, {"rules": [rule("coverage")] * 2})
    Path("b.yaml").write_text("")
    with pytest.raises(InputError, match=r"b\.yaml: this file is empty"):
        load_policy("a.yaml", "b.yaml")


@pytest.mark.parametrize(
    "command",
    [["check", "new.yaml"], ["audit"], ["what-if", "--node=web", "--taint=b:NoSchedule"]],
)
def test_a_second_option_does_not_drop_the_first(command):
    layered(BASE, {"version": 1, "rules": [rule("blanket-toleration")]})
    write(Path("cluster.yaml"), node("web"), node("batch", {}, "a:NoSchedule"), manifest())
    write(Path("new.yaml"), manifest("team/new"))
    result = daemonguard(*command, "--policy=a.yaml", "--policy=b.yaml", "--snapshot=cluster.yaml")
    assert result.exit_code == 1
    assert "warning: the rule blanket-toleration replaces" in result.stderr
