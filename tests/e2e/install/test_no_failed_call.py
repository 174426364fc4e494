"""Two replicas behind the Service, under load through the API server."""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from threading import Event

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from tests.support.installation import (
    CHART,
    HOST,
    MANIFESTS,
    REGISTRATION,
    SECRET,
    Replica,
    ServiceProxy,
    as_secret_data,
    ca_bundle,
    daemon_set,
    files_in,
    helm,
    is_answered,
    registered_path,
    service_address,
)
from tests.support.processes import wait_until
from tests.support.server import admission_review
from webhook.cluster.secret_path import LIFETIME_SECONDS, is_fresh, new_secret_path
from webhook.tls.certificates import Pair, new_leaf
from webhook.tls.renewal import Keyring

CLIENTS = 4


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    """These tests are about calls that break, not about a busy machine's slow ones."""
    path = tmp_path_factory.mktemp("rendered") / "daemonguard.yaml"
    path.write_text(helm("template", CHART, "-ndaemonguard", values={"timeoutSeconds": 30}).stdout)
    return path


@pytest.fixture(scope="module")
def plane(control_plane, manifests):
    control_plane.kubectl("apply", "-f", MANIFESTS / "namespace.yaml", "-f", manifests)
    return control_plane


@pytest.fixture(scope="module")
def replicas(plane, tmp_path_factory):
    """Started at the same moment, on an empty Secret."""
    pair = [Replica(plane, tmp_path_factory.mktemp("replica"), behind_proxy=True) for _ in range(2)]
    with ExitStack() as running:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(running.enter_context, pair))
        yield pair


@pytest.fixture(scope="module")
def proxy(plane, replicas):
    with ServiceProxy(service_address(plane), [replica.address for replica in replicas]) as proxy:
        wait_until(lambda: is_answered(plane), "the API server's call")
        yield proxy


@contextmanager
def no_failed_call(plane):
    done = Event()

    def call():
        outcomes = Counter()
        while not done.wait(0.01):
            outcomes[is_answered(plane)] += 1
        return outcomes

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(call) for _ in range(CLIENTS)]
        try:
            yield
        finally:
            done.set()
    outcomes = sum((client.result() for client in clients), Counter())
    print(f"{outcomes[True]} calls answered, {outcomes[False]} not")
    assert outcomes[True] > 0
    assert outcomes[False] == 0


def wait_for_reviews(replicas, count):
    def answered():
        return sum(len(replica.decisions()) for replica in replicas)

    goal = answered() + count
    wait_until(lambda: answered() >= goal, f"{count} more reviews")


def renew_path(plane):
    aging = new_secret_path(time.time() - LIFETIME_SECONDS)
    pointer = "/webhooks/0/clientConfig/service/path"
    plane.api.patch(REGISTRATION, [{"op": "replace", "path": pointer, "value": aging}])
    wait_until(lambda: registered_path(plane) != aging, "a new path")


def stored(plane):
    return Keyring.from_files(files_in(plane.api.get(SECRET)))


def shown(plane, replicas):
    """Pooled connections would hide a bad certificate, so this makes new ones."""
    return {replica.certificate(trusting=ca_bundle(plane)) for replica in replicas}


def test_two_replicas_that_start_at_once_serve_one_certificate(plane, replicas):
    assert shown(plane, replicas) == {stored(plane).leaf.certificate_pem}
    assert "".join(replica.log() for replica in replicas).count("made an authority") == 1


def status_at(replica, path):
    review = json.dumps(admission_review(daemon_set("agent")))
    return replica.request("POST", path, review).status


def test_reviews_are_answered_only_at_the_registered_path(plane, replicas, proxy):
    for replica in replicas:
        assert status_at(replica, registered_path(plane)) == 200
        assert status_at(replica, "/validate") == 403
        assert status_at(replica, new_secret_path(time.time())) == 403
        replica.wait_until(lambda replica=replica: status_at(replica, "/") == 403)


def test_an_aging_path_is_replaced_and_holds_a_while_longer(plane, replicas, proxy):
    first = registered_path(plane)
    with no_failed_call(plane):
        renew_path(plane)
        wait_for_reviews(replicas, 50)
    latest = registered_path(plane)
    assert latest != first
    assert is_fresh(latest, time.time())
    for replica in replicas:
        assert status_at(replica, first) == status_at(replica, latest) == 200
        told = replica.log() + replica.metrics_page() + json.dumps(replica.decisions())
        assert "/review/" not in told


@pytest.mark.parametrize("how", [[], ["--server-side"]], ids=["client-side", "server-side"])
def test_applying_again_keeps_what_the_replicas_wrote_and_shows_no_drift(
    plane, manifests, proxy, how
):
    written = plane.api.get(SECRET)["data"], ca_bundle(plane), registered_path(plane)
    with no_failed_call(plane):
        plane.kubectl("apply", *how, "-f", manifests)
        assert plane.kubectl("diff", *how, "-f", manifests).stdout == ""
    assert (plane.api.get(SECRET)["data"], ca_bundle(plane), registered_path(plane)) == written


def test_an_aging_leaf_is_renewed(plane, replicas, proxy):
    before = stored(plane)
    aging = new_leaf(before.authority, [HOST], datetime.now(UTC) - timedelta(days=300))
    with no_failed_call(plane):
        files = Keyring(before.authority, aging).files()
        plane.api.patch(SECRET, {"data": as_secret_data(files)})
        wait_until(lambda: stored(plane).leaf.certificate != aging.certificate, "a new leaf")
        renewed = stored(plane).leaf.certificate_pem
        wait_until(lambda: shown(plane, replicas) == {renewed}, "both to serve it")
    assert ca_bundle(plane) == before.bundle


def test_an_aging_authority_is_replaced(plane, replicas, proxy):
    # The authority that the replicas trust now, as it would be shortly before it expires.
    now = datetime.now(UTC)
    old = aged(stored(plane).authority, now - timedelta(days=3650), now + timedelta(seconds=32))
    aging = Keyring(old, new_leaf(old, [HOST], now))
    bundle_sizes = []

    def is_finished():
        size = ca_bundle(plane).count(b"BEGIN CERTIFICATE")
        if [size] != bundle_sizes[-1:]:
            bundle_sizes.append(size)
        shown(plane, replicas)
        return bundle_sizes[-2:] == [2, 1]

    with no_failed_call(plane):
        plane.api.patch(SECRET, {"data": as_secret_data(aging.files())})
        wait_until(is_finished, "the old authority to be dropped", timeout=90, interval=0.2)
        renewed = stored(plane)
        assert shown(plane, replicas) == {renewed.leaf.certificate_pem}
    assert renewed.authority.key_pem != old.key_pem
    assert ca_bundle(plane) == renewed.authority.certificate_pem


def test_a_replica_is_stopped_as_the_kubelet_stops_it(plane, replicas, proxy):
    staying, leaving = replicas
    assert leaving.container["lifecycle"]["preStop"]["sleep"]["seconds"] > 0
    proxy.endpoints = [leaving.address]
    with no_failed_call(plane):
        renew_path(plane)  # The API server then makes a new connection, and keeps it.
        wait_for_reviews([leaving], 20)
        proxy.endpoints = [staying.address]
        wait_for_reviews([leaving], 20)  # as during the preStop hook
        assert leaving.stop() == 0
        wait_for_reviews([staying], 100)


def aged(authority, not_before, not_after):
    """The same name and key, with other dates."""
    original = authority.certificate
    builder = x509.CertificateBuilder(
        original.issuer,
        original.subject,
        original.public_key(),
        x509.random_serial_number(),
        not_before.replace(tzinfo=None),
        not_after.replace(tzinfo=None),
        list(original.extensions),
    )
    return Pair(builder.sign(authority.key, hashes.SHA256()), authority.key)
