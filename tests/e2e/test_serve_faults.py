"""The API server misbehaves. A verdict is then right, or says that it is unchecked."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from tests.support.faulty_proxy import FaultyProxy
from tests.support.processes import free_port
from tests.support.server import Server, admission_review
from tests.support.serving import (
    ADMITTED,
    DENIED,
    FLEET,
    POLICY,
    WARNED,
    daemon_set,
    is_unchecked,
    node,
    verdict_of,
)
from webhook.cluster.api import ApiError, connect
from webhook.cluster.live import LiveCluster
from webhook.kube import kinds


@pytest.fixture
def plane(control_plane):
    control_plane.api.delete("/api/v1/nodes")
    for each in FLEET:
        control_plane.api.create(each)
    return control_plane


@pytest.fixture
def proxy(plane, tmp_path):
    with FaultyProxy(plane, tmp_path) as running:
        yield running


def watching(folder, kubeconfig, policy=POLICY, staleness="5s"):
    return Server(folder, policy, f"--kubeconfig={kubeconfig}", f"--max-staleness={staleness}")


def wait_until_unchecked(server):
    def unchecked():
        response = server.review(DENIED)
        # The pools may be given up before the nodes, and then it is still denied for those.
        assert verdict_of(response) == "deny" or is_unchecked(response)
        return verdict_of(response) == "warn"

    server.wait_until(unchecked, "the nodes to be given up")
    assert server.metric("daemonguard_cache_readable", kind="Node") == 0
    assert server.metric("daemonguard_nodes") is None
    assert server.metric("daemonguard_unchecked_reviews_total") > 0
    assert [server.request("GET", path).status for path in ("/healthz", "/readyz")] == [200, 200]


def assert_follows_the_cluster(server, plane):
    """Deletes the one node that DENIED misses, and waits for the verdict to turn."""
    plane.api.delete(node("gpu-1"))
    server.wait_until(lambda: verdict_of(server.review(DENIED)) == "admit", "the change to show")
    assert server.metric("daemonguard_nodes") == 2


def test_a_killed_api_server_is_outlived_and_followed_again(plane, tmp_path):
    with watching(tmp_path / "early", plane.kubeconfig) as server:
        plane.kill_api_server()
        try:
            assert verdict_of(server.review(DENIED)) == "deny"
            wait_until_unchecked(server)
            assert "no-blanket=warn" in server.review(WARNED)["auditAnnotations"]["findings"]
            assert server.metric("daemonguard_cache_age_seconds", kind="Node") > 5
            late = watching(tmp_path / "late", plane.kubeconfig).start(ready=False)
            probes = [late.request("GET", path).status for path in ("/healthz", "/readyz")]
            body = json.dumps(admission_review(DENIED)).encode()
            before_its_first_list = late.request("POST", "/validate?timeout=1s", body)
        finally:
            plane.restart_api_server()
        try:
            assert probes == [200, 503]
            assert before_its_first_list.status == 503
            assert_follows_the_cluster(server, plane)
            late.wait_until(lambda: late.request("GET", "/readyz").status == 200)
        finally:
            late.kill()


@pytest.mark.parametrize("late", ["nodes", "priorityclasses"])
def test_a_review_waits_for_a_first_list_and_is_not_admitted_without_it(
    plane, proxy, tmp_path, late
):
    def post(manifest):
        body = json.dumps(admission_review(manifest)).encode()
        return server.request("POST", "/validate?timeout=1s", body)

    policy = f"{POLICY}  - {{name: must-run, check: blocked-nodes}}\n".replace("warn", "deny")
    # A built-in class would be known without a list.
    plane.kubectl("create", "priorityclass", f"late-{late}", "--value=1")
    needs_both = daemon_set("other", priorityClassName=f"late-{late}")
    proxy.refuse = lambda path: f"/{late}" in path and 429
    server = watching(tmp_path, proxy.kubeconfig, policy, staleness="10m").start(ready=False)
    try:
        assert post(needs_both).status == 503
        assert verdict_of(post(WARNED).json()["response"]) == "deny", "this rule needs no list"
        with ThreadPoolExecutor(1) as thread:
            waiting = thread.submit(server.review, needs_both)
            proxy.refuse = lambda _: None
            assert verdict_of(waiting.result()) == "admit"
    finally:
        server.kill()


def test_a_frozen_api_server_is_noticed(plane, tmp_path):
    with watching(tmp_path, plane.kubeconfig) as server:
        plane.freeze_api_server()
        try:
            wait_until_unchecked(server)
            server.wait_for_log("timed out")
        finally:
            plane.thaw_api_server()
        assert_follows_the_cluster(server, plane)


def test_a_local_cluster_is_reached_past_the_proxy_of_the_environment(plane, monkeypatch):
    for name in ("HTTPS_PROXY", "https_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    assert len(list(connect(str(plane.kubeconfig)).list(kinds.NODE))) == len(FLEET)


def test_a_watch_that_is_too_old_is_a_410(plane):
    plane.restart_api_server()  # which forgets the early events
    with pytest.raises(ApiError) as raised:
        list(connect(str(plane.kubeconfig)).watch(kinds.NODE, "1", 5))
    assert raised.value.status == 410


def test_after_a_410_a_deletion_that_was_missed_is_made_up_for(plane, proxy, tmp_path):
    with watching(tmp_path, proxy.kubeconfig) as server:
        proxy.rewrite = lambda data: b"\n" if b'"type":"DELETED"' in data else data
        plane.api.delete(node("gpu-1"))
        proxy.refuse = lambda path: "nodes?watch" in path and 410
        server.wait_until(lambda: server.metric("daemonguard_nodes") == 2, "a new list")
        assert verdict_of(server.review(DENIED)) == "admit"


def test_a_list_that_expires_between_pages_yields_each_object_once(plane, proxy):
    for number in range(510):
        plane.api.create(node(f"extra-{number}"))
    expiries = [410]
    proxy.refuse = lambda path: "continue=" in path and expiries and expiries.pop()
    names = [raw["metadata"]["name"] for raw in connect(str(proxy.kubeconfig)).list(kinds.NODE)]
    assert not expiries
    assert len(names) == len(set(names)) == 513


def test_a_429_is_waited_out_without_a_storm(plane, proxy, tmp_path):
    with watching(tmp_path, proxy.kubeconfig) as server:
        proxy.paths.clear()
        proxy.refuse = lambda _: 429
        wait_until_unchecked(server)
        seconds = server.metric("daemonguard_cache_age_seconds", kind="Node")
        proxy.refuse = lambda _: None
        assert sum("/nodes" in path for path in proxy.paths) < 2 * seconds
        assert_follows_the_cluster(server, plane)


def test_one_unparsable_node_hides_no_other_and_is_not_passed_in_silence(plane, proxy, tmp_path):
    plane.api.create(node("odd", labels={"spoil": "me"}))
    proxy.rewrite = lambda data: data.replace(b'"spoil":"me"', b'"spoil":["me"]')
    with watching(tmp_path, proxy.kubeconfig, staleness="10m") as server:
        assert verdict_of(server.review(DENIED)) == "deny"
        assert server.review(ADMITTED)["warnings"] == [
            "default/agent: judged without 1 node that could not be read (odd)"
        ]
        assert server.metric("daemonguard_cache_unparsable_objects", kind="Node") == 1
        assert "cannot read Node odd: metadata.labels.spoil" in server.log()

        plane.kubectl("label", "node", "odd", "spoil-")
        server.wait_until(lambda: server.metric("daemonguard_nodes") == 4, "the mended node")
        assert "warnings" not in server.review(ADMITTED)


def test_huge_daemon_sets_shrink_the_pages_and_only_a_bulky_one_is_left_out(plane, tmp_path):
    wordy = {"name": "main", "image": "agent:1", "args": ["<" * 1_000_000]}
    for number in range(7):
        plane.api.create(daemon_set(f"wordy-{number}", containers=[wordy]))
    plane.api.create(daemon_set("bulky", tolerations=[{"key": "k"}] * 6000))
    try:
        with watching(tmp_path, plane.kubeconfig, staleness="10m") as server:
            server.wait_for_log("following daemonsets, 7 now")
            assert "cannot read DaemonSet default/bulky" in server.log()
            assert server.metric("daemonguard_cache_unparsable_objects", kind="DaemonSet") == 1
    finally:
        plane.api.request("DELETE", "/apis/apps/v1/namespaces/default/daemonsets")


def test_a_cluster_with_no_nodes_is_ready_and_denies_nothing(plane, tmp_path):
    plane.api.delete("/api/v1/nodes")
    with watching(tmp_path, plane.kubeconfig, f"{POLICY}whenUnchecked: deny\n") as server:
        assert server.metric("daemonguard_nodes") == 0
        response = server.review(DENIED)
        assert response["allowed"] is True
        assert response["warnings"]


def test_heartbeats_publish_nothing_and_other_kinds_leave_the_fleet_alone(plane):
    live = LiveCluster(connect(str(plane.kubeconfig)), max_staleness=600)
    published = []
    live.start()
    try:
        plane.wait_until(lambda: not live.cluster.unreadable, "every kind")
        fleet = live.cluster.fleet
        live.subscribe(lambda: published.append(live.cluster))
        for second in range(20):
            beat = {"type": "Ready", "lastHeartbeatTime": f"2030-01-01T00:00:{second:02}Z"}
            plane.api.patch("/api/v1/nodes/worker-1/status", {"status": {"conditions": [beat]}})
        plane.kubectl("create", "priorityclass", "urgent", "--value=5")
        plane.wait_until(lambda: "urgent" in live.cluster.priority_classes, "the class")
        assert published
        assert all(cluster.fleet is fleet for cluster in published)
    finally:
        live.stop()


class TestWithAServiceAccount:
    @pytest.fixture
    def account(self, plane, tmp_path):
        account = Account(plane, tmp_path)
        account.grant(kinds.WATCHED)
        account.replace_token()
        return account

    def test_a_rotated_token_is_read_when_the_old_one_is_refused(self, plane, account, tmp_path):
        with watching(tmp_path, account.kubeconfig) as server:
            old = plane.client_for(account.token_file.read_text().strip())
            account.replace_token()
            plane.wait_until(lambda: old.request("GET", "/version").status == 401, "the old to end")
            seen = []
            server.wait_until(  # two clean ends of a watch, so one was opened after the old ended
                lambda: (
                    seen.append(server.metric("daemonguard_cache_age_seconds", kind="Node"))
                    or sum(later < earlier for earlier, later in pairwise(seen)) >= 2
                )
            )
            assert_follows_the_cluster(server, plane)
            assert "cannot follow" not in server.log()

    def test_in_a_pod_the_mounted_token_is_used(self, plane, account, tmp_path, monkeypatch):
        mounted = "kubernetes.config.incluster_config.SERVICE_{}_FILENAME"
        monkeypatch.setattr(mounted.format("TOKEN"), str(account.token_file))
        monkeypatch.setattr(mounted.format("CERT"), str(plane.ca_file))
        monkeypatch.delenv("KUBECONFIG")
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(plane.port))
        good = account.token_file.read_text()
        account.token_file.write_text("expired")
        api = connect()
        account.token_file.write_text(good)
        assert len(list(api.list(kinds.NODE))) == len(FLEET)

    def test_without_the_right_to_nodes_reviews_are_unchecked(self, plane, account, tmp_path):
        with watching(tmp_path, account.kubeconfig) as server:
            account.grant(set(kinds.WATCHED) - {kinds.NODE})
            wait_until_unchecked(server)
            assert "forbidden" in server.review(DENIED)["warnings"][0]
            account.grant(kinds.WATCHED)
            assert_follows_the_cluster(server, plane)

    def test_no_other_kind_holds_up_the_start_and_its_lack_is_said(self, plane, account, tmp_path):
        def readable():
            return server.metric("daemonguard_cache_readable", kind="PriorityClass")

        policy = f"{POLICY}  - name: must-run\n    check: blocked-nodes\n"
        plane.kubectl("create", "priorityclass", "agents", "--value=1000")
        with_class = daemon_set("other", priorityClassName="agents")
        account.grant([kinds.NODE])
        with watching(tmp_path, account.kubeconfig, policy) as server:
            assert verdict_of(server.review(DENIED)) == "deny"
            assert is_unchecked(server.review(with_class))
            account.grant(kinds.WATCHED)
            server.wait_until(lambda: verdict_of(server.review(with_class)) == "admit")
            account.grant(set(kinds.WATCHED) - {kinds.PRIORITY_CLASS})
            server.wait_until(lambda: readable() == 0, "the withdrawal to show")
            assert is_unchecked(server.review(with_class))


class Account:
    def __init__(self, plane, folder):
        self._plane = plane
        self.token_file = folder / "token"
        self.kubeconfig = folder / "kubeconfig"
        config = json.loads(plane.kubeconfig.read_text())
        config["users"][0]["user"] = {"tokenFile": str(self.token_file)}
        self.kubeconfig.write_text(json.dumps(config))

    def replace_token(self):
        """A new account of the same name, which ends the tokens of the old one."""
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "reader"}}
        self._plane.api.request("DELETE", account)
        self._plane.api.create(account)
        self.token_file.write_text(self._plane.service_account_token("default", "reader") + "\n")

    def grant(self, readable):
        group = "rbac.authorization.k8s.io"
        common = {"apiVersion": f"{group}/v1", "metadata": {"name": "reader"}}
        resources = [kind.plural for kind in readable]
        role = {"rules": [{"apiGroups": ["*"], "resources": resources, "verbs": ["list", "watch"]}]}
        binding = {
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": "reader"},
            "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": "reader"}],
        }
        self._plane.api.replace(common | role | {"kind": "ClusterRole"})
        self._plane.api.replace(common | binding | {"kind": "ClusterRoleBinding"})
