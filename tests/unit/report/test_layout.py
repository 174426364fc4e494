"""A denial under several rules gives each cause once, and one thing to do."""

from pathlib import Path

import pytest

from tests.support.command_line import daemonguard
from tests.support.judging import containers, exists, manifest, node, rule, write

CAUSE = "untolerated taint gpu:NoSchedule"
WAY_THROUGH = "daemonguard/leaves"
DROPS, COVERAGE = rule("dropped-nodes"), rule("coverage")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path("fleet.yaml"), node("web"), node("gpu", {}, "gpu:NoSchedule"))
    write(Path("old.yaml"), manifest(tolerations=[exists("gpu")]))


def check(*rules, new=None, output="text", **sections):
    write(Path("new.yaml"), new or manifest())
    write(Path("policy.yaml"), {"version": 1, "rules": list(rules), **sections})
    flags = "--policy=policy.yaml", "--snapshot=fleet.yaml", "--old=old.yaml", "-o", output
    return daemonguard("check", "new.yaml", *flags).stdout


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_a_cause_and_a_message_that_rules_share_are_given_once(output):
    message = {"message": "ask in #platform"}
    warns = rule("coverage", name="warns", action="warn")
    text = check(warns, DROPS | message, COVERAGE | message, output=output)
    assert text.count("error: ") == 2
    assert [text.count(words) for words in (CAUSE, "#platform", "fix: ")] == [1, 1, 1]
    assert f"1 lost: {CAUSE}" in text


@pytest.mark.parametrize("output", ["text", "markdown", "github"])
def test_a_way_through_is_offered_once_and_only_if_it_gets_the_change_through(output):
    assert check(DROPS, DROPS | {"name": "again"}, output=output).count(WAY_THROUGH) == 1
    assert WAY_THROUGH not in check(DROPS, COVERAGE, output=output)


def test_a_managed_daemon_set_is_changed_through_its_owner():
    managed = manifest()
    managed["metadata"]["ownerReferences"] = [
        {"apiVersion": "a.io/v1", "kind": "Agent", "name": "main", "uid": "1", "controller": True}
    ]
    text = check(DROPS, new=managed)
    assert text.count("it is managed by Agent main: change that") == 1
    assert WAY_THROUGH not in text
    assert "\nfix, for Agent main to make: " in text

    written = Path("new.yaml").read_text()
    flags = "--policy=policy.yaml", "--snapshot=fleet.yaml", "--old=old.yaml", "--fix"
    assert "not fixed: Agent main manages it" in daemonguard("check", "new.yaml", *flags).output
    assert Path("new.yaml").read_text() == written


def test_the_summary_names_the_nodes_that_an_update_gains():
    write(Path("fleet.yaml"), node("a", {"disk": "hdd"}), node("b", {"disk": "ssd"}))
    write(Path("old.yaml"), manifest(nodeSelector={"disk": "hdd"}))
    text = check(DROPS, new=manifest(nodeSelector={"disk": "ssd"}))
    assert "denied; 1 of 2 nodes would get a pod; it gains 1 node: b\n" in text


def test_the_summary_counts_pools_too():
    write(Path("fleet.yaml"), node("web"))
    pools = {"gpu": {"taints": ["gpu:NoSchedule"]}, "web": {"labels": {"pool": "web"}}}
    text = check(COVERAGE | {"existing": "deny"}, pools=pools)
    assert "denied; 1 of 1 node would get a pod; it fully covers 1 of 2 pools\n" in text


def test_causes_that_were_given_elsewhere_are_counted_beside_a_new_one():
    arm = node("arm", {}, "arm:NoSchedule")
    write(Path("fleet.yaml"), node("web"), node("gpu", {}, "gpu:NoSchedule"), arm)
    missed = "  1 missed: see rule dropped-nodes\n  1 missed: untolerated taint arm:NoSchedule"
    assert missed in check(DROPS, COVERAGE)


def test_what_could_only_block_more_pods_is_not_told_beside_a_denial():
    assert "quotas" in check(rule("blocked-nodes"))
    assert "quotas" not in check(rule("blocked-nodes"), DROPS)
    assert "quotas" in check(rule("blocked-nodes"), DROPS, output="json")


def test_rules_that_go_unchecked_for_one_reason_share_a_finding():
    write(Path("fleet.yaml"), manifest())
    text = check(COVERAGE, rule("empty-coverage", name="second"))
    assert (text.count("was not checked"), text.count("\n  nor by second\n")) == (1, 1)


def test_an_agent_that_is_blocked_everywhere_is_told_what_would_unblock_it():
    too_big = containers(resources={"requests": {"cpu": "5"}})
    new = manifest(containers=too_big, tolerations=[exists("gpu")])
    assert "no fix: lower the containers' requests" in check(rule("empty-coverage"), new=new)
