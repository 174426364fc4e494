"""What `check` says around its findings must not contradict them, nor be noise."""

import pytest

from tests.support.command_line import daemonguard
from tests.support.judging import containers, manifest, node, rule, write

GKE = {"cloud.google.com/gke-nodepool": "main"}


def namespace(name, labels=None):
    metadata = {"name": name, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


@pytest.fixture
def check(tmp_path):
    def run(new, one_rule, *objects, **sections):
        rules = write(tmp_path / "policy.yaml", {"version": 1, "rules": [one_rule], **sections})
        cluster = write(tmp_path / "cluster.yaml", *objects)
        path = write(tmp_path / "new.yaml", new)
        return daemonguard("check", path, "--policy", rules, "--snapshot", cluster)

    return run


@pytest.mark.parametrize("check_name", ["blocked-nodes", "blanket-toleration"])
def test_refused_pods_are_not_counted_as_pods_whatever_the_rules(check, check_name):
    guarded = namespace("team", {"pod-security.kubernetes.io/enforce": "baseline"})
    result = check(manifest(hostPID=True), rule(check_name), node("a"), node("b"), guarded)
    assert "0 of 2 nodes would get a pod that can run, and 2 would be blocked" in result.stdout


def test_only_the_blocked_nodes_are_taken_off_the_count(check):
    large = manifest(containers=containers(resources={"requests": {"cpu": "2"}}))
    result = check(large, rule("blocked-nodes"), node("small", cpu="1"), node("large"))
    assert "1 of 2 nodes would get a pod that can run, and 1 would be blocked" in result.stdout


def test_on_gke_the_advice_is_a_quota_for_the_class(check):
    no_quotas = {"apiVersion": "v1", "kind": "ResourceQuotaList", "items": []}
    critical = manifest(priorityClassName="system-node-critical")
    result = check(critical, rule("blocked-nodes"), node("a", GKE), no_quotas)
    assert "no fix: give the namespace a ResourceQuota" in result.stdout


@pytest.mark.parametrize("judged", [False, True])
def test_a_pool_that_no_rule_judges_is_named(check, judged):
    pool = {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": "spot"},
        "spec": {"template": {"spec": {"requirements": []}}},
    }
    result = check(manifest(), rule("coverage", min="100%"), node("a"), pool, discoverPools=judged)
    assert ("no rule judges the discovered pools (spot)" in result.stdout) is not judged


def test_a_warning_that_only_informs_does_not_say_that_it_has_no_fix(check):
    result = check(manifest(), rule("coverage", nodes="windows", min="100%"), node("a"))
    assert "which has no nodes" in result.stdout
    assert "no fix" not in result.stdout


def test_a_mistyped_namespace_is_found_though_it_has_no_daemon_set(check):
    mistyped = rule("blanket-toleration") | {"for": ["monitorng/*"]}
    result = check(manifest(), mistyped, node("a"), namespace("monitoring"))
    assert "did you mean monitoring/*?" in result.stderr
