"""The chart and the image on a kubelet. Every review goes from the API server through the Service.

Of the values, only `image` is set, and for the upgrade `timeoutSeconds`.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from threading import Event

import pytest
import yaml

from tests.node import images
from tests.node.cluster import PATIENCE
from tests.support.command_line import daemonguard
from tests.support.installation import (
    CHART,
    DEPLOYMENT,
    HOST,
    POLICY,
    SECRET,
    as_secret_data,
    ca_bundle,
    daemon_set,
    files_in,
    helm,
    is_answered,
)
from webhook.tls.certificates import new_leaf
from webhook.tls.renewal import Keyring

pytestmark = pytest.mark.timeout(4 * PATIENCE, func_only=True)

PODS = "/api/v1/namespaces/daemonguard/pods"
POST_TO_VALIDATE = (
    "import http.client, ssl;"
    "c = http.client.HTTPSConnection('127.0.0.1', 8443, context=ssl._create_unverified_context());"
    "c.request('POST', '/validate', '{}'); print(c.getresponse().status)"
)
NOWHERE = "version: 1\nrules: [{name: edited, check: forbidden-nodes, nodes: all}]\n"


def release(cluster, *arguments, values=None):
    target = (f"--kubeconfig={cluster.kubeconfig}", "--namespace=daemonguard")
    return helm(*arguments, *target, values=values).stdout


def install(cluster, chart, image, **values):
    """The manual's command, which also upgrades. Returns once only new, ready pods are left."""
    command = ("upgrade", "--install", "daemonguard", chart, "--create-namespace")
    release(cluster, *command, values={"image": image, **values})

    def is_rolled_out():
        deployment = cluster.api.get(DEPLOYMENT)
        status = deployment["status"]
        return (
            status.get("observedGeneration") == deployment["metadata"]["generation"]
            and status.get("updatedReplicas") == status.get("readyReplicas") == 2
            and len(cluster.api.items(PODS)) == 2
        )

    cluster.wait_until(is_rolled_out, "two ready replicas")
    cluster.wait_until(lambda: is_answered(cluster), "the API server's call")


def uninstall(cluster):
    release(cluster, "uninstall", "daemonguard", "--ignore-not-found")
    cluster.wait_until(lambda: not cluster.api.items(PODS), "the pods to end")


def containers(cluster):
    """The status of each replica's container, by the name of its pod."""
    pods = cluster.api.items(PODS)
    return {pod["metadata"]["name"]: pod["status"]["containerStatuses"][0] for pod in pods}


def restarts(cluster):
    """Prints why a replica was restarted, since the guest is gone when a failure is read."""
    statuses = containers(cluster)
    for pod, status in statuses.items():
        if status["restartCount"]:
            print(cluster.kubectl("describe", "pod", "-ndaemonguard", pod).stdout)
            print(cluster.kubectl("logs", "--previous", "-ndaemonguard", pod, check=False).stdout)
    return [status["restartCount"] for status in statuses.values()]


def execute(cluster, pod, script):
    return cluster.kubectl("exec", "-ndaemonguard", pod, "--", "sh", "-c", script, check=False)


def apply(cluster, manifest):
    return cluster.kubectl("create", "--dry-run=server", "-f-", input=manifest, check=False)


def doctor(cluster):
    result = daemonguard("doctor", f"--kubeconfig={cluster.kubeconfig}")
    print(result.output)
    assert result.exit_code == 0
    assert "the API server called the webhook, and it answered" in result.output
    assert "verified by a secret path" in result.output


def stored_keyring(cluster):
    return Keyring.from_files(files_in(cluster.api.get(SECRET)))


def served_certificates(cluster):
    """What a new connection to each replica is shown."""
    addresses = [pod["status"]["podIP"] for pod in cluster.api.items(PODS)]
    shown = (
        cluster.shell(f"openssl s_client -connect {address}:8443 2>&1 | openssl x509")
        for address in addresses
    )
    return {pem.encode() for pem in shown}


@contextmanager
def no_failed_review(cluster):
    done = Event()

    def call():
        calls = []
        while not done.wait(0.25):
            start = time.monotonic()
            calls.append((is_answered(cluster), time.monotonic() - start))
        return calls

    with ThreadPoolExecutor(1) as pool:
        client = pool.submit(call)
        try:
            yield
        finally:
            done.set()
    calls = client.result()
    print(f"{len(calls)} reviews, the slowest in {max(seconds for _, seconds in calls):.1f} s")
    if not all(answered for answered, _ in calls):
        # The guest is gone when a failure is read.
        print(cluster.shell("grep 'Failed calling webhook' /var/log/kube-apiserver.log || true"))
        columns = "--output=custom-columns=:lastTimestamp,:involvedObject.name,:count,:message"
        print(cluster.kubectl("get", "events", "-ndaemonguard", columns).stdout)
    assert [seconds for answered, seconds in calls if not answered] == []


class TestANewInstall:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def _installed(cls, cluster):
        install(cluster, CHART, images.CURRENT)
        yield
        uninstall(cluster)

    def test_both_replicas_pass_their_probes_at_the_first_start(self, cluster):
        assert restarts(cluster) == [0, 0]

    def test_the_server_is_not_root_and_cannot_write_its_file_system(self, cluster):
        pod = min(containers(cluster))
        status = yaml.safe_load(execute(cluster, pod, "tr '\\t' ' ' </proc/1/status").stdout)
        assert status["Uid"].split() == ["65532"] * 4
        assert (status["CapBnd"], status["NoNewPrivs"], status["Seccomp"]) == (0, 1, 2)
        # Anyone may write to this folder, so only the mount can refuse.
        assert "Read-only file system" in execute(cluster, pod, "touch /var/tmp/file").stderr

    def test_doctor_finds_no_fault(self, cluster):
        doctor(cluster)

    def test_the_default_policy_denies_an_exporter_that_misses_the_node(self, cluster):
        cluster.kubectl("create", "namespace", "monitoring")
        exporter = daemon_set("node-exporter")
        exporter["metadata"]["namespace"] = "monitoring"
        assert apply(cluster, exporter).returncode == 0

        exporter["spec"]["template"]["spec"]["nodeSelector"] = {"pool": "none"}
        refused = apply(cluster, exporter)
        print(refused.stderr)
        assert refused.returncode == 1
        assert "rule exporter-everywhere" in refused.stderr
        # Names are hidden if the access review is slow, as it can be under emulation.
        cluster.wait_until(lambda: "node-1" in apply(cluster, exporter).stderr, "the node's name")

    def test_a_caller_without_the_secret_path_gets_no_review(self, cluster):
        for pod in containers(cluster):
            assert execute(cluster, pod, f'python -c "{POST_TO_VALIDATE}"').stdout.strip() == "403"

    def test_an_aging_certificate_is_renewed_with_no_failed_review(self, cluster):
        authority = stored_keyring(cluster).authority
        aging = new_leaf(authority, [HOST], datetime.now(UTC) - timedelta(days=300))
        before = served_certificates(cluster) | {aging.certificate_pem}

        def both_serve_a_new_one():
            stored = stored_keyring(cluster).leaf.certificate_pem
            return stored not in before and served_certificates(cluster) == {stored}

        with no_failed_review(cluster):
            cluster.api.patch(SECRET, {"data": as_secret_data(Keyring(authority, aging).files())})
            cluster.wait_until(both_serve_a_new_one, "the renewed certificate")
        doctor(cluster)

    def test_an_edit_of_the_config_map_reaches_both_running_replicas(self, cluster):
        def has_reloaded(pod):
            return "reloaded the policy" in cluster.kubectl("logs", "-ndaemonguard", pod).stdout

        assert apply(cluster, daemon_set("agent")).returncode == 0
        cluster.api.patch(POLICY, {"data": {"default.yaml": NOWHERE}})
        cluster.wait_until(lambda: all(map(has_reloaded, containers(cluster))), "the new policy")
        assert "rule edited" in apply(cluster, daemon_set("agent")).stderr
        assert restarts(cluster) == [0, 0]

    def test_uninstalling_leaves_nothing_behind(self, cluster):
        objects = release(cluster, "get", "manifest", "daemonguard")
        listing = ("get", "--ignore-not-found", "--output=name", "--filename=-")
        assert "secret/daemonguard-certificates" in cluster.kubectl(*listing, input=objects).stdout
        assert "daemonguard" in cluster.shell("iptables-save")

        uninstall(cluster)
        assert cluster.kubectl(*listing, input=objects).stdout == ""
        left = cluster.kubectl("get", "all,secrets,configmaps,leases", "-ndaemonguard", "-oname")
        assert left.stdout.split() == ["configmap/kube-root-ca.crt"]
        assert cluster.shell("ctr --namespace=k8s.io tasks list --quiet") == ""
        assert "daemonguard" not in cluster.shell("iptables-save")
        assert apply(cluster, daemon_set("agent")).returncode == 0


def test_the_changelogs_upgrade_from_the_last_release_fails_no_review(cluster, released_source):
    """The image goes first, since the released one answers only at /validate."""
    released_chart = released_source / "manifests/chart"
    # A starting container starves the one emulated processor, and then a review of either release
    # can take seconds. This test is about calls that are refused or lost, not about slow ones.
    patient = {"timeoutSeconds": 30}
    try:
        install(cluster, released_chart, images.RELEASED, **patient)
        bundle = ca_bundle(cluster)
        with no_failed_review(cluster):
            install(cluster, released_chart, images.CURRENT, **patient)
            install(cluster, CHART, images.CURRENT, **patient)
        assert ca_bundle(cluster) == bundle
        assert restarts(cluster) == [0, 0]
        doctor(cluster)
    finally:
        uninstall(cluster)
