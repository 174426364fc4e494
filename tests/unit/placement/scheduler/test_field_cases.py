"""Failures that users have reported in public and that involve other objects, end to end."""

import json

import jsonpatch
import pytest

from tests.support.blocking import (
    REQUIRED,
    asking,
    container,
    daemon_set,
    listening,
    node,
    none_of,
    pod,
    priority_class,
    runtime_class,
    selecting_namespace,
)
from tests.support.command_line import daemonguard
from webhook.kube import kinds

POLICY = {
    "version": 1,
    "namespaceSelectors": "PodNodeSelector",
    "rules": [{"name": "must-run", "check": "blocked-nodes"}],
}
POOLS = [node("a", {"pool": "a"}), node("b", {"pool": "b"})]


class Desk:
    def __init__(self, folder):
        self.folder = folder

    def run(self, command, manifests, objects, *options):
        files = {"manifest": manifests, "snapshot": objects, "policy": POLICY}
        for name, content in files.items():
            (self.folder / f"{name}.yaml").write_text(json.dumps(content))
        arguments = [command, str(self.folder / "manifest.yaml"), *options]
        arguments += [f"--{name}={self.folder / name}.yaml" for name in ("snapshot", "policy")]
        return daemonguard(*arguments)

    def entry(self, command, manifests, objects):
        return json.loads(self.run(command, manifests, objects, "-ojson").stdout)["daemonSets"][0]

    def blocked(self, subject, objects):
        blocked = self.entry("explain", subject, objects)["blocked"]
        return {name: [each["message"] for each in causes] for name, causes in blocked.items()}

    def fixed(self, subject, objects):
        [finding] = self.entry("check", subject, objects)["findings"]
        patched = jsonpatch.apply_patch(subject, finding["fix"])
        assert self.entry("check", patched, objects)["verdict"] == "admit"
        return patched["spec"]["template"]["spec"]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_virtual_nodes_are_excluded_by_affinity_in_every_term(desk):
    key = "eks.amazonaws.com/compute-type"
    taint = {"key": key, "value": "fargate", "effect": "NoSchedule"}
    fargate = node("fargate", {key: "fargate", "pool": "a"}, taints=[taint])
    terms = [{"matchExpressions": [{"key": "pool", "operator": "In", "values": [x]}]} for x in "ab"]
    subject = daemon_set(
        tolerations=[{"operator": "Exists"}],
        affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}},
    )

    assert list(desk.blocked(subject, [*POOLS, fargate])) == ["fargate"]
    fixed = desk.fixed(subject, [*POOLS, fargate])["affinity"]["nodeAffinity"][REQUIRED]
    assert [term["matchExpressions"][1] for term in fixed["nodeSelectorTerms"]] == [
        {"key": key, "operator": "NotIn", "values": ["fargate"]}
    ] * 2


def test_a_second_exporter_is_pending_on_shared_nodes_and_the_holder_is_named(desk):
    holder = daemon_set(
        "node-exporter", namespace="monitoring", nodeSelector={"pool": "a"}, **listening(9100)
    )
    subject = daemon_set(hostNetwork=True, containers=[container(ports=[{"containerPort": 9100}])])

    result = desk.run("check", subject, [*POOLS, holder])

    assert result.exit_code == 1
    assert "host port 9100/TCP is held by monitoring/node-exporter, in pool a (a)" in result.stdout


def test_a_nearly_full_node_takes_a_priority_class(desk):
    objects = [node("a"), pod("big", "a", **asking(cpu="1900m"))]
    critical = daemon_set(priorityClassName="system-node-critical", **asking(cpu="200m"))

    assert desk.blocked(daemon_set(**asking(cpu="200m")), objects) == {
        "a": ["needs 200m CPU, 100m free of 2; its priority (0) cannot preempt enough"]
    }
    assert desk.blocked(critical, objects) == {}


def test_so_does_a_node_at_its_pod_limit(desk):
    objects = [node("a", pods="2"), pod("one", "a"), pod("two", "a")]

    assert desk.blocked(daemon_set(), objects) == {
        "a": ["the node is at its pod limit, 2 of 2; its priority (0) cannot preempt enough"]
    }
    assert desk.blocked(daemon_set(priorityClassName="system-node-critical"), objects) == {}


def test_pods_off_the_namespaces_selector_stay_pending(desk):
    objects = [*POOLS, selecting_namespace("pool=a")]

    assert desk.blocked(daemon_set(), objects) == {
        "b": ["namespace default adds the node selector pool=a, which does not match"]
    }
    assert desk.fixed(daemon_set(), objects)["nodeSelector"] == {"pool": "a"}


def test_a_runtime_class_blocks_other_nodes_and_its_tolerations_add_none(desk):
    tainted = node("c", {"pool": "a"}, taints=[{"key": "sandbox", "effect": "NoSchedule"}])
    scheduling = {"nodeSelector": {"pool": "a"}, "tolerations": [{"key": "sandbox"}]}
    objects = [*POOLS, tainted, runtime_class("gvisor", scheduling=scheduling)]

    entry = desk.entry("explain", daemon_set(runtimeClassName="gvisor"), objects)

    assert (entry["desired"], list(entry["blocked"])) == (["a", "b"], ["b"])
    assert list(entry["skipped"]) == ["c"]


def test_a_time_limit_on_a_lasting_taint_evicts_for_ever_and_the_fix_lifts_it(desk):
    objects = [node("a", taints=[{"key": "dedicated", "effect": "NoExecute"}])]
    toleration = {"key": "dedicated", "operator": "Exists", "effect": "NoExecute"}
    subject = daemon_set(tolerations=[toleration | {"tolerationSeconds": 300}])

    assert "evicted and recreated for ever" in desk.blocked(subject, objects)["a"][0]
    assert desk.fixed(subject, objects)["tolerations"] == [toleration]


def test_classes_that_a_chart_creates_beside_the_daemon_set_count(desk):
    objects = [*POOLS, none_of(kinds.PRIORITY_CLASS), none_of(kinds.RUNTIME_CLASS)]
    subject = daemon_set(priorityClassName="agents", runtimeClassName="sandbox")
    chart = [subject, priority_class("agents", 1000), runtime_class("sandbox")]

    assert desk.run("check", subject, objects).exit_code == 1
    assert desk.run("check", chart, objects).exit_code == 0
