"""The webhook and every command give one answer, on generated clusters and changes."""

import base64
import copy
import json
import re
import zlib
from itertools import accumulate

import pytest

from tests.support.command_line import daemonguard
from tests.support.generated_clusters import NAMESPACES, POLICY, POOL_TAINTS, GeneratedCluster
from tests.support.server import Server

SEEDS = range(20)
SEVEREST_FIRST = ["deny", "warn", "audit", "none"]


class Commands:
    def __init__(self, folder):
        self.folder = folder
        self.policy = self.file(POLICY)

    def file(self, content):
        if isinstance(content, list):
            content = {"apiVersion": "v1", "kind": "List", "items": content}
        path = self.folder / f"{len(list(self.folder.iterdir()))}.json"
        path.write_text(json.dumps(content))
        return path

    def run(self, cluster, *arguments):
        snapshot = self.file(cluster.objects)
        return daemonguard(*arguments, f"--policy={self.policy}", f"--snapshot={snapshot}")

    def entries(self, cluster, *arguments):
        report = json.loads(self.run(cluster, *arguments, "-ojson").stdout)
        return {name_of(entry): entry for entry in report["daemonSets"]}


@pytest.fixture
def commands(tmp_path):
    return Commands(tmp_path)


def name_of(named):
    return "{namespace}/{name}".format(**named.get("metadata", named))


def violations(entry):
    return sorted((found["rule"], found["nodes"], found["pools"]) for found in entry["findings"])


def denials(entries):
    return {
        (name, found["rule"], *found["nodes"], *found["pools"])
        for name, entry in entries.items()
        for found in entry["findings"]
        if found["action"] == "deny"
    }


def changes(cluster):
    """Updates and creates, as (new, old)."""
    for old in cluster.daemon_sets:
        yield cluster.daemon_set(name_of(old)), old
        yield cluster.daemon_set(f"{name_of(old)}-2"), None


def states_on_the_map(page):
    """For each DaemonSet and state, the nodes."""
    packed = re.search(r'<script id="data"[^>]*>([^<]*)', page)[1]
    data = json.loads(zlib.decompress(base64.b64decode(packed)))
    rows = {row["name"]: {state: set() for state in data["states"]} for row in data["rows"]}
    for row in data["rows"]:
        for state, _, nodes in (data["reasons"][reason] for reason in row["reasons"]):
            rows[row["name"]][state] |= {
                data["names"][position] for position in accumulate(data["sets"][nodes])
            }
    return rows


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_the_webhook_answers_as_check_does(commands, tmp_path, seed):
    cluster = GeneratedCluster(seed)
    snapshot = commands.file(cluster.objects)
    with Server(tmp_path / "server", commands.policy, f"--snapshot={snapshot}") as server:
        for new, old in [*changes(cluster), *changes(cluster), *changes(cluster)]:
            entry = commands.entries(cluster, "check", commands.file(new))[name_of(new)]
            decision = server.decision(server.review(new, old)["uid"])
            assert decision["verdict"] == entry["verdict"]
            logged, checked = (
                [(found["rule"], found["action"]) for found in answer["findings"]]
                for answer in (decision, entry)
            )
            assert logged == checked


@pytest.mark.parametrize("seed", SEEDS)
def test_a_policy_test_gives_what_check_gives(commands, seed):
    cluster, cases = GeneratedCluster(seed), []
    for new, old in changes(cluster):
        entry = commands.entries(cluster, "check", commands.file(new))[name_of(new)]
        rules = []
        for rule in dict.fromkeys(found["rule"] for found in entry["findings"]):
            own = [found for found in entry["findings"] if found["rule"] == rule]
            expected = {
                key: sorted({name for found in own for name in found[key]})
                for key in ("nodes", "pools")
            }
            action = min((found["action"] for found in own), key=SEVEREST_FIRST.index)
            rules.append({"name": rule, "action": action, **expected})
        expect = {"verdict": entry["verdict"], "rules": rules}
        case = {"name": name_of(new), "daemonSet": new, "expect": expect}
        cases.append(case | ({"old": old} if old else {}))
    suite = {"version": 1, "snapshots": [str(commands.file(cluster.objects))], "cases": cases}
    result = daemonguard("test", commands.file(suite), f"--policy={commands.policy}")
    assert "6 cases: 6 passed" in result.stdout, result.output


@pytest.mark.parametrize("seed", SEEDS)
def test_an_audit_finds_what_check_found_in_the_create(commands, seed):
    cluster = GeneratedCluster(seed)
    audited = commands.entries(cluster, "audit")
    manifests = commands.file(cluster.daemon_sets)
    checked = commands.entries(cluster.having(daemon_sets=[]), "check", manifests)
    for name, entry in audited.items():
        assert violations(entry) == violations(checked[name])
        assert entry["verdict"] == checked[name]["verdict"]


@pytest.mark.parametrize("seed", SEEDS)
def test_audit_explain_and_the_map_give_a_node_one_state(commands, seed):
    cluster = GeneratedCluster(seed)
    audited = commands.entries(cluster, "audit")
    mapped = states_on_the_map(commands.run(cluster, "audit", "-ohtml").stdout)
    for name, entry in audited.items():
        explained, states = commands.entries(cluster, "explain", name)[name], mapped[name]
        counts = entry["counts"]
        assert (counts["desired"], counts["covered"]) == (
            len(explained["desired"]),
            len(explained["covered"]),
        )
        assert entry["pools"] == explained["pools"]
        for state in ("missed", "blocked", "unwanted"):
            gaps = [gap for gap in entry["gaps"] if gap["state"] == state]
            assert {node for gap in gaps for node in gap["nodes"]} == states[state]
        assert counts["missed"] == len(states["missed"])
        assert states["blocked"] >= explained["blocked"].keys() - states["unwanted"]
        assert not states["covered"] & {*explained["skipped"], *explained["blocked"]}
        assert not {*explained["desired"]} & (states["missed"] | states["not-expected"])
        for found in entry["findings"]:
            if found["rule"] == "everywhere":
                assert "always" not in {entry["pools"][pool]["covered"] for pool in found["pools"]}

    node = cluster.random.choice(cluster.nodes)["metadata"]["name"]
    for name, alone in commands.entries(cluster, "explain", f"--node={node}").items():
        whole = commands.entries(cluster, "explain", name)[name]
        for key in ("desired", "covered", "skipped", "blocked"):
            assert (node in alone[key]) == (node in whole[key])


@pytest.mark.parametrize("seed", SEEDS)
def test_what_if_is_the_difference_of_two_explanations(commands, seed):
    before = GeneratedCluster(seed)
    after = before.having(nodes=copy.deepcopy(before.nodes))
    edited, zone = before.random.choice(after.nodes), before.random.choice("abc")
    node, options = edited["metadata"]["name"], [f"--label=zone={zone}"]
    edited["metadata"]["labels"]["zone"] = zone
    if before.random.random() < 0.5:
        edited["spec"]["taints"].append({"key": "batch", "value": "b", "effect": "NoExecute"})
        options.append("--taint=batch=b:NoExecute")
    for name, effect in commands.entries(before, "what-if", f"--node={node}", *options).items():
        old, new = (commands.entries(side, "explain", name)[name] for side in (before, after))
        assert set(effect["gained"]) == set(new["desired"]) - set(old["desired"])
        assert set(effect["lost"]) >= set(old["desired"]) - set(new["desired"])
        assert set(effect["missing"]) == {node} - set(new["desired"])
        assert set(effect["blocked"]) >= {node} & new["blocked"].keys()


@pytest.mark.parametrize("seed", SEEDS)
def test_check_and_what_if_judge_a_pool_alike(commands, seed):
    cluster = GeneratedCluster(seed)
    taints = cluster.random.choice([[], ["new:NoSchedule"], ["batch:NoSchedule"]])
    pool = commands.file(cluster.pool(cluster.random.choice(sorted(POOL_TAINTS)), taints))
    check, what_if = ("check", pool, "--allow-empty"), ("what-if", "-f", pool)
    assert denials(commands.entries(cluster, *check)) == denials(
        commands.entries(cluster, *what_if)
    )
    assert commands.run(cluster, *check).exit_code == commands.run(cluster, *what_if).exit_code


@pytest.mark.parametrize("seed", SEEDS)
def test_a_namespace_is_denied_for_the_pods_that_an_audit_would_then_find_refused(commands, seed):
    before = GeneratedCluster(seed)
    namespaces = [before.namespace(name) for name in NAMESPACES]
    for namespace in namespaces:
        namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = "baseline"
    after = before.having(others=[*namespaces, *before.others[len(NAMESPACES) :]])
    old, new = (denials(commands.entries(side, "audit")) for side in (before, after))
    checked = denials(commands.entries(before, "check", commands.file(namespaces), "--allow-empty"))
    denied = {name for name, *_ in checked}
    assert denied <= {name for name, *_ in new - old}
    assert denied >= {name for name, *_ in new} - {name for name, *_ in old}


def test_the_generated_clusters_reach_every_rule_and_state(commands):
    rules, states = set(), set()
    for cluster in map(GeneratedCluster, SEEDS):
        updates = commands.file([new for new, old in changes(cluster) if old])
        for entry in commands.entries(cluster, "check", updates).values():
            rules |= {found["rule"] for found in entry["findings"]}
        for row in states_on_the_map(commands.run(cluster, "audit", "-ohtml").stdout).values():
            states |= {state for state, nodes in row.items() if nodes}
    assert rules == {rule["name"] for rule in POLICY["rules"]}
    assert states >= {"missed", "blocked", "unwanted", "waiting", "covered", "not-expected"}
