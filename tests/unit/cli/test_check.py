import copy
import json
from pathlib import Path

import pytest

from tests.support.command_line import daemonguard
from tests.support.judging import containers, exists, manifest, node, rule, write

FLEET = [node("web"), node("batch", {}, "batch:NoSchedule")]
GOOD = manifest("team/good", tolerations=[exists("batch")])


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path("fleet.yaml"), *FLEET)
    write(Path("good.yaml"), GOOD)
    write(Path("bad.yaml"), manifest("team/bad"))
    Path("broken.yaml").write_text("a: [")
    Path("other.yaml").write_text("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n")
    with_rules(rule("coverage"), rule("dropped-nodes"))


def with_rules(*rules, **sections):
    write(Path("policy.yaml"), {"version": 1, "rules": list(rules), **sections})


def check(*arguments, stdin=None):
    return daemonguard(
        "check", *arguments, "--policy=policy.yaml", "--snapshot=fleet.yaml", stdin=stdin
    )


def entries(*arguments):
    return json.loads(check(*arguments, "-ojson").stdout)["daemonSets"]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["good.yaml"], 0),
        (["good.yaml", "bad.yaml"], 1),
        (["broken.yaml", "bad.yaml"], 1),
        (["broken.yaml", "good.yaml"], 2),
        (["missing.yaml"], 2),
        (["other.yaml"], 2),
        (["other.yaml", "--allow-empty"], 0),
        (["broken.yaml", "--allow-empty"], 2),
        (["good.yaml", "--old=broken.yaml"], 2),
        (["-", "--old=-"], 2),
    ],
)
def test_a_denial_outranks_bad_input(arguments, status):
    result = check(*arguments)
    assert result.exit_code == status
    assert ("error" in result.stderr) == (status == 2 or "broken.yaml" in arguments)


def test_with_no_cluster_only_the_rules_that_need_nodes_are_an_error():
    result = daemonguard("check", "good.yaml", "--policy=policy.yaml")
    assert result.exit_code == 2
    assert "was not checked" in result.stdout
    assert "--snapshot" in result.stderr
    with_rules(rule("blanket-toleration"))
    assert daemonguard("check", "good.yaml", "--policy=policy.yaml").exit_code == 0


def test_a_snapshot_with_no_nodes_is_not_all_fine():
    write(Path("fleet.yaml"), {"apiVersion": "v1", "kind": "List", "items": []})
    assert check("good.yaml").exit_code == 2


def test_a_charts_values_are_no_manifest():
    Path("values.yaml").write_text("kind: DaemonSet\nreplicaCount: 1\n")
    assert check("values.yaml", "good.yaml").exit_code == 0


def test_json_has_the_promised_keys():
    document = json.loads(check("bad.yaml", "-o=json").stdout)
    (entry,) = document["daemonSets"]
    (finding,) = entry["findings"]
    assert document["version"] == 1
    assert (entry["namespace"], entry["name"], entry["verdict"]) == ("team", "bad", "deny")
    assert finding.pop("message").startswith("team/bad would run on 1 of the 2 nodes")
    patch = {
        "op": "add",
        "path": "/spec/template/spec/tolerations",
        "value": [exists("batch", "NoSchedule")],
    }
    assert finding == {
        "rule": "coverage",
        "check": "coverage",
        "code": "too-few",
        "action": "deny",
        "because": None,
        "nodes": ["batch"],
        "pools": [],
        "file": "bad.yaml",
        "line": 15,
        "fix": [patch],
        "noFix": None,
        "confirmDrop": None,
        "leaves": None,
        "denyFrom": None,
        "exemption": None,
    }


def test_a_finding_points_at_its_field():
    with_rules(rule("blanket-toleration"))
    write(Path("bad.yaml"), manifest(tolerations=[exists("a"), exists(None)]))
    line = Path("bad.yaml").read_text().splitlines().index("      - operator: Exists") + 1
    assert check("bad.yaml").stdout.startswith(f"bad.yaml:{line}: error: team/agent tolerates")
    (result,) = json.loads(check("bad.yaml", "-osarif").stdout)["runs"][0]["results"]
    assert (result["ruleId"], result["level"]) == ("blanket-toleration", "error")
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"], place["region"]["startLine"]) == ({"uri": "bad.yaml"}, line)


def test_standard_input_and_a_namespace_for_manifests_that_name_none():
    raw = manifest(tolerations=[exists("batch")])
    del raw["metadata"]["namespace"]
    result = check("-", "-n", "logs", stdin=json.dumps(raw))
    assert result.stdout.startswith("logs/agent: admitted; 2 of 2 nodes would get a pod\n")


def test_it_says_when_it_cannot_know_an_old_version():
    note = "not evaluated: whether an update drops nodes"
    assert note in check("good.yaml").stdout
    assert note not in check("good.yaml", "--old=good.yaml").stdout
    assert note not in check("good.yaml", "--snapshot=bad.yaml").stdout


def restarted(raw, when):
    raw = copy.deepcopy(raw)
    raw["spec"]["template"]["metadata"]["annotations"] = {"kubectl.kubernetes.io/restartedAt": when}
    return raw


@pytest.mark.parametrize(("when", "status"), [(None, 0), ("monday", 0), ("tuesday", 1)])
def test_an_earlier_rollout_restart_does_not_make_an_apply_a_change(when, status):
    with_rules(rule("coverage", existing="deny"))
    offender = manifest("team/bad")
    write(Path("live.yaml"), restarted(offender, "monday"))
    write(Path("new.yaml"), restarted(offender, when) if when else offender)
    assert check("new.yaml", "--snapshot=live.yaml").exit_code == status


def test_the_old_version_comes_from_the_option_and_else_from_the_cluster():
    write(Path("new.yaml"), manifest("team/good"))
    write(Path("old.yaml"), manifest("team/good", containers=containers("agent:0")))

    def applied(*arguments):
        (entry,) = entries("new.yaml", *arguments)
        return [(finding["rule"], finding["action"]) for finding in entry["findings"]]

    assert applied() == [("coverage", "deny")]
    assert applied("--snapshot=good.yaml") == [("coverage", "deny"), ("dropped-nodes", "deny")]
    assert applied("--snapshot=good.yaml", "--old=old.yaml") == [("coverage", "warn")]


def test_a_confirmation_on_the_live_object_counts_as_it_would_on_apply():
    with_rules(rule("dropped-nodes"))
    write(Path("new.yaml"), manifest("team/good"))
    value = entries("new.yaml", "--snapshot=good.yaml")[0]["findings"][0]["confirmDrop"]
    annotations = {"daemonguard/confirm-drop": value}
    write(Path("good.yaml"), GOOD | {"metadata": GOOD["metadata"] | {"annotations": annotations}})
    assert entries("new.yaml", "--snapshot=good.yaml")[0]["findings"][0]["because"] == "confirmed"


def test_a_default_selector_that_the_plugin_cannot_read_warns_and_blocks_no_node():
    settings = {"namespaceSelectors": "PodNodeSelector", "defaultNodeSelector": "tier in (x, y)"}
    with_rules(rule("blocked-nodes"), **settings)
    write(
        Path("team.yaml"), {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team"}}
    )
    result = check("good.yaml", "--snapshot=team.yaml", "-ojson")
    assert result.stderr.startswith("policy.yaml:6: warning: defaultNodeSelector 'tier in (x, y)'")
    [finding] = json.loads(result.stdout)["daemonSets"][0]["findings"]
    assert (finding["action"], finding["because"], finding["nodes"]) == ("warn", "unchecked", [])


@pytest.mark.parametrize(("rest", "status"), [("", 2), ("---\napiVersion: v1\nkind: Service", 0)])
def test_a_named_file_of_nothing_but_text_is_an_error(tmp_path, rest, status):
    file = tmp_path / "main.tf"
    file.write_text(f'resource "aws_eks_node_group" "a" {{\n}}\n{rest}')
    result = daemonguard("check", file, "--allow-empty")
    assert (result.exit_code, "only plain text" in result.stderr) == (status, bool(status))
