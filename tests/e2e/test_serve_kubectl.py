"""What a person at real kubectl sees, with the webhook watching a real control plane."""

import copy
import json
import shlex

import pytest

from tests.support.api_client import collection_path
from tests.support.server import Server
from tests.support.serving import (
    FLEET,
    GPU_TAINT,
    GPU_TOLERATION,
    LINUX,
    POLICY,
    daemon_set,
    is_unchecked,
    nested,
    node,
    verdict_of,
)
from webhook.kube.kinds import REQUIRED

PROMISED_SECONDS = 2


@pytest.fixture(scope="module")
def control_plane_options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    rule = {
        "level": "Metadata",
        "verbs": ["create"],
        "resources": [{"group": "apps", "resources": ["daemonsets"]}],
    }
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}
    (folder / "policy.json").write_text(json.dumps(policy))
    flags = [f"--audit-policy-file={folder / 'policy.json'}", "--audit-log-path=-"]
    return {"controller_manager": True, "api_server_flags": flags}


@pytest.fixture(scope="module")
def server(control_plane, tmp_path_factory):
    for each in FLEET:
        control_plane.api.create(each)
    for name in ("agent-old", "agent-foreground", "agent-orphan"):
        control_plane.api.create(daemon_set(name))  # offenders from before the webhook
    folder = tmp_path_factory.mktemp("server")
    with Server(folder, POLICY, f"--kubeconfig={control_plane.kubeconfig}") as running:
        # As shipped: a call that fails or takes more than 3 s admits.
        running.register(control_plane, failure_policy="Ignore", timeout_seconds=3)
        yield running


@pytest.fixture
def plane(control_plane, server):
    return control_plane


def apply(plane, manifest, *flags):
    return plane.kubectl("apply", "-f", "-", *flags, input=manifest, check=False)


def exists(plane, name):
    return plane.api.request("GET", daemon_set(name)).status == 200


def pods_of(plane, name):
    pods = plane.api.items("/api/v1/namespaces/default/pods", labelSelector=f"app={name}")
    return sorted(pod["metadata"]["name"] for pod in pods)


def test_a_denial_reaches_the_user_whole_and_the_audit_log_too(plane):
    result = apply(plane, daemon_set("agent-denied"))
    assert result.returncode == 1
    assert "Error from server (Forbidden)" in result.stderr
    assert "default/agent-denied would run on 2 of the 3" in result.stderr
    assert "\nfix: " in result.stderr
    assert not exists(plane, "agent-denied")
    annotation = '"daemonsets.daemonguard.example.com/findings":"agents-everywhere=deny"'
    audit_log = plane.processes["kube-apiserver"].log
    plane.wait_until(lambda: annotation in audit_log.read_text(), "the audit annotation")


def test_a_warning_is_shown_and_the_object_is_stored(plane):
    result = apply(plane, daemon_set("agent-warned", tolerations=[{"operator": "Exists"}]))
    assert result.stderr.startswith("Warning: default/agent-warned")
    assert exists(plane, "agent-warned")


def test_an_admission_is_silent(plane):
    result = apply(plane, daemon_set("agent-admitted", tolerations=[GPU_TOLERATION]))
    assert (result.stdout, result.stderr) == ("daemonset.apps/agent-admitted created\n", "")


def test_a_server_side_dry_run_gets_the_same_verdict_and_stores_nothing(plane, server):
    assert apply(plane, daemon_set("agent-dry"), "--dry-run=server").returncode == 1
    good = daemon_set("agent-dry", tolerations=[GPU_TOLERATION])
    assert apply(plane, good, "--dry-run=server").returncode == 0
    assert not exists(plane, "agent-dry")
    server.wait_until(lambda: server.decisions()[-1]["dryRun"] is True)


def test_a_node_added_relabelled_tainted_or_deleted_changes_the_verdict(plane):
    manifest = daemon_set("agent-probe", tolerations=[GPU_TOLERATION])

    def verdict_becomes(status):
        def arrived():
            path = collection_path(manifest)
            return plane.api.request("POST", path, manifest, dryRun="All").status == status

        plane.wait_until(arrived, f"status {status}", timeout=PROMISED_SECONDS)

    verdict_becomes(201)
    plane.kubectl("create", "-f", "-", input=node("new", taints=[GPU_TAINT | {"key": "arm"}]))
    verdict_becomes(403)
    plane.kubectl("label", "--overwrite", "node", "new", "kubernetes.io/os=windows")
    verdict_becomes(201)
    plane.kubectl("taint", "node", "worker-1", "team=a:NoSchedule")
    verdict_becomes(403)
    plane.kubectl("taint", "node", "worker-1", "team-")
    verdict_becomes(201)
    plane.kubectl("label", "--overwrite", "node", "new", "kubernetes.io/os=linux")
    verdict_becomes(403)
    plane.kubectl("delete", "node", "new")
    verdict_becomes(201)


def test_a_selector_typo_is_stopped_and_the_offered_command_lets_a_narrowing_through(plane):
    assert apply(plane, daemon_set("shipper", nodeSelector=LINUX)).returncode == 0
    pods = plane.wait_until(lambda: len(found := pods_of(plane, "shipper")) == 2 and found)
    typo = daemon_set("shipper", nodeSelector={"kubernetes.io/os": "Linux"})
    result = apply(plane, typo)
    assert result.returncode == 1
    assert "deletes its pods from 2 of 2 nodes at once" in result.stderr
    assert pods_of(plane, "shipper") == pods
    assert "or first run" not in result.stderr

    narrowed = daemon_set("shipper", nodeSelector=LINUX | {"example.com/retired": "yes"})
    result = apply(plane, narrowed)
    assert result.returncode == 1
    plane.kubectl(*shlex.split(result.stderr.split("or first run: kubectl ")[1].splitlines()[0]))
    assert apply(plane, narrowed).returncode == 0
    plane.wait_until(lambda: not pods_of(plane, "shipper"), "the pods to go")


def test_an_old_offender_can_get_a_new_image_and_be_restarted(plane):
    for command in (
        ("set", "image", "daemonset/agent-old", "main=agent:2"),
        ("rollout", "restart", "daemonset/agent-old"),
        ("rollout", "undo", "daemonset/agent-old"),
    ):
        assert "Warning: default/agent-old" in plane.kubectl(*command).stderr


def test_a_restart_warns_of_the_pod_that_it_loses_on_a_node_tainted_since(plane):
    name = "stranded"
    assert apply(plane, daemon_set(name, tolerations=[GPU_TOLERATION])).returncode == 0

    def counted():
        return plane.api.get(daemon_set(name)).get("status", {}).get("currentNumberScheduled") == 3

    def warned():
        patch = {"spec": {"template": {"metadata": {"annotations": {"restarted": "now"}}}}}
        command = ["patch", "daemonset", name, "--dry-run=server", "-p", json.dumps(patch)]
        return "worker-2" in plane.kubectl(*command).stderr

    plane.wait_until(counted, "the status")
    assert not warned()
    plane.kubectl("taint", "node", "worker-2", "team=b:NoSchedule")
    try:
        plane.wait_until(warned, "the warning", timeout=PROMISED_SECONDS)
    finally:
        plane.kubectl("taint", "node", "worker-2", "team-")


@pytest.mark.parametrize("cascade", ["foreground", "orphan"])
def test_a_delete_that_needs_the_garbage_collector_finishes(plane, server, cascade):
    name = f"agent-{cascade}"
    plane.wait_until(lambda: pods_of(plane, name), "its pods")
    plane.kubectl("delete", "daemonset", name, f"--cascade={cascade}", "--timeout=90s")
    assert not exists(plane, name)
    reviewed = [line["verdict"] for line in server.decisions() if line["name"] == name]
    assert set(reviewed) == {"admit"}


def test_every_watched_kind_is_readable(server):
    readable = [server.metric("daemonguard_cache_readable", kind=kind.name) for kind in REQUIRED]
    assert readable == [1] * len(REQUIRED)


def terms(count, make):
    required = {"nodeSelectorTerms": [make(n) for n in range(count)]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def zone_term(n):
    return {"matchExpressions": [{"key": "z", "operator": "NotIn", "values": [f"{n}"]}]}


def with_args(args):
    return {"containers": [{"name": "main", "image": "agent:1", "args": args}]}


HEAVY = {
    "escapes": lambda: with_args(["<" * 1_400_000]),
    "arguments": lambda: with_args([""] * 300_000),
    "tolerations": lambda: {"tolerations": [{"key": f"k{n}"} for n in range(30_000)]},
    "terms": lambda: {"affinity": terms(15_000, zone_term)},
    "empty-terms": lambda: {"affinity": terms(140_000, lambda _: {})},
    "too-many-terms": lambda: {"affinity": terms(400_000, lambda _: {})},
}


@pytest.mark.parametrize("shape", HEAVY)
def test_no_size_gets_a_violation_past_the_review(plane, shape):
    manifest = daemon_set(f"agent-{shape}", **HEAVY[shape]())
    response = plane.api.request("POST", collection_path(manifest), manifest)
    assert response.status == 403
    assert f"default/agent-{shape}" in response.json()["message"]


def test_thousands_of_terms_and_tolerations_are_no_reason_to_deny(server):
    tolerations = [*({"key": f"k{n}"} for n in range(1000)), GPU_TOLERATION]
    response = server.review(daemon_set(affinity=terms(1000, zone_term), tolerations=tolerations))
    assert (verdict_of(response), is_unchecked(response)) == ("admit", False)


def test_no_depth_gets_a_violation_past_the_review_or_hides_a_node(plane, server):
    def create_deep(manifest):
        deep = copy.deepcopy(manifest)
        entry = {"manager": "deep", "operation": "Update", "apiVersion": manifest["apiVersion"]}
        deep["metadata"]["managedFields"] = [entry | {"fieldsType": "FieldsV1", "fieldsV1": "DEEP"}]
        text = json.dumps(deep).replace('"DEEP"', nested(2500))
        path = collection_path(manifest)
        return plane.kubectl("create", "--raw", path, "-f", "-", input=text, check=False)

    assert "would run on 2 of the 3" in create_deep(daemon_set("agent-deep")).stderr
    assert create_deep(node("deep")).stdout.count('"f:a"') == 2500
    server.wait_until(lambda: server.metric("daemonguard_nodes") == 4, "the deep node")
    plane.api.request("DELETE", node("deep"))
    server.wait_until(lambda: server.metric("daemonguard_nodes") == 3, "the deep node to go")
