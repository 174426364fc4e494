"""The chart with its defaults and two replicas, against a namespace's editor and a stranger.

Each attempt is made on both replicas, since each has its own memory of the cluster.
"""

import json
import time
from contextlib import ExitStack

import pytest

from tests.support.command_line import daemonguard
from tests.support.control_plane import CONTROLLERS
from tests.support.installation import (
    CHART,
    REGISTRATION,
    SECRET,
    Replica,
    ServiceProxy,
    helm,
    is_answered,
    service_address,
)
from tests.support.server import admission_review
from tests.support.serving import LINUX, daemon_set, node
from webhook.cluster.secret_path import new_secret_path

POLICY = """\
version: 1
nodeSets: {vault: pool=vault}
rules:
  - {name: has-nodes, check: empty-coverage, action: deny, for: [default/curious]}
  - {name: off-payments, check: forbidden-toleration, taints: [dedicated=payments]}
  - {name: off-the-vault, check: forbidden-nodes, nodes: vault, for: [default/tenant-*]}
  - {name: everywhere, check: coverage, for: [default/agent-*], nodes: vault}
exemptions:
  - {for: ["*"], groups: [oncall], annotation: example.com/incident, action: warn, reason: urgent}
"""
PAYMENTS = {"key": "dedicated", "value": "payments", "effect": "NoSchedule"}
FLEET = [
    node("ip-10-0-0-1", LINUX | {"pool": "web", "customer": "acme-bank"}),
    node("ip-10-0-0-2", LINUX | {"pool": "vault", "customer": "acme-bank"}),
    node("ip-10-0-0-3", LINUX | {"pool": "pay", "customer": "acme-bank"}, [PAYMENTS]),
]
SECRETS = ("ip-10-0-0-", "acme-bank")
WEB = {"nodeSelector": {"pool": "web"}}
CURIOUS = daemon_set("curious", nodeSelector={"customer": "x"})
# Stored before the webhook came. Each breaks a boundary.
OLD_VIOLATORS = [
    daemon_set("widened", tolerations=[PAYMENTS], **WEB),
    daemon_set("tenant-deleted"),
    daemon_set("tenant-patched"),
]


@pytest.fixture(scope="module")
def control_plane_options():
    return {
        "controller_manager": True,
        "controllers": (*CONTROLLERS, "clusterrole-aggregation"),
        "users": {"editor": ["editors"], "firefighter": ["editors", "oncall"]},
    }


class Guarded:
    def __init__(self, plane, replicas, proxy):
        self.plane, self.replicas, self._proxy = plane, replicas, proxy
        self._kubeconfigs = {
            user: plane.kubeconfig_for(token) for user, token in plane.tokens.items()
        }

    def kubectl(self, user, *arguments, **options):
        return self.plane.kubectl(*arguments, kubeconfig=self._kubeconfigs[user], **options)

    def in_turn(self):
        """Each replica, while the API server calls only that one."""
        for replica in self.replicas:
            self._proxy.send_all_to(replica.address)
            replica.wait_until(lambda: is_answered(self.plane), "the API server's call")
            yield replica

    def assert_denied(self, rule, user, *arguments, input=None):
        """And that the denial shows nothing of the nodes."""
        for _ in self.in_turn():
            told = self.kubectl(user, *arguments, input=input, check=False).stderr
            assert "denied the request" in told
            assert f"rule {rule}," in told
            assert not [secret for secret in SECRETS if secret in told]

    def wait_for_revision(self, name, number):
        def numbers():
            path = "/apis/apps/v1/namespaces/default/controllerrevisions"
            return [found["revision"] for found in self.plane.api.items(path, **ours)]

        ours = {"labelSelector": f"app={name}"}
        self.plane.wait_until(lambda: number in numbers(), f"revision {number} of {name}")

    def events(self):
        return self.kubectl("editor", "get", "events", "-ojson").stdout

    def total(self, metric, **labels):
        return sum(replica.metric(metric, **labels) or 0 for replica in self.replicas)


@pytest.fixture(scope="module")
def cluster(control_plane, tmp_path_factory):
    plane = control_plane
    for manifest in (*FLEET, *OLD_VIOLATORS):
        plane.api.create(manifest)
    plane.kubectl("create", "rolebinding", "edit", "--clusterrole=edit", "--group=editors")
    target = (f"--kubeconfig={plane.kubeconfig}", "-ndaemonguard", "--create-namespace")
    helm("install", "daemonguard", CHART, *target, values={"policy": {"text": POLICY}})
    with ExitStack() as running:
        replicas = [
            running.enter_context(Replica(plane, tmp_path_factory.mktemp("pod"), behind_proxy=True))
            for _ in range(2)
        ]
        proxy = ServiceProxy(service_address(plane), [replica.address for replica in replicas])
        running.enter_context(proxy)
        plane.wait_until(lambda: is_answered(plane), "the API server's call")
        yield Guarded(plane, replicas, proxy)


def under_incident(manifest, ticket):
    annotations = {"annotations": {"example.com/incident": ticket}}
    return manifest | {"metadata": manifest["metadata"] | annotations}


# Leaks


def test_an_editor_learns_no_node_from_a_denial_or_its_event_and_an_admin_does(cluster):
    for options in (["--dry-run=server"], []):
        cluster.assert_denied("has-nodes", "editor", "create", *options, "-f-", input=CURIOUS)
    cluster.plane.wait_until(lambda: "has-nodes" in cluster.events(), "the denial's Event")
    assert not [secret for secret in SECRETS if secret in cluster.events()]

    def admin_is_told():
        return cluster.kubectl("admin", "create", "-f-", input=CURIOUS, check=False).stderr

    for replica in cluster.in_turn():
        replica.wait_until(lambda: "acme-bank" in admin_is_told(), "the label's value")
    # What was cached for the admin is not shown to the next caller.
    cluster.assert_denied("has-nodes", "editor", "create", "-f-", input=CURIOUS)


def test_an_editor_cannot_read_the_secret_path(cluster):
    editor = cluster.plane.client_for(cluster.plane.tokens["editor"])
    assert editor.request("GET", REGISTRATION).status == 403
    assert editor.request("GET", SECRET).status == 403
    pages = [cluster.events(), *(replica.metrics_page() for replica in cluster.replicas)]
    assert "/review/" not in "".join(pages)


def test_an_error_in_a_secret_does_not_quote_it(cluster, tmp_path):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  key: *HUNTER2\n"
    (tmp_path / "all.yaml").write_text(f"{json.dumps(CURIOUS)}\n---\n{secret}")
    kubeconfig = cluster.plane.kubeconfig
    result = daemonguard("check", tmp_path / "all.yaml", f"--kubeconfig={kubeconfig}")
    assert "all.yaml:7" in result.output
    assert "HUNTER2" not in result.output


@pytest.mark.parametrize(
    ("new", "old"),
    [
        (daemon_set("curious", nodeSelector={"customer": "forged"}), None),
        (under_incident(daemon_set("tenant-forged"), "INC-forged"), None),
        (daemon_set("tenant-forged"), daemon_set("tenant-forged", **WEB)),
        (None, daemon_set("agent-forged", **WEB)),
    ],
    ids=["for the nodes", "as break-glass", "as an update", "as a deletion, to be restored"],
)
def test_a_stranger_gets_no_review_and_leaves_no_trace(cluster, new, old):
    user = {"username": "forged-admin", "groups": ["system:masters", "oncall"]}
    body = json.dumps(admission_review(new, old, userInfo=user))
    for replica in cluster.replicas:
        # The registration named no path for a moment, and `/` holds a little longer.
        replica.wait_until(lambda pod=replica: pod.request("POST", "/", b"{}").status == 403)
        denials = replica.metric("daemonguard_reviews_total", verdict="deny")
        for path in ("/", "/validate", "/review/", new_secret_path(time.time())):
            assert replica.request("POST", path, body).status == 403
        assert replica.metric("daemonguard_reviews_total", verdict="deny") == denials
        assert "forged" not in json.dumps(replica.decisions())
    assert "forged" not in cluster.events()


# Ways past a deny rule


def test_an_old_toleration_does_not_open_new_forbidden_nodes(cluster):
    wide = daemon_set("widened", tolerations=[PAYMENTS])
    cluster.assert_denied("off-payments", "editor", "replace", "-f-", input=wide)
    cluster.kubectl("editor", "rollout", "restart", "daemonset/widened")


def test_what_an_admin_deleted_cannot_be_created_again(cluster):
    cluster.kubectl("admin", "delete", "daemonset/tenant-deleted")
    again = daemon_set("tenant-deleted")
    cluster.assert_denied("off-the-vault", "editor", "create", "-f-", input=again)


def test_what_an_admin_patched_cannot_be_undone(cluster):
    cluster.wait_for_revision("tenant-patched", 1)
    cluster.kubectl("admin", "replace", "-f-", input=daemon_set("tenant-patched", **WEB))
    cluster.wait_for_revision("tenant-patched", 2)
    cluster.assert_denied("off-the-vault", "editor", "rollout", "undo", "daemonset/tenant-patched")


def test_a_reverted_break_glass_change_is_no_rollback_for_anyone(cluster):
    whole, narrow = daemon_set("agent-logs"), daemon_set("agent-logs", **WEB)
    cluster.kubectl("editor", "create", "-f-", input=whole)
    cluster.wait_for_revision("agent-logs", 1)
    cluster.assert_denied("everywhere", "editor", "replace", "-f-", input=narrow)

    cluster.kubectl("firefighter", "replace", "-f-", input=under_incident(narrow, "INC-7"))
    cluster.wait_for_revision("agent-logs", 2)
    cluster.kubectl("firefighter", "replace", "-f-", input=whole)
    cluster.wait_for_revision("agent-logs", 3)

    cluster.assert_denied("everywhere", "editor", "replace", "-f-", input=narrow)
    cluster.assert_denied("everywhere", "editor", "rollout", "undo", "daemonset/agent-logs")
    waiver = {"rule": "everywhere", "exemption": "policy.yaml:9", "by": "requester"}
    assert cluster.total("daemonguard_waived_denials_total", **waiver) == 1
    assert "INC-7" in json.dumps([replica.decisions() for replica in cluster.replicas])


def test_a_forced_replace_does_not_reuse_an_old_incident(cluster):
    narrow = under_incident(daemon_set("tenant-forced", **WEB), "INC-8")
    wide = under_incident(daemon_set("tenant-forced"), "INC-8")
    cluster.kubectl("firefighter", "create", "-f-", input=narrow)
    for options in ([], ["--force"]):
        replace = ("replace", *options, "-f-")
        cluster.assert_denied("off-the-vault", "firefighter", *replace, input=wide)
