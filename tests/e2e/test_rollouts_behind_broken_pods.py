"""Pods that are unavailable already hold up the real controller, where and as we say they do."""

import copy
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import generated_rollouts as generated
from tests.support.audited import files, policy
from tests.support.command_line import daemonguard
from tests.support.differential import node_of
from tests.support.kubelets import Kubelets
from tests.support.snapshots import state_of
from webhook.analysis.audit.whole_cluster import audit
from webhook.kube import kinds
from webhook.policy.loading import parse_policy
from webhook.results.needs import Needs

NODES = [f"web-{number}" for number in range(5)]
BROKEN = NODES[:2]
POLICY = policy({"name": "rolls", "check": "stalled-rollout", "action": "deny"})
# By DaemonSet: its rollingUpdate, and whether the new version cures the broken pods.
CASES = {
    "stalls": ({"maxUnavailable": 1}, False),
    "uses-up-the-budget": ({"maxUnavailable": 2}, False),
    "has-room": ({"maxUnavailable": 3}, False),
    "cured": ({"maxUnavailable": 1}, True),
    "surges": ({"maxUnavailable": 0, "maxSurge": 1}, False),
}
STALLING = {"stalls", "uses-up-the-budget"}


@pytest.fixture(scope="module")
def control_plane_options():
    return {"controller_manager": True, "controllers": ["daemonset"], "scheduler": True}


def is_new(pod):
    return pod["spec"]["containers"][0]["image"] == "agent:2"


def can_start(pod):
    _, cures = CASES.get(pod["metadata"]["labels"]["app"], (None, False))
    return node_of(pod) not in BROKEN or (cures and is_new(pod))


def read(api, *more):
    return [api.get(kind.path) for kind in (kinds.NODE, kinds.DAEMON_SET, *more)]


@pytest.fixture(scope="module")
def rollouts(control_plane):
    """The new versions, the cluster before them with and without pods, and the pods after them."""
    api, kubelets, updates = control_plane.api, Kubelets(control_plane), []
    kubelets.can_start = can_start
    for name in NODES:
        api.create(generated.node(name, "web"))
    for name, (amounts, _) in CASES.items():
        daemon_set = generated.daemon_set(name, "web")
        daemon_set["spec"]["updateStrategy"] = {"rollingUpdate": amounts}
        api.create(daemon_set)
        updates.append(copy.deepcopy(daemon_set))
        updates[-1]["spec"]["template"]["spec"]["containers"][0]["image"] = "agent:2"
    for pod in kubelets.settle():
        if not can_start(pod):
            kubelets.set_ready(pod, False)
    kubelets.settle()
    before = {"pods": read(api, kinds.POD), "status": read(api)}
    for update in updates:
        api.replace(update)
    return updates, before, kubelets.settle()


def test_the_controller_updates_no_healthy_node_once_broken_pods_use_up_the_budget(rollouts):
    _, _, pods = rollouts
    old = [(pod["metadata"]["labels"]["app"], node_of(pod)) for pod in pods if not is_new(pod)]
    assert sorted(old) == [(name, node) for name in sorted(STALLING) for node in NODES[2:]]


@pytest.mark.parametrize("source", ["pods", "status"])
def test_that_is_foretold_and_never_denied(rollouts, tmp_path, source):
    updates, before, _ = rollouts
    manifests = tmp_path / "new.json"
    manifests.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": updates}))
    result = daemonguard("check", manifests, *files(tmp_path, before[source], POLICY), "-ojson")
    found = {
        entry["name"]: (finding["code"], finding["action"], finding["message"])
        for entry in json.loads(result.stdout)["daemonSets"]
        for finding in entry["findings"]
    }
    assert found.keys() == STALLING | {"cured"}
    code, action, message = found["stalls"]
    assert (code, action) == ("unavailable-pods", "warn")
    assert "may stall: 2 pods are unavailable already, and maxUnavailable is 1" in message


@pytest.mark.parametrize("pods", [[kinds.POD], []])
@pytest.mark.usefixtures("rollouts")
def test_an_audit_tells_of_those_that_stalled_once_they_have_had_their_time(control_plane, pods):
    cluster = state_of(*read(control_plane.api, kinds.CONTROLLER_REVISION, *pods)).cluster

    def stuck(minutes):
        then = datetime.now(UTC) + timedelta(minutes=minutes)
        result = audit(parse_policy(POLICY, "p"), replace(cluster, taken_at=then), then, Needs())
        return {
            audited.daemon_set.name: note
            for audited in result.daemon_sets
            for note in audited.observations
            if note.code == "rollout-stuck"
        }

    assert not stuck(5)
    notes = stuck(11 if pods else 31)
    assert notes.keys() == STALLING
    assert "with 2 of 5 pods up to date" in notes["stalls"].message
    assert cluster.fleet.names(notes["stalls"].nodes) == (BROKEN if pods else [])
