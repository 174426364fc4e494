"""A real `daemonguard serve` on loopback.

with Server(folder, policy_text, f"--kubeconfig={plane.kubeconfig}") as server:
    server.register(plane)
    plane.kubectl("apply", "-f", "-", input=daemon_set)
"""

import base64
import contextlib
import json
import os
import shutil
import signal
import ssl
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import free_ports, wait_until

REGISTRATION = "daemonguard-under-test"
MAY_LIST_NODES = ["system:authenticated", "system:masters"]
QUICK_RELOADS = {
    "webhook.server.assembly.RELOAD_SECONDS": 0.05,
    "webhook.server.background.auditor.QUIET_SECONDS": 0.05,
}
# For a test that installs a CRD under a running server.
QUICK_POLLS = QUICK_RELOADS | {
    "webhook.cluster.watch.ABSENT_POLL_SECONDS": 0.5,
    "webhook.server.background.policy_reports.RETRY_SECONDS": 0.5,
    "webhook.server.background.policy_reports.LEAST_REST_SECONDS": 0.2,
}
_WITH_CONSTANTS = """
from unittest.mock import patch
from webhook.__main__ import run
for name, value in {!r}.items():
    patch(name, value).start()
run()
"""


def admission_review(new, old=None, **request):
    """What the API server would send. Keyword arguments replace fields of the request."""
    metadata = (new or old)["metadata"]
    return {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": str(uuid.uuid4()),
            "kind": {"group": "apps", "version": "v1", "kind": "DaemonSet"},
            "resource": {"group": "apps", "version": "v1", "resource": "daemonsets"},
            "name": metadata["name"],
            "namespace": metadata.get("namespace", "default"),
            "operation": "CREATE" if old is None else "UPDATE" if new else "DELETE",
            "userInfo": {"username": "developer", "groups": MAY_LIST_NODES},
            "object": new,
            "oldObject": old,
            "dryRun": False,
            **request,
        },
    }


def publish_like_a_config_map(folder, files):
    """Writes files as the kubelet does: into a new folder, and then one swap of `..data`."""
    version = folder / f"..{uuid.uuid4().hex}"
    version.mkdir(parents=True)
    for name, content in files.items():
        (version / name).write_bytes(content.encode() if isinstance(content, str) else content)
    (folder / "..data_tmp").symlink_to(version.name)
    (folder / "..data_tmp").replace(folder / "..data")
    for name in files:
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")


class Server:
    """`policy` is a path, or the text of one. `wrapper` is a command to run the server under.

    `constants` replaces some of the server's, by their dotted names, so that a test need not wait.
    """

    def __init__(self, folder, policy, *flags, cert_dir=None, wrapper=(), env=None, constants=None):
        folder.mkdir(parents=True, exist_ok=True)
        if not isinstance(policy, Path):
            (folder / "policy.yaml").write_text(policy)
            policy = folder / "policy.yaml"
        self.policy = policy
        self.cert_dir = cert_dir or folder / "certs"
        self.ca_file = self.cert_dir / "ca.crt"
        self.port, self.metrics_port = free_ports(2)
        self.url = f"https://127.0.0.1:{self.port}"
        self._stdout, self._stderr = folder / "decisions.log", folder / "server.log"
        self._env = {**os.environ, **(env or {})}
        self._command = [
            *wrapper,
            sys.executable,
            *(["-c", _WITH_CONSTANTS.format(constants)] if constants else ["-m", "webhook"]),
            *("serve", f"--policy={policy}"),
            f"--listen=127.0.0.1:{self.port}",
            f"--metrics-listen=127.0.0.1:{self.metrics_port}",
            f"--cert-dir={self.cert_dir}",
            *map(str, flags),
        ]
        self.process = None
        self._pool = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self, *, ready=True, **streams):
        """Returns once the server is ready, or with `ready=False` once it listens.

        `stdout=` and `stderr=` replace the files that `decisions` and `log` read.
        """
        # With setpriv the master dies with us, even if we are killed, and its worker follows.
        tethered = shutil.which("setpriv") and threading.current_thread() is threading.main_thread()
        tether = ["setpriv", "--pdeathsig", "KILL"] if tethered else []
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self.process = subprocess.Popen(
                [*tether, *self._command],
                stdin=subprocess.DEVNULL,
                stdout=streams.get("stdout", stdout),
                stderr=streams.get("stderr", stderr),
                env=self._env,
                start_new_session=True,
            )
        try:
            if "stderr" in streams:
                self.wait_until(self.ca_file.exists, "the certificates")
            else:
                self.wait_for_log("listening on")
            self._pool = self.client()
            if ready:
                self.wait_until(lambda: self.request("GET", "/readyz").status == 200, "readiness")
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        """Asks it to stop, as the kubelet does, and returns its exit status."""
        self.process.terminate()
        return self.process.wait(30)

    def worker_pid(self):
        master = self.process.pid
        children = Path(f"/proc/{master}/task/{master}/children")
        return int(self.wait_until(children.read_text, "a worker").split()[-1])

    def kill_worker(self):
        """Returns once the master has started another, which may not be serving yet."""
        old = self.worker_pid()
        os.kill(old, signal.SIGKILL)
        self.wait_until(lambda: self.worker_pid() != old, "a new worker")

    def kill(self):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        if self._pool:
            self._pool.close()

    # Talking to it

    def tls_context(self):
        return ssl.create_default_context(cafile=self.ca_file)

    def client(self, context=None):
        """A new pool of connections."""
        return urllib3.HTTPSConnectionPool(
            "127.0.0.1",
            self.port,
            ssl_context=context or self.tls_context(),
            maxsize=8,
            timeout=60,
            retries=False,
        )

    def request(self, method, path, body=None, **options):
        headers = {"Content-Type": "application/json"}
        return self._pool.urlopen(method, path, body=body, headers=headers, **options)

    def review(self, new, old=None, **request):
        """The `response` to a review of these objects."""
        review = admission_review(new, old, **request)
        answer = self.request("POST", "/validate?timeout=30s", json.dumps(review).encode())
        assert answer.status == 200, answer.data
        response = answer.json()["response"]
        assert response["uid"] == review["request"]["uid"]
        return response

    def register(self, plane, *, failure_policy="Fail", timeout_seconds=10):
        """Makes the control plane call this server, and waits until it does."""
        plane.api.request("DELETE", _registration([]))
        webhook = {
            "name": "daemonsets.daemonguard.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
            "failurePolicy": failure_policy,
            "timeoutSeconds": timeout_seconds,
            "clientConfig": {
                "url": f"{self.url}/validate",
                "caBundle": base64.b64encode(self.ca_file.read_bytes()).decode(),
            },
            "rules": [
                {
                    "apiGroups": ["apps"],
                    "apiVersions": ["v1"],
                    "resources": ["daemonsets"],
                    "operations": ["CREATE", "UPDATE"],
                }
            ],
        }
        plane.api.create(_registration([webhook]))
        probe = _probe()

        def is_called():
            plane.api.request(
                "POST", "/apis/apps/v1/namespaces/default/daemonsets", probe, dryRun="All"
            )
            return any(line["name"] == probe["metadata"]["name"] for line in self.decisions())

        self.wait_until(is_called, "the API server to call the webhook")

    def unregister(self, plane):
        plane.api.delete(_registration([]))

    # Watching it

    def log(self):
        return self._stderr.read_text()

    def decisions(self):
        return [json.loads(line) for line in self._stdout.read_text().split("\n")[:-1]]

    def decision(self, uid):
        """Waits for it, since a line is written a moment after its answer."""
        return self.wait_until(
            lambda: next((line for line in self.decisions() if line["uid"] == uid), None), uid
        )

    def metric(self, name, /, **labels):
        """A sample's value, or None when there is no such sample."""
        text = urllib3.request("GET", f"http://127.0.0.1:{self.metrics_port}/metrics", timeout=60)
        for family in text_string_to_metric_families(text.data.decode()):
            for sample in family.samples:
                if (sample.name, sample.labels) == (name, labels):
                    return sample.value
        return None

    def wait_until(self, condition, what="the condition", **limits):
        """Like `wait_until`, but fails at once if the server exits, and shows its log."""

        def checked():
            if self.process.poll() is not None:
                raise ChildProcessError(f"the server exited with {self.process.returncode}")
            return condition()

        try:
            return wait_until(checked, what, **limits)
        except (ChildProcessError, TimeoutError) as error:
            error.add_note(self.log()[-3000:])
            raise

    def wait_for_log(self, text, **limits):
        self.wait_until(lambda: text in self.log(), f"{text!r} in the log", **limits)


def _registration(webhooks):
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": REGISTRATION},
        "webhooks": webhooks,
    }


def _probe():
    name = f"probe-{uuid.uuid4().hex[:8]}"
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "annotations": {"daemonguard/probe": name}},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"containers": [{"name": "probe", "image": "probe"}]},
            },
        },
    }
