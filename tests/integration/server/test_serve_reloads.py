"""The policy and the certificate change under a running server, as the kubelet changes them."""

import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography import x509

from tests.support.server import publish_like_a_config_map
from tests.support.serving import DENIED, POLICY, snapshot_server, verdict_of
from webhook.common.errors import InputError
from webhook.server.background.reloading import PolicyFiles
from webhook.tls.development import ensure_certificates

PROMISED_SECONDS = 10
LENIENT = POLICY.replace("min: 100%", "min: 50%")


def new_pair(folder):
    ensure_certificates(folder)
    return {name: (folder / name).read_text() for name in ("tls.crt", "tls.key", "ca.crt")}


def wait_for_metric(server, name, value):
    server.wait_until(lambda: server.metric(name) == value, name, timeout=PROMISED_SECONDS)


def test_a_new_policy_applies_and_a_bad_one_keeps_the_last_good(tmp_path):
    mount = tmp_path / "policy"
    publish_like_a_config_map(mount, {"policy.yaml": POLICY})
    with snapshot_server(tmp_path, policy=mount) as server:
        publish_like_a_config_map(mount, {"policy.yaml": LENIENT.replace("nodes:", "nodez:")})
        wait_for_metric(server, "daemonguard_policy_load_success", 0)
        assert "cannot reload the policy: " in server.log()
        assert "policy.yaml:6" in server.log()
        assert verdict_of(server.review(DENIED)) == "deny"

        publish_like_a_config_map(mount, {"policy.yaml": LENIENT})
        wait_for_metric(server, "daemonguard_policy_load_success", 1)
        assert verdict_of(server.review(DENIED)) == "admit"


def test_a_policy_that_is_still_being_written_is_not_taken(tmp_path):
    path = tmp_path / "policy.yaml"
    path.write_text(POLICY)
    files = PolicyFiles(path)
    changes = []
    files.subscribe(lambda: changes.append(len(files.policy.rules)))
    path.write_text(LENIENT.partition("  - name: no-blanket")[0])
    files.reload()
    path.write_text(LENIENT)
    for _ in range(3):
        files.reload()
    assert changes == [3]


def test_a_policy_that_vanishes_stays_in_use(tmp_path):
    path = tmp_path / "policy.yaml"
    path.write_text(POLICY)
    files = PolicyFiles(path)
    path.unlink()
    files.reload()
    with pytest.raises(InputError):
        files.reload()
    assert len(files.policy.rules) == 3


def test_a_certificate_is_swapped_with_no_failed_handshake_and_a_bad_one_is_not_used(tmp_path):
    first, second = new_pair(tmp_path / "first"), new_pair(tmp_path / "second")
    trust = ssl.create_default_context(cadata=first["ca.crt"] + second["ca.crt"])
    mount = tmp_path / "tls"
    publish_like_a_config_map(mount, first)
    with snapshot_server(tmp_path, cert_dir=mount) as server, ThreadPoolExecutor(1) as thread:

        def served():
            return ssl.get_server_certificate(("127.0.0.1", server.port), timeout=30)

        def shake_hands_until_swapped():
            def swapped():
                with server.client(trust) as client:
                    assert client.request("GET", "/healthz").status == 200
                return served() == second["tls.crt"]

            server.wait_until(swapped, timeout=2 * PROMISED_SECONDS, interval=0.01)

        handshakes = thread.submit(shake_hands_until_swapped)
        publish_like_a_config_map(mount, first | {"tls.crt": second["tls.crt"]})
        wait_for_metric(server, "daemonguard_certificate_load_success", 0)
        assert "is not the key of tls.crt" in server.log()
        assert served() == first["tls.crt"]

        publish_like_a_config_map(mount, second)
        wait_for_metric(server, "daemonguard_certificate_load_success", 1)
        handshakes.result()
        expiry = x509.load_pem_x509_certificate(second["tls.crt"].encode()).not_valid_after_utc
        name = "daemonguard_certificate_expiry_timestamp_seconds"
        assert server.metric(name) == expiry.timestamp()
