"""A node has one state, and a pool one word, in whatever output they appear."""

import json

from tests.support.audited import EVERYWHERE, audit_of, daemon_set, files, node, policy
from tests.support.command_line import daemonguard
from webhook.server.background.audit_metrics import audit_metrics

BLOCKED = policy({"name": "starts", "check": "blocked-nodes", "denyOn": ["resource-quota"]})
ROOM_FOR_TWO = {
    "apiVersion": "v1",
    "kind": "ResourceQuota",
    "metadata": {"name": "few", "namespace": "default"},
    "spec": {"hard": {"pods": "2"}},
    "status": {"hard": {"pods": "2"}, "used": {"pods": "0"}},
}


def test_a_quota_blocks_the_same_number_of_nodes_everywhere(tmp_path):
    objects = [*map(node, "abcde"), ROOM_FOR_TWO, daemon_set()]
    options = files(tmp_path, objects, BLOCKED)
    (manifest := tmp_path / "agent.json").write_text(json.dumps(daemon_set()))
    checked = daemonguard("check", manifest, *options).stdout
    assert "blocked on 3 of its 5 nodes" in checked
    assert "3 would be blocked" in checked
    assert "on 3 it cannot run" in daemonguard("explain", "agent", *options).stdout
    [entry] = json.loads(daemonguard("audit", *options, "-ojson").stdout)["daemonSets"]
    assert entry["counts"]["blocked"] == 3
    audit = audit_of(tmp_path, objects, BLOCKED)
    gauges = {family.name: family.samples for family in audit_metrics(audit)}
    assert [sample.value for sample in gauges["daemonguard_daemonset_blocked_nodes"]] == [3]
    unruled = daemonguard("audit", *files(tmp_path, objects, policy(EVERYWHERE | {"min": 1})))
    assert "3 blocked: at most 2 of 5 can run" in unruled.stdout


def test_a_pool_on_which_the_pod_cannot_run_is_never_covered(tmp_path):
    rules = policy(EVERYWHERE, pools={"win": {"labels": {"kubernetes.io/os": "windows"}}})
    options = files(tmp_path, [node("a"), daemon_set(os={"name": "linux"})], rules)
    [entry] = json.loads(daemonguard("audit", *options, "-ojson").stdout)["daemonSets"]
    assert (entry["findings"][0]["pools"], entry["pools"]["win"]["covered"]) == (["win"], "never")


def test_a_joining_node_is_blocked_in_an_audit_as_in_explain(tmp_path):
    joining = node("new", "karpenter.sh/unregistered:NoExecute", cpu="1")
    agent = daemon_set(cpu="2", tolerations=[{"operator": "Exists"}])
    options = files(tmp_path, [node("a"), joining, agent], BLOCKED)
    assert "blocked " in daemonguard("explain", "--node=new", *options).stdout
    [entry] = json.loads(daemonguard("audit", *options, "-ojson").stdout)["daemonSets"]
    gaps = [(gap["state"], gap["nodes"], gap["required"]) for gap in entry["gaps"]]
    assert (gaps, entry["verdict"]) == ([("blocked", ["new"], False)], "admit")
