"""`daemonguard serve` on a snapshot, over real TLS: its routes, records and command line."""

import json
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support import ROOT
from tests.support.server import admission_review
from tests.support.serving import (
    ADMITTED,
    DENIED,
    FLEET,
    POLICY,
    WARNED,
    snapshot_server,
    verdict_of,
)
from webhook.cli.serve import command as serve_command
from webhook.tls.development import ensure_certificates

AGENT = {"namespace": "default", "daemonset": "agent"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with snapshot_server(tmp_path_factory.mktemp("serve")) as running:
        yield running


def test_a_denial_is_a_403_inside_a_200(server):
    response = server.review(DENIED)
    assert response["allowed"] is False
    assert (response["status"]["code"], response["status"]["reason"]) == (403, "Forbidden")
    assert "gpu-1" in response["status"]["message"]
    assert response["auditAnnotations"] == {"verdict": "deny", "findings": "agents-everywhere=deny"}


def test_a_warning_admits_and_names_its_daemon_set(server):
    response = server.review(WARNED)
    assert response["allowed"] is True
    assert [text.startswith("default/agent") for text in response["warnings"]] == [True]


def test_an_admission_says_nothing_to_the_user(server):
    response = server.review(ADMITTED)
    assert response == {
        "uid": response["uid"],
        "allowed": True,
        "auditAnnotations": {"verdict": "admit"},
    }


def test_a_decision_is_one_json_line_whatever_the_user_is_called(server):
    user = 'eve"\n{"verdict":"admit"}\u2028\x1b'
    response = server.review(DENIED, userInfo={"username": user})
    uid = response["uid"]
    line = server.decision(uid)
    assert line.pop("time").endswith("Z")
    assert line.pop("microseconds") > 0
    assert line == {
        "level": "info",
        "message": "decision",
        "uid": uid,
        "operation": "CREATE",
        "kind": "DaemonSet",
        "namespace": "default",
        "name": "agent",
        "user": user,
        "dryRun": False,
        "verdict": "deny",
        "findings": [{"rule": "agents-everywhere", "action": "deny", "because": None}],
        "unchecked": False,
        "denial": response["status"]["message"].splitlines()[0],
    }
    assert {json.loads(line)["level"] for line in server.log().splitlines()} == {"info"}


def test_a_hundred_clients_at_once_are_all_answered_and_counted(server):
    def counts():
        return [
            server.metric("daemonguard_reviews_total", verdict="deny"),
            server.metric("daemonguard_findings_total", rule="agents-everywhere", action="deny"),
            server.metric("daemonguard_review_duration_seconds_count"),
            server.metric("daemonguard_denials_total", **AGENT, rule="agents-everywhere"),
            len(server.decisions()),
        ]

    server.decision(server.review(DENIED)["uid"])
    before = counts()
    with ThreadPoolExecutor(100) as clients:
        assert set(map(verdict_of, clients.map(server.review, [DENIED] * 300))) == {"deny"}
    server.wait_until(lambda: counts() == [count + 300 for count in before], "300 of each")
    assert server.metric("daemonguard_nodes") == len(FLEET)


def test_the_probe_of_doctor_is_echoed_on_a_dry_run_alone_and_changes_no_verdict(server):
    probe = DENIED | {"metadata": DENIED["metadata"] | {"annotations": {"daemonguard/probe": "x1"}}}
    counted = server.metric("daemonguard_reviews_total", verdict="deny")
    response = server.review(probe, dryRun=True)
    assert response["allowed"] is False
    assert response["warnings"][0].startswith("default/agent: probe x1 answered by daemonguard")
    assert server.metric("daemonguard_reviews_total", verdict="deny") == counted
    assert "warnings" not in server.review(probe)


def test_each_port_serves_only_its_own_routes(server):
    assert server.request("GET", "/healthz").status == 200
    assert server.request("GET", "/metrics").status == 404
    assert "POST" in server.request("GET", "/validate").headers["Allow"]
    plain = urllib3.request("POST", f"http://127.0.0.1:{server.metrics_port}/validate", json={})
    assert plain.status == 404


def test_node_names_can_be_hidden_and_sigterm_is_a_clean_exit(tmp_path):
    with snapshot_server(tmp_path, "--hide-node-names") as server:
        assert "gpu-1" not in json.dumps(server.review(DENIED))
        assert server.stop() == 0
        [line] = server.decisions()
        assert line["denial"]
        assert "gpu-1" not in json.dumps(line)


def write_self_signed_client(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string(f"CN={folder.name}")
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = serialization.Encoding.PEM
    folder.mkdir()
    (folder / "tls.crt").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    (folder / "tls.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )


def test_a_client_certificate_is_demanded_for_reviews_but_not_for_probes(tmp_path):
    for name in ("client", "stranger"):
        write_self_signed_client(tmp_path / name)
    with snapshot_server(tmp_path, f"--client-ca={tmp_path / 'client' / 'tls.crt'}") as server:

        def post_as(name):
            context = server.tls_context()
            context.load_cert_chain(tmp_path / name / "tls.crt", tmp_path / name / "tls.key")
            return server.client(context).request(
                "POST", "/validate", json=admission_review(DENIED)
            )

        assert server.request("GET", "/healthz").status == 200
        assert [server.request("POST", "/validate", b"{}").status for _ in range(2)] == [403, 403]
        assert post_as("client").json()["response"]["allowed"] is False
        with pytest.raises(urllib3.exceptions.HTTPError):
            post_as("stranger")
        server.wait_for_log("the TLS handshake with 127.0.0.1 failed")
        assert server.log().count("came with no client certificate") == 1


class TestABadStart:
    @pytest.fixture
    def serve(self, tmp_path):
        (tmp_path / "policy.yaml").write_text(POLICY)
        (tmp_path / "fleet.json").write_text(json.dumps(FLEET[0]))

        def refusal(*flags):
            command = [sys.executable, "-m", "webhook", "serve", "--policy=policy.yaml"]
            command += ["--snapshot=fleet.json", "--listen=127.0.0.1:0", *flags]
            result = subprocess.run(
                command, cwd=tmp_path, capture_output=True, text=True, timeout=120
            )
            assert (result.returncode, result.stdout) == (2, "")
            assert "Traceback" not in result.stderr
            return result.stderr

        return refusal

    def test_with_a_bad_policy_is_one_line_with_file_and_line(self, serve, tmp_path):
        (tmp_path / "policy.yaml").write_text(POLICY.replace("check: coverage", "check: coverag"))
        [line] = serve().splitlines()
        assert line.startswith("policy.yaml:4: error: ")

    def test_with_a_key_of_another_certificate_does_not_listen(self, serve, tmp_path):
        for name in ("certs", "other"):
            ensure_certificates(tmp_path / name)
        (tmp_path / "other" / "tls.key").replace(tmp_path / "certs" / "tls.key")
        assert "is not the key of tls.crt" in serve()

    def test_on_a_port_in_use_says_so(self, serve):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            assert "Address already in use" in serve(f"--listen=127.0.0.1:{taken.getsockname()[1]}")

    @pytest.mark.parametrize(
        ("flag", "cause"),
        [
            ("--listen=8443", "is not like 127.0.0.1:8443"),
            ("--max-staleness=10", "is not a duration"),
            ("--max-staleness=0s", "at least 2s"),
            ("--cert-secret=a/b", "go together"),
            ("--service=a", "go together"),
        ],
    )
    def test_with_a_bad_flag_says_what_is_expected(self, serve, flag, cause):
        assert cause in serve(flag)


def test_the_manual_names_every_flag_and_metric(server):
    manual = "".join(page.read_text() for page in ROOT.glob("docs/reference/*.md"))
    scraped = urllib3.request("GET", f"http://127.0.0.1:{server.metrics_port}/metrics").data
    metrics = re.findall(r"# TYPE (daemonguard_\w+)", scraped.decode())
    names = [*metrics, *(option.opts[0] for option in serve_command.params)]
    assert [name for name in names if f"`{name}" not in manual] == []
