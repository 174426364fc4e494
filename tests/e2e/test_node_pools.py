"""NodePools on a real API server, and their possible nodes under the real controller."""

import json
from functools import partial
from random import Random

import pytest

from tests.support.command_line import daemonguard
from tests.support.differential import case_count, clear_namespace, daemon_pods
from tests.support.judging import manifest, node
from tests.support.pools import (
    POOL,
    coverage,
    generated_pool,
    generated_template,
    node_pool,
    possible_labels,
    word_for,
)
from tests.support.server import QUICK_POLLS, Server
from webhook.cluster.api import connect
from webhook.cluster.listing import read_live
from webhook.kube import kinds

POLICY = "{version: 1, discoverPools: true, rules: [{name: everywhere, check: coverage}]}"
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "nodepools.karpenter.sh"},
    "spec": {
        "group": "karpenter.sh",
        "scope": "Cluster",
        "names": {"kind": "NodePool", "plural": "nodepools"},
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": ANYTHING}}
        ],
    },
}
quick_server = partial(Server, constants=QUICK_POLLS)


@pytest.fixture(scope="module")
def control_plane_options():
    return {"controller_manager": True, "controllers": ["daemonset"], "users": {"limited": []}}


@pytest.fixture
def plane(control_plane):
    yield control_plane
    control_plane.kubectl("delete", "crd", "--all")
    clear_namespace(control_plane.api, "default")
    control_plane.api.delete(kinds.NODE.path)


def install(plane):
    plane.kubectl("create", "-f-", input=json.dumps(CRD))
    plane.wait_until(lambda: plane.kubectl("get", "nodepools", check=False).returncode == 0)


def test_the_server_follows_karpenter_as_it_comes_and_goes(plane, tmp_path):
    agent = manifest("default/agent")
    plane.api.create(node("web-1"))
    plane.api.create(agent)
    labels = {"namespace": "default", "daemonset": "agent", "rule": "everywhere", "action": "deny"}
    new = manifest("default/new")

    with quick_server(tmp_path, POLICY, f"--kubeconfig={plane.kubeconfig}") as server:

        def is_denied():
            return not server.review(new)["allowed"]

        def audit_finds_it():
            return bool(server.metric("daemonguard_daemonset_findings", **labels))

        def is_silent():
            response = server.review(new)
            return response["allowed"] and not response.get("warnings")

        server.wait_until(is_silent)
        for _ in range(2):
            install(plane)
            pool = node_pool(taints=["capacity=spot:NoSchedule"])
            plane.kubectl("apply", "-f-", input=json.dumps(pool))
            server.wait_until(lambda: is_denied() and audit_finds_it())
            assert "would miss pool spot" in server.review(new)["status"]["message"]
            live = f"--policy={server.policy}", f"--kubeconfig={plane.kubeconfig}"
            assert daemonguard("audit", *live).exit_code == 1

            plane.kubectl("delete", "crd", "--all")
            server.wait_until(lambda: is_silent() and not audit_finds_it())
            assert daemonguard("audit", *live).exit_code == 0


def test_pools_are_read_in_v1beta1_and_through_an_upgrade_to_v1(plane, tmp_path):
    def serve(*names):
        [model] = CRD["spec"]["versions"]
        versions = [
            model | {"name": name, "served": name in names, "storage": name == "v1beta1"}
            for name in ("v1beta1", "v1", "v2")
        ]
        crd = CRD | {"spec": CRD["spec"] | {"versions": versions}}
        plane.kubectl("apply", "-f-", input=crd)

    def live():
        return read_live(connect(str(plane.kubeconfig)), pods=False).cluster

    def create(name, version):
        pool = node_pool(name, taints=["spot:NoSchedule"])
        pool["apiVersion"] = f"karpenter.sh/{version}"
        path = f"/apis/karpenter.sh/{version}/nodepools"
        plane.wait_until(lambda: plane.api.request("POST", path, pool).status == 201)

    def denial():
        return server.review(manifest("default/new")).get("status", {}).get("message", "")

    plane.api.create(node("web-1"))
    serve("v1beta1")
    create("early", "v1beta1")
    plane.wait_until(lambda: "early" in live().of(kinds.NODE_POOL))
    with quick_server(tmp_path, POLICY, f"--kubeconfig={plane.kubeconfig}") as server:
        server.wait_until(lambda: "early" in denial())
        serve("v1")
        create("late", "v1")
        server.wait_until(lambda: "late" in denial())
    serve("v2")
    plane.wait_until(lambda: kinds.NODE_POOL in live().unreadable)


def test_forbidden_pools_are_unknown_only_if_karpenter_is_there(plane, tmp_path):
    resources = ",".join(kind.plural for kind in kinds.REQUIRED)
    plane.kubectl("create", "clusterrole", "few", "--verb=list,watch", f"--resource={resources}")
    plane.kubectl("create", "clusterrolebinding", "few", "--clusterrole=few", "--user=limited")
    allowed = ("auth", "can-i", "list", "nodes", "--as=limited")
    plane.wait_until(lambda: plane.kubectl(*allowed, check=False).returncode == 0)
    plane.api.create(node("web-1"))
    kubeconfig = plane.kubeconfig_for(plane.tokens["limited"])

    def withheld():
        return read_live(connect(str(kubeconfig)), pods=False).cluster.unreadable

    with quick_server(tmp_path, POLICY, f"--kubeconfig={kubeconfig}") as server:

        def warnings():
            return " ".join(server.review(manifest("default/new")).get("warnings", ()))

        server.wait_until(lambda: not warnings())
        assert kinds.NODE_POOL not in withheld()
        install(plane)
        server.wait_until(lambda: "forbidden" in warnings())
        assert "forbidden" in withheld()[kinds.NODE_POOL]


def test_the_controller_agrees_on_the_nodes_of_generated_pools(plane, pytestconfig):
    random = Random(16)
    candidates = (generated_pool(random, f"pool-{number}") for number in range(100))
    pools = [each for each in candidates if 2 <= len(list(possible_labels(each))) <= 12][:8]
    members = {}
    for pool in pools:
        name = pool["metadata"]["name"]
        for number, labels in enumerate(possible_labels(pool)):
            written = node(f"{name}-{number}", labels | {POOL: name})
            plane.api.create(written)
            # This also takes off the not-ready taint that a new node is given.
            taints = pool["spec"]["template"]["spec"]["taints"]
            plane.api.patch(f"{kinds.NODE.path}/{name}-{number}", {"spec": {"taints": taints}})
            members.setdefault(name, []).append(f"{name}-{number}")
    count = case_count(pytestconfig, 12)
    agents = [generated_template(random, f"default/agent-{number}") for number in range(count)]
    for agent in agents:
        plane.api.create(agent)

    def words():
        pods = daemon_pods(plane.api)
        return [
            word_for(each in pods.get(("default", agent["metadata"]["name"]), ()) for each in nodes)
            for agent in agents
            for nodes in members.values()
        ]

    def has_settled():
        statuses = [each["status"] for each in plane.api.items(kinds.DAEMON_SET.path)]
        desired = sum(each["desiredNumberScheduled"] for each in statuses)
        pods = sum(map(len, daemon_pods(plane.api).values()))
        return all(each.get("observedGeneration") for each in statuses) and pods == desired

    plane.wait_until(has_settled, "the controller")
    expected = [coverage(pool, agent).covered for agent in agents for pool in pools]
    assert set(expected) == {"always", "sometimes", "never"}
    assert words() == expected
