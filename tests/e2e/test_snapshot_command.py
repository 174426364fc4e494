"""`daemonguard snapshot` against a real API server."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.input_cases import document_of, in_container
from webhook.inputs.manifests.manifest import manifest_from
from webhook.inputs.snapshots.reading import read_snapshots
from webhook.kube import kinds

AGENT = in_container("env: [{name: TOKEN, value: SECRET}]")
OBJECTS = """
kind: List
apiVersion: v1
items:
- {apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {pool: gpu}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: web, annotations: {note: SECRET}}
  spec: {nodeName: node-1, containers: [{name: a, image: a, resources: {limits: {cpu: 1}}}]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: nodes}
  rules: [{apiGroups: [""], resources: [nodes], verbs: [list]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: nodes}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodes}
  subjects: [{kind: User, name: sees-nodes}]
"""
COMMAND = [sys.executable, "-m", "webhook", "snapshot"]


@pytest.fixture(scope="module")
def control_plane_options():
    return {"users": {"sees-nodes": [], "sees-nothing": []}}


@pytest.fixture(scope="module")
def plane(control_plane):
    control_plane.kubectl("apply", "-f-", input=f"{AGENT}---{OBJECTS}")
    allowed = ("auth", "can-i", "list", "nodes", "--as=sees-nodes")
    control_plane.wait_until(lambda: control_plane.kubectl(*allowed, check=False).returncode == 0)
    return control_plane


def snapshot(*arguments, input=""):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, input=input, capture_output=True, text=True, timeout=120)


def as_user(plane, name):
    return f"--kubeconfig={plane.kubeconfig_for(plane.tokens[name])}"


def test_a_snapshot_has_the_clusters_objects_and_none_of_their_secrets(plane, tmp_path):
    file = tmp_path / "cluster.json"
    result = snapshot(as_user(plane, "admin"), "--pods", "--output-file", file)
    state = read_snapshots([str(file)])

    assert (result.stdout, result.stderr) == ("", "saved 1 Node, 1 DaemonSet, 1 Pod\n")
    assert state.cluster.listed == {*plane.api.served(kinds.WATCHED), kinds.POD, kinds.NODE_POOL}
    assert state.cluster.fleet.nodes[0].labels == {"pool": "gpu"}
    assert state.cluster.pods[0].requests == {"cpu": 1000}
    assert state.revisions["default", "agent"] == manifest_from(document_of(AGENT)).revision
    assert "SECRET" not in file.read_text()


def test_a_heartbeat_does_not_change_a_snapshot(plane):
    before = snapshot(as_user(plane, "admin")).stdout
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": "2030-01-01T00:00:00Z"}
    plane.api.patch("/api/v1/nodes/node-1/status", {"status": {"conditions": [ready]}})

    assert snapshot(as_user(plane, "admin")).stdout == before
    assert "Pod" not in json.loads(before)["daemonguard"]["listed"]


@pytest.mark.parametrize("output", ["yaml", "json"])
def test_a_dump_from_kubectl_shrinks_to_the_same_objects(plane, output):
    plurals = ",".join(kind.plural for kind in (*plane.api.served(kinds.WATCHED), kinds.POD))
    dump = plane.kubectl("get", plurals, "-A", "--show-managed-fields", "-o", output).stdout
    shrunk = json.loads(snapshot("--snapshot=-", input=dump).stdout)
    live = json.loads(snapshot(as_user(plane, "admin"), "--pods").stdout)
    assert shrunk["items"] == live["items"]


def test_a_forbidden_kind_is_left_out_with_a_warning(plane):
    result = snapshot(as_user(plane, "sees-nodes"))
    assert result.returncode == 0
    assert json.loads(result.stdout)["daemonguard"]["listed"] == ["Node", "NodePool"]
    assert "warning: daemonsets are left out: daemonsets.apps is forbidden" in result.stderr


def test_a_failure_leaves_the_earlier_snapshot_alone(plane, tmp_path):
    file = tmp_path / "cluster.json"
    file.write_text("earlier")
    result = snapshot(as_user(plane, "sees-nothing"), "--output-file", file)

    assert result.returncode == 2
    assert "nodes is forbidden" in result.stderr
    assert "--dry-run=server" in result.stderr
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


def test_a_terminal_shows_progress_apart_from_the_snapshot(plane):
    ours, theirs = pty.openpty()
    environment = {"TERM": "xterm", "PATH": os.environ["PATH"]}
    command = [*COMMAND, as_user(plane, "admin")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=environment) as run:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # Linux ends a terminal's output with an error
            while chunk := os.read(ours, 4096):
                shown += chunk
        os.close(ours)
        assert json.load(run.stdout)["kind"] == "List"
    assert f"reading {kinds.WATCHED[-1].plural}".encode() in shown
