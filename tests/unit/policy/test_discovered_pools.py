"""How rules, fixes and waivers treat the pools that were read from a cluster."""

from dataclasses import replace

import pytest

from tests.support.judging import (
    NOW,
    affinity,
    codes,
    exists,
    expression,
    finished,
    fixed_pod,
    is_unchecked,
    manifest,
    node,
    policy,
    rule,
    text,
)
from tests.support.pools import ARCH, POOL, cluster_with, node_pool
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.objects import Namespace
from webhook.policy.change import DaemonSetChange
from webhook.policy.judge import judge

CAPACITY = "karpenter.sh/capacity-type"
TAINTED = node_pool(taints=["capacity=spot:NoSchedule"])
AMD64 = manifest(nodeSelector={ARCH: "amd64"})


def judged(one_rule, cluster, new, old=None, **sections):
    change = DaemonSetChange(
        daemon_set=DaemonSet.model_validate(new), old=old and DaemonSet.model_validate(old)
    )
    cluster = cluster_with(cluster) if isinstance(cluster, list) else cluster
    result = judge(policy(one_rule, **{"discoverPools": True, **sections}), cluster, change, NOW)
    assert not [each.error for each in result.rulings if each.error]
    return result


def test_only_a_policy_that_asks_for_it_judges_them():
    assert judged(rule("coverage"), [TAINTED], manifest(), discoverPools=False).outcome == "admit"
    result = judged(rule("coverage"), [TAINTED], manifest())
    assert (result.outcome, finished(result).findings[0].pools) == ("deny", ["spot"])
    toleration = {"key": "capacity", "operator": "Equal", "value": "spot", "effect": "NoSchedule"}
    assert fixed_pod(result, manifest()) == {"tolerations": [toleration]}


def test_the_policys_own_pool_wins():
    own = {"spot": {"labels": {"a": "b"}}}
    assert judged(rule("coverage"), [TAINTED], manifest(), pools=own).outcome == "admit"


def test_a_lower_bound_needs_always_over_the_part_that_is_in_the_set():
    assert "pool spot (its arm64 nodes) missed" in text(
        judged(rule("coverage"), [node_pool()], AMD64)
    )
    sets = {"intel": f"{ARCH}=amd64"}
    assert not judged(rule("coverage", nodes="intel"), [node_pool()], AMD64, nodeSets=sets).rulings


def test_an_upper_bound_fires_on_sometimes_and_its_fix_holds():
    forbidden, sets = rule("forbidden-nodes", nodes="cheap"), {"cheap": f"{CAPACITY}=spot"}
    result = judged(forbidden, [node_pool()], manifest(), nodeSets=sets)
    assert result.outcome == "deny"
    fixed = fixed_pod(result, manifest())
    assert fixed == {"affinity": affinity([expression(CAPACITY, "NotIn", "spot")])}


def test_same_label_keeps_a_tenant_to_its_part_of_a_shared_pool():
    shared = node_pool("shared", expression("team", "In", "a", "b"))
    namespace = Namespace(name="team", labels={"team": "b"})
    cluster = cluster_with([shared], [node("b-1", {"team": "b"})]).with_namespaces([namespace])
    home = rule("only-nodes", sameLabel="team")
    assert fixed_pod(judged(home, cluster, manifest()), manifest()) == {
        "nodeSelector": {"team": "b"}
    }


def test_losing_a_part_of_a_pool_is_a_drop_that_leaves_can_declare():
    result = judged(rule("dropped-nodes"), [node_pool()], AMD64, manifest())
    (finding,) = finished(result).findings
    assert (finding.action, finding.pools, finding.leaves) == ("deny", ["spot"], f"{ARCH}!=amd64")
    for leaves, because in ((finding.leaves, "confirmed"), (f"{ARCH}=arm64,{CAPACITY}=spot", None)):
        new = manifest(nodeSelector={ARCH: "amd64"}, annotations={"daemonguard/leaves": leaves})
        (ruling,) = judged(rule("dropped-nodes"), [node_pool()], new, manifest()).rulings
        assert ruling.because == because


def test_no_longer_tolerating_a_startup_taint_is_no_drop():
    pool = node_pool(startup=["node.cilium.io/agent-not-ready:NoExecute"])
    old = manifest(tolerations=[exists("")])
    assert not judged(rule("dropped-nodes"), [pool], manifest(), old).rulings


def test_only_missing_more_of_a_pool_is_worse():
    nodes = [node("web-1", {ARCH: "amd64", CAPACITY: "spot"})]
    cluster = cluster_with([node_pool()], nodes)
    same = manifest(nodeSelector={ARCH: "amd64"}, tolerations=[exists("other")])
    assert judged(rule("coverage"), cluster, same, AMD64).rulings[0].because == "existing"
    worse = manifest(nodeSelector={ARCH: "amd64", CAPACITY: "spot"})
    assert judged(rule("coverage"), cluster, worse, AMD64).outcome == "deny"


@pytest.mark.parametrize(("setting", "outcome"), [("warn", "warn"), ("deny", "deny")])
def test_a_rule_is_unchecked_for_a_pool_that_is_unknown(setting, outcome):
    cluster = cluster_with([node_pool()], [node("a", {POOL: "spot", "disk": "ssd"})])
    agent = manifest(nodeSelector={"disk": "ssd"})
    result = judged(rule("coverage"), cluster, agent, whenUnchecked=setting)
    assert (result.outcome, is_unchecked(result), codes(result)) == (
        outcome,
        True,
        ["unknown-pool"],
    )
    assert "depends on disk" in text(result)


def test_too_many_combinations_neither_pass_nor_hide_a_taint():
    terms = [[expression(f"karpenter.k8s.aws/instance-{n}", "NotIn", "x")] for n in range(100)]
    agent = manifest(affinity=affinity(*terms))
    assert codes(judged(rule("coverage"), [node_pool()], agent)) == ["unknown-pool"]
    assert judged(rule("coverage"), [TAINTED], agent).outcome == "deny"


def test_pools_that_are_withheld_are_unknown_only_where_they_would_be_judged():
    cluster = replace(cluster_with([]), unreadable={kinds.NODE_POOL: "forbidden"})
    assert codes(judged(rule("coverage"), cluster, manifest())) == ["no-pools"]
    assert not judged(rule("coverage"), cluster, manifest(), discoverPools=False).rulings


def test_a_pool_with_no_node_satisfies_empty_coverage():
    agent = manifest(nodeSelector={POOL: "spot"})
    assert not judged(rule("empty-coverage"), [node_pool()], agent).rulings
    assert codes(judged(rule("empty-coverage"), [TAINTED], agent)) == ["covers-nothing"]


WARMING = "example.com/warming:NoSchedule"


@pytest.mark.parametrize("count", [1, 40])
def test_a_pools_startup_taint_is_temporary_on_its_own_live_nodes_alone(count):
    def missed(pool, **sections):
        taints = [f"example.com/warming={number}:NoSchedule" for number in range(count)]
        own = [node(f"new-{at}", {POOL: "spot"}, each) for at, each in enumerate(taints)]
        cluster = cluster_with([pool], [*own, node("other", {POOL: "other"}, taints[0])])
        (ruling,) = judged(rule("coverage"), cluster, manifest(), **sections).rulings
        return cluster.fleet.names(ruling.finding.nodes)

    assert missed(node_pool(startup=[WARMING])) == ["other"]
    assert len(missed(node_pool(startup=[WARMING]), discoverPools=False)) == count + 1
    assert len(missed(node_pool(startup=[WARMING], taints=[WARMING]))) == count + 1
    assert len(missed(node_pool(startup=["example.com/warming:NoExecute"]))) == count + 1


def test_the_verdict_follows_a_pool_that_changes_while_the_nodes_do_not():
    before = cluster_with([node_pool()], [node("new", {POOL: "spot"}, WARMING)])
    pools = cluster_with([node_pool(startup=[WARMING])]).other_kinds
    clusters = before, replace(before, other_kinds=pools), before
    outcomes = [judged(rule("coverage"), each, manifest()).outcome for each in clusters]
    assert outcomes == ["deny", "admit", "deny"]


def test_no_fix_takes_an_agent_off_a_pool_that_rules_do_not_judge():
    agent = manifest(tolerations=[{"operator": "Exists"}])

    def fix(pool):
        result = judged(rule("blanket-toleration"), [pool], agent, discoverPools=False)
        return fixed_pod(result, agent)

    assert fix(node_pool()) == {}
    assert fix(node_pool(taints=["gpu:NoSchedule"])) is None
    assert fix(node_pool(startup=[WARMING])) is None
