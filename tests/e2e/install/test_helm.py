"""Real Helm releases, each with its own container behind the Service."""

import json
import re
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from tests.support.command_line import daemonguard
from tests.support.installation import (
    CHART,
    DEPLOYMENT,
    POLICY,
    REGISTRATION,
    SECRET,
    Replica,
    ca_bundle,
    daemon_set,
    helm,
    is_answered,
    registered_path,
)
from webhook.tls.certificates import Pair, new_authority, new_leaf

CLIENT_CA = new_authority(datetime.now(UTC))
NOWHERE = "version: 1\nrules: [{name: ours, check: forbidden-nodes, nodes: all}]\n"
NEED_A_PRIORITY = """\
version: 1
rules:
  - {name: denies, check: required-priority-class, for: [default/forged]}
  - {name: warns, check: required-priority-class, for: [default/warned], action: warn}
"""


def client_certificate():
    key = new_leaf(CLIENT_CA, ["unused"], datetime.now(UTC)).key
    issuer = CLIENT_CA.certificate
    builder = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string("CN=kube-apiserver"))
        .issuer_name(issuer.subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(issuer.not_valid_before_utc)
        .not_valid_after(issuer.not_valid_after_utc)
    )
    return Pair(builder.sign(CLIENT_CA.key, hashes.SHA256()), key)


@pytest.fixture(scope="module")
def control_plane_options(tmp_path_factory):
    """An API server that shows a client certificate to the webhook, set up as the guide says."""
    folder, client = tmp_path_factory.mktemp("admission"), client_certificate()
    (folder / "client.crt").write_bytes(client.certificate_pem)
    (folder / "client.key").write_bytes(client.key_pem)
    user = {"client-certificate": f"{folder}/client.crt", "client-key": f"{folder}/client.key"}
    users = [{"name": "daemonguard.daemonguard.svc:8443", "user": user}]
    kubeconfig = {"apiVersion": "v1", "kind": "Config", "users": users}
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    version = {"apiVersion": "apiserver.config.k8s.io/v1"}
    webhooks = {"kind": "WebhookAdmissionConfiguration", "kubeConfigFile": f"{folder}/kubeconfig"}
    plugin = {"name": "ValidatingAdmissionWebhook", "configuration": version | webhooks}
    admission = version | {"kind": "AdmissionConfiguration", "plugins": [plugin]}
    (folder / "admission.json").write_text(json.dumps(admission))
    return {"api_server_flags": [f"--admission-control-config-file={folder}/admission.json"]}


@pytest.fixture
def release(control_plane):
    """Installs or upgrades with the given values, and uninstalls at the end of the test."""
    target = [f"--kubeconfig={control_plane.kubeconfig}", "--namespace=daemonguard"]

    def install(*options, check=True, **values):
        command = ["upgrade", "--install", "--create-namespace", "daemonguard", CHART]
        return helm(*command, *target, *options, values=values, check=check)

    yield install
    helm("uninstall", "daemonguard", "--ignore-not-found", *target)
    kinds = "validatingwebhookconfigurations,clusterroles,clusterrolebindings,all,cm,secrets,pdb"
    ours = "--selector=app.kubernetes.io/name=daemonguard"
    assert control_plane.kubectl("get", kinds, "--all-namespaces", ours).stdout == ""


def test_an_upgrade_changes_the_policy_and_keeps_the_certificates(control_plane, release, tmp_path):
    plane = control_plane
    plane.api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "secret-node"}})

    def refusal():
        apply = ("apply", "--dry-run=server", "-f", "-")
        return plane.kubectl(*apply, input=daemon_set("agent"), check=False).stderr

    release(hideNodeNames=True)
    with Replica(plane, tmp_path) as replica:
        replica.wait_until(lambda: is_answered(plane))
        written = plane.api.get(SECRET)["data"], ca_bundle(plane), registered_path(plane)
        release(hideNodeNames=True, failurePolicy="Fail", policy={"text": NOWHERE})
        assert (plane.api.get(SECRET)["data"], ca_bundle(plane), registered_path(plane)) == written
        assert replica.log().count("set the ") == 1
        assert plane.api.get(REGISTRATION)["webhooks"][0]["failurePolicy"] == "Fail"

        replica.sync_volumes()
        replica.wait_until(lambda: "rule ours, policy.yaml:2" in refusal())
        assert "secret-node" not in refusal()


def test_an_upgrade_that_would_lose_the_policy_fails(control_plane, release, tmp_path):
    def files():
        return control_plane.api.get(POLICY)["data"]

    def assert_refused(*options):
        refused = release(*options, replicas=3, check=False)
        assert refused.returncode != 0
        assert "this would replace your policy" in refused.stderr

    (tmp_path / "empty.yaml").touch()
    release(policy={"text": NOWHERE})
    assert_refused()
    assert_refused(f"--set-file=policy.text={tmp_path}/empty.yaml")
    control_plane.api.delete(REGISTRATION)  # as in an emergency
    release("--reset-then-reuse-values", replicas=3)
    assert control_plane.api.get(REGISTRATION)["webhooks"]
    assert files() == {"policy.yaml": NOWHERE}

    release(policy={"existingConfigMap": "ours"})
    assert_refused()
    assert "the default one is installed" in release(policy={"useDefault": True}).stdout
    release(replicas=3)
    assert list(files()) == ["default.yaml"]


def test_with_a_client_ca_only_the_api_server_gets_reviews(control_plane, release, tmp_path):
    release(tls={"clientCA": CLIENT_CA.certificate_pem.decode()})
    with Replica(control_plane, tmp_path) as replica:
        replica.wait_until(lambda: is_answered(control_plane))
        assert replica.request("POST", registered_path(control_plane), b"{}").status == 403
        assert replica.request("GET", "/healthz").status == 200


def test_a_secret_of_ones_own_is_served_and_can_be_renewed(control_plane, release, tmp_path):
    plane, certs = control_plane, tmp_path / "certs"

    def store(verb, *options):
        assert daemonguard("certs", f"--cert-dir={certs}", *options).exit_code == 0
        pair = (f"--cert={certs}/tls.crt", f"--key={certs}/tls.key")
        secret = plane.kubectl(
            "create", "secret", "tls", "own", *pair, "--dry-run=client", "-oyaml"
        )
        plane.kubectl(verb, "-n", "daemonguard", "-f", "-", input=secret.stdout)

    plane.kubectl("create", "namespace", "daemonguard", check=False)
    plane.api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "to-audit"}})
    store("create")
    authority = (certs / "ca.crt").read_bytes()
    tls = {"source": "secret", "secretName": "own", "caBundle": authority.decode()}
    release(tls=tls, policy={"text": NEED_A_PRIORITY})
    with Replica(plane, tmp_path / "replica") as replica:
        replica.wait_until(lambda: is_answered(plane))
        store("replace", "--renew")
        replica.sync_volumes()
        renewed = (certs / "tls.crt").read_bytes()
        replica.wait_until(lambda: replica.certificate(trusting=authority) == renewed)
        doctor = daemonguard("doctor", f"--kubeconfig={plane.kubeconfig}")
        assert "--unverified-callers" in replica.container["args"]

        # Anyone may have sent this. Its Event would be written before the audit's.
        assert not replica.review(daemon_set("forged"))["allowed"]
        replica.metrics_page()  # by which it has been recorded
        warned = plane.api.create(daemon_set("warned"))
        events = replica.wait_until(lambda: plane.api.items("/api/v1/namespaces/default/events"))
        plane.api.request("DELETE", warned)
        assert [event["reason"] for event in events] == ["PolicyViolation"]
    sound = ("ok certificate", "ok permissions", "ok dry run")
    for line in (*sound, "note callers not verified", "unknown policy"):
        assert line in " ".join(doctor.output.split())


def test_the_api_server_accepts_the_platform_options(control_plane, release):
    peers = [{"ipBlock": {"cidr": "192.0.2.0/24"}}]
    release(
        aks=True,
        hostNetwork=True,
        ports={"webhook": 10260, "metrics": 10261},
        networkPolicy={"enabled": True, "webhookFrom": peers},
        namespaceSelector={"matchLabels": {"guarded": "true"}},
        priorityClassName="system-cluster-critical",
        tolerations=[{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}],
    )
    registration, deployment = map(control_plane.api.get, (REGISTRATION, DEPLOYMENT))
    [policy] = control_plane.api.items("/apis/networking.k8s.io/v1/networkpolicies")
    pod = deployment["spec"]["template"]["spec"]
    assert registration["metadata"]["annotations"]["admissions.enforcer/disabled"] == "true"
    assert registration["webhooks"][0]["clientConfig"]["service"]["port"] == 10260
    assert pod["hostNetwork"]
    assert "--listen=:10260" in pod["containers"][0]["args"]
    assert policy["spec"]["ingress"] == [
        {"ports": [{"port": 10260, "protocol": "TCP"}], "from": peers},
        {"ports": [{"port": 10261, "protocol": "TCP"}]},
    ]


def test_a_network_policy_that_may_not_do_its_job_gets_a_warning(release):
    def warnings(network_policy, **values):
        only_render = ("--dry-run=client", "--disable-openapi-validation")
        notes = release(*only_render, networkPolicy=network_policy, **values).stdout
        return "".join(re.findall(r"^WARNING: (.*)", notes, re.MULTILINE))

    by_address = {"enabled": True, "webhookFrom": [{"ipBlock": {"cidr": "192.0.2.0/28"}}]}
    assert "has only addresses" in warnings(by_address)
    assert "hostNetwork" in warnings(by_address, hostNetwork=True)
    assert "enabled is false" in warnings(by_address | {"enabled": False})
    assert not warnings(by_address | {"konnectivity": True})
    assert not warnings({"enabled": True, "webhookFrom": [{"namespaceSelector": {}}]})
    assert not warnings({"enabled": True})
    assert not warnings({}, hostNetwork=True)


def test_a_forced_upgrade_loses_the_certificates_and_the_replica_makes_new_ones(
    control_plane, release, tmp_path
):
    plane = control_plane
    is_helm_3 = helm("version", "--short").stdout.startswith("v3")
    release()
    with Replica(plane, tmp_path) as replica:
        replica.wait_until(lambda: is_answered(plane))
        before = plane.api.get(SECRET)["data"]
        release(*(["--force"] if is_helm_3 else ["--force-replace", "--server-side=false"]))
        assert plane.api.get(SECRET).get("data") != before
        replica.wait_until(lambda: plane.api.get(SECRET).get("data") and is_answered(plane))
