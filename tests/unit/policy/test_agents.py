"""DaemonSets that stand in for each other, and exemptions for some nodes or until a time."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.command_line import daemonguard
from tests.support.judging import (
    NOW,
    OS,
    affinity,
    cluster,
    containers,
    exists,
    expression,
    finished,
    fixed_pod,
    manifest,
    node,
    policy,
    rule,
    text,
    verdict,
    write,
)
from tests.support.pools import POOL, node_pool
from webhook.common.errors import InputError
from webhook.kube.daemonset import DaemonSet
from webhook.policy.change import DaemonSetChange, Requester
from webhook.policy.judge import judge, judge_deletion
from webhook.report.admission import denial_message

FLEET = [node(f"{pool}-1", {"pool": pool}) for pool in ("web", "arm", "gpu")]
AGENTS = {"logs": ["logging/fluentd", "logging/fluent-bit*"]}
COVERAGE = rule("coverage", **{"for": ["logging/*"]})
RULES = [COVERAGE, rule("dropped-nodes"), rule("blocked-nodes"), rule("empty-coverage")]
WITH_AGENT, WITHOUT = policy(*RULES, agents=AGENTS), policy(*RULES)
HELM = Requester("helm")
PORT = containers(ports=[{"containerPort": 24224, "hostPort": 24224}])


def on(name, *pools, ready=None, **pod):
    if pools:
        pod["affinity"] = affinity([expression("pool", "In", *pools)])
    count = len(pools or FLEET)
    status = {"desiredNumberScheduled": count, "currentNumberScheduled": count}
    status["numberReady"] = count if ready is None else ready
    return manifest(f"logging/{name}", status=status, **pod)


def new(name, *pools, **pod):
    return {key: value for key, value in on(name, *pools, **pod).items() if key != "status"}


def fired(evaluation):
    return {ruling.rule.name: ruling.action for ruling in evaluation.rulings}


def run(tmp_path, command, *arguments, installed, rules=RULES, **sections):
    written = write(tmp_path / "policy.yaml", {"version": 1, "rules": rules, **sections})
    dump = write(tmp_path / "cluster.yaml", *installed)
    return daemonguard(command, *arguments, "--policy", written, "--snapshot", dump)


def test_a_canary_is_pointed_to_agents_and_not_shipped_everywhere():
    canary, others = new("fluent-bit", "arm"), [on("fluentd")]
    denied = finished(verdict(WITHOUT, FLEET, canary, others=others, requester=HELM))
    assert denied.fix is None
    assert "stands in for logging/fluentd, have both listed under `agents`" in denial_message(
        denied
    )
    assert fired(verdict(WITH_AGENT, FLEET, canary, others=others, requester=HELM)) == {}


@pytest.mark.parametrize("was_deleted", [False, True])
def test_so_is_one_beside_an_agent_with_a_gap_and_one_whose_name_was_used_before(was_deleted):
    fleet = [*FLEET, node("web-9", {"pool": "web"})]
    change = DaemonSetChange(
        daemon_set=DaemonSet.model_validate(new("fluent-bit", "arm")),
        old=DaemonSet.model_validate(on("fluent-bit")) if was_deleted else None,
        replaces=was_deleted,
        requester=HELM,
    )
    denied = finished(judge(WITHOUT, cluster(fleet, on("fluentd", "web")), change, NOW))
    assert denied.fix is None
    assert "stands in for logging/fluentd" in denial_message(denied)


def test_a_daemon_set_with_no_neighbour_that_covers_the_set_still_gets_its_fix():
    canary = new("fluent-bit", "arm")
    assert fixed_pod(verdict(WITHOUT, FLEET, canary, others=[on("fluentd", "web")]), canary)


def test_a_pool_is_handed_over_without_an_annotation_but_no_other():
    old, others = on("fluentd"), [on("fluent-bit", "arm")]
    assert fired(verdict(WITH_AGENT, FLEET, new("fluentd", "web", "gpu"), old, others=others)) == {}
    unsafe = verdict(WITH_AGENT, FLEET, new("fluentd", "web"), old, others=others, requester=HELM)
    assert fired(unsafe) == {"coverage": "deny", "dropped-nodes": "deny"}
    assert {tuple(unsafe.context.nodes.fleet.names(r.finding.nodes)) for r in unsafe.rulings} == {
        ("gpu-1",)
    }
    assert "daemonguard/leaves" not in denial_message(finished(unsafe))
    assert finished(unsafe).fix is None


def test_a_member_with_no_ready_pod_stands_in_for_no_other():
    others = [on("fluent-bit", "arm", ready=0)]
    judged = verdict(WITH_AGENT, FLEET, new("fluentd", "web", "gpu"), on("fluentd"), others=others)
    assert judged.outcome == "deny"
    assert "logging/fluent-bit has no Ready pod" in text(judged)


def test_a_daemon_set_outside_the_agent_stands_in_for_none():
    others = [on("vector")]
    judged = verdict(WITH_AGENT, FLEET, new("fluentd", "web"), on("fluentd"), others=others)
    assert judged.outcome == "deny"


@pytest.mark.parametrize("bounds", [{}, {"per": "pool", "min": 1}])
@pytest.mark.parametrize(("requester", "outcome"), [(HELM, "warn"), (None, "deny")])
def test_the_first_member_of_a_move_only_warns_on_admission(requester, outcome, bounds):
    rules, first = policy(COVERAGE | bounds, agents=AGENTS), new("fluent-bit", "arm")
    assert verdict(rules, FLEET, first, requester=requester).outcome == outcome
    assert verdict(rules, FLEET, first, others=[on("fluentd", "web", "gpu")]).outcome == "admit"


def test_a_member_that_has_handed_over_every_node_is_no_empty_daemon_set():
    parked, others = new("fluentd", "none"), [on("fluent-bit")]
    assert fired(verdict(WITH_AGENT, FLEET, parked, on("fluentd"), others=others)) == {}


def test_members_share_out_a_pool_that_has_no_node(tmp_path):
    pool = node_pool("spot", expression("zone", "In", "a", "b"))
    zone_a = new("fluentd") | {
        "spec": manifest("logging/fluentd", affinity=affinity([expression("zone", "NotIn", "b")]))[
            "spec"
        ]
    }
    path = write(tmp_path / "fluentd.yaml", zone_a)
    for selector, status in (({"zone": "b"}, 0), ({"zone": "b", POOL: "other"}, 1)):
        installed = [*FLEET, pool, new("fluent-bit", nodeSelector=selector)]
        result = run(tmp_path, "check", path, installed=installed, agents=AGENTS)
        assert result.exit_code == status, result.output


def test_an_audit_counts_the_members_together(tmp_path):
    installed = [*FLEET, on("fluentd", "web", "gpu"), on("fluent-bit", "arm")]
    assert run(tmp_path, "audit", installed=installed).exit_code == 1
    result = run(tmp_path, "audit", "-v", installed=installed, agents=AGENTS)
    assert result.exit_code == 0
    assert "missed" not in result.stdout


def test_an_audit_says_when_a_rule_judges_only_some_members(tmp_path):
    installed = [*FLEET, on("fluentd", "web", "gpu"), on("fluent-bit", "arm")]
    rules = [rule("coverage", **{"for": ["logging/fluentd"]})]
    result = run(tmp_path, "audit", installed=installed, rules=rules, agents=AGENTS)
    assert "rule coverage counts on logging/fluent-bit as part of the agent logs" in result.output


def test_a_policy_test_knows_the_agents(tmp_path):
    write(tmp_path / "policy.yaml", {"version": 1, "rules": RULES, "agents": AGENTS})
    case = {
        "name": "a canary",
        "nodes": {"web-1": {}, "arm-1": {"labels": {"pool": "arm"}}},
        "others": [{"name": "logging/fluentd", "pod": {}}],
        "daemonSet": {"name": "logging/fluent-bit", "pod": {"nodeSelector": {"pool": "arm"}}},
        "expect": {"verdict": "admit"},
    }
    tests = write(
        tmp_path / "a.test.yaml", {"version": 1, "policy": "policy.yaml", "cases": [case]}
    )
    result = daemonguard("test", tests)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize(("sections", "outcome"), [({"agents": AGENTS}, "warn"), ({}, "deny")])
def test_a_rename_with_a_host_port_gets_one_answer_that_says_what_must_go(
    sections, outcome, tmp_path
):
    old, renamed = on("fluentd", containers=PORT), new("fluent-bit", containers=PORT)
    reviewed = finished(
        verdict(policy(*RULES, **sections), FLEET, renamed, others=[old], requester=HELM)
    )
    files = write(tmp_path / "new.yaml", renamed), "--old", write(tmp_path / "old.yaml", old)
    pruned = run(
        tmp_path, "check", *files, "--prune", "-ojson", installed=[*FLEET, old], **sections
    )
    checked = json.loads(pruned.stdout)["daemonSets"][0]
    assert reviewed.verdict == checked["verdict"] == outcome
    assert len(reviewed.findings) == len(checked["findings"])
    for finding, entry in zip(reviewed.findings, checked["findings"], strict=True):
        assert entry["message"].startswith(finding.headline)
    if outcome == "deny":
        assert "logging/fluentd must leave those nodes first, or be deleted" in checked["noFix"]
        assert checked["noFix"] in denial_message(reviewed)
    else:
        assert (
            "until logging/fluentd leaves its nodes, or is deleted" in reviewed.findings[0].headline
        )


def test_check_denies_a_port_that_a_member_goes_on_holding(tmp_path):
    path = write(tmp_path / "new.yaml", new("fluent-bit", "arm", containers=PORT))
    installed = [*FLEET, on("fluentd", containers=PORT)]
    assert run(tmp_path, "check", path, installed=installed, agents=AGENTS).exit_code == 1


def test_members_with_one_host_port_can_hand_over_a_pool():
    fluentd, bit = (
        on("fluentd", "web", "gpu", containers=PORT),
        on("fluent-bit", "arm", containers=PORT),
    )
    wider = on("fluent-bit", "arm", "gpu", ready=1, containers=PORT)
    reach = verdict(WITH_AGENT, FLEET, wider, bit, others=[fluentd, bit], requester=HELM)
    assert reach.outcome == "warn"
    narrower = new("fluentd", "web", containers=PORT)
    leave = verdict(WITH_AGENT, FLEET, narrower, fluentd, others=[fluentd, wider], requester=HELM)
    assert leave.outcome == "admit"


def test_an_update_that_takes_a_members_port_is_denied():
    others, old = [on("fluentd", containers=PORT)], on("fluent-bit")
    greedy = new("fluent-bit", containers=PORT)
    assert verdict(WITH_AGENT, FLEET, greedy, old, others=others, requester=HELM).outcome == "deny"


def test_a_daemon_set_is_in_one_agent_at_most():
    with pytest.raises(InputError, match="logging/fluentd is in the agents logs and all"):
        policy(COVERAGE, agents={**AGENTS, "all": ["logging/*"]})


# Exemptions

TAINTED = [*FLEET[:2], node("gpu-1", {"pool": "gpu"}, "gpu:NoSchedule")]


def exempting(*rules, sections=None, **keys):
    exemption = {"for": ["logging/*"], "reason": "the driver conflict", **keys}
    sets = {"gpu": "pool=gpu", "special": "pool in (gpu, arm)"}
    return policy(*rules, nodeSets=sets, exemptions=[exemption], **sections or {})


def test_an_exemption_for_some_nodes_waives_only_those():
    rules, old = exempting(*RULES, nodes="gpu"), on("fluentd")
    off_gpu = verdict(rules, FLEET, new("fluentd", "web", "arm"), old)
    assert fired(off_gpu) == {"coverage": "none", "dropped-nodes": "none"}
    too_far = verdict(rules, FLEET, new("fluentd", "web"), old)
    assert fired(too_far) == {"coverage": "deny", "dropped-nodes": "deny"}
    assert "arm-1" in text(too_far)
    assert "gpu-1" not in text(too_far)


def test_an_old_gap_beside_the_exempt_nodes_is_no_worse():
    old, narrower = on("fluentd", "web", "gpu"), new("fluentd", "web")
    assert verdict(exempting(COVERAGE, nodes="gpu"), FLEET, narrower, old).outcome == "warn"


def test_an_exemption_for_some_nodes_holds_for_their_pools():
    def outcome(label):
        pools = {"zero": {"labels": {OS: "linux", "pool": label}, "taints": ["zero:NoSchedule"]}}
        return verdict(
            exempting(COVERAGE, sections={"pools": pools}, nodes="gpu"), FLEET, new("fluentd")
        ).outcome

    assert (outcome("gpu"), outcome("db")) == ("admit", "deny")


def test_the_fix_leaves_the_exempt_nodes_alone():
    fleet, raw = [*TAINTED, node("db-1", {}, "db:NoSchedule")], new("fluentd")
    fixed = fixed_pod(verdict(exempting(COVERAGE, nodes="gpu"), fleet, raw), raw)
    assert fixed == {"tolerations": [exists("db", "NoSchedule")]}
    keep_off = exempting(rule("forbidden-nodes", nodes="special"), nodes="gpu")
    assert fixed_pod(verdict(keep_off, FLEET, raw), raw) is None


@pytest.mark.parametrize(
    ("broken", "pod", "outcome"),
    [
        (rule("required-toleration", taints=["gpu:NoSchedule"]), {}, "admit"),
        (rule("forbidden-toleration", taints=["gpu"]), {"tolerations": [exists("gpu")]}, "admit"),
        (rule("forbidden-toleration", taints=["db"]), {"tolerations": [exists("db")]}, "deny"),
        (rule("required-priority-class"), {}, "deny"),
    ],
)
def test_a_finding_about_the_template_is_waived_if_all_its_nodes_are(broken, pod, outcome):
    assert (
        verdict(exempting(broken, nodes="gpu"), TAINTED, new("fluentd", **pod)).outcome == outcome
    )


@pytest.mark.parametrize("check", ["coverage", "running"])
@pytest.mark.parametrize(
    ("pools", "lost"), [(("web", "gpu"), ["web-1"]), (("gpu",), [])], ids=["beyond", "within"]
)
def test_an_exemption_for_some_nodes_waives_a_deletion_only_there(check, pools, lost):
    rules = exempting(rule(check, deletion="deny", **{"for": ["logging/*"]}), nodes="gpu")
    deleted = DaemonSet.model_validate(on("fluentd", *pools))
    after = cluster(FLEET)
    judged = judge_deletion(rules, after, DaemonSetChange(daemon_set=deleted, deleted=True), NOW)
    denied = [after.fleet.names(ruling.finding.nodes) for ruling in judged.with_action("deny")]
    assert denied == ([lost] if lost else [])


@pytest.mark.parametrize(
    "boundary", [rule("forbidden-toleration", taints=["gpu"]), rule("allowed-tolerations")]
)
@pytest.mark.parametrize(("label", "outcome"), [("gpu", "admit"), ("db", "deny")])
def test_an_exemption_for_some_nodes_opens_no_other_pool(boundary, label, outcome):
    pools = {"zero": {"labels": {OS: "linux", "pool": label}, "taints": ["gpu:NoSchedule"]}}
    rules = exempting(boundary, sections={"pools": pools}, nodes="gpu")
    assert verdict(rules, TAINTED, new("fluentd", tolerations=[exists("gpu")])).outcome == outcome


@pytest.mark.parametrize(("ready", "status"), [(2, 0), (1, 1)])
def test_running_is_waived_only_for_the_exempt_nodes(ready, status, tmp_path):
    exemption = {"for": ["logging/*"], "nodes": "gpu", "reason": "the driver conflict"}
    result = run(
        tmp_path,
        "audit",
        installed=[*FLEET, on("fluentd", "web", "arm", ready=ready)],
        rules=[rule("running", **{"for": ["logging/fluentd"]})],
        nodeSets={"gpu": "pool=gpu"},
        exemptions=[exemption],
    )
    assert result.exit_code == status, result.output


@pytest.mark.parametrize("expires", ["2027-01-15T18:00:00Z", "2027-01-15T19:00:00+01:00"])
def test_an_exemption_ends_at_its_time(expires):
    rules, raw = exempting(COVERAGE, expires=expires, action="warn"), new("fluentd", "web")
    assert "exempt until 2027-01-15T18:00:00Z: the driver" in text(
        verdict(rules, FLEET, raw, now=NOW)
    )
    late = verdict(rules, FLEET, raw, now=datetime(2027, 1, 15, 18, tzinfo=UTC))
    assert late.outcome == "deny"
    assert "its exemption expired at 2027-01-15T18:00:00Z" in text(late)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"expires": "2027-01-15T18:00:00"}, "a time with its zone"),
        ({"nodes": "gpus"}, "did you mean gpu"),
    ],
)
def test_a_mistake_in_an_exemption_is_an_error(keys, cause):
    with pytest.raises(InputError, match=cause):
        exempting(COVERAGE, **keys)


def test_the_emergency_annotation_is_offered_only_if_it_gets_the_change_through():
    keys, raw = {"annotation": "example.com/incident", "rules": ["coverage"]}, new("fluentd", "web")
    assert "in an emergency" in text(verdict(exempting(COVERAGE, **keys), FLEET, raw))
    both = exempting(COVERAGE, rule("required-priority-class"), **keys)
    assert "in an emergency" not in text(verdict(both, FLEET, raw))


def test_a_policy_test_can_give_the_time(tmp_path):
    exemption = {"for": ["*"], "reason": "until Friday", "expires": "2027-01-15T18:00:00Z"}
    written = {"version": 1, "rules": [rule("required-priority-class")], "exemptions": [exemption]}
    write(tmp_path / "policy.yaml", written)
    agent = {"name": "team/agent", "pod": {}}
    cases = [
        {"name": now, "now": now, "daemonSet": agent, "expect": {"verdict": outcome}}
        for now, outcome in (("2027-01-15T17:59:00Z", "admit"), ("2027-01-15T18:00:00Z", "deny"))
    ]
    suite = {"version": 1, "policy": "policy.yaml", "nodes": {"web-1": {}}, "cases": cases}
    assert "2 passed" in daemonguard("test", write(tmp_path / "a.test.yaml", suite)).stdout
