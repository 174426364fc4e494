"""`check --prune`."""

import json
from functools import partial
from pathlib import Path

import pytest

from tests.support.command_line import daemonguard
from tests.support.judging import OS, manifest, node, rule, write

LINUX = manifest("security/edr", nodeSelector={OS: "linux"})
WINDOWS = manifest("security/edr-windows", nodeSelector={OS: "windows"})
OTHER = manifest("team/other")
RUNNING = rule("running", **{"for": ["security/edr*"]})
AGENTS = {"edr": ["security/edr*"]}
MIXED = [node("web"), node("win", {OS: "windows"})]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old").mkdir()
    Path("new").mkdir()


def prune(old, new, *flags, cluster=MIXED, rules=(RUNNING,), **sections):
    write(Path("old/all.yaml"), *old)
    write(Path("new/all.yaml"), *new)
    write(Path("cluster.yaml"), *cluster)
    write(Path("policy.yaml"), {"version": 1, "rules": list(rules), **sections})
    return daemonguard(
        "check",
        "new",
        "--old=old",
        "--prune",
        "--policy=policy.yaml",
        "--cluster=a=cluster.yaml",
        *flags,
    )


def removals_in(*arguments, **keys):
    found = json.loads(prune(*arguments, "-ojson", **keys).stdout)["daemonSets"]
    return {
        it["name"]: [it["verdict"], *((each["code"], each["nodes"]) for each in it["findings"])]
        for it in found
        if it["deleted"]
    }


def test_removing_a_required_daemonset_is_denied_at_its_old_line():
    result = prune([LINUX, OTHER], [OTHER])
    assert result.exit_code == 1
    assert "error: security/edr would be removed, but must run on 2 nodes" in result.stdout
    assert "old/all.yaml:" in result.stdout
    assert "security/edr: removal denied\n" in result.stdout


def test_other_removals_are_shown_and_admitted_even_the_last():
    # A renderer that failed would look the same.
    assert prune([OTHER], []).exit_code == 2
    result = prune([OTHER], [], "--allow-empty")
    assert (result.exit_code, result.stdout) == (0, "team/other: removal admitted\n")
    assert prune([LINUX], []).exit_code == 1


def test_a_removal_is_judged_by_the_nodes_that_the_others_leave():
    both, removals = [LINUX, WINDOWS], partial(removals_in, agents=AGENTS)
    assert removals(both, [LINUX]) == {"edr-windows": ["deny", ("too-few", ["win"])]}
    assert removals(both, [LINUX], cluster=MIXED[:1]) == {"edr-windows": ["admit"]}
    assert removals(both, [LINUX], rules=[RUNNING | {"min": "50%"}]) == {"edr-windows": ["admit"]}
    assert removals([LINUX], [], cluster=[*MIXED, manifest("security/edr-2")]) == {"edr": ["admit"]}


def test_a_gap_that_the_removal_does_not_widen_is_not_held_against_it():
    renamed = manifest("security/edr-v2", nodeSelector={OS: "linux"})
    assert removals_in([LINUX], [renamed], agents=AGENTS) == {"edr": ["admit"]}
    assert removals_in([LINUX], [renamed]) == {"edr": ["deny", ("absent", ["web"])]}


def test_scope_actions_and_exemptions_hold():
    def verdict(*flags, fields=None, **sections):
        return removals_in([LINUX], [], *flags, rules=[RUNNING | (fields or {})], **sections)[
            "edr"
        ][0]

    oncall = [{"for": ["*"], "groups": ["oncall"], "reason": "r"}]
    assert (
        verdict(fields={"action": "warn"}) == verdict(fields={"denyFrom": "2999-01-01"}) == "warn"
    )
    assert verdict(fields={"clusters": ["b"]}) == "admit"
    assert verdict(exemptions=oncall) == "deny"
    assert verdict("--requester-group=oncall", exemptions=oncall) == "admit"


def test_without_nodes_only_the_removal_of_the_last_is_settled():
    assert prune([LINUX, WINDOWS], [LINUX], cluster=[OTHER], agents=AGENTS).exit_code == 2
    assert prune([LINUX], [], cluster=[OTHER]).exit_code == 1


def test_a_manifest_that_cannot_be_read_is_no_removal():
    Path("new/edr.yaml").write_text("kind: DaemonSet\na: [")
    result = prune([LINUX, OTHER], [OTHER])
    assert result.exit_code == 2
    assert "no removal was judged" in result.stderr


def test_each_cluster_judges_the_removal():
    write(Path("linux.yaml"), node("web"))
    result = prune([LINUX, WINDOWS], [LINUX], "--cluster=b=linux.yaml")
    assert "security/edr-windows (removed)  denied  ok\n" in result.stdout


def test_it_needs_the_old_manifests():
    result = daemonguard("check", "new", "--prune", "--policy=policy.yaml")
    assert result.exit_code == 2
    assert "--prune needs --old" in result.stderr


def test_a_code_host_is_pointed_at_the_rule_since_the_file_is_gone():
    assert "::error file=policy.yaml,line=" in prune([LINUX, OTHER], [OTHER], "-ogithub").stdout
    for output in ("gitlab", "sarif"):
        assert "old/all.yaml" not in prune([LINUX, OTHER], [OTHER], f"-o{output}").stdout


def test_a_rename_that_escapes_a_coverage_rule_warns_unless_deletions_are_denied():
    renamed = manifest("security/edr-v2", nodeSelector={OS: "linux"})
    covers = rule("coverage", nodes="linux", **{"for": ["security/edr"]})
    assert removals_in([LINUX], [renamed], rules=[covers])["edr"][0] == "warn"
    assert (
        removals_in([LINUX], [renamed], rules=[covers | {"deletion": "deny"}])["edr"][0] == "deny"
    )
    assert (
        removals_in([LINUX], [renamed], rules=[RUNNING | {"deletion": "warn"}])["edr"][0] == "warn"
    )
    assert "give --old" not in prune([LINUX], [renamed], rules=[rule("dropped-nodes")]).stdout


def test_the_past_inside_the_folder_of_manifests_neither_hides_a_removal_nor_is_fixed():
    prune(
        [LINUX, OTHER], [OTHER], cluster=[*MIXED, LINUX], rules=[RUNNING, rule("mixed-platforms")]
    )
    snapshot = daemonguard("snapshot", "--snapshot=cluster.yaml").stdout
    for copy in ("saved.json", "old/saved.json"):
        Path(copy).write_text(snapshot)
    before = Path("old/all.yaml").read_text()
    flags = "--old=old", "--prune", "--policy=policy.yaml", "--snapshot=cluster.yaml"
    result = daemonguard("check", ".", *flags, "--fix", "-ojson")
    entries = json.loads(result.stdout)["daemonSets"]
    assert [(it["name"], it["deleted"]) for it in entries] == [("other", False), ("edr", True)]
    assert result.exit_code == 1
    assert Path("old/all.yaml").read_text() == before
    assert daemonguard("check", "old", *flags).exit_code == 0


def test_snapshots_that_recorded_two_names_are_not_merged():
    prune([OTHER], [OTHER])
    for name in "ab":
        saved = daemonguard("snapshot", "--snapshot=cluster.yaml", f"--cluster-name={name}")
        Path(name).write_text(saved.stdout)
    result = daemonguard("check", "new", "--policy=policy.yaml", "--snapshot=a", "--snapshot=b")
    assert result.exit_code == 2
    assert "two clusters, a and b" in result.stderr
