"""`--cluster`, and a policy's `clusters`."""

import json
from pathlib import Path

import jsonpatch
import pytest

from tests.support.command_line import daemonguard
from tests.support.judging import exists, manifest, node, nodes, rule, write

GPU, SPOT = "nvidia.com/gpu", "spot"
EU = [*nodes("web", 2), node("gpu", {"gpu": "true"}, f"{GPU}:NoSchedule")]
US = [*nodes("web", 4), *nodes("gpu", 2, {"gpu": "true"}, f"{GPU}:NoSchedule")]
BOTH = ["--cluster=prod-eu=eu.yaml", "--cluster=prod-us=us.yaml"]
COVERAGE = rule("coverage")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path("eu.yaml"), *EU)
    write(Path("us.yaml"), *US)
    write(Path("agent.yaml"), manifest())
    with_rules(COVERAGE)


def with_rules(*rules, **sections):
    write(Path("policy.yaml"), {"version": 1, "rules": list(rules), **sections})


def check(*flags):
    return daemonguard("check", "agent.yaml", "--policy=policy.yaml", *flags)


def entries(*flags):
    return json.loads(check(*flags, "-ojson").stdout)["daemonSets"]


def verdicts(*flags):
    return {each["cluster"]: each["verdict"] for each in entries(*flags)}


def apply_the_fix(*flags, written=None):
    first, *others = entries(*flags)
    assert first["fix"]
    assert all(each["fix"] == first["fix"] for each in others)
    fixed = jsonpatch.apply_patch(written or manifest(), first["fix"])
    write(Path("agent.yaml"), fixed)
    return fixed


def tolerated(daemon_set):
    return [each["key"] for each in daemon_set["spec"]["template"]["spec"]["tolerations"]]


def test_a_shared_finding_is_told_once_and_a_table_ends_the_report():
    result = check(*BOTH, "--cluster=copy=eu.yaml")
    lines = result.stdout.splitlines()
    assert result.exit_code == 1
    (error,) = [line for line in lines if "error:" in line]
    assert "error: [prod-eu, copy] team/agent" in error
    assert sum("untolerated taint" in line for line in lines) == 1
    assert "also in prod-us (2 nodes)" in lines
    assert lines[-3:-1] == [
        "            prod-eu     prod-us     copy",
        "team/agent  denied 2/3  denied 4/6  denied 2/3",
    ]


def test_a_cause_that_only_another_cluster_has_is_still_told():
    write(Path("us.yaml"), *US, node("spot", {}, f"{SPOT}:NoSchedule"))
    assert "  in prod-us: 1 missed: untolerated taint spot:NoSchedule" in check(*BOTH).stdout


def test_an_equal_count_does_not_lend_one_cluster_the_causes_of_another():
    write(Path("us.yaml"), *nodes("web", 2), node("spot", {}, f"{SPOT}:NoSchedule"))
    output = check(*BOTH).stdout
    assert "error: [prod-eu] " in output
    assert "\nalso in prod-us (1 node)\n" in output


def test_the_table_of_many_clusters_stays_narrow():
    output = check(*(f"--cluster=production-{at}=eu.yaml" for at in range(20))).stdout
    table = output.split("\n\n")[-1].splitlines()
    assert table[-2].split() == ["team/agent", *"X" * 20]
    assert max(map(len, table)) < 80


def test_two_manifests_of_one_name_stay_apart():
    write(Path("agent.yaml"), manifest(), manifest(tolerations=[exists(GPU)]))
    rows = check(*BOTH).stdout.splitlines()[-3:-1]
    assert [row.split()[1] for row in rows] == ["denied", "ok"]


def test_a_name_given_twice_adds_files():
    write(Path("more.yaml"), *nodes("more", 3))
    assert "5 of 6 nodes" in check("--cluster=a=eu.yaml", "--cluster=a=more.yaml").stdout


@pytest.mark.parametrize(
    ("tolerations", "status", "word"), [([], 1, "denied"), ([exists(GPU)], 2, "ok")]
)
@pytest.mark.parametrize("broken", ["gone=missing.yaml", "gone"])
def test_an_unreadable_cluster_hides_no_verdict_and_is_no_pass(broken, tolerations, status, word):
    write(Path("agent.yaml"), manifest(tolerations=tolerations))
    Path("kubeconfig").write_text("{apiVersion: v1, kind: Config, contexts: []}")
    flags = [f"--cluster={broken}", BOTH[0], "--kubeconfig=kubeconfig"]
    result = check(*flags)
    assert result.exit_code == status
    assert "error: cluster gone was not judged: " in result.stderr
    assert result.stdout.splitlines()[-2].split()[1:3] == ["unchecked", word]
    assert ("no fix: none can be verified in gone" in result.stdout) == (status == 1)
    clusters = json.loads(check(*flags, "-ojson").stdout)["clusters"]
    assert [(it["name"], bool(it["error"])) for it in clusters] == [
        ("gone", True),
        ("prod-eu", False),
    ]


def test_a_cluster_without_nodes_is_no_pass_and_verifies_no_fix():
    write(Path("us.yaml"), manifest("team/other"))
    result = check(*BOTH)
    assert "error: [prod-us] some rules need nodes" in result.stderr
    assert "no fix: none can be verified in prod-us" in result.stdout
    assert result.stdout.splitlines()[-2].endswith("unchecked")


@pytest.mark.parametrize(
    "flags",
    [
        ["--cluster=a=eu.yaml", "--snapshot=us.yaml"],
        ["--cluster=a=eu.yaml", "--cluster-name=b"],
        ["--cluster=a=eu.yaml", "--cluster=a"],
        ["--cluster=eu.yaml"],
        ["--cluster==eu.yaml"],
        ["--cluster=a="],
    ],
)
def test_misuse_is_refused(flags):
    result = check(*flags)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "Error: --cluster " in result.stderr


def test_snapshots_of_two_clusters_are_not_merged():
    for name, fleet in (("eu", EU), ("us", US)):
        system = {
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": "kube-system", "uid": name},
        }
        write(Path(f"{name}.yaml"), system, *fleet)
    result = check("--snapshot=eu.yaml", "--snapshot=us.yaml")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("us.yaml:1: error: ")
    assert "--cluster NAME=FILE" in result.stderr
    assert check("--snapshot=eu.yaml", "--snapshot=eu.yaml").exit_code == 1


def test_one_fix_clears_what_each_cluster_finds():
    write(Path("us.yaml"), node("web"), node("spot", {}, f"{SPOT}:NoSchedule"))
    assert tolerated(apply_the_fix(*BOTH)) == [GPU, SPOT]
    assert check(*BOTH).exit_code == 0


def test_a_fix_that_another_cluster_would_deny_is_not_offered():
    forbidden = rule("forbidden-nodes", nodes="gpu", clusters=["*-us"])
    with_rules(COVERAGE | {"clusters": ["*-eu"]}, forbidden, nodeSets={"gpu": "gpu=true"})
    assert entries(BOTH[0])[0]["fix"]
    eu, us = entries(*BOTH)
    reason = f"in cluster prod-us, tolerating {GPU}:NoSchedule would not pass rule forbidden-nodes"
    assert [(it["fix"], it["noFix"]) for it in (eu, us, *eu["findings"])] == [(None, reason)] * 3


def test_a_fix_keeps_the_toleration_that_only_another_cluster_needs():
    written = manifest(tolerations=[{"operator": "Exists"}])
    write(Path("agent.yaml"), written)
    write(Path("us.yaml"), node("web"), node("spot", {}, f"{SPOT}:NoSchedule"))
    write(Path("old.yaml"), manifest(tolerations=[exists(GPU), exists(SPOT)]))
    with_rules(rule("blanket-toleration", action="deny"))
    assert tolerated(apply_the_fix(*BOTH, "--old=old.yaml", written=written)) == [GPU, SPOT]


def test_a_fix_keeps_no_pod_off_a_cluster_whose_rules_do_not_ask_for_that():
    write(Path("agent.yaml"), manifest(tolerations=[exists(GPU)]))
    with_rules(rule("forbidden-toleration", taints=[GPU], clusters=["prod-eu"]))
    assert entries(BOTH[0])[0]["fix"]
    reason = (
        f"in cluster prod-us, removing the toleration {{key: {GPU}, operator: Exists}} "
        "would keep its pods off 2 nodes; tolerate by name the taints that it needs"
    )
    assert {(it["fix"], it["noFix"]) for it in entries(*BOTH)} == {(None, reason)}


def test_an_objection_to_one_remedy_leaves_the_others():
    priority = rule("required-priority-class", oneOf=["system-node-critical"], action="deny")
    forbidden = rule("forbidden-toleration", taints=[GPU], clusters=["prod-us"])
    with_rules(COVERAGE | {"clusters": ["prod-eu"]}, forbidden, priority)
    assert "partial fix (does not clear coverage)" in check(*BOTH).stdout
    pod = apply_the_fix(*BOTH)["spec"]["template"]["spec"]
    assert (pod["priorityClassName"], pod.get("tolerations")) == ("system-node-critical", None)


def test_a_fix_that_leaves_nodes_sets_an_annotation_that_holds_everywhere():
    written = manifest(tolerations=[exists(GPU)])
    write(Path("old.yaml"), written)
    write(Path("agent.yaml"), written := manifest(tolerations=[exists(GPU), exists("other")]))
    forbidden = rule("forbidden-nodes", nodes="gpu", existing="deny")
    with_rules(forbidden, rule("dropped-nodes"), nodeSets={"gpu": "gpu=true"})
    fixed = apply_the_fix(*BOTH, "--old=old.yaml", written=written)
    assert fixed["metadata"]["annotations"]["daemonguard/leaves"]
    assert check(*BOTH, "--old=old.yaml").exit_code == 0


def test_a_fix_patches_the_manifest_as_written_whatever_each_cluster_adds():
    write(Path("eu.yaml"), *EU, node("spot", {}, f"{SPOT}:NoSchedule"))
    with_rules(COVERAGE, mutations=[{"clusters": ["prod-eu"], "tolerations": [exists(SPOT)]}])
    assert tolerated(apply_the_fix(*BOTH)) == [GPU]
    assert check(*BOTH).exit_code == 0


def test_the_fix_is_written_for_all_clusters():
    write(Path("us.yaml"), node("web"), node("spot", {}, f"{SPOT}:NoSchedule"))
    assert check(*BOTH, "--fix").exit_code == 0
    assert verdicts(*BOTH) == {"prod-eu": "admit", "prod-us": "admit"}


IN_EU = {"clusters": ["*-eu"]}


@pytest.mark.parametrize(
    ("scope", "sections", "expected"),
    [
        (IN_EU, {}, ["deny", "admit", "deny"]),
        ({}, {"exemptions": [IN_EU | {"for": ["*"], "reason": "r"}]}, ["admit", "deny", "deny"]),
        ({}, {"mutations": [IN_EU | {"tolerations": [exists(GPU)]}]}, ["admit", "deny", "deny"]),
    ],
)
def test_an_unnamed_cluster_gets_every_rule_and_no_leniency(scope, sections, expected):
    with_rules(COVERAGE | scope, **sections)
    found = verdicts(*BOTH) | verdicts("--snapshot=eu.yaml")
    assert found == dict(zip(["prod-eu", "prod-us", None], expected, strict=True))
    assert verdicts("--snapshot=us.yaml", "--cluster-name=a-eu") == {"a-eu": expected[0]}
    assert verdicts("--snapshot=us.yaml", "--cluster-name=") == {None: "deny"}
    assert "note: the cluster has no name" in check("--snapshot=eu.yaml").stderr


def test_what_a_name_leaves_out_is_said():
    with_rules(COVERAGE | {"clusters": ["prod-eu"]}, rule("blanket-toleration"))
    assert check("--snapshot=eu.yaml", "--cluster-name=prod-ue").stderr.splitlines() == [
        "warning: the cluster name prod-ue matches none of the policy's `clusters`: prod-eu; "
        "did you mean prod-eu?",
        "note: the cluster's name leaves out 1 of 2 rules: coverage",
    ]
    assert "note: [prod-us] the cluster's name leaves out" in check(*BOTH).stderr
    assert verdicts(*BOTH, "--rule=coverage") == {"prod-eu": "deny", "prod-us": "admit"}


def test_a_snapshot_brings_its_name_and_a_swap_is_noticed():
    with_rules(COVERAGE | IN_EU)
    daemonguard("snapshot", "--snapshot=us.yaml", "--cluster-name=prod-us", "--output-file=s.json")
    assert verdicts("--snapshot=s.json") == {"prod-us": "admit"}
    assert "snapshot that calls it prod-us" in check("--cluster=prod-eu=s.json").stderr
    explained = daemonguard("explain", "agent.yaml", "--snapshot=s.json", "--cluster-name=prod-eu")
    assert "snapshot that calls it prod-us" in explained.stderr


@pytest.mark.parametrize("second", ["--policy=-", "--old=-", "--snapshot=-", "--cluster=eu=-"])
def test_standard_input_is_for_one_file(second):
    result = daemonguard("check", "-", second, stdin="")
    assert (result.exit_code, "only one file can be `-`" in result.stderr) == (2, True)


@pytest.mark.parametrize(("name", "status"), [("prod-eu", 1), ("prod-us", 0)])
def test_what_if_goes_by_the_name(name, status):
    with_rules(COVERAGE | IN_EU)
    write(Path("eu.yaml"), node("web"), manifest())
    flags = "--snapshot=eu.yaml", "--policy=policy.yaml", f"--cluster-name={name}"
    assert daemonguard("what-if", "--node=web", "--taint=a:NoSchedule", *flags).exit_code == status


def audit(*flags, us=None):
    write(Path("eu.yaml"), *EU, manifest(), manifest("team/eu-only", tolerations=[exists(GPU)]))
    write(Path("us.yaml"), *US, us or manifest())
    return daemonguard("audit", "--policy=policy.yaml", *BOTH, *flags)


def test_an_audit_tells_a_shared_finding_once_and_ends_with_the_table():
    result = audit("--cluster=gone=missing.yaml")
    assert result.exit_code == 1
    assert result.stdout.count("error:") == 1
    assert "prod-us: 1 DaemonSet on 6 nodes: 1 denied" in result.stdout
    assert result.stdout.splitlines()[-4:-1] == [
        "              prod-eu     prod-us     gone",
        "team/agent    denied 2/3  denied 4/6  unchecked",
        "team/eu-only  ok 3/3      not there   unchecked",
    ]
    assert audit("--verbose").stdout.count("== cluster prod-") == 2


def test_an_audit_with_an_unreadable_cluster_is_no_pass():
    with_rules(rule("blanket-toleration"))
    assert audit().exit_code == 0
    assert audit("--cluster=gone=missing.yaml").exit_code == 2


def test_an_audit_in_json_joins_the_lists_of_the_clusters():
    with_rules(COVERAGE | IN_EU, exemptions=[{"for": ["a/b"], "reason": "r", "clusters": ["lab"]}])
    report = json.loads(audit("-ojson").stdout)
    assert [each["name"] for each in report["clusters"]] == ["prod-eu", "prod-us"]
    assert [(it["cluster"], it["name"], it["verdict"]) for it in report["daemonSets"]] == [
        ("prod-eu", "agent", "deny"),
        ("prod-eu", "eu-only", "admit"),
        ("prod-us", "agent", "admit"),
    ]
    assert [it["cluster"] for it in report["notEvaluated"] if it["code"] == "cluster-scope"] == [
        "prod-us"
    ]
    assert report["observations"] == []
    assert report["daemonSets"][0]["fix"] == report["daemonSets"][2]["fix"] is not None


def test_an_audit_offers_no_fix_for_templates_that_differ():
    output = audit(us=manifest(tolerations=[exists(SPOT)])).stdout
    assert "no fix: its pod spec differs between the clusters" in output


@pytest.mark.parametrize("form", ["markdown", "sarif", "github", "gitlab"])
def test_other_formats_name_every_cluster(form):
    result = audit(f"-o{form}", "--cluster=gone=missing.yaml")
    assert result.exit_code == 1
    assert all(name in result.stdout for name in ("prod-eu", "prod-us", "cluster gone"))


@pytest.mark.parametrize("form", ["html", "policyreport"])
def test_formats_that_hold_one_cluster_say_so(form):
    result = audit(f"-o{form}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert f"-o {form} holds one cluster" in result.stderr
    assert "prod-eu" in daemonguard("audit", "--policy=policy.yaml", BOTH[0], f"-o{form}").stdout
