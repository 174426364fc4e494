"""Kubeconfigs, certificates and credential plugins for the tests of the client."""

import json
import sys
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from webhook.tls.certificates import Pair

EXEC_VERSION = "client.authentication.k8s.io/v1"


def write_kubeconfig(folder, cluster, user):
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    return str(folder / "kubeconfig")


def inline(pem):
    return b64encode(pem).decode()


def old_style_pair(name, issuer=None, *, authority=False):
    """A certificate for 127.0.0.1 with no key identifiers, as older EKS and GKE clusters have."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    hosts = [x509.IPAddress(ip_address("127.0.0.1")), x509.DNSName("kubernetes")]
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer.certificate.subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.BasicConstraints(authority or not issuer, None), critical=True)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(issuer.key if issuer else key, hashes.SHA256())
    )
    return Pair(certificate, key)


class Plugin:
    """A credential plugin that does what the test last told it, and records each run."""

    def __init__(self, folder, **settings):
        self._script, self._log = folder / "plugin", folder / "plugin-runs"
        self._log.touch()
        command = {"apiVersion": EXEC_VERSION, "command": "./plugin"}
        self.user = {"exec": command | {"interactiveMode": "IfAvailable", "env": None} | settings}

    def gives(self, *, lifetime=None, **status):
        if lifetime is not None:
            expiry = datetime.now(UTC) + timedelta(seconds=lifetime)
            status["expirationTimestamp"] = f"{expiry:%Y-%m-%dT%H:%M:%SZ}"
        answer = {"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status}
        return self.does(f"print({json.dumps(answer)!r})")

    def fails(self, message):
        return self.does(f"sys.exit({message!r})")

    def does(self, statement):
        seen = "{'args': sys.argv[1:], 'env': dict(os.environ), 'stdin': sys.stdin.read()}"
        self._script.write_text(
            f"#!{sys.executable}\nimport json, os, sys, time\n"
            f"print(json.dumps({seen}), file=open({str(self._log)!r}, 'a'), flush=True)\n"
            f"{statement}\n"
        )
        self._script.chmod(0o700)
        return self

    @property
    def runs(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]
