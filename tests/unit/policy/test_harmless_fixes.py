"""A fix can be applied as it is printed, and an expert would apply it. If not, we say why."""

import json

import jsonpatch
import pytest
import yaml

from tests.support import ROOT
from tests.support.command_line import daemonguard
from tests.support.judging import (
    OS,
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
from webhook.policy.finishing import finish
from webhook.report.admission import denial_message
from webhook.report.fixes import fix_lines
from webhook.results.needs import Needs

LEAVES = "daemonguard/leaves"
BLANKET = [exists(None)]
BATCH = node("batch", {"pool": "batch"}, "dedicated=batch:NoSchedule")
BATCH_TOLERATION = {"key": "dedicated", "operator": "Equal", "value": "batch"} | {
    "effect": "NoSchedule"
}
WINDOWS = node("win", {OS: "windows"}, "os=windows:NoSchedule")
POOLS = [node(f"{pool}-1", {"pool": pool}) for pool in ("shop", "pay", "web")]
SETS = {"shop": "pool=shop", "pay": "pool=pay"}
DROPS = rule("dropped-nodes")


def why_no_fix(evaluation):
    result = finished(evaluation)
    assert result.fix is None
    (reason,) = {each.reason for each in result.no_fix}
    assert denial_message(result).endswith(f"\nno fix: {reason}")
    return reason


def installed(rules, fleet, raw):
    result = finish(verdict(rules, fleet, raw, installed=True), Needs(fix=("deny",)))
    assert not result.faults
    return result


def installed_pod(rules, fleet, raw):
    pod = patched(raw, installed(rules, fleet, raw).fix)["spec"]["template"]["spec"]
    return {key: value for key, value in pod.items() if key != "containers"}


# Installed DaemonSets, and updates


def test_the_fix_of_an_installed_daemon_set_declares_the_nodes_that_it_leaves():
    rules, raw = policy(rule("only-nodes", nodes="shop"), DROPS, nodeSets=SETS), manifest()
    fix = installed(rules, POOLS, raw).fix
    assert fix_lines(fix)[-1] == f'  {LEAVES}: "pool!=shop"'
    after = verdict(rules, POOLS, patched(raw, fix), raw)
    assert [(each.rule.name, each.because) for each in after.rulings] == [
        ("dropped-nodes", "confirmed")
    ]
    assert finished(verdict(rules, POOLS, raw)).fix.leaves is None


@pytest.mark.parametrize("annotations", [None, {}, {"team": "shop"}])
def test_the_patch_creates_the_annotations_or_keeps_the_others(annotations):
    rules, raw = policy(rule("only-nodes", nodes="shop"), DROPS, nodeSets=SETS), manifest()
    raw["metadata"]["annotations"] = annotations
    if annotations is None:
        del raw["metadata"]["annotations"]
    fixed = patched(raw, installed(rules, POOLS, raw).fix)
    assert fixed["metadata"]["annotations"] == {**(annotations or {}), LEAVES: "pool!=shop"}


def test_the_fix_of_an_installed_daemon_set_mends_all_that_its_next_update_must():
    strict = rule("forbidden-toleration", taints=["gpu"], existing="deny")
    rules = policy(rule("required-priority-class", oneOf=["high"]), strict)
    raw = manifest(tolerations=[exists("gpu")])
    needs = Needs(fix_for_each_finding=True)
    for finding in finish(verdict(rules, POOLS, raw, installed=True), needs).findings:
        assert verdict(rules, POOLS, patched(raw, finding.fix), raw).outcome != "deny"


def test_pods_that_any_rollout_would_remove_do_not_cost_an_installed_daemon_set_its_fix():
    status = {"desiredNumberScheduled": 3, "currentNumberScheduled": 3, "numberMisscheduled": 1}
    rules = policy(rule("required-priority-class", oneOf=["high"]), DROPS)
    assert installed(rules, [*POOLS, BATCH], manifest(status=status)).fix


def test_the_fix_of_an_update_declares_the_nodes_that_it_leaves():
    rules = policy(rule("forbidden-nodes", nodes="pay", existing="deny"), DROPS, nodeSets=SETS)
    old, new = manifest(), manifest(priorityClassName="high")
    fix = finished(verdict(rules, POOLS, new, old)).fix
    assert fix.leaves == "pool=pay"
    assert verdict(rules, POOLS, patched(new, fix), old).outcome == "warn"


def test_a_fix_never_waives_the_authors_own_drop():
    rules = policy(rule("forbidden-nodes", nodes="pay", existing="deny"), DROPS, nodeSets=SETS)
    fleet, old, new = [*POOLS, BATCH], manifest(tolerations=[BATCH_TOLERATION]), manifest()
    needs = Needs(fix=("deny",), fix_for_each_finding=True)
    result = finish(verdict(rules, fleet, new, old), needs)
    fixes = [each.fix for each in (result, *result.findings) if each.fix]
    assert fixes
    for fix in fixes:
        assert fix.leaves in (None, "pool=pay")
        assert [each.written() for each in fix.after.tolerations] == [BATCH_TOLERATION]
    assert verdict(rules, fleet, patched(new, result.fix), old).outcome == "warn"


def test_no_fix_tolerates_the_taint_of_a_leaving_node():
    leaving = node("old", {"pool": "batch"}, "ToBeDeletedByClusterAutoscaler=17:NoSchedule")
    fleet, old = [*POOLS, BATCH, leaving], manifest(tolerations=BLANKET)
    new = manifest(nodeSelector={"pool": "shop"})
    assert fixed_pod(verdict(DROPS, fleet, new, old), new) == {"tolerations": [BATCH_TOLERATION]}


def test_every_audit_fix_on_the_corpus_is_admitted_when_applied(corpus, tmp_path):
    options = ["--policy", ROOT / "policies/strict/policy.yaml", "-ojson"]
    options += ["--snapshot", corpus / "fleet.yaml"]
    daemon_sets = {}
    for name in json.loads((corpus / "expected.json").read_text()):
        for raw in yaml.safe_load_all((corpus / "daemonsets" / name).read_bytes()):
            # The strict policy spares kube-system, so each is also installed as a tenant's.
            for namespace in ("kube-system", "monitoring", "tenant") if _is_daemon_set(raw) else ():
                key = namespace, raw["metadata"]["name"]
                daemon_sets[key] = raw | {"metadata": raw["metadata"] | {"namespace": namespace}}
    applied = declared = 0
    for key, raw in daemon_sets.items():
        snapshot = tmp_path / "installed.json"
        snapshot.write_text(json.dumps(raw, default=str))
        audited = daemonguard("audit", *options, "--snapshot", snapshot)
        (entry,) = json.loads(audited.stdout)["daemonSets"]
        patches = {json.dumps(each["fix"]) for each in (entry, *entry["findings"]) if each["fix"]}
        for patch in patches:
            fixed = json.dumps(jsonpatch.apply_patch(raw, patch), default=str)
            checked = daemonguard("check", "-", *options, "--snapshot", snapshot, stdin=fixed)
            assert checked.exit_code == 0, (key, patch, checked.output)
            applied += 1
            declared += "/metadata/annotations" in patch
    assert applied > 50
    assert declared > 8


def _is_daemon_set(raw):
    return isinstance(raw, dict) and raw.get("kind") == "DaemonSet"


# Keyless tolerations


def mounting(path):
    return {"volumes": [{"name": "host", "hostPath": {"path": path}}]}


@pytest.mark.parametrize(
    ("name", "pod", "title"),
    [
        ("istio-system/istio-cni-node", {}, "Istio's CNI agent"),
        ("storage/ebs-csi-node", {}, "the EBS CSI node plugin"),
        ("mesh/chained", mounting("/opt/cni/bin"), "the network plugin"),
        ("mesh/chained", mounting("/var/lib/rancher/k3s/agent/etc/cni/net.d/"), "the network"),
        ("disks/driver", mounting("/var/lib/kubelet/plugins_registry/"), "the storage plugin"),
        ("disks/driver", mounting(r"C:\var\lib\kubelet\plugins_registry"), "the storage plugin"),
    ],
)
def test_a_plugin_keeps_its_keyless_toleration(name, pod, title):
    raw = manifest(name, tolerations=BLANKET, **pod)
    reason = why_no_fix(verdict(rule("blanket-toleration"), POOLS, raw))
    assert reason.startswith(f"every node needs {title}")


def test_a_snapshot_tells_a_plugin_but_holds_no_other_host_path(tmp_path):
    plugin = manifest("mesh/chained", tolerations=BLANKET, **mounting("/host/opt/cni/bin"))
    other = manifest(tolerations=BLANKET, **mounting("/srv/private"))
    saved, dump = tmp_path / "saved.json", write(tmp_path / "dump.yaml", *POOLS, plugin, other)
    daemonguard("snapshot", "--snapshot", dump, "--output-file", saved)
    rules = write(tmp_path / "policy.yaml", {"version": 1, "rules": [rule("blanket-toleration")]})
    audited = daemonguard("audit", "--snapshot", saved, "--policy", rules, "-ojson")
    assert [bool(entry["fix"]) for entry in json.loads(audited.stdout)["daemonSets"]] == [
        False,
        True,
    ]
    assert "private" not in saved.read_text()


def test_a_new_daemon_set_is_not_handed_the_taints_of_reserved_nodes():
    raw, fleet = manifest(tolerations=BLANKET), [*POOLS, BATCH]
    assert why_no_fix(verdict(rule("blanket-toleration"), fleet, raw)) == (
        "removing the toleration {operator: Exists} would keep its pods off 1 node; "
        "tolerate by name the taints that it needs"
    )
    assert installed_pod(rule("blanket-toleration"), fleet, raw) == {
        "tolerations": [BATCH_TOLERATION]
    }


def test_no_fix_names_a_forbidden_toleration_in_place_of_a_keyless_one():
    forbidden = rule("forbidden-toleration", taints=["dedicated=batch"], action="warn")
    rules, raw = policy(rule("blanket-toleration"), forbidden), manifest(tolerations=BLANKET)
    assert installed_pod(rules, [*POOLS, BATCH], raw) == {}


def test_a_rule_that_is_not_shown_still_has_its_say():
    rules = policy(rule("coverage"), rule("forbidden-toleration", taints=["dedicated"]))
    assert why_no_fix(verdict(rules.only(["coverage"]), [*POOLS, BATCH], manifest())) == (
        "tolerating dedicated=batch:NoSchedule would not pass rule forbidden-toleration"
    )


@pytest.mark.parametrize("in_a_pool", [False, True])
@pytest.mark.parametrize("check", ["coverage", "ineffective-placement"])
@pytest.mark.parametrize("misspelt", [exists("dedicted"), {"key": "dedicated", "value": "Batch"}])
def test_a_misspelt_toleration_is_named_and_replaced(misspelt, check, in_a_pool):
    pools = {"batch": {"labels": {OS: "linux"}, "taints": ["dedicated=batch:NoSchedule"]}}
    rules = policy(rule(check), **({"pools": pools} if in_a_pool else {}))
    raw = manifest(tolerations=[exists("other"), misspelt])
    judged = verdict(rules, POOLS if in_a_pool else [*POOLS, BATCH], raw)
    assert text(judged).count("it tolerates ") == 1
    assert fixed_pod(judged, raw) == {"tolerations": [exists("other"), BATCH_TOLERATION]}


def test_a_selector_that_moves_to_other_nodes_is_not_put_back():
    old, new = (manifest(nodeSelector={"pool": pool}) for pool in ("shop", "pay"))
    assert why_no_fix(verdict(DROPS, POOLS, new, old)) == (
        "changing pool in its nodeSelector would keep its pods off 1 node"
    )


def test_no_fix_takes_a_forbidden_startup_taint_from_the_agent_that_it_waits_for():
    key = "cni.istio.io/not-ready"
    raw = manifest("mesh/istio-cni-node", tolerations=[exists(key)])
    evaluation = verdict(rule("forbidden-toleration", taints=[key]), POOLS, raw)
    assert why_no_fix(evaluation).startswith(f"new nodes may keep the taint {key}")


def test_a_linux_agent_is_not_kept_on_windows():
    rules, raw = policy(rule("blanket-toleration"), DROPS), manifest(tolerations=BLANKET)
    fleet = [node("web"), BATCH, WINDOWS]
    assert installed_pod(rules, fleet, raw) == {
        "nodeSelector": {OS: "linux"},
        "tolerations": [BATCH_TOLERATION],
    }
    fix = installed(rules, fleet, raw).fix
    assert verdict(rules, fleet, patched(raw, fix), raw).outcome == "warn"


def test_a_windows_agent_is_kept_on_windows():
    raw = manifest(tolerations=BLANKET, nodeSelector={OS: "windows"})
    fixed = installed_pod(rule("blanket-toleration"), [BATCH, WINDOWS], raw)
    assert [each["key"] for each in fixed["tolerations"]] == ["os"]


def test_no_fix_puts_a_linux_agent_on_windows():
    evaluation = verdict(rule("coverage"), [node("web"), WINDOWS], manifest())
    assert "another operating system" in why_no_fix(evaluation)


@pytest.mark.parametrize(
    ("raw", "rules", "taints", "reason"),
    [
        (manifest(), [rule("coverage")], [], "rule coverage wants it on every node"),
        (manifest(), [rule("coverage", nodes="linux")], [], "rule coverage wants it on every"),
        (manifest("net/calico-node", hostNetwork=True), [], [], "every node needs the network"),
        (manifest(), [], ["readiness.k8s.io/disk:NoSchedule"], "the temporary taint readiness"),
        (manifest(), [], ["example.com/warming:NoSchedule"], "the temporary taint example"),
        (manifest(priorityClassName="system-node-critical"), [], [], "it is node-critical"),
    ],
)
def test_where_no_list_of_taints_is_safe_an_exemption_is_advised(raw, rules, taints, reason):
    raw["spec"]["template"]["spec"]["tolerations"] = BLANKET
    rules = policy(rule("blanket-toleration"), *rules, temporaryTaints=["example.com/warming"])
    given = why_no_fix(verdict(rules, [node("web", {}, *taints), BATCH], raw))
    assert given.startswith(reason)
    assert given.endswith("ask for an exemption from this rule")


def test_an_agent_that_covers_nothing_today_keeps_its_keyless_toleration():
    raw = manifest(tolerations=BLANKET, nodeSelector={"pool": "gpu"})
    assert "covers no node today" in why_no_fix(verdict(rule("blanket-toleration"), POOLS, raw))


@pytest.mark.parametrize(
    ("broken", "raw"),
    [
        (rule("forbidden-nodes", nodes="pay"), manifest("net/cilium", hostNetwork=True)),
        (rule("only-nodes", nodes="pay"), manifest("net/cilium", hostNetwork=True)),
        (
            rule("forbidden-toleration", taints=["dedicated"]),
            manifest(tolerations=BLANKET, priorityClassName="system-node-critical"),
        ),
    ],
)
def test_no_fix_takes_an_agent_off_nodes_that_cannot_do_without_it(broken, raw):
    evaluation = verdict(policy(broken, nodeSets=SETS), [*POOLS, BATCH], raw)
    assert why_no_fix(evaluation).endswith("ask for an exemption from this rule")


def test_a_fix_adds_no_toleration_for_nodes_that_it_also_leaves():
    rules = [rule("forbidden-toleration", taints=["gpu"]), rule("forbidden-nodes", nodes="batch")]
    rules = policy(*rules, nodeSets={"batch": "pool=batch"})
    raw, fleet = manifest(tolerations=BLANKET), [*POOLS, BATCH, node("gpu", {}, "gpu:NoSchedule")]
    assert installed_pod(rules, fleet, raw) == {}


def test_a_rule_for_one_pool_does_not_cost_a_keyless_toleration_its_fix():
    rules = policy(rule("blanket-toleration"), rule("coverage", nodes="shop"), nodeSets=SETS)
    raw = manifest(tolerations=BLANKET)
    assert installed_pod(rules, [*POOLS, BATCH], raw)


# Rules that only audit


@pytest.mark.parametrize(
    "on_trial",
    [
        rule("coverage"),
        rule("forbidden-toleration", taints=["dedicated"]),
        rule("required-toleration", taints=["other:NoSchedule"]),
        rule("forbidden-nodes", nodes="all"),
    ],
)
@pytest.mark.parametrize(
    ("enforced", "raw"),
    [
        (rule("blanket-toleration"), manifest(tolerations=BLANKET)),
        (rule("coverage"), manifest()),
        (rule("only-nodes", nodes="shop"), manifest(tolerations=[BATCH_TOLERATION])),
    ],
)
def test_a_rule_that_only_audits_changes_no_other_rules_fix(enforced, raw, on_trial):
    alone, beside = (
        installed(policy(*rules, nodeSets=SETS), [*POOLS, BATCH], raw).fix
        for rules in ([enforced], [on_trial | {"name": "trial", "action": "audit"}, enforced])
    )
    assert alone == beside is not None


# Obvious fixes, and reasons


def test_a_selector_for_the_wrong_pool_is_pointed_at_the_right_one():
    rules = policy(rule("only-nodes", nodes="shop"), nodeSets=SETS)
    raw = manifest(nodeSelector={"pool": "pay", OS: "linux"})
    assert fixed_pod(verdict(rules, POOLS, raw), raw) == {
        "nodeSelector": {"pool": "shop", OS: "linux"}
    }


def test_the_right_pools_taint_is_tolerated_if_the_pods_have_nowhere_else():
    rules = policy(rule("only-nodes", nodes="batch"), nodeSets={"batch": "pool=batch"})
    raw = manifest(nodeSelector={"pool": "pay"})
    assert fixed_pod(verdict(rules, [*POOLS, BATCH], raw), raw) == {
        "nodeSelector": {"pool": "batch"},
        "tolerations": [BATCH_TOLERATION],
    }


@pytest.mark.parametrize(
    ("name", "chosen"), [("team/agent", "agents"), ("kube-system/agent", "system-node-critical")]
)
def test_any_priority_class_means_the_namespaces_usual_one(name, chosen):
    others = [
        manifest("team/other", priorityClassName="agents"),
        *(manifest(f"elsewhere/{each}", priorityClassName="theirs") for each in "ab"),
    ]
    raw = manifest(name)
    evaluation = verdict(rule("required-priority-class"), POOLS, raw, others=others)
    assert fixed_pod(evaluation, raw) == {"priorityClassName": chosen}


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ([rule("required-priority-class")], "set spec.template.spec.priorityClassName to a class"),
        ([rule("forbidden-nodes", nodes="linux")], "would leave the pods no node"),
        ([rule("coverage", max=1)], "which nodes to leave is your choice"),
        (
            [rule("coverage"), rule("forbidden-toleration", taints=["dedicated"])],
            "would not pass rule forbidden-toleration",
        ),
    ],
)
def test_a_denial_says_why_it_has_no_fix(rules, reason):
    assert reason in why_no_fix(verdict(policy(*rules), [*POOLS, BATCH], manifest()))


def test_check_says_why_there_is_no_fix_in_every_format(tmp_path):
    arguments = [write(tmp_path / "agent.yaml", manifest())]
    arguments += ["--snapshot", write(tmp_path / "nodes.yaml", *POOLS)]
    rules = {"version": 1, "rules": [rule("coverage", max=1)]}
    arguments += ["--policy", write(tmp_path / "policy.yaml", rules)]
    reason = "which nodes to leave is your choice; narrow its nodeSelector"
    for output in ("text", "sarif"):
        assert f"no fix: {reason}" in daemonguard("check", *arguments, "-o", output).stdout
    (entry,) = json.loads(daemonguard("check", *arguments, "-ojson").stdout)["daemonSets"]
    assert entry["noFix"] == entry["findings"][0]["noFix"] == reason


def test_a_list_is_printed_whole_so_that_it_can_replace_a_charts_value():
    own = [exists("gpu"), {"key": "flag", "value": "true"}]
    fix = finished(verdict(rule("coverage"), [BATCH], manifest(tolerations=own))).fix
    instruction, *lines = fix_lines(fix)
    assert instruction == "fix: replace spec.template.spec.tolerations with:"
    assert yaml.safe_load("\n".join(lines)) == [*own, BATCH_TOLERATION]
    assert [line.endswith("# new") for line in lines] == [False, False, True]


def test_the_fix_of_a_what_if_is_for_the_installed_daemon_set(tmp_path):
    rules = {"version": 1, "nodeSets": SETS, "rules": [rule("forbidden-nodes", nodes="pay"), DROPS]}
    arguments = ["--snapshot", write(tmp_path / "cluster.yaml", POOLS[0], POOLS[2], manifest())]
    arguments += ["--policy", write(tmp_path / "policy.yaml", rules)]
    printed = daemonguard("what-if", "-l", "pool=web", "--label", "pool=pay", *arguments).stdout
    assert f'{LEAVES}: "pool=pay"' in printed


# GPU software

GPU = "nvidia.com/gpu"
GPU_NODE = node("gpu-1", {"pool": "gpu"}, f"{GPU}=present:NoSchedule")
GPU_SETS = {**SETS, "gpu": "pool=gpu"}


@pytest.mark.parametrize("toleration", [exists(GPU, "NoSchedule"), exists(None)])
@pytest.mark.parametrize(
    "keeps_off",
    [
        rule("forbidden-toleration", taints=[GPU]),
        rule("allowed-tolerations", taints=["dedicated"]),
        rule("forbidden-nodes", nodes="gpu"),
        rule("only-nodes", nodes="shop"),
    ],
)
def test_no_fix_takes_gpu_software_off_the_gpu_nodes(keeps_off, toleration):
    rules, fleet = policy(keeps_off, nodeSets=GPU_SETS), [*POOLS, GPU_NODE]
    plugin = manifest("shop/nvidia-device-plugin", tolerations=[toleration])
    assert "of no use off the GPU nodes" in why_no_fix(verdict(rules, fleet, plugin))
    assert finished(verdict(rules, fleet, manifest(tolerations=[toleration]))).fix


def test_a_pod_that_asks_for_a_gpu_keeps_its_toleration_while_the_pool_is_empty():
    asking = [{"name": "main", "image": "a:1", "resources": {"limits": {GPU: "1"}}}]
    raw = manifest(containers=asking, tolerations=[exists(GPU)])
    assert "GPU nodes" in why_no_fix(
        verdict(rule("forbidden-toleration", taints=[GPU]), POOLS, raw)
    )


def test_gpu_software_gets_the_fixes_that_leave_it_its_gpu_nodes():
    fleet = [*POOLS, BATCH, GPU_NODE]
    raw = manifest("shop/dcgm-exporter", tolerations=[exists(GPU), exists("dedicated")])
    judged = verdict(rule("forbidden-toleration", taints=["dedicated"]), fleet, raw)
    assert fixed_pod(judged, raw) == {"tolerations": [exists(GPU)]}
    judged = verdict(policy(rule("only-nodes", nodes="gpu"), nodeSets=GPU_SETS), fleet, raw)
    assert fixed_pod(judged, raw)["nodeSelector"] == {"pool": "gpu"}


# Undoing a drop


def test_the_loss_of_every_node_is_undone_though_an_old_warning_returns():
    rules, fleet = policy(DROPS, rule("mixed-platforms")), [*POOLS, node("win", {OS: "windows"})]
    old, new = manifest(), manifest(nodeSelector={"no-such": "label"})
    assert verdict(rules, fleet, old).outcome == "warn"
    assert fixed_pod(verdict(rules, fleet, new, old), new) == {}


def test_a_lost_toleration_is_not_put_back_if_a_rule_warned_of_those_nodes():
    warns = rule("forbidden-nodes", nodes="batch", action="warn")
    rules = policy(DROPS, warns, nodeSets={"batch": "pool=batch"})
    judged = verdict(rules, [*POOLS, BATCH], manifest(), manifest(tolerations=[BATCH_TOLERATION]))
    assert why_no_fix(judged).endswith("would not pass rule forbidden-nodes")


def test_an_empty_pool_is_named_as_the_reason_for_no_fix():
    rules = policy(rule("only-nodes", nodes="new"), nodeSets={"new": "pool=new"})
    assert why_no_fix(verdict(rules, POOLS, manifest())).startswith("no node matches pool=new")


def test_a_fix_may_go_back_to_nodes_that_were_left_on_purpose():
    rules, annotations = policy(DROPS, rule("coverage", existing="deny")), {LEAVES: "pool=batch"}
    old = manifest(annotations=annotations)
    new = manifest(annotations=annotations, priorityClassName="high")
    assert fixed_pod(verdict(rules, [*POOLS, BATCH], new, old), new)["tolerations"]


@pytest.mark.parametrize(
    ("broken", "changed"),
    [
        (
            rule("blocked-nodes"),
            {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "safe"}}
            | {"handler": "safe", "scheduling": {"nodeSelector": {"pool": "shop"}}},
        ),
        (rule("coverage", min=3), None),
    ],
)
def test_no_selector_is_guessed_at_to_suit_another_object_or_a_count(broken, changed, tmp_path):
    raw = manifest(runtimeClassName="safe") if changed else manifest(nodeSelector={"pool": "shop"})
    today = [raw, changed | {"scheduling": {}}] if changed else []
    arguments = ["--snapshot", write(tmp_path / "cluster.yaml", *POOLS, *today)]
    arguments += ["--policy", write(tmp_path / "policy.yaml", {"version": 1, "rules": [broken]})]
    result = daemonguard(
        "check", write(tmp_path / "new.yaml", changed or raw), *arguments, "-ojson"
    )
    (entry,) = json.loads(result.stdout)["daemonSets"]
    assert (entry["verdict"], entry["fix"]) == ("deny", None)
