"""A startup taint never goes if the agent that it waits for does not tolerate it."""

import copy
import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import audited
from tests.support.command_line import daemonguard
from tests.support.judging import (
    codes,
    concerned,
    containers,
    exists,
    finished,
    fixed_pod,
    manifest,
    node,
    patched,
    policy,
    rule,
    text,
    verdict,
    write,
)
from tests.support.startup import (
    BOOTSTRAP,
    EBS,
    NETWORK_PLUGIN,
    NOT_READY,
    STORAGE_PLUGIN,
    UNINITIALIZED,
)
from webhook.placement.conventions import Conventions
from webhook.placement.startup_taints import AWAITED

CHECK = rule("startup-deadlock", action="deny")
CILIUM = "node.cilium.io/agent-not-ready"
GARDENER = "node.gardener.cloud/critical-components-not-ready"


def labelled(name, labels, **pod):
    raw = manifest(name, **pod)
    raw["spec"]["template"]["metadata"]["labels"] |= labels
    return raw


def test_every_awaited_taint_is_temporary_for_all_others():
    assert [key for key in AWAITED if key not in Conventions().temporary_taints] == []


@pytest.mark.parametrize(
    "key", ["remediator.kubernetes.azure.com/unschedulable", "node.gke.io/balloon-pod-resize"]
)
def test_a_node_under_maintenance_is_still_covered(key):
    fleet = [node("web", {}, f"{key}:NoSchedule")]
    assert verdict(rule("coverage"), fleet, manifest()).rulings == []


# Bounds


@pytest.mark.parametrize("case", [NETWORK_PLUGIN, STORAGE_PLUGIN])
def test_the_node_is_missed_by_the_awaited_agent_and_the_fix_reaches_it(case):
    evaluation = verdict(rule("coverage"), case.fleet, case.agent)
    assert (evaluation.outcome, concerned(evaluation)) == ("deny", case.stuck)
    assert "which stays until this agent runs there" in text(evaluation)
    fixed = verdict(rule("coverage"), case.fleet, patched(case.agent, finished(evaluation).fix))
    assert fixed.context.nodes.placement.desired.bit_count() == len(case.fleet)


def test_a_network_plugin_that_can_start_nowhere_covers_nothing():
    evaluation = verdict(rule("empty-coverage"), NETWORK_PLUGIN.fleet, NETWORK_PLUGIN.agent)
    assert codes(evaluation) == ["covers-nothing"]


def test_any_other_daemon_set_only_waits():
    assert verdict(rule("coverage"), STORAGE_PLUGIN.fleet, manifest()).rulings == []


def test_claiming_to_be_the_agent_gets_nobody_past_an_upper_bound():
    evaluation = verdict(rule("forbidden-nodes", nodes="all"), *STORAGE_PLUGIN[:2])
    assert concerned(evaluation) == ["new", "old"]


def test_an_installed_agent_can_still_be_updated():
    fleet, old = STORAGE_PLUGIN[:2]
    new = manifest("kube-system/ebs-csi-node", containers=containers("agent:2"))
    rules = policy(rule("coverage"), rule("dropped-nodes"))
    assert [each.because for each in verdict(rules, fleet, new, old).rulings] == ["existing"]


def test_a_chained_network_plugin_waits_for_the_main_one():
    main = manifest("kube-system/aws-node", hostNetwork=True, tolerations=[exists(None)])
    assert verdict(rule("coverage"), *NETWORK_PLUGIN[:2], others=[main]).rulings == []


def test_a_leaving_node_is_not_stuck():
    fleet = [node("old", {}, f"{EBS}:NoExecute", "karpenter.sh/disrupted:NoSchedule")]
    assert verdict(rule("coverage"), fleet, STORAGE_PLUGIN.agent).rulings == []


def test_explain_and_audit_do_not_call_the_node_waiting(tmp_path):
    options = audited.files(
        tmp_path, [*STORAGE_PLUGIN.fleet, STORAGE_PLUGIN.agent], audited.policy(audited.SILENT)
    )
    (entry,) = json.loads(daemonguard("audit", *options, "-ojson").stdout)["daemonSets"]
    assert [(gap["state"], gap["nodes"]) for gap in entry["gaps"]] == [("missed", ["new"])]
    explained = daemonguard("explain", "kube-system/ebs-csi-node", options[0], "-ojson")
    (entry,) = json.loads(explained.stdout)["daemonSets"]
    assert entry["covered"] == ["old"]
    assert [cause["code"] for cause in entry["skipped"]["new"]] == ["untolerated-taint"]


# The check


@pytest.mark.parametrize("fleet", [None, [node("web")]])
@pytest.mark.parametrize(
    ("raw", "keys"),
    [
        (manifest("a/ebs-csi-node-windows"), [EBS]),
        (labelled("a/cni", {"k8s-app": "istio-cni-node"}), ["cni.istio.io/not-ready"]),
        (manifest("a/calico-node", hostNetwork=True), [NOT_READY, UNINITIALIZED]),
        (manifest("a/aws-cloud-controller-manager"), [UNINITIALIZED, NOT_READY]),
        (
            manifest(hostNetwork=True, containers=[{"name": "cilium-agent", "image": "a"}]),
            [NOT_READY, CILIUM, UNINITIALIZED],
        ),
        (labelled("kube-system/a", {"node.gardener.cloud/critical-component": "true"}), [GARDENER]),
    ],
)
def test_each_agent_needs_its_taints_though_no_node_has_them(raw, keys, fleet):
    evaluation = verdict(CHECK, fleet, raw)
    assert evaluation.outcome == "deny"
    assert [each["key"] for each in fixed_pod(evaluation, raw)["tolerations"]] == keys


@pytest.mark.parametrize(
    "raw",
    [
        manifest(hostNetwork=True),
        manifest("a/cilium-envoy", hostNetwork=True),
        manifest("a/aws-node-termination-handler", hostNetwork=True),
        manifest("a/flannel"),
        manifest("a/ebs-csi-node", tolerations=[exists(None, "NoExecute", 300)]),
        manifest("a/cilium", hostNetwork=True, tolerations=[exists(None)]),
        labelled("tenant/a", {"node.gardener.cloud/critical-component": "true"}),
    ],
)
def test_nothing_else_is_asked_to(raw):
    assert verdict(CHECK, [node("web")], raw).rulings == []


def test_the_effect_that_the_nodes_really_have_counts():
    raw = manifest("a/ebs-csi-node", tolerations=[exists(EBS, "NoSchedule")])
    assert verdict(CHECK, [node("old")], raw).rulings == []
    assert concerned(verdict(CHECK, STORAGE_PLUGIN.fleet, raw)) == ["new"]


def test_of_the_published_agents_one_can_deadlock(corpus, tmp_path):
    rules = write(tmp_path / "policy.yaml", {"version": 1, "rules": [CHECK]})
    printed = daemonguard("check", corpus / "daemonsets", "--policy", rules, "-ojson").stdout
    fired = [each["name"] for each in json.loads(printed)["daemonSets"] if each["findings"]]
    assert fired == ["aws-cloud-controller-manager"]


@pytest.mark.parametrize("check", [CHECK, rule("empty-coverage", action="deny")])
def test_where_every_node_is_joining_it_only_warns_and_has_a_fix(check):
    rules = policy(check, whenUnchecked="deny")
    evaluation = verdict(rules, *BOOTSTRAP[:2], others=BOOTSTRAP.others)
    assert evaluation.outcome == "warn"
    assert "so the nodes will never finish joining" in text(evaluation)
    added = fixed_pod(evaluation, BOOTSTRAP.agent)["tolerations"][-1]
    assert added == exists(NOT_READY, "NoSchedule")


def test_it_is_not_called_certain_if_a_network_plugin_may_start():
    plugin = manifest("kube-system/our-network", hostNetwork=True, tolerations=[exists(None)])
    evaluation = verdict(CHECK, *BOOTSTRAP[:2], others=[plugin])
    assert "so new nodes may never finish joining" in text(evaluation)


# The audit


def aged(fleet, minutes):
    created = (datetime.now(UTC) - timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")
    fleet = copy.deepcopy(fleet)
    for each in fleet:
        each["metadata"]["creationTimestamp"] = created
    return fleet


def stuck(tmp_path, objects):
    """By DaemonSet, the nodes and message of its `stuck-taint`; and the codes of the notes."""
    options = audited.files(tmp_path, objects, audited.policy(audited.SILENT))
    # Through a snapshot of our own, which must keep the nodes' age.
    (tmp_path / "ours.json").write_text(daemonguard("snapshot", options[0]).stdout)
    options[0] = f"--snapshot={tmp_path / 'ours.json'}"
    report = json.loads(daemonguard("audit", *options, "-ojson").stdout)
    found = {
        entry["name"]: (each["nodes"], each["message"])
        for entry in report["daemonSets"]
        for each in entry["observations"]
        if each["code"] == "stuck-taint"
    }
    return found, [each["code"] for each in report["notEvaluated"]]


def test_a_stuck_node_is_reported_with_the_agent_that_it_waits_for(tmp_path):
    objects = [STORAGE_PLUGIN.agent, manifest()]
    found, notes = stuck(tmp_path, [*aged(STORAGE_PLUGIN.fleet, 60), *objects])
    assert {name: nodes for name, (nodes, _) in found.items()} == {"ebs-csi-node": ["new"]}
    assert f"is awaited on 1 node with the startup taint {EBS}" in found["ebs-csi-node"][1]
    assert "no-node-age" not in notes
    assert stuck(tmp_path, [*aged(STORAGE_PLUGIN.fleet, 0), *objects])[0] == {}


def test_a_stuck_node_says_whom_it_waits_for_if_that_is_not_installed(tmp_path):
    found, _ = stuck(tmp_path, [*aged(STORAGE_PLUGIN.fleet, 60), manifest()])
    assert "it waits for the EBS CSI node plugin" in found["agent"][1]


def test_a_cluster_whose_nodes_never_joined_is_reported(tmp_path):
    found, _ = stuck(tmp_path, [*aged(BOOTSTRAP.fleet, 60), BOOTSTRAP.agent, *BOOTSTRAP.others])
    assert found["cloud-controller-manager"][0] == ["cp"]


def test_an_old_node_that_is_not_ready_is_stuck_only_if_its_plugin_is_kept_off(tmp_path):
    fleet = aged(NETWORK_PLUGIN.fleet, 60)
    assert list(stuck(tmp_path, [*fleet, NETWORK_PLUGIN.agent, manifest()])[0]) == ["kube-router"]
    plugin = manifest("kube-system/kube-router", hostNetwork=True, tolerations=[exists(None)])
    assert stuck(tmp_path, [*fleet, plugin, manifest()])[0] == {}


def test_without_the_nodes_age_it_is_not_evaluated(tmp_path):
    found, notes = stuck(tmp_path, [*STORAGE_PLUGIN.fleet, STORAGE_PLUGIN.agent])
    assert (found, "no-node-age" in notes) == ({}, True)
