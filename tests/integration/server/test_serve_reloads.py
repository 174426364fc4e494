"""The policy and the certificate change under a running server, as the kubelet changes them."""

import contextlib
import os
import signal
import ssl
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest
from cryptography import x509

from tests.support.server import QUICK_RELOADS, publish_like_a_config_map
from tests.support.serving import DENIED, POLICY, snapshot_server, verdict_of
from webhook.common.errors import InputError
from webhook.server.background.reloading import PolicyFiles
from webhook.tls.certificates import new_authority, new_leaf
from webhook.tls.development import LOCAL_HOSTS, ensure_certificates

PROMISED_SECONDS = 10
LENIENT = POLICY.replace("min: 100%", "min: 50%")
quick_server = partial(snapshot_server, constants=QUICK_RELOADS)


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
        server.wait_for_log("cannot reload the policy: ")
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


EXTRA = "rules:\n  - {name: classy, check: required-priority-class}\n"


def reload_twice(files):
    with contextlib.suppress(InputError):
        files.reload()
    files.reload()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "policy").mkdir()
    (tmp_path / "policy/a.yaml").write_text(POLICY)
    (tmp_path / "policy/b.yaml").write_text(EXTRA)
    return tmp_path / "policy"


def test_an_emptied_file_is_a_torn_write_until_it_has_content_again(folder):
    files = PolicyFiles(folder)
    (folder / "b.yaml").write_text("")
    for text in (POLICY, LENIENT):  # A change to another file does not let it through.
        (folder / "a.yaml").write_text(text)
        with pytest.raises(InputError, match=r"b\.yaml: this file is empty"):
            reload_twice(files)
        assert len(files.policy.rules) == 4
    (folder / "b.yaml").write_text(EXTRA)
    reload_twice(files)
    assert files.failure is None


def test_an_empty_file_is_an_error_at_the_start_too(folder):
    (folder / "b.yaml").write_text("")
    with pytest.raises(InputError, match=r"b\.yaml: this file is empty"):
        PolicyFiles(folder)


@pytest.mark.parametrize("remove", [Path.unlink, lambda path: path.write_text("# retired\n")])
def test_rules_can_be_removed_on_purpose_and_each_is_logged(folder, caplog, remove):
    files = PolicyFiles(folder)
    remove(folder / "b.yaml")
    (folder / "a.yaml").write_text(POLICY.replace("no-blanket", "renamed"))
    reload_twice(files)
    assert [each.message for each in caplog.records if each.levelname == "WARNING"] == [
        f"the reload removed the rule no-blanket, which was at {folder}/a.yaml:8",
        f"the reload removed the rule classy, which was at {folder}/b.yaml:2",
    ]


def test_sighup_reloads_in_place_even_with_a_bad_policy(tmp_path):
    with quick_server(tmp_path) as server:
        worker = server.worker_pid()
        server.process.send_signal(signal.SIGHUP)
        server.wait_for_log("reloaded the policy")
        server.policy.write_text("rules: [")
        os.killpg(server.process.pid, signal.SIGHUP)  # as a closing terminal sends it
        wait_for_metric(server, "daemonguard_policy_load_success", 0)
        assert verdict_of(server.review(DENIED)) == "deny"
        assert server.worker_pid() == worker


@pytest.mark.parametrize("damage", ["rules: [", ""], ids=["bad", "emptied"])
def test_a_new_worker_inherits_the_last_good_policy(tmp_path, folder, damage):
    with quick_server(tmp_path, policy=folder) as server:
        (folder / "b.yaml").write_text(EXTRA.replace("classy", "reloaded"))
        server.wait_for_log("reloaded the policy")
        (folder / "b.yaml").write_text(damage)
        server.kill_worker()
        assert "reloaded=" in server.review(DENIED)["auditAnnotations"]["findings"]
        wait_for_metric(server, "daemonguard_policy_load_success", 0)
        (folder / "b.yaml").unlink()
        server.wait_for_log("removed the rule reloaded")


def test_a_certificate_from_the_future_shows_in_the_metrics_from_the_start(tmp_path):
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    authority = new_authority(tomorrow)
    leaf = new_leaf(authority, LOCAL_HOSTS, tomorrow)
    future = {"tls.crt": leaf.certificate_pem, "tls.key": leaf.key_pem}
    mount, good = tmp_path / "tls", new_pair(tmp_path / "good")
    publish_like_a_config_map(mount, good | future)
    server = quick_server(tmp_path, cert_dir=mount).start(ready=False)
    try:
        assert server.metric("daemonguard_certificate_load_success") == 0
        server.wait_for_log("tls.crt: this file is not valid until")
        publish_like_a_config_map(mount, good)
        wait_for_metric(server, "daemonguard_certificate_load_success", 1)
        publish_like_a_config_map(mount, good | future)
        wait_for_metric(server, "daemonguard_certificate_load_success", 0)
        assert verdict_of(server.review(DENIED)) == "deny", "the last good pair is still served"
    finally:
        server.kill()


def test_a_certificate_is_swapped_with_no_failed_handshake_and_a_bad_one_is_not_used(tmp_path):
    first, second = new_pair(tmp_path / "first"), new_pair(tmp_path / "second")
    trust = ssl.create_default_context(cadata=first["ca.crt"] + second["ca.crt"])
    mount = tmp_path / "tls"
    publish_like_a_config_map(mount, first)
    with quick_server(tmp_path, cert_dir=mount) as server, ThreadPoolExecutor(1) as thread:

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
        server.wait_for_log("is not the key of tls.crt")
        assert served() == first["tls.crt"]

        publish_like_a_config_map(mount, second)
        wait_for_metric(server, "daemonguard_certificate_load_success", 1)
        handshakes.result()
        expiry = x509.load_pem_x509_certificate(second["tls.crt"].encode()).not_valid_after_utc
        name = "daemonguard_certificate_expiry_timestamp_seconds"
        assert server.metric(name) == expiry.timestamp()


def test_two_policies_and_the_clusters_name_hold_after_a_reload_and_in_a_new_worker(tmp_path):
    second = tmp_path / "second.yaml"
    second.write_text("rules: [{name: agents-everywhere, check: coverage, clusters: [prod-*]}]")
    with quick_server(tmp_path, f"--policy={second}", "--cluster-name=lab") as server:
        assert verdict_of(server.review(DENIED)) == "admit"
        assert "the rule agents-everywhere replaces the one at" in server.log()
        assert "the cluster's name leaves out 1 of 3 rules" in server.log()

        second.write_text("exemptions: [{for: ['*'], reason: r, clusters: [lab], action: warn}]")
        server.wait_for_log("reloaded the policy")
        assert verdict_of(server.review(DENIED)) == "warn"

        second.write_text("rules: [")
        server.kill_worker()
        server.wait_until(lambda: server.log().count(" has 3 rules") == 1, "the new worker")
        assert verdict_of(server.review(DENIED)) == "warn"


def test_a_server_with_no_name_grants_no_exemption_of_a_named_cluster(tmp_path):
    exemption = "exemptions: [{for: ['*'], reason: r, clusters: ['*']}]"
    with quick_server(tmp_path, policy=POLICY + exemption) as server:
        assert verdict_of(server.review(DENIED)) == "deny"
        assert "the cluster has no name" in server.log()
