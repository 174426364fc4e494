"""`kubectl apply -k manifests`, with the Deployment's own container behind the Service."""

import re
import shutil

import pytest
import yaml

from tests.support import ROOT
from tests.support.installation import (
    MANIFESTS,
    REGISTRATION,
    ca_bundle,
    daemon_set,
    is_answered,
    registered_path,
)
from tests.support.processes import wait_until

ACCOUNT = "system:serviceaccount:daemonguard:daemonguard"
TYPO = {"nodeSelector": {"kubernetes.io/os": "Linux"}}


@pytest.fixture(scope="module")
def control_plane_options():
    controllers = ("deployment", "replicaset", "garbagecollector")
    return {"controller_manager": True, "controllers": controllers, "scheduler": True}


@pytest.fixture(scope="module")
def plane(control_plane):
    for name, cpus in (("large", 64), ("small", 1)):
        room = {"cpu": str(cpus), "memory": f"{2 * cpus}Gi", "pods": "110"}
        labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
        node = {"metadata": {"name": name, "labels": labels}, "status": {"allocatable": room}}
        control_plane.api.create({"apiVersion": "v1", "kind": "Node", **node})
    assert control_plane.kubectl("apply", "-k", MANIFESTS).stderr == ""
    return control_plane


def apply(plane, manifest, *options):
    return plane.kubectl("apply", *options, "-f", "-", input=manifest, check=False)


def test_the_pods_pass_restricted_pod_security_and_spread_over_nodes(plane):
    def nodes():
        pods = plane.api.items("/api/v1/namespaces/daemonguard/pods")
        bound = sorted(pod["spec"]["nodeName"] for pod in pods if "nodeName" in pod["spec"])
        return bound if len(bound) == 2 else None

    assert plane.wait_until(nodes, "two bound pods") == ["large", "small"]
    careless = plane.kubectl("-n", "daemonguard", "run", "root", "--image=root", check=False)
    assert 'violates PodSecurity "restricted:latest"' in careless.stderr


def test_the_service_account_may_do_this_and_no_more(plane):
    def rights(user, namespace):
        table = plane.kubectl("auth", "can-i", "--list", f"--as={user}", "-n", namespace).stdout
        return {" ".join(row.split()) for row in table.splitlines()}

    def granted(namespace):
        return rights(ACCOUNT, namespace) - rights(f"{ACCOUNT}-stranger", namespace)

    everywhere = {
        "nodes [] [] [list watch]",
        "namespaces [] [] [list watch]",
        "limitranges [] [] [list watch]",
        "resourcequotas [] [] [list watch]",
        "serviceaccounts [] [] [list watch]",
        "daemonsets.apps [] [] [list watch]",
        "controllerrevisions.apps [] [] [list watch]",
        "deviceclasses.resource.k8s.io [] [] [list watch]",
        "nodepools.karpenter.sh [] [] [list watch]",
        "runtimeclasses.node.k8s.io [] [] [list watch]",
        "priorityclasses.scheduling.k8s.io [] [] [list watch]",
        "events [] [] [create]",
        "subjectaccessreviews.authorization.k8s.io [] [] [create]",
        "validatingwebhookconfigurations.admissionregistration.k8s.io "
        "[] [daemonguard] [get watch patch]",
    }
    assert granted("default") == everywhere
    assert granted("daemonguard") - everywhere == {
        "configmaps [] [daemonguard-deleted] [get watch patch]",
        "secrets [] [daemonguard-certificates] [get watch patch]",
    }


@pytest.mark.usefixtures("replica")
class TestWithAReplica:
    def test_the_default_policy_stops_a_typo_that_would_delete_every_pod(self, plane):
        assert apply(plane, daemon_set("shipper")).returncode == 0
        refused = apply(plane, daemon_set("shipper", **TYPO))
        assert refused.returncode == 1
        assert 'admission webhook "validate.daemonguard.svc" denied the request' in refused.stderr
        assert "default.yaml:" in refused.stderr

    def test_no_update_or_create_slips_through_the_match_conditions(self, plane, replica):
        marked = daemon_set("born-deleted")
        marked["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
        large = daemon_set("large")
        variables = [{"name": f"V{index}", "value": "x"} for index in range(10_000)]
        large["spec"]["template"]["spec"]["containers"][0]["env"] = variables
        plane.api.create(marked)
        plane.api.create(large)
        variables[-1]["value"] = "y"
        plane.api.replace(large)
        expected = {("born-deleted", "CREATE"), ("large", "UPDATE")}
        replica.wait_until(
            lambda: expected <= {(line["name"], line["operation"]) for line in replica.decisions()}
        )

    def test_its_probes_pass_and_it_lacks_no_permission(self, replica):
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert replica.request("GET", replica.container[probe]["httpGet"]["path"]).status == 200
        assert "forbidden" not in replica.log()

    def test_the_audit_may_write_its_events(self, plane, replica):
        plane.api.create(daemon_set("nowhere", **TYPO))
        about_it = {"fieldSelector": "involvedObject.name=nowhere"}
        replica.wait_until(lambda: plane.api.items("/api/v1/events", **about_it), "an Event")

    def test_every_metric_that_an_alert_reads_is_exported(self, plane, replica):
        alerts = (MANIFESTS / "chart/files/alerts.yaml").read_text()
        wanted = set(re.findall(r"\bdaemonguard_\w+", alerts))
        wanted.remove("daemonguard_policy_reports_success")  # only with policyReports.enabled
        assert len(wanted) > 5
        wait_until(lambda: all(name in replica.metrics_page() for name in wanted), str(wanted))

    def test_the_way_out_works_and_a_new_registration_is_trusted_again(self, plane, replica):
        before, path = ca_bundle(plane), registered_path(plane)
        assert replica.metric("daemonguard_registered") == 1
        plane.kubectl("delete", "validatingwebhookconfiguration", "daemonguard")
        wait_until(lambda: not is_answered(plane))
        replica.wait_until(lambda: replica.metric("daemonguard_registered") == 0)
        plane.kubectl("apply", "-k", MANIFESTS)
        wait_until(lambda: is_answered(plane))
        assert ca_bundle(plane) == before
        assert registered_path(plane) not in (path, "/")

    def test_the_overlay_in_the_guide_sets_the_image_and_the_policy(self, plane, replica, tmp_path):
        guide = (ROOT / "docs/recipes/install-with-kubectl.md").read_text()
        [overlay] = re.findall(r"```yaml\n(# mine/kustomization.yaml.*?)```", guide, re.S)
        shutil.copytree(MANIFESTS, tmp_path / "manifests")
        (tmp_path / "mine").mkdir()
        (tmp_path / "mine/kustomization.yaml").write_text(overlay)
        policy = {"version": 1, "rules": [{"name": "ours", "check": "required-priority-class"}]}
        (tmp_path / "mine/policy.yaml").write_text(yaml.safe_dump(policy))

        rendered = plane.kubectl("kustomize", tmp_path / "mine").stdout
        assert "image: registry.example.com/daemonguard:" in rendered
        plane.kubectl("apply", "-k", tmp_path / "mine")
        replica.sync_volumes()
        replica.wait_until(
            lambda: "rule ours" in apply(plane, daemon_set("new"), "--dry-run=server").stderr
        )


def test_with_the_webhook_dead_and_fail_only_changes_of_spec_are_refused(plane):
    for name in ("unchanged", "background", "foreground", "orphan"):
        assert apply(plane, daemon_set(name)).returncode == 0
    fail = [{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Fail"}]
    plane.api.patch(REGISTRATION, fail)
    wait_until(lambda: apply(plane, daemon_set("new"), "--dry-run=server").returncode == 1)

    assert "failed calling webhook" in apply(plane, daemon_set("unchanged", **TYPO)).stderr
    for options in ([], ["--server-side"]):
        assert apply(plane, daemon_set("unchanged"), *options).returncode == 0
    plane.kubectl("label", "daemonset", "unchanged", "team=logs")
    for cascade in ("background", "foreground", "orphan"):
        plane.kubectl("delete", "daemonset", cascade, f"--cascade={cascade}", "--timeout=60s")

    plane.kubectl("delete", "-k", MANIFESTS, "--wait=false")
    wait_until(lambda: apply(plane, daemon_set("new")).returncode == 0)
