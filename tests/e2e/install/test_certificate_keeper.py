"""The keeper, alone and in a replica, with only the rights that the manifests grant."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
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
from webhook.cluster.api import ApiError, connect
from webhook.cluster.api_object import ApiObject
from webhook.cluster.registration import REGISTRATIONS, secret_named
from webhook.server.assembly import RELOAD_SECONDS
from webhook.server.background.certificate_keeper import CertificateKeeper
from webhook.tls.certificates import new_authority, new_leaf, service_host
from webhook.tls.renewal import Keyring, first_keyring
from webhook.tls.trust import why_untrusted

ROLE = "/apis/rbac.authorization.k8s.io/v1/namespaces/daemonguard/roles/daemonguard"
CLUSTER_ROLE = "/apis/rbac.authorization.k8s.io/v1/clusterroles/daemonguard"


@pytest.fixture
def plane(control_plane):
    control_plane.kubectl("apply", "-k", MANIFESTS)
    yield control_plane
    control_plane.kubectl("delete", "--ignore-not-found", "-f", MANIFESTS / "daemonguard.yaml")


@pytest.fixture
def api(plane):
    token = plane.service_account_token("daemonguard", "daemonguard")
    return connect(str(plane.kubeconfig_for(token)))


def keeper(api, folder):
    secret = secret_named(api, "daemonguard", "daemonguard-certificates")
    registration = ApiObject(api, REGISTRATIONS, "daemonguard")
    return CertificateKeeper(
        secret, registration, service_host("daemonguard", "daemonguard"), folder
    )


def assert_in_step(plane, folder):
    stored = files_in(plane.api.get(SECRET))
    del stored["ca.key"]
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == stored
    assert ca_bundle(plane) == stored["ca.crt"]
    assert why_untrusted(stored["tls.crt"], stored["ca.crt"], HOST, datetime.now(UTC)) is None


class Overtaken:
    """Lets a rival do a whole step just before our request number `position`."""

    def __init__(self, api, position, rival):
        self._api, self._left, self._rival = api, position, rival

    def request(self, *arguments, **options):
        if self._left == 0:
            self._rival()
        self._left -= 1
        return self._api.request(*arguments, **options)


def test_replicas_agree_wherever_one_overtakes_the_other(plane, api, tmp_path):
    for position in range(4):
        plane.api.patch(SECRET, {"data": None})
        slow, quick = tmp_path / f"slow-{position}", tmp_path / f"quick-{position}"
        keeper(Overtaken(api, position, keeper(api, quick).step), slow).step()
        assert_in_step(plane, slow)
        assert_in_step(plane, quick)


def test_a_slow_replica_never_puts_back_an_older_bundle(plane, api, tmp_path):
    def start_afresh():
        plane.api.patch(SECRET, {"data": None})
        keeper(api, tmp_path / "quick").step()

    start_afresh()
    for position in (0, 1):
        keeper(Overtaken(api, position, start_afresh), tmp_path / "slow").step()
        assert_in_step(plane, tmp_path / "quick")


def test_many_replicas_agree_and_then_write_nothing(plane, api, tmp_path):
    def versions():
        objects = map(plane.api.get, (SECRET, REGISTRATION))
        return [found["metadata"]["resourceVersion"] for found in objects]

    folders = [tmp_path / str(index) for index in range(8)]
    with ThreadPoolExecutor(len(folders)) as pool:
        list(pool.map(lambda folder: keeper(api, folder).step(), folders))
    for folder in folders:
        assert_in_step(plane, folder)
    before = versions()
    keeper(api, folders[0]).step()
    assert versions() == before


def test_a_damaged_secret_and_a_foreign_bundle_are_mended(plane, api, tmp_path):
    keeper(api, tmp_path).step()
    plane.api.patch(SECRET, {"data": as_secret_data({"tls.key": b"damaged"})})
    placeholder = {"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "Cg=="}
    plane.api.patch(REGISTRATION, [placeholder])
    keeper(api, tmp_path).step()
    assert_in_step(plane, tmp_path)


def test_a_deleted_registration_stays_deleted_and_a_deleted_secret_is_named(plane, api, tmp_path):
    plane.api.delete(REGISTRATION)
    keeper(api, tmp_path).step()
    assert (tmp_path / "tls.crt").exists()
    assert plane.api.request("GET", REGISTRATION).status == 404

    plane.api.delete(SECRET)
    with pytest.raises(ApiError, match='secrets "daemonguard-certificates" not found'):
        keeper(api, tmp_path).step()


@pytest.mark.parametrize(
    ("role", "verbs"),
    [(ROLE, ["get"]), (CLUSTER_ROLE, ["get"]), (CLUSTER_ROLE, ["patch"])],
    ids=["patch the Secret", "patch the registration", "get the registration"],
)
def test_without_a_right_the_stored_pair_is_still_served(plane, api, tmp_path, role, verbs):
    rules = plane.api.get(role)["rules"]
    [index] = [
        index
        for index, rule in enumerate(rules)
        if {"secrets", "validatingwebhookconfigurations"} & set(rule["resources"])
    ]
    issued = datetime.now(UTC) - timedelta(days=3500)
    authority = new_authority(issued)
    aging = Keyring(authority, new_leaf(authority, [HOST], issued, timedelta(days=3650)))
    plane.api.patch(role, [{"op": "replace", "path": f"/rules/{index}/verbs", "value": verbs}])
    plane.api.patch(SECRET, {"data": as_secret_data(aging.files())})

    with pytest.raises(ApiError, match="is forbidden"):
        keeper(api, tmp_path).step()
    assert (tmp_path / "tls.crt").read_bytes() == aging.leaf.certificate_pem


def allow_only(plane, verbs):
    """On the objects that the roles name."""
    for path in (ROLE, CLUSTER_ROLE):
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
