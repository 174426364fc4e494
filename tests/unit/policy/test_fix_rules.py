"""Every fix that is printed keeps the rules of docs/reference/policy.md, "Fixes".

The oracle shares only the controller's decision with the search. It works on plain nodes, with two
that stand for each pool, and reads the policy's boundaries for itself.
"""

import json
from collections import Counter

import jsonpatch
import pytest
import yaml

from tests.support.command_line import daemonguard
from tests.support.generated_clusters import POOL_TAINTS, GeneratedCluster
from tests.support.judging import OS, exists, fargate_node, node, rule, write
from tests.support.pools import ARCH, POOL
from webhook.kube.daemonset import DaemonSet
from webhook.kube.node import Node
from webhook.kube.taints import parse_taint, parse_taint_pattern
from webhook.placement.cluster import Cluster
from webhook.placement.controller import place
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet
from webhook.placement.startup_taints import taints_to_tolerate

REQUIRED, FORBIDDEN = "batch:NoSchedule", "dedicated=payments"
RULES = [
    rule("coverage", nodes="linux"),
    rule("required-toleration", taints=[REQUIRED]),
    rule("forbidden-toleration", taints=[FORBIDDEN]),
    rule("forbidden-nodes", nodes="gpu"),
    rule("only-nodes", nodes="web"),
    rule("blanket-toleration"),
]
ALWAYS = [
    rule("dropped-nodes"),
    rule("empty-coverage"),
    rule("mixed-platforms"),
    rule("blocked-nodes", action="warn"),
    rule("ineffective-placement"),
    rule("startup-deadlock"),
]
NEVER_MEANT = [node("win", {OS: "windows", POOL: "web"}), fargate_node()]


class Setting:
    """One generated cluster, with a policy of a few rules."""

    def __init__(self, seed, folder):
        self.cluster = cluster = GeneratedCluster(seed)
        self.folder = folder
        chosen = cluster.random.sample(RULES, cluster.random.randint(1, 3))
        # `--rule` then shows a rule that asks for more, and hides those that forbid.
        chosen = [RULES[0], RULES[2]] if seed % 8 == 4 else sorted(chosen, key=RULES.index)
        self.checks = {entry["check"] for entry in chosen}
        self.nodes = cluster.nodes + NEVER_MEANT * (seed % 2)
        possible = [
            node(
                f"{name}-new-{zone}", {POOL: name, ARCH: "amd64", "zone": zone}, *POOL_TAINTS[name]
            )
            for name in (pool["metadata"]["name"] for pool in cluster.pools)
            for zone in "ab"
        ]
        self.fleet = Fleet(map(Node.model_validate, self.nodes + possible))
        sets = {name: f"{POOL}={name}" for name in ("gpu", "web")}
        policy = {"version": 1, "nodeSets": sets, "rules": chosen + ALWAYS}
        # Neither may hide anything from a fix.
        policy |= {"discoverPools": False} if seed % 3 == 0 else {}
        self.options = ["--policy", write(folder / "policy.yaml", policy), "-ojson"]
        self.options += [f"--rule={chosen[0]['name']}"] if seed % 4 < 2 else []

    def fixes(self, proposed, installed):
        """Each DaemonSet's name with every patch that is printed for it."""
        dump = self.saved("dump.json", [*self.nodes, *self.cluster.pools, *installed])
        command = ["check", self.saved("new.json", proposed)] if proposed else ["audit"]
        result = daemonguard(*command, "--snapshot", dump, *self.options)
        assert result.exit_code in (0, 1), result.output
        for entry in json.loads(result.stdout)["daemonSets"]:
            patches = {
                json.dumps(part["fix"]) for part in (entry, *entry["findings"]) if part["fix"]
            }
            yield from ((entry["name"], patch) for patch in sorted(patches))

    def saved(self, name, objects):
        path = self.folder / name
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        return path

    def verify(self, raw, fixed, installed):
        before, after = (DaemonSet.model_validate(version).pod for version in (raw, fixed))
        lost = self.placed(raw) - self.placed(fixed)
        for lost_node in self.fleet.nodes:
            assert lost_node.name not in lost or self.may_leave(lost_node), lost_node.name
        added = [item for item in after.tolerations if item not in before.tolerations]
        for toleration in added:
            assert toleration.key
            forbidden = toleration.tolerates_some(parse_taint_pattern(FORBIDDEN))
            assert not (forbidden and "forbidden-toleration" in self.checks)
            assert self.may_add(toleration, raw, installed), toleration
        return {"fixes": 1, "leaving": bool(lost), "tolerating": bool(added)}

    def placed(self, raw):
        placement = place(DaemonSet.model_validate(raw), self.fleet, Cluster(), Conventions())
        return set(self.fleet.names(placement.covered & placement.judged))

    def may_leave(self, lost):
        pool = lost.labels.get(POOL)
        return (
            lost.name in ("win", "fargate-1")
            or (pool == "payments" and "forbidden-toleration" in self.checks)
            or (pool == "gpu" and "forbidden-nodes" in self.checks)
            or (pool != "web" and "only-nodes" in self.checks)
        )

    def may_add(self, toleration, raw, installed):
        daemon_set = DaemonSet.model_validate(raw)
        if any(map(toleration.tolerates_some, taints_to_tolerate(daemon_set))):
            return True
        if "required-toleration" in self.checks and toleration.tolerates(parse_taint(REQUIRED)):
            return True
        # It prolongs or corrects one of the author's.
        if toleration.key in {item.key for item in daemon_set.pod.tolerations}:
            return True
        opened = {
            candidate.name
            for candidate in self.fleet.nodes
            if any(map(toleration.tolerates, candidate.taints))
        }
        runs_nowhere = not self.placed(raw) - {"fargate-1"}
        if opened and ("coverage" in self.checks or runs_nowhere):
            return True
        return bool(installed and opened & self.placed(installed))


def tally(setting, proposed, installed):
    by_name = {raw["metadata"]["name"]: raw for raw in installed}
    written = {raw["metadata"]["name"]: raw for raw in proposed or installed}
    counts = Counter()
    for name, patch in setting.fixes(proposed, installed):
        fixed = jsonpatch.apply_patch(written[name], patch)
        try:
            counts.update(setting.verify(written[name], fixed, by_name.get(name)))
        except AssertionError as error:
            pytest.fail(f"{setting.folder}: {name}, {sorted(setting.checks)}: {patch}: {error}")
    return counts


def generated(cluster, blanket):
    daemon_sets = [cluster.daemon_set(f"shop/agent-{number}") for number in range(6)]
    daemon_sets[blanket]["spec"]["template"]["spec"]["tolerations"] = [exists(None)]
    return daemon_sets


def test_on_generated_clusters_for_creates_updates_and_audits(tmp_path):
    counts = Counter()
    for seed in range(30):
        setting = Setting(seed, tmp_path)
        new, old = generated(setting.cluster, blanket=0), generated(setting.cluster, blanket=1)
        for proposed, installed in ((new, []), (new, old), ([], old)):
            counts += tally(setting, proposed, installed)
    assert min(counts[kind] for kind in ("fixes", "leaving", "tolerating")) > 60, counts


def filled(fields):
    return {key: value for key, value in fields.items() if value is not None}


def test_on_published_daemon_sets(corpus, tmp_path):
    published = {}
    for name in json.loads((corpus / "expected.json").read_text()):
        for raw in yaml.load_all((corpus / "daemonsets" / name).read_bytes(), yaml.CSafeLoader):
            if isinstance(raw, dict) and raw.get("kind") == "DaemonSet":
                published[raw["metadata"]["name"]] = json.loads(
                    json.dumps(raw, default=str), object_hook=filled
                )
    counts = Counter()
    for seed in range(4):
        setting, daemon_sets = Setting(seed, tmp_path), list(published.values())
        counts += tally(setting, daemon_sets, []) + tally(setting, [], daemon_sets)
    assert min(counts[kind] for kind in ("fixes", "leaving", "tolerating")) > 20, counts
