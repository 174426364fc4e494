"""Each cause that `doctor` names, brought about on a real API server."""

from datetime import UTC, datetime

import pytest

from tests.support.command_line import daemonguard
from tests.support.installation import (
    MANIFESTS,
    POLICY,
    REGISTRATION,
    SECRET,
    SERVICE,
    as_secret_data,
)
from tests.support.processes import wait_until
from webhook.policy.loading import DEFAULT_POLICY, parse_policy
from webhook.tls.certificates import new_authority

ROLE = "/apis/rbac.authorization.k8s.io/v1/namespaces/daemonguard/roles/daemonguard"
CLUSTER_ROLE = "/apis/rbac.authorization.k8s.io/v1/clusterroles/daemonguard"
DENY_ALL = "version: 1\nrules: [{name: ours, check: required-priority-class}]\n"
DIGEST = parse_policy(DENY_ALL, "policy.yaml").digest

# What the endpoint controller would publish. The API server dials the ClusterIP, never these.
ENDPOINTS = {
    "apiVersion": "discovery.k8s.io/v1",
    "kind": "EndpointSlice",
    "metadata": {
        "name": "daemonguard",
        "namespace": "daemonguard",
        "labels": {"kubernetes.io/service-name": "daemonguard"},
    },
    "addressType": "IPv4",
    "endpoints": [
        {"addresses": ["192.0.2.1"], "conditions": {"ready": True}},
        {"addresses": ["192.0.2.2"], "conditions": {"ready": False}},
    ],
}


@pytest.fixture(scope="module")
def control_plane_options():
    return {"users": {"viewer": ["viewers"]}}


@pytest.fixture(scope="module")
def plane(control_plane):
    control_plane.kubectl("apply", "-k", MANIFESTS)
    control_plane.api.create(ENDPOINTS)
    control_plane.api.patch(POLICY, {"data": {"default.yaml": DENY_ALL}})
    return control_plane


@pytest.fixture
def change(plane):
    """Sets one field of an object until the test ends."""
    undoing = []

    def set_field(target, pointer, value):
        old = plane.api.get(target)
        for key in pointer.split("/")[1:]:
            old = old[int(key)] if isinstance(old, list) else old.get(key)
        undoing.append((target, [{"op": "replace", "path": pointer, "value": old}]))
        plane.api.patch(target, [{"op": "replace", "path": pointer, "value": value}])

    yield set_field
    for target, patch in reversed(undoing):
        plane.api.patch(target, patch)


def assert_doctor_says(plane, status, *phrases, arguments=(), user="admin"):
    """Waits, since the API server takes a moment to act on a change."""
    kubeconfig = plane.kubeconfig_for(plane.tokens[user])
    outputs = []

    def says_it():
        command = ["doctor", f"--kubeconfig={kubeconfig}", *arguments]
        result = daemonguard(*command)
        outputs.append(result.output)
        text = " ".join(result.output.split())
        return result.exit_code == status and all(phrase in text for phrase in phrases)

    try:
        wait_until(says_it, f"status {status} and {phrases}", timeout=30, interval=0.2)
    finally:
        print(*outputs[-1:])


@pytest.mark.usefixtures("replica")
class TestWithAReplica:
    def test_a_sound_install_passes_though_the_policy_denies_the_probe(self, plane):
        assert_doctor_says(
            plane,
            0,
            "ok registration daemonguard, with failurePolicy Ignore",
            "ok endpoints Service daemonguard/daemonguard has 1 ready pod",
            "ok certificate trusted for daemonguard.daemonguard.svc",
            "ok permissions",
            "ok callers verified by a secret path",
            "ok dry run",
            "ok replica",
            f"ok policy 1 rule, from ConfigMap daemonguard/daemonguard-policy ({DIGEST})",
        )

    def test_a_policy_that_is_stored_but_not_loaded_yet(self, plane, replica, change):
        change(POLICY, "/data/default.yaml", DENY_ALL.replace("ours", "newer"))
        assert_doctor_says(plane, 0, f"note policy {DIGEST} ConfigMap", "holds another")
        assert replica.metric("daemonguard_policy_info", digest=DIGEST) == 1

    def test_a_rejected_policy(self, plane, replica, change):
        change(POLICY, "/data/default.yaml", "rules: [")
        replica.sync_volumes()
        assert_doctor_says(plane, 1, "ok dry run", "failed replica its policy files are bad")
        change(POLICY, "/data/default.yaml", DENY_ALL)
        replica.sync_volumes()
        assert_doctor_says(plane, 0, "ok replica")

    def test_idle_rules_are_told_unless_they_are_the_default_policys(self, plane, replica, change):
        def load(text):
            change(POLICY, "/data/default.yaml", text)
            replica.sync_volumes()

        load(DENY_ALL.replace("ours,", "ours, for: [default/gone],"))
        assert_doctor_says(plane, 0, "note policy rule ours is for default/gone")
        load(DEFAULT_POLICY.read_text())
        assert_doctor_says(plane, 0, "ok policy the default policy")
        assert "note" not in daemonguard("doctor", f"--kubeconfig={plane.kubeconfig}").output
        load(DENY_ALL)
        assert_doctor_says(plane, 0, "ok policy 1 rule")

    def test_a_missing_namespace(self, plane):
        assert_doctor_says(plane, 2, "needs the namespace nowhere", arguments=["-nnowhere"])

    def test_an_admitted_probe_leaves_nothing_behind(self, plane, replica, change):
        lenient = DENY_ALL.replace("ours,", "ours, action: warn,")
        change(POLICY, "/data/default.yaml", lenient)
        replica.sync_volumes()
        digest = parse_policy(lenient, "policy.yaml").digest
        replica.wait_until(lambda: replica.metric("daemonguard_policy_info", digest=digest))
        assert replica.metric("daemonguard_policy_info", digest=DIGEST) is None
        assert_doctor_says(plane, 0, "ok dry run")
        assert plane.api.items("/apis/apps/v1/daemonsets") == []

    def test_a_missing_permission(self, plane, change):
        change(CLUSTER_ROLE, "/rules/0/resources", ["namespaces", "limitranges"])
        cause = "missing permission: ServiceAccount daemonguard/daemonguard may not list nodes"
        change(ROLE, "/rules/0/verbs", ["get", "watch"])
        assert_doctor_says(plane, 1, cause, "patch configmaps/daemonguard-deleted", "ok dry run")

    def test_a_selector_that_leaves_the_namespace_out(self, plane, change):
        only_default = {"matchLabels": {"kubernetes.io/metadata.name": "default"}}
        change(REGISTRATION, "/webhooks/0/namespaceSelector", only_default)
        assert_doctor_says(plane, 1, "selectors may leave out daemonguard")
        assert_doctor_says(plane, 0, "narrowed by its namespaceSelector", arguments=["-ndefault"])

    def test_a_wrong_ca(self, plane, change):
        resources = [rule["resources"] for rule in plane.api.get(CLUSTER_ROLE)["rules"]]
        verbs = f"/rules/{resources.index(['validatingwebhookconfigurations'])}/verbs"
        change(CLUSTER_ROLE, verbs, ["get", "watch"])  # or the replica would mend it
        stranger = as_secret_data({"ca": new_authority(datetime.now(UTC)).certificate_pem})
        change(REGISTRATION, "/webhooks/0/clientConfig/caBundle", stranger["ca"])
        assert_doctor_says(
            plane,
            1,
            "failed certificate wrong CA",
            "may not patch validatingwebhookconfigurations/daemonguard",
            "failed dry run no answer, so DaemonSets in daemonguard are admitted unseen",
        )

    def test_a_user_who_may_not_make_the_dry_run_gets_no_clean_bill(self, plane):
        assert_doctor_says(plane, 2, "unknown registration", user="viewer")
        right = ["--verb=get", "--resource=validatingwebhookconfigurations"]
        plane.kubectl("create", "clusterrole", "viewer", *right)
        plane.kubectl("create", "clusterrolebinding", "v", "--clusterrole=viewer", "--user=viewer")
        assert_doctor_says(
            plane, 2, "unknown certificate", "unknown dry run it was stopped", user="viewer"
        )


@pytest.mark.parametrize(
    ("failure_policy", "effect"),
    [("Ignore", "admitted unseen"), ("Fail", "/review/...?timeout=3s")],
)
def test_ready_pods_that_cannot_be_reached(plane, change, failure_policy, effect):
    change(REGISTRATION, "/webhooks/0/failurePolicy", failure_policy)
    assert_doctor_says(plane, 1, "ok endpoints", effect, "look for a firewall")


def test_no_endpoints(plane, change):
    change(ENDPOINTS, "/endpoints/0/conditions/ready", False)
    assert_doctor_says(plane, 1, "no endpoints: Service daemonguard/daemonguard has no ready pod")


def test_a_service_without_the_registered_port(plane, change):
    change(SERVICE, "/spec/ports/0/port", 9443)
    assert_doctor_says(plane, 1, "has no port 8443")


def test_a_deleted_service_and_secret(plane):
    plane.api.delete(SERVICE)
    plane.api.delete(SECRET)
    try:
        assert_doctor_says(plane, 1, "there is no Service", "there is no Secret")
    finally:
        plane.kubectl("apply", "-k", MANIFESTS)


def test_rules_that_miss_updates(plane, change):
    change(REGISTRATION, "/webhooks/0/rules/0/operations", ["CREATE"])
    assert_doctor_says(plane, 1, "does not cover CREATE and UPDATE of daemonsets")


def test_not_registered(plane):
    cause = "not registered: there is no ValidatingWebhookConfiguration other"
    assert_doctor_says(plane, 1, cause, arguments=["--webhook-configuration=other"])
