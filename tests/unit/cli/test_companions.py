"""A change of what is around a DaemonSet is judged for every DaemonSet that it affects."""

import json

import pytest

from tests.support import blocking
from tests.support.command_line import daemonguard
from tests.support.judging import containers, expression, manifest, node, nodes, rule, write
from tests.support.pools import POOL, node_pool
from tests.support.refusals import installed, namespace, quota

AGENT = manifest(
    hostNetwork=True,
    runtimeClassName="plain",
    containers=containers(resources={"requests": {"cpu": "500m"}}),
)
RUNTIME = blocking.manifest("node.k8s.io/v1", "RuntimeClass", "plain", handler="runc")
CLUSTER = [*nodes("web", 3), RUNTIME, namespace(name="team"), installed(AGENT, 3)]
SMALL = {"limits": [{"type": "Container", "max": {"cpu": "100m"}}]}
HARMFUL = [
    blocking.manifest("v1", "LimitRange", "small", {"namespace": "team"}, spec=SMALL),
    RUNTIME | {"scheduling": {"nodeSelector": {"pool": "db"}}},
    namespace("baseline", name="team"),
    quota({"pods": "2"}, namespace="team"),
]


@pytest.fixture
def run(tmp_path):
    def run(command, objects, cluster=CLUSTER, old=(), flags=(), **policy):
        policy = {"version": 1, "rules": [rule("coverage")]} | policy
        files = write(tmp_path / "policy.yaml", policy), write(tmp_path / "cluster.yaml", *cluster)
        options = [f"--policy={files[0]}", f"--snapshot={files[1]}", "-ojson", *flags]
        options += [f"--old={write(tmp_path / 'old.yaml', *old)}"] if old else []
        result = daemonguard(*command.split(), write(tmp_path / "new.yaml", *objects), *options)
        entries = json.loads(result.stdout)["daemonSets"]
        return result.exit_code, [found for entry in entries for found in entry["findings"]]

    return run


@pytest.mark.parametrize("beside", [[], [AGENT]], ids=["alone", "with the agent"])
@pytest.mark.parametrize("harmful", HARMFUL, ids=lambda raw: raw["kind"])
def test_an_object_that_blocks_a_healthy_agent_is_denied(run, harmful, beside):
    status, [finding] = run("check", [harmful, *beside])
    assert (status, finding["because"]) == (1, None)
    assert f"the {harmful['kind']} {harmful['metadata']['name']}" in json.dumps(finding)


@pytest.mark.parametrize("harmful", HARMFUL, ids=lambda raw: raw["kind"])
def test_one_that_was_there_before_makes_nothing_worse(run, harmful):
    assert run("check", [harmful], old=[harmful]) == (0, [])


def test_one_in_another_namespace_passes_and_is_no_empty_input(run):
    assert run("check", [namespace("baseline", name="other")]) == (0, [])


def test_a_pruned_class_and_a_dropped_label_are_changes_too(run):
    assert run("check", [AGENT], old=[AGENT, RUNTIME])[0] == 0
    assert run("check", [AGENT], old=[AGENT, RUNTIME], flags=["--prune"])[0] == 1
    old, new = namespace("privileged", name="team"), namespace(name="team")
    assert run("check", [new], [*CLUSTER, old], [old], podSecurity={"enforce": "baseline"})[0] == 1


def test_a_label_that_brings_an_agent_under_a_rule_is_new_to_it(run):
    labelled = blocking.manifest("v1", "Namespace", "team", {"labels": {"tier": "tenant"}})
    rules = [rule("coverage", max=1, namespaces="tier=tenant")]
    assert run("check", [labelled], rules=rules)[0] == 1


@pytest.mark.parametrize("command", ["check", "what-if -f"])
class TestAChangedPool:
    CACHE = manifest(nodeSelector={"disk": "ssd"})
    LIVE = (node("web"), *nodes("db", 3, {POOL: "db", "disk": "ssd"}))
    OLD = node_pool("db", labels={"disk": "ssd"})

    @pytest.mark.parametrize(
        ("new", "status"),
        [
            (node_pool("db", labels={"disk": "nvme"}), 1),
            (node_pool("db"), 1),
            (node_pool("db", expression("disk", "In", "hdd")), 1),
            (node_pool("db", labels={"disk": "ssd"}, taints=["db:NoSchedule"]), 1),
            (node_pool("db", expression("disk", "In", "hdd", "ssd")), 0),
            (node_pool("db", labels={"disk": "ssd", "team": "a"}), 0),
        ],
    )
    def test_changes_its_live_nodes(self, run, command, new, status):
        cluster, rules = [*self.LIVE, self.OLD, self.CACHE], [rule("coverage", min=3)]
        assert run(command, [new], cluster, rules=rules)[0] == status

    def test_is_not_hidden_by_the_policys_pool_of_that_name(self, run, command):
        cluster, declared = (
            [node("web"), node_pool("db"), manifest()],
            {"db": {"labels": {"a": "b"}}},
        )
        tainted = node_pool("db", taints=["db:NoSchedule"])
        assert run(command, [tainted], cluster, pools=declared)[0] == 1

    def test_is_judged_with_no_node(self, run, command):
        assert run(command, [node_pool("db", taints=["db:NoSchedule"])], [manifest()])[0] == 1
        assert run(command, [node_pool("db")], [manifest()])[0] == 0
