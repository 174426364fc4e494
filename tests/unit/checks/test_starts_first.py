import json

import pytest

from tests.support.audited import EVERYWHERE, daemon_set, files, node, pod, policy, tolerating
from tests.support.command_line import daemonguard
from tests.support.pools import node_pool

KEY, NIDHOGG = "example.com/agent-not-ready", "nidhogg.uswitch.com/default.agent"
GATE = f"{KEY}:NoSchedule"
RULE = {"name": "first", "check": "starts-first", "for": ["default/agent"], "taints": [KEY]}
AGENT = daemon_set(tolerations=tolerating(KEY))


@pytest.fixture
def audit(tmp_path):
    def entries(*objects, rules=(RULE,), **fields):
        text = policy(*rules, discoverPools=True, **fields)
        result = daemonguard("audit", *files(tmp_path, objects, text), "-ojson")
        return {entry["name"]: entry for entry in json.loads(result.stdout)["daemonSets"]}

    return entries


def found(entry):
    return {own["code"]: own["nodes"] + own["pools"] for own in entry["findings"]}


def work(on, name="job", phase="Running"):
    return pod(on, phase) | {"metadata": {"name": name, "namespace": "shop"}}


def test_a_pool_must_launch_its_nodes_with_the_taint(audit):
    pools = [
        node_pool("gated", startup=[GATE]),
        node_pool("gated-for-good", taints=[f"{KEY}=yes:NoExecute"]),
        node_pool("only-preferred", startup=[f"{KEY}:PreferNoSchedule"]),
        node_pool("open"),
    ]
    entry = audit(node("a"), AGENT, *pools, pools={"own": {}, "own-gated": {"taints": [GATE]}})
    assert found(entry["agent"]) == {"no-gate": ["only-preferred", "open", "own"]}
    assert entry["agent"]["verdict"] == "warn"
    assert "node-readiness-controller or nidhogg" in json.dumps(entry["agent"]["findings"])


def test_a_pool_outside_the_set_needs_none(audit):
    pools = {"win": {"labels": {"kubernetes.io/os": "windows"}}}
    entries = audit(node("a"), AGENT, rules=[RULE | {"nodes": "linux"}], pools=pools)
    assert found(entries["agent"]) == {}


def test_with_no_pool_it_says_that_the_gate_was_not_judged(audit):
    notes = audit(node("a"), AGENT)["agent"]["notEvaluated"]
    assert any("no pool is known" in note["message"] for note in notes)


def test_an_agent_that_does_not_tolerate_the_taint_is_given_the_toleration(audit):
    entry = audit(node("a"), daemon_set())["agent"]
    assert found(entry) == {"locked-out": []}
    assert KEY in json.dumps(entry["findings"][0]["fix"])


@pytest.mark.parametrize(("key", "rules"), [(KEY, [RULE]), (NIDHOGG, [])])
def test_the_taint_is_temporary_for_every_daemon_set_but_the_agent(audit, key, rules):
    taint = f"{key}:NoSchedule"
    objects = node("a"), node("b", taint), node_pool("spot", startup=[taint])
    entries = audit(*objects, daemon_set(), daemon_set("other"), rules=[EVERYWHERE, *rules])
    assert (found(entries["other"]), entries["other"]["pools"]["spot"]["covered"]) == ({}, "always")
    [missed] = (own for own in entries["agent"]["findings"] if own["rule"] == "everywhere")
    assert (missed["nodes"], missed["pools"]) == (["b"], ["spot"])
    assert entries["agent"]["pools"]["spot"]["covered"] == "never"


def test_a_nidhogg_taint_names_the_agent_that_must_tolerate_it(audit):
    rules = [{"name": "joins", "check": "startup-deadlock"}]
    tainted = node("b", f"{NIDHOGG}:NoSchedule")
    entries = audit(node("a"), tainted, daemon_set(), daemon_set("other"), rules=rules)
    assert (found(entries["agent"]), found(entries["other"])) == ({"startup-deadlock": ["b"]}, {})


def test_an_old_node_with_a_nidhogg_taint_says_whom_it_waits_for(audit):
    tainted = node("b", f"{NIDHOGG}:NoSchedule")
    tainted["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    notes = audit(node("a"), tainted, daemon_set("other"), rules=[EVERYWHERE])["other"]
    [stuck] = (note for note in notes["observations"] if note["code"] == "stuck-taint")
    assert "it waits for default/agent" in stuck["message"]


class TestWorkThatHasStarted:
    def test_is_found_only_where_the_agent_is_not_ready(self, audit):
        nodes = [*map(node, "abcdef"), node("g", "node.kubernetes.io/unreachable:NoSchedule")]
        pods = [pod("a", ready=True), pod("b", "Pending"), *(work(on, on) for on in "abcg")]
        no_work = [work("d", phase="Pending"), pod("e", of="other"), work("f", "kube-proxy-f")]
        entry = audit(*nodes, AGENT, *pods, *no_work)["agent"]
        assert found(entry) == {"work-started": ["b", "c"]}
        assert "shop/b" in entry["findings"][0]["message"]

    def test_another_member_of_the_agent_will_do(self, audit):
        objects = node("a"), AGENT, daemon_set("next"), pod("a", of="next", ready=True), work("a")
        assert found(audit(*objects)["agent"]) == {"work-started": ["a"]}
        assert found(audit(*objects, agents={"edr": ["default/*"]})["agent"]) == {}

    @pytest.mark.parametrize("installed", [[], [AGENT]])
    def test_is_never_held_against_a_change(self, tmp_path, installed):
        (manifest := tmp_path / "agent.json").write_text(json.dumps(AGENT))
        options = files(tmp_path, [node("a"), work("a"), *installed], policy(RULE))
        [entry] = json.loads(daemonguard("check", manifest, *options, "-ojson").stdout)[
            "daemonSets"
        ]
        assert found(entry) == {}


@pytest.mark.parametrize("key", ["for", "taints"])
def test_a_rule_must_name_the_agent_and_the_taints(tmp_path, key):
    rule = {name: value for name, value in RULE.items() if name != key}
    result = daemonguard("audit", *files(tmp_path, [node("a"), AGENT], policy(rule)))
    assert (result.exit_code, key in result.stderr) == (2, True)


@pytest.mark.parametrize("narrowing", [(), ("--rule", "everywhere")])
@pytest.mark.parametrize(("cluster", "missed"), [("prod", []), ("staging", ["b"])])
def test_the_taint_is_temporary_only_in_the_rules_clusters(tmp_path, narrowing, cluster, missed):
    objects = node("a"), node("b", GATE), AGENT, daemon_set("other")
    inputs = files(tmp_path, objects, policy(EVERYWHERE, RULE | {"clusters": ["prod"]}))
    result = daemonguard("audit", *inputs, "--cluster-name", cluster, *narrowing, "-ojson")
    entries = {entry["name"]: entry for entry in json.loads(result.stdout)["daemonSets"]}
    assert [name for own in entries["other"]["findings"] for name in own["nodes"]] == missed
