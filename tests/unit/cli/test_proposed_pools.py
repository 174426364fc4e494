"""A pull request that adds or alters a pool, under `discoverPools`."""

import json
from pathlib import Path

import pytest

from tests.support.command_line import daemonguard
from tests.support.judging import exists, expression, manifest, node, rule, write
from tests.support.pools import ARCH, node_pool

OPEN, TAINTED = node_pool("batch"), node_pool("batch", taints=["batch:NoSchedule"])
AGENT, TOLERANT = manifest(), manifest(tolerations=[exists("batch")])
WEB = node("web-1", {ARCH: "amd64"})


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(new, old=None, cluster=(), *flags, discover=True, rules=()):
    rules = rules or [rule("coverage"), rule("dropped-nodes")]
    write(Path("policy.yaml"), {"version": 1, "discoverPools": discover, "rules": rules})
    write(Path("new.yaml"), *new)
    write(Path("cluster.yaml"), WEB, *cluster)
    if old:
        flags += (f"--old={write(Path('old.yaml'), *old)}",)
    if not any(it.startswith("--cluster") for it in flags):
        flags += ("--snapshot=cluster.yaml",)
    return daemonguard("check", "new.yaml", "--policy=policy.yaml", *flags)


@pytest.mark.parametrize(
    ("old", "cluster", "verb", "before"),
    [
        ([AGENT, OPEN], [], "alters", "always"),
        ([AGENT, OPEN], [AGENT, TAINTED], "alters", "always"),
        ([AGENT], [OPEN], "alters", "always"),
        (None, [AGENT, OPEN], "alters", "always"),
        ([AGENT], [], "adds", "no such pool"),
        (None, [AGENT], "adds", "no such pool"),
    ],
)
def test_an_unchanged_agent_that_is_left_out_is_denied(old, cluster, verb, before):
    result = check([AGENT, TAINTED], old, cluster, "-omarkdown")
    assert result.exit_code == 1
    assert f"this change {verb} the pool batch" in result.stdout
    assert f"| `batch` | new ones | {before} | **never** |" in result.stdout
    assert "{key: batch, operator: Exists, effect: NoSchedule}" in result.stdout
    assert check([AGENT, TAINTED], old, cluster, "--fix").exit_code == 0
    assert "key: batch" in Path("new.yaml").read_text().split("---")[0]
    assert check([TOLERANT, TAINTED], old, cluster).exit_code == 0
    assert check([AGENT, TAINTED], old, cluster, discover=False).exit_code == 1


def test_a_pool_that_was_missed_before_is_no_worse():
    other = node_pool("other")
    twice = node_pool("batch", taints=["batch:NoSchedule", "spot:NoSchedule"])
    for new in ([TAINTED], [twice], [TAINTED, other]):
        result = check([AGENT, *new], [AGENT, TAINTED])
        assert result.exit_code == 0
        assert "no worse than before" in result.stdout


def test_a_pool_that_gains_an_architecture_which_the_agent_lacks():
    agent = manifest(nodeSelector={ARCH: "amd64"})
    narrow = node_pool("batch", expression(ARCH, "In", "amd64"))
    result = check([agent, OPEN], [agent, narrow], (), "-omarkdown")
    assert result.exit_code == 1
    assert "| `batch` | new ones | always | **sometimes** |" in result.stdout
    assert check([agent, TAINTED], [agent, OPEN]).exit_code == 1


def test_a_taint_and_its_toleration_can_be_renamed_together():
    pool = node_pool("batch", taints=["jobs:NoSchedule"])
    result = check([manifest(tolerations=[exists("jobs")]), pool], [TOLERANT, TAINTED])
    assert result.exit_code == 0
    assert "warning" not in result.stdout


def test_a_new_pool_that_lets_an_agent_onto_forbidden_nodes():
    pool = node_pool("batch", expression("secret", "In", "yes"))
    write(Path("sets.yaml"), {"version": 1, "nodeSets": {"vault": "secret=yes"}})
    rules = [rule("forbidden-nodes", nodes="vault")]
    assert check([AGENT, pool], [AGENT], (), "--policy=sets.yaml", rules=rules).exit_code == 1


def test_the_clusters_other_agents_are_held_against_the_pool_as_by_what_if():
    cluster = [manifest("security/edr"), manifest("team/fine", tolerations=[exists("batch")])]
    result = check([TAINTED], None, cluster, "--allow-empty", "-ojson")
    (entry,) = json.loads(result.stdout)["daemonSets"]
    assert (result.exit_code, entry["name"], entry["verdict"]) == (1, "edr", "deny")
    assert entry["findings"][0]["file"] == "new.yaml"
    flags = "--policy=policy.yaml", "--snapshot=cluster.yaml"
    assert daemonguard("what-if", "-fnew.yaml", *flags).exit_code == 1
    assert check([TAINTED], None, [*cluster, TAINTED], "--allow-empty").exit_code == 0
    assert check([OPEN], None, cluster).exit_code == 0
    assert check([OPEN], None, []).exit_code == 2


def test_another_agent_that_only_one_cluster_has():
    write(Path("bare.yaml"), WEB)
    clusters = "--cluster=prod=cluster.yaml", "--cluster=dev=bare.yaml"
    result = check([TOLERANT, TAINTED], None, [manifest("security/edr")], *clusters)
    assert result.exit_code == 1
    assert "key: batch" in result.stdout
    assert result.stdout.splitlines()[-2].split() == [
        "security/edr",
        "denied",
        "1/1",
        "not",
        "there",
    ]
    assert "[dev] not evaluated: what the changed pools do" in result.stderr


def test_a_pool_that_cannot_be_read_is_no_pass_and_can_be_repaired():
    broken = node_pool("batch")
    broken["spec"]["template"]["spec"]["taint"] = []
    assert check([AGENT, broken], [AGENT, OPEN]).exit_code == 2
    assert check([AGENT, OPEN], [AGENT, broken]).exit_code == 0
