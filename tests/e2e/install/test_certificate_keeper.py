"""The keeper against a real API server, with only the rights that the manifests grant."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.installation import (
    HOST,
    MANIFESTS,
    REGISTRATION,
    SECRET,
    as_secret_data,
    ca_bundle,
    files_in,
)
from webhook.cluster.api import ApiError, connect
from webhook.server.background.certificate_keeper import CertificateKeeper
from webhook.tls.certificates import new_authority, new_leaf
from webhook.tls.renewal import Keyring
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
    secret = "daemonguard/daemonguard-certificates"
    return CertificateKeeper(api, secret, "daemonguard", "daemonguard", folder)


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
        return [each["metadata"]["resourceVersion"] for each in objects]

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
    [rule] = [at for at, it in enumerate(rules) if "resourceNames" in it and "patch" in it["verbs"]]
    issued = datetime.now(UTC) - timedelta(days=3500)
    authority = new_authority(issued)
    aging = Keyring(authority, new_leaf(authority, [HOST], issued, timedelta(days=3650)))
    plane.api.patch(role, [{"op": "replace", "path": f"/rules/{rule}/verbs", "value": verbs}])
    plane.api.patch(SECRET, {"data": as_secret_data(aging.files())})

    with pytest.raises(ApiError, match="is forbidden"):
        keeper(api, tmp_path).step()
    assert (tmp_path / "tls.crt").read_bytes() == aging.leaf.certificate_pem
