"""A real control plane on loopback, for tests and benchmarks.

    with ControlPlane(controller_manager=True) as plane:
        plane.api.create(node)
        print(plane.kubectl("get", "nodes").stdout)

There is no kubelet. Nodes are plain API objects, so pods are created and bound but never run.
"""

import json
import secrets
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

import urllib3
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support import programs
from tests.support.api_client import ApiClient
from tests.support.processes import Process, free_ports, wait_until

__all__ = ["ControlPlane", "wait_until"]

START_TIMEOUT = 180  # seconds; about four are needed on an idle machine
CONTROLLERS = ("daemonset", "garbagecollector", "namespace")


class ControlPlane:
    """etcd and kube-apiserver, and on request kube-controller-manager and kube-scheduler.

    `users` maps extra user names to their groups; they have no rights until RBAC grants some.
    With `service_accounts`, a pod needs its ServiceAccount to exist.
    """

    def __init__(
        self,
        *,
        controller_manager=False,
        scheduler=False,
        api_server_flags=(),
        scheduler_flags=(),
        controllers=CONTROLLERS,
        users=None,
        service_accounts=False,
    ):
        # Both wait for controllers that seldom run here.
        self._plugins_off = "TaintNodesByCondition" + (
            "" if service_accounts else ",ServiceAccount"
        )
        self._api_server_flags = api_server_flags
        self._components = {}
        if controller_manager:
            self._components["kube-controller-manager"] = [f"--controllers={','.join(controllers)}"]
        if scheduler:
            self._components["kube-scheduler"] = list(scheduler_flags)
        self._groups = {"admin": ["system:masters"], **(users or {})}
        self.tokens = {user: secrets.token_hex(16) for user in self._groups}
        self.processes = {}
        self.api = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        for name in ("etcd", "kube-apiserver", *self._components):
            programs.find(name)  # before there is anything to clean up
        self.folder = Path(tempfile.mkdtemp(prefix="daemonguard-control-plane-"))
        self.port, etcd_port, peer_port = free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca_file = self.folder / "certs" / "apiserver.crt"
        self.kubeconfig = self.kubeconfig_for(self.tokens["admin"])
        self.api = self.client_for(self.tokens["admin"])
        try:
            self._start_etcd(f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}")
            self._start_api_server(f"http://127.0.0.1:{etcd_port}")
            self._wait_for_api_server()
            for name, flags in self._components.items():
                self._start_component(name, flags)
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        for process in reversed(self.processes.values()):
            process.kill()
        self.api.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def kubectl(self, *arguments, input=None, check=True, kubeconfig=None, timeout=120):
        """Runs the real kubectl. `input` is text, or a manifest to send as JSON."""
        result = subprocess.run(
            [
                programs.find("kubectl"),
                f"--kubeconfig={kubeconfig or self.kubeconfig}",
                f"--cache-dir={self.folder / 'kubectl-cache'}",
                *map(str, arguments),
            ],
            input=json.dumps(input) if isinstance(input, dict) else input or "",
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        if check and result.returncode != 0:
            raise AssertionError(f"kubectl {' '.join(map(str, arguments))}: {result.stderr}")
        return result

    def wait_until(self, condition, what="the condition", **limits):
        """Like `wait_until`, but fails at once, with its log, if one of our programs exits."""

        def checked():
            for process in self.processes.values():
                process.raise_if_exited()
            return condition()

        return wait_until(checked, what, **limits)

    # Other identities

    def client_for(self, token):
        return ApiClient(self.port, self.ca_file, token)

    def kubeconfig_for(self, token):
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        path = self.folder / f"kubeconfig-{secrets.token_hex(4)}"
        path.write_text(json.dumps(config))
        return path

    def service_account_token(self, namespace, name):
        """A real token for a ServiceAccount that exists."""
        return self.kubectl("create", "token", name, "--namespace", namespace).stdout.strip()

    # Faults

    def kill_api_server(self):
        self.processes["kube-apiserver"].kill()

    def restart_api_server(self):
        """Kills it if it runs, and starts it with the same port, certificate and data."""
        self.kill_api_server()
        self.processes["kube-apiserver"].start()
        self._wait_for_api_server()

    def freeze_api_server(self):
        """Its connections stay open and nothing answers, as behind a dead network path."""
        self.processes["kube-apiserver"].freeze()

    def thaw_api_server(self):
        self.processes["kube-apiserver"].thaw()

    # Start-up

    def _run(self, name, *flags):
        # Short-lived, so they may spend memory to collect garbage less often.
        command = ["env", "GOGC=400", programs.find(name), *flags]
        self.processes[name] = Process(command, self.folder / f"{name}.log")
        self.processes[name].start()

    def _start_etcd(self, client_url, peer_url):
        self._run(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={client_url}",
            f"--advertise-client-urls={client_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--unsafe-no-fsync",
            # The only member waits for this long before it elects itself.
            "--heartbeat-interval=20",
            "--election-timeout=100",
        )

    def _start_api_server(self, etcd_url):
        signing_key = self.folder / "service-accounts.key"
        signing_key.write_bytes(
            ec.generate_private_key(ec.SECP256R1()).private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
        )
        token_file = self.folder / "tokens.csv"
        token_file.write_text(
            "".join(
                f'{self.tokens[user]},{user},{user},"{",".join(groups)}"\n'
                for user, groups in self._groups.items()
            )
        )
        self._run(
            "kube-apiserver",
            f"--etcd-servers={etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--cert-dir={self.ca_file.parent}",
            "--endpoint-reconciler-type=none",
            # Loopback, so that a test can listen on a Service's ClusterIP and be called there.
            "--service-cluster-ip-range=127.96.0.0/16",
            "--authorization-mode=RBAC",
            f"--token-auth-file={token_file}",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={signing_key}",
            f"--service-account-signing-key-file={signing_key}",
            "--allow-privileged=true",
            f"--disable-admission-plugins={self._plugins_off}",
            *self._api_server_flags,
        )

    def _start_component(self, name, flags):
        self._run(
            name,
            f"--kubeconfig={self.kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=2000",
            "--kube-api-burst=4000",
            *flags,
        )

    def _wait_for_api_server(self):
        def ready():
            try:
                paths = ("/readyz", "/api/v1/namespaces/default")
                return all(self.api.request("GET", path).status == 200 for path in paths)
            except (urllib3.exceptions.HTTPError, ssl.SSLError):
                return False

        self.wait_until(ready, "the API server", timeout=START_TIMEOUT, interval=0.2)
