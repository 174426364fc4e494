"""Stand-ins for the kubelet and kube-proxy, so that an installed Deployment really serves."""

import base64
import itertools
import select
import shutil
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
import uuid
from contextlib import suppress

import pytest
import urllib3
import yaml

from tests.support import ROOT, programs
from tests.support.server import Server, publish_like_a_config_map

MANIFESTS = ROOT / "manifests"
CHART = MANIFESTS / "chart"
ALERTS = CHART / "files/alerts.yaml"

DEPLOYMENT = "/apis/apps/v1/namespaces/daemonguard/deployments/daemonguard"
SERVICE = "/api/v1/namespaces/daemonguard/services/daemonguard"
SECRET = "/api/v1/namespaces/daemonguard/secrets/daemonguard-certificates"
POLICY = "/api/v1/namespaces/daemonguard/configmaps/daemonguard-policy"
REGISTRATION = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/daemonguard"
HOST = "daemonguard.daemonguard.svc"


def helm(*arguments, values=None, check=True):
    result = subprocess.run(
        [programs.require("helm"), *map(str, arguments), *(["--values=-"] if values else [])],
        input=yaml.safe_dump(values),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0 or not check, result.stderr
    return result


def promtool(*arguments):
    program = shutil.which("promtool") or pytest.skip("promtool, from Prometheus, is not on PATH")
    result = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr


def ca_bundle(plane):
    return base64.b64decode(_client_config(plane).get("caBundle", ""))


def registered_path(plane):
    return _client_config(plane)["service"].get("path", "/")


def _client_config(plane):
    return plane.api.get(REGISTRATION)["webhooks"][0]["clientConfig"]


def files_in(secret):
    return {name: base64.b64decode(value) for name, value in secret.get("data", {}).items()}


def as_secret_data(files):
    return {name: base64.b64encode(content).decode() for name, content in files.items()}


def moved(path, namespace):
    return path.replace("/namespaces/daemonguard/", f"/namespaces/{namespace}/")


def service_address(plane, namespace="daemonguard"):
    spec = plane.api.get(moved(SERVICE, namespace))["spec"]
    return spec["clusterIP"], spec["ports"][0]["port"]


def daemon_set(name, annotations=None, **pod):
    container = {"name": "agent", "image": "example.com/agent:1"}
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": "default", "annotations": annotations or {}},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"containers": [container], **pod},
            },
        },
    }


def is_answered(plane):
    """Whether a write sent now reaches the webhook, whatever the failurePolicy and the verdict."""
    token = uuid.uuid4().hex
    probe = daemon_set("probe", {"daemonguard/probe": token})
    path = "/apis/apps/v1/namespaces/default/daemonsets"
    response = plane.api.request("POST", path, probe, dryRun="All")
    return f"probe {token} answered" in response.headers.get("Warning", "")


class Replica(Server):
    """The installed Deployment's container: its arguments, volumes and service account.

    Only the mount paths and the addresses to listen on are changed. It listens on the Service's
    ClusterIP, or with `behind_proxy` on a port of its own.
    """

    def __init__(self, plane, folder, *, behind_proxy=False, namespace="daemonguard", flags=()):
        self._plane, self._namespace = plane, namespace
        self._pod = plane.api.get(moved(DEPLOYMENT, namespace))["spec"]["template"]["spec"]
        [self.container] = self._pod["containers"]
        self._mounts = {
            mount["name"]: folder / mount["mountPath"].lstrip("/")
            for mount in self.container["volumeMounts"]
        }
        token = plane.service_account_token(namespace, self._pod["serviceAccountName"])
        env = {"KUBECONFIG": plane.kubeconfig_for(token), "TMPDIR": self._mounts["tmp"]}
        env["POD_NAMESPACE"] = namespace  # for the file that the kubelet mounts beside the token
        super().__init__(folder, self._mounts["policy"], cert_dir=self._mounts["tls"], env=env)
        self.address = (
            ("127.0.0.1", self.port) if behind_proxy else service_address(plane, namespace)
        )
        arguments = [self._mapped(argument, folder) for argument in self.container["args"]]
        self._command = [sys.executable, "-m", "webhook", *arguments, *flags]
        self.sync_volumes()

    def _mapped(self, argument, folder):
        flag, _, value = argument.partition("=")
        if flag == "--listen":
            return f"{flag}={self.address[0]}:{self.address[1]}"
        if flag == "--metrics-listen":
            return f"{flag}=127.0.0.1:{self.metrics_port}"
        return f"{flag}={folder}{value}" if value.startswith("/") else argument

    def sync_volumes(self):
        objects = f"/api/v1/namespaces/{self._namespace}"
        for volume in self._pod["volumes"]:
            folder = self._mounts[volume["name"]]
            folder.mkdir(parents=True, exist_ok=True)
            if source := volume.get("configMap"):
                found = self._plane.api.get(f"{objects}/configmaps/{source['name']}")
                publish_like_a_config_map(folder, found["data"])
            elif source := volume.get("secret"):
                found = self._plane.api.get(f"{objects}/secrets/{source['secretName']}")
                publish_like_a_config_map(folder, files_in(found))
            for link in folder.iterdir():
                if not link.exists():  # its key is gone
                    link.unlink()

    def client(self, context=None):
        """Like the kubelet's probes, it shows no certificate."""
        context = ssl.create_default_context(cadata=ca_bundle(self._plane).decode())
        return urllib3.HTTPSConnectionPool(
            *self.address,
            ssl_context=context,
            server_hostname=f"daemonguard.{self._namespace}.svc",
            timeout=60,
            retries=False,
        )

    def metrics_page(self):
        url = f"http://127.0.0.1:{self.metrics_port}/metrics"
        return urllib3.request("GET", url, timeout=60).data.decode()

    def certificate(self, trusting):
        """What a new connection is shown. Raises unless the bundle vouches for it."""
        context = ssl.create_default_context(cadata=trusting.decode())
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        with (
            socket.create_connection(self.address, timeout=60) as plain,
            context.wrap_socket(plain, server_hostname=HOST) as secure,
        ):
            return ssl.DER_cert_to_PEM_cert(secure.getpeercert(binary_form=True)).encode()


class ServiceProxy(socketserver.ThreadingTCPServer):
    """Spreads new connections over `endpoints`. An open one stays where it is."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, address, endpoints):
        super().__init__(address, None)
        self.endpoints = endpoints
        self._turns = itertools.count()
        self._connections = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def send_all_to(self, endpoint):
        """Also breaks the open connections, so the next call may fail."""
        self.endpoints = [endpoint]
        while self._connections:
            with suppress(OSError):
                self._connections.pop().shutdown(socket.SHUT_RDWR)

    def finish_request(self, request, client_address):
        self._connections.append(request)
        endpoints = self.endpoints
        endpoint = endpoints[next(self._turns) % len(endpoints)]
        with suppress(OSError), socket.create_connection(endpoint) as backend:
            other_end = {request: backend, backend: request}
            while True:
                for end in select.select(list(other_end), [], [])[0]:
                    if not (data := end.recv(2**16)):
                        return
                    other_end[end].sendall(data)
