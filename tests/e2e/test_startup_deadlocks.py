"""The real controller makes no pod where we predict a deadlock, and does once it is fixed."""

import json

import pytest

from tests.support.command_line import daemonguard
from tests.support.differential import node_of
from tests.support.judging import rule, write
from tests.support.startup import BOOTSTRAP, NETWORK_PLUGIN, STORAGE_PLUGIN


@pytest.fixture(scope="module")
def control_plane_options():
    return {"controller_manager": True}


@pytest.mark.parametrize("case", [NETWORK_PLUGIN, STORAGE_PLUGIN, BOOTSTRAP])
def test_the_stuck_nodes_get_a_pod_only_after_the_fix(control_plane, case, tmp_path):
    plane, name = control_plane, case.agent["metadata"]["name"]

    def nodes_with_a_pod(daemon_set):
        selector = f"app={daemon_set['metadata']['name']}"
        pods = plane.api.items("/api/v1/namespaces/kube-system/pods", labelSelector=selector)
        return set(map(node_of, pods))

    def settled_status(daemon_set):
        stored = plane.api.get(daemon_set)
        is_current = stored["status"].get("observedGeneration") == stored["metadata"]["generation"]
        return is_current and stored["status"]

    plane.kubectl("delete", "daemonsets,nodes", "--all", "-n", "kube-system")
    for each in (*case.fleet, *case.others, case.agent):
        plane.api.create(each)
    rules = write(tmp_path / "policy.yaml", {"version": 1, "rules": [rule("startup-deadlock")]})
    printed = daemonguard("audit", "--kubeconfig", plane.kubeconfig, "--policy", rules, "-ojson")
    entries = json.loads(printed.stdout)["daemonSets"]
    (finding,) = next(each for each in entries if each["name"] == name)["findings"]
    assert finding["nodes"] == case.stuck

    for each in (*case.others, case.agent):
        plane.wait_until(lambda each=each: settled_status(each))
    others = {"old"} if case is STORAGE_PLUGIN else set()
    plane.wait_until(lambda: nodes_with_a_pod(case.agent) == others)
    plane.wait_until(lambda: settled_status(case.agent)["desiredNumberScheduled"] == len(others))
    assert not any(map(nodes_with_a_pod, case.others))

    patch = "--type=json", "-p", json.dumps(finding["fix"])
    plane.kubectl("patch", "daemonset", name, "-n", "kube-system", *patch)
    plane.wait_until(lambda: nodes_with_a_pod(case.agent) >= set(case.stuck))
