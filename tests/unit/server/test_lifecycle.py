"""Reviews of deletions, of restores and of NodePools."""

import json
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from tests.support.judging import cluster, containers, exists, manifest, node, policy, rule
from tests.support.server import admission_review
from webhook.cluster.deleted_store import Deleted
from webhook.kube.daemonset import DaemonSet
from webhook.kube.objects import Namespace
from webhook.server.admission.decision import ReviewState, decide
from webhook.server.admission.readers import has_no_rights
from webhook.server.admission.review import parse_review

FLEET = [node("web", {"zone": "a"}), node("gpu", {"zone": "b"}, "gpu:NoSchedule")]
TOLERANT = {"tolerations": [exists("gpu")]}
AGENT = manifest("logging/old", **TOLERANT)
AGENTS = {"logs": ["logging/*"]}
COVERS = rule("coverage", **{"for": ["logging/*"]})
GUARDED = COVERS | {"deletion": "deny"}
NONE_READY = {"desiredNumberScheduled": 2, "currentNumberScheduled": 2}


def decided(state, new, old=None, **request):
    review = parse_review(json.dumps(admission_review(new, old, **request)).encode())
    return decide(review, state, time.perf_counter() + 60)


def deleting(rules, *others, agent=AGENT, fleet=FLEET, **request):
    state = ReviewState(policy(*rules, agents=AGENTS), cluster(fleet, agent, *others))
    return decided(state, None, agent, **request)


@pytest.mark.parametrize("check", ["coverage", "running"])
@pytest.mark.parametrize(
    ("fields", "verdict"),
    [({}, "warn"), ({"deletion": "deny"}, "deny"), ({"action": "audit"}, "admit")],
)
def test_deleting_a_required_agent_warns_unless_the_rule_says_otherwise(check, fields, verdict):
    decision = deleting([COVERS | {"check": check} | fields])
    assert decision.verdict == verdict
    told = decision.denial + "".join(decision.warnings)
    assert ("logging/old would be removed, but must run on 2 nodes" in told) == (verdict != "admit")


def test_a_member_stands_in_only_on_its_own_nodes():
    assert deleting([GUARDED], manifest("logging/new", **TOLERANT)).verdict == "admit"
    short = deleting([GUARDED], manifest("logging/new"))
    assert "leaving a pod on 1 of 2 nodes, under the minimum of 100%" in short.denial
    assert deleting([GUARDED | {"min": 1}], manifest("logging/new")).verdict == "admit"
    each_zone = GUARDED | {"min": 1, "per": "zone"}
    assert deleting([each_zone], manifest("logging/new")).verdict == "deny"


def test_a_member_with_no_ready_pod_stands_in_only_if_it_waits_for_the_port():
    down = deleting([GUARDED], manifest("logging/new", status=NONE_READY, **TOLERANT))
    assert "logging/new has no Ready pod" in down.denial
    port = TOLERANT | {"containers": containers(ports=[{"containerPort": 80, "hostPort": 80}])}
    old, new = manifest("logging/old", **port), manifest("logging/new", status=NONE_READY, **port)
    assert deleting([GUARDED], new, agent=old).verdict == "admit"


def test_one_that_runs_nowhere_or_has_only_an_upper_bound_may_go():
    nowhere = manifest("logging/old", nodeSelector={"no": "where"})
    assert deleting([GUARDED], agent=nowhere).verdict == "admit"
    assert deleting([GUARDED | {"max": 2}]).verdict == "admit"


def test_the_garbage_collector_and_an_ending_namespace_are_not_held_up():
    collector = {"username": "system:serviceaccount:kube-system:generic-garbage-collector"}
    ending = Namespace(name="logging", deletion_timestamp="2027-01-01T00:00:00Z")
    state = ReviewState(policy(GUARDED), cluster(FLEET, AGENT).with_namespaces([ending]))
    for decision in (deleting([GUARDED], userInfo=collector), decided(state, None, AGENT, name="")):
        assert decision.verdict == "warn"
        assert [finding.waived_by for finding in decision.findings] == ["cleanup"]


def test_a_deletion_that_cannot_be_judged_is_never_denied():
    rules = policy(GUARDED, agents=AGENTS, whenUnchecked="deny")
    state = ReviewState(rules, cluster(None, AGENT, manifest("logging/new")))
    huge = manifest("logging/old", tolerations=[exists("k")] * 20_000)
    for old in (AGENT, huge, {"metadata": AGENT["metadata"]}):
        decision = decided(state, None, old)
        assert (decision.verdict, decision.unchecked) == ("warn", True)


def test_deleting_what_could_not_be_created_again_warns():
    [warning] = deleting([rule("forbidden-toleration", taints=["gpu"])]).warnings
    assert warning.startswith("logging/old could not be created again as it is (rule forbidden-")
    gap = deleting([COVERS], agent=manifest("logging/old"))
    assert "created again" not in "".join(gap.warnings)


@pytest.mark.parametrize(
    ("broken", "pod", "minutes", "verdict"),
    [
        (COVERS, {}, 60, "warn"),
        (rule("blanket-toleration"), {"tolerations": [exists(None)]}, 5, "warn"),
        (rule("blanket-toleration"), {"tolerations": [exists(None)]}, 60, "deny"),
        (rule("forbidden-toleration", taints=["gpu"]), TOLERANT, 5, "deny"),
    ],
)
def test_a_restore_is_forgiven_only_for_being_too_little(broken, pod, minutes, verdict):
    agent = manifest("logging/old", **pod)
    found = Deleted(DaemonSet.model_validate(agent), datetime.now(UTC) - timedelta(minutes=minutes))
    state = ReviewState(policy(broken), cluster(FLEET))
    assert decided(state, agent).verdict == "deny"
    remembering = state._replace(deleted=SimpleNamespace(find=lambda *_: found))
    assert decided(remembering, agent).verdict == verdict


def applying_pool(state, *taints, **metadata):
    spec = {"taints": [{"key": key, "effect": "NoSchedule"} for key in taints]}
    pool = {"metadata": {"name": "batch", **metadata}, "spec": {"template": {"spec": spec}}}
    kind = {"group": "karpenter.sh", "version": "v1", "kind": "NodePool"}
    return decided(state, pool | {"apiVersion": "karpenter.sh/v1"}, kind=kind, namespace="")


def test_a_pool_that_required_agents_miss_gets_a_warning_that_names_them():
    rules = policy(COVERS, rule("running", **{"for": ["security/edr"]}), whenUnchecked="deny")
    others = manifest("security/edr", **TOLERANT), manifest("team/optional")
    state = ReviewState(rules, cluster(FLEET, AGENT, *others))
    assert applying_pool(state).verdict == applying_pool(state, "gpu").verdict == "admit"
    decision = applying_pool(state, "batch")
    summary = "NodePool batch: its nodes would be without 2 required DaemonSets"
    assert decision.verdict == "warn"
    assert decision.warnings[0] == f"{summary}: logging/old, security/edr"
    assert "untolerated taint batch:NoSchedule" in decision.warnings[1]
    assert applying_pool(state._replace(reader=has_no_rights), "batch").warnings == [summary]


def test_the_warning_on_a_pool_leaves_out_the_agents_other_gaps():
    state = ReviewState(policy(COVERS), cluster(FLEET, manifest("logging/old")))
    _, reason = applying_pool(state, "batch").warnings
    assert "would miss pool batch; pool batch missed: untolerated taint batch:NoSchedule" in reason
    assert "gpu" not in reason


def test_a_pool_with_many_values_is_still_judged_as_a_pool():
    state = ReviewState(policy(COVERS), cluster(FLEET, AGENT))
    decision = applying_pool(state, "batch", labels={f"key-{n}": "value" for n in range(1500)})
    assert "would be without 1 required DaemonSet" in decision.warnings[0]
