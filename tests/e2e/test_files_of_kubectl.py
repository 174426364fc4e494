"""Files that the real kubectl takes or writes."""

import json

import pytest

from tests.support import blocking
from tests.support.command_line import daemonguard
from tests.support.input_cases import MINIMAL, document_of, in_pod
from webhook.inputs.files.documents import read_objects
from webhook.inputs.manifests.reading import read_manifests
from webhook.inputs.snapshots.reading import read_snapshots
from webhook.kube import kinds

AS_JSON = json.dumps(document_of(MINIMAL).value)
POLICY = """
version: 1
rules:
- {name: everywhere, check: coverage, for: [team/sensor]}
- {name: blocked, check: blocked-nodes}
"""


def selecting_twice(first, second):
    twice = f'"nodeSelector": {first}, "nodeSelector": {second}, "containers"'
    return {
        "yaml": in_pod(f"nodeSelector: {first}\n      nodeSelector: {second}"),
        "json": AS_JSON.replace('"containers"', twice),
    }


@pytest.mark.parametrize("syntax", ["yaml", "json"])
@pytest.mark.parametrize("verb", [["apply"], ["apply", "--server-side"], ["create"]], ids=" ".join)
@pytest.mark.parametrize("first", ['{"disk": "ssd"}', '{"zone": "a"}'], ids=["equal", "different"])
def test_kubectl_keeps_the_last_of_two_values(control_plane, tmp_path, syntax, verb, first):
    file = tmp_path / f"agent.{syntax}"
    file.write_text(selecting_twice(first, '{"disk": "ssd"}')[syntax])

    stored = json.loads(
        control_plane.kubectl(*verb, "--dry-run=server", "-ojson", "-f", file).stdout
    )

    (ours,) = read_objects(str(file))
    for daemon_set in (stored, ours.value):
        assert daemon_set["spec"]["template"]["spec"]["nodeSelector"] == {"disk": "ssd"}
    found = read_manifests([str(file)], None)
    assert (len(found.daemon_sets), len(found.errors)) == ((1, 0) if "ssd" in first else (0, 1))


def test_a_duplicate_in_another_object_stops_neither_of_us(control_plane, tmp_path):
    file = tmp_path / "chart.yaml"
    config = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {a: b, a: c}\n"
    file.write_text(f"{config}---\n{MINIMAL}")

    applied = control_plane.kubectl("apply", "--dry-run=server", "-oname", "-f", file)

    assert applied.stdout.split() == ["configmap/a", "daemonset.apps/agent"]
    found = read_manifests([str(file)], None)
    assert (len(found.daemon_sets), found.errors) == (1, [])


@pytest.fixture(scope="module")
def dump(control_plane):
    """The pods are on no node, so that nothing asks a kubelet for their logs."""
    taint = {"key": "dedicated", "value": "gpu", "effect": "NoSchedule"}
    for each in (
        blocking.manifest("v1", "Namespace", "team"),
        blocking.node("web-1"),
        blocking.node("gpu-1", taints=[taint]),
        blocking.daemon_set("shipper", namespace="kube-system"),
        blocking.daemon_set("sensor", namespace="team"),
        blocking.manifest(
            *("v1", "Event", "refused", {"namespace": "kube-system"}),
            involvedObject={"kind": "DaemonSet", "name": "shipper", "namespace": "kube-system"},
            reason="FailedCreate",
        ),
        blocking.pod("dns", "", namespace="kube-system"),
        blocking.pod("app", "", namespace="team"),
    ):
        control_plane.api.create(each)
    for name in ("kube-public", "kube-node-lease"):
        path = f"/api/v1/namespaces/{name}"
        control_plane.wait_until(lambda at=path: control_plane.api.request("GET", at).status == 200)
    return lambda *options: control_plane.kubectl("cluster-info", "dump", *options).stdout


@pytest.mark.parametrize("syntax", ["json", "yaml"])
def test_a_dump_of_all_namespaces_is_whole(dump, tmp_path, syntax):
    dump("--all-namespaces", "--output-directory", tmp_path, "-o", syntax)

    state = read_snapshots([str(tmp_path)])

    assert state.cluster.listed == {kinds.NODE, kinds.DAEMON_SET, kinds.EVENT, kinds.POD}
    assert list(state.cluster.daemon_sets) == [("kube-system", "shipper"), ("team", "sensor")]
    assert sorted(map(str, state.cluster.pods)) == ["kube-system/dns", "team/app"]
    assert not state.warnings


def test_a_dump_that_was_interrupted_is_not(dump, tmp_path):
    dump("--all-namespaces", "--output-directory", tmp_path)
    (tmp_path / "team/pods.json").unlink()
    assert read_snapshots([str(tmp_path)]).cluster.listed == {kinds.NODE}


def test_the_default_dump_is_partial_and_so_is_a_snapshot_of_it(dump, tmp_path):
    folder, snapshot, policy = tmp_path / "dump", tmp_path / "snapshot.json", tmp_path / "p.yaml"
    policy.write_text(POLICY)
    dump("--output-directory", folder)
    assert daemonguard("snapshot", "--snapshot", folder, "--output-file", snapshot).exit_code == 0

    assert list(read_snapshots([str(folder)]).cluster.of(kinds.EVENT)) == [
        ("kube-system", "shipper")
    ]

    for source in (folder, snapshot):
        cluster = read_snapshots([str(source)]).cluster
        assert (cluster.listed, cluster.pods) == ({kinds.NODE}, ())

        explained = daemonguard("explain", "kube-system/shipper", "--snapshot", source)
        assert explained.exit_code == 0
        assert "dedicated=gpu" in explained.stdout
        assert f"{source}: warning: this has the DaemonSets of some namespaces" in explained.stderr

        audited = daemonguard("audit", "--policy", policy, "--snapshot", source)
        assert audited.exit_code == 0
        assert "the namespaces that were not dumped" in audited.stdout
        assert "does not exist" not in audited.stdout

        elsewhere = daemonguard("explain", "team/sensor", "--snapshot", source)
        assert "nor among the DaemonSets that were read" in elsewhere.stderr


@pytest.mark.parametrize("syntax", ["json", "yaml"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_stream_with_logs_points_to_the_folder(dump, tmp_path, syntax, encoding):
    text, file = dump("-o", syntax), tmp_path / "dump.txt"
    file.write_bytes(text.encode(encoding) + b"\xff a log that is not text")

    result = daemonguard("explain", "kube-system/shipper", "--snapshot", file)

    line = text[: text.index("==== START")].count("\n") + 1
    assert result.exit_code == 2
    assert result.stderr.startswith(f"{file}:{line}: error: this is the output of `kubectl cluster")
    assert "--output-directory" in result.stderr


def test_a_stream_without_logs_is_read_as_partial(dump, tmp_path):
    (tmp_path / "dump.json").write_text(dump("--namespaces", "default"))
    state = read_snapshots([str(tmp_path / "dump.json")])
    assert (state.cluster.listed, len(state.warnings)) == ({kinds.NODE}, 1)


@pytest.mark.usefixtures("dump")
@pytest.mark.parametrize(("scope", "knows_team"), [("-A", True), ("-n=kube-system", False)])
def test_kubectl_get_is_whole_for_the_namespaces_that_it_asked_for(
    control_plane, tmp_path, scope, knows_team
):
    file = tmp_path / "dump.yaml"
    file.write_text(control_plane.kubectl("get", "nodes,ds,pods", scope, "-oyaml").stdout)
    cluster = read_snapshots([str(file)]).cluster
    for kind in (kinds.DAEMON_SET, kinds.POD):
        assert cluster.knows(kind, namespace="kube-system")
        assert cluster.knows(kind, namespace="team") == knows_team


@pytest.mark.usefixtures("dump")
@pytest.mark.parametrize("words", ["describe nodes", "describe ds -A", "get nodes", "get ds -A"])
def test_output_for_people_points_to_yaml(control_plane, tmp_path, words):
    file = tmp_path / "printed.txt"
    file.write_text(control_plane.kubectl(*words.split()).stdout, encoding="utf-16")
    result = daemonguard("audit", "--snapshot", file)
    assert (result.exit_code, "use `kubectl get ... -o yaml`" in result.stderr) == (2, True)


def test_another_folder_is_refused(tmp_path):
    result = daemonguard("explain", "kube-system/shipper", "--snapshot", tmp_path)
    assert (result.exit_code, "nodes.json" in result.stderr) == (2, True)
