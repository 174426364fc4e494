"""Replicas follow their Secret and their registration, wherever and however they are installed."""

import shutil
import time
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.installation import (
    HOST,
    MANIFESTS,
    REGISTRATION,
    SECRET,
    Replica,
    as_secret_data,
    ca_bundle,
    files_in,
    is_answered,
)
from tests.support.server import Server
from tests.support.serving import POLICY
from webhook.server.assembly import RELOAD_SECONDS
from webhook.tls.renewal import first_keyring

RBAC = "/apis/rbac.authorization.k8s.io/v1"
ROLES = (f"{RBAC}/clusterroles/daemonguard", f"{RBAC}/namespaces/daemonguard/roles/daemonguard")


@pytest.fixture
def plane(control_plane):
    control_plane.kubectl("apply", "-k", MANIFESTS)
    yield control_plane
    control_plane.kubectl("delete", "--ignore-not-found", "-f", MANIFESTS / "daemonguard.yaml")


def allow_only(plane, verbs):
    """On the objects that the roles name."""
    for path in ROLES:
        role = plane.api.get(path)
        for rule in role["rules"]:
            if "resourceNames" in rule:
                rule["verbs"] = verbs
        plane.api.replace(role)


def reads_of_secrets(plane):
    page = plane.api.request("GET", "/metrics").data.decode()
    lines = [line for line in page.splitlines() if line.startswith("apiserver_request_total")]
    return sum(
        sample.value
        for family in text_string_to_metric_families("\n".join(lines))
        for sample in family.samples
        if (sample.labels["resource"], sample.labels["verb"]) == ("secrets", "GET")
    )


def test_certificates_from_the_future_and_a_deleted_registration_are_seen(plane, tmp_path):
    with Replica(plane, tmp_path) as replica:
        replica.wait_until(lambda: is_answered(plane))
        before = ca_bundle(plane)
        future = first_keyring(HOST, datetime.now(UTC) + timedelta(days=30)).keyring
        plane.api.patch(SECRET, {"data": as_secret_data(future.files())})
        replica.wait_for_log("replaced an authority that was not valid yet")
        replica.wait_until(lambda: ca_bundle(plane) != before and is_answered(plane))

        plane.api.delete(REGISTRATION)
        replica.wait_until(lambda: replica.metric("daemonguard_registered") == 0)


def test_a_quiet_replica_does_not_read_the_secret_and_refills_its_folder(plane, tmp_path):
    def is_quiet():
        before = reads_of_secrets(plane)
        time.sleep(2 * RELOAD_SECONDS)
        return reads_of_secrets(plane) == before > 0

    with Replica(plane, tmp_path) as replica:
        replica.wait_until(is_quiet, "two rounds without a read")

        shutil.rmtree(replica.cert_dir)
        replica.wait_until((replica.cert_dir / "tls.crt").exists)
        stored = files_in(plane.api.get(SECRET))["tls.crt"]
        assert (replica.cert_dir / "tls.crt").read_bytes() == stored


def test_with_certificates_of_ones_own_the_metric_is_absent_while_unknown(plane, tmp_path):
    allow_only(plane, ["patch"])
    kubeconfig = plane.kubeconfig_for(plane.service_account_token("daemonguard", "daemonguard"))
    flags = f"--kubeconfig={kubeconfig}", "--webhook-configuration=daemonguard"
    with Server(tmp_path, POLICY, *flags) as server:
        server.wait_for_log("cannot follow daemonguard")
        assert server.metric("daemonguard_registered") is None
        allow_only(plane, ["get", "watch"])
        server.wait_until(lambda: server.metric("daemonguard_registered") == 1)
        plane.api.patch(REGISTRATION, {"webhooks": None})
        server.wait_until(lambda: server.metric("daemonguard_registered") == 0)


def test_a_kustomize_overlay_moves_the_install_to_another_namespace(control_plane, tmp_path):
    shutil.copytree(MANIFESTS, tmp_path / "manifests")
    (tmp_path / "mine").mkdir()
    overlay = "namespace: platform\nresources: [../manifests]\n"
    (tmp_path / "mine/kustomization.yaml").write_text(overlay)
    control_plane.kubectl("apply", "-k", tmp_path / "mine")
    try:
        with Replica(control_plane, tmp_path / "pod", namespace="platform") as replica:
            replica.wait_until(lambda: is_answered(control_plane), "the API server's call")
            assert "in Secret platform/daemonguard-certificates" in replica.log()
            assert "forbidden" not in replica.log()
    finally:
        control_plane.kubectl("delete", "-k", tmp_path / "mine", "--wait=false")
