"""Earlier revisions and deleted DaemonSets, as a real controller and API server leave them."""

import json
import logging
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
import yaml

from tests.support.control_plane import CONTROLLERS
from tests.support.input_cases import document_of, in_container
from webhook.cluster import deletions
from webhook.cluster.api import connect
from webhook.cluster.listing import read_live
from webhook.cluster.live import LiveCluster
from webhook.inputs.manifests.manifest import manifest_from
from webhook.inputs.snapshots.format import snapshot_text
from webhook.inputs.snapshots.reading import read_snapshots
from webhook.kube import kinds


@pytest.fixture(scope="module")
def control_plane_options():
    controllers = (*CONTROLLERS, "statefulset")
    return {"controller_manager": True, "controllers": controllers, "users": {"limited": []}}


@contextmanager
def following(plane, kubeconfig):
    live = LiveCluster(connect(str(kubeconfig)), max_staleness=600)
    live.start()
    try:
        plane.wait_until(lambda: not live.cluster.unreadable, "the first lists")
        yield live
    finally:
        live.stop()


@pytest.fixture
def live(control_plane):
    with following(control_plane, control_plane.kubeconfig) as live:
        yield live


def release(name, pool):
    raw = yaml.safe_load(in_container("env: [{name: TOKEN, value: SECRET}]"))
    raw["metadata"]["name"] = name
    pod = raw["spec"]["template"]["spec"]
    pod["nodeSelector"] = {"pool": pool}
    pod["containers"][0]["resources"] = {"requests": {"cpu": 0.1}}
    return yaml.safe_dump(raw)


def test_revisions_have_the_digests_of_the_manifests(control_plane, live, tmp_path):
    plane, key = control_plane, ("default", "agent")
    first, second = release("agent", "a"), release("agent", "b")
    a, b = (manifest_from(document_of(each)).revision.template for each in (first, second))

    def history():
        daemon_set = live.cluster.daemon_sets.get(key)
        return live.cluster.revisions_of(daemon_set.uid) if daemon_set else []

    def step(number, *command, input=None):
        plane.kubectl(*command, input=input)
        plane.wait_until(lambda: history() and history()[-1].revision == number, "the revision")
        return [(each.revision, each.template) for each in history()]

    assert step(1, "apply", "-f-", input=first) == [(1, a)]
    created = history()[0].became_current
    assert step(2, "apply", "-f-", input=second) == [(1, a), (2, b)]
    plane.wait_until(lambda: (datetime.now(UTC) - created).total_seconds() > 1, "the next second")
    assert step(3, "rollout", "undo", "ds/agent") == [(2, b), (3, a)]
    assert history()[-1].became_current > created
    assert step(4, "rollout", "restart", "ds/agent") == [(2, b), (3, a), (4, a)]

    state = read_live(connect(str(plane.kubeconfig)), pods=False)
    saved = "".join(snapshot_text(state.cluster, state.revisions))
    dump = plane.kubectl("get", "controllerrevisions", "--show-managed-fields", "-oyaml").stdout
    uid = state.cluster.daemon_sets[key].uid
    assert (state.cluster.revisions_of(uid), state.revisions[key].template) == (history(), a)
    assert "SECRET" not in saved
    for text in (saved, dump):
        (tmp_path / "file").write_text(text)
        assert read_snapshots([str(tmp_path / "file")]).cluster.revisions_of(uid) == history()


def test_the_revisions_of_a_stateful_set_are_never_sent(control_plane):
    path, api = kinds.CONTROLLER_REVISION.path, connect(str(control_plane.kubeconfig))
    stateful_set = yaml.safe_load(release("database", "a")) | {"kind": "StatefulSet"}
    control_plane.kubectl("apply", "-f-", input=json.dumps(stateful_set))
    control_plane.wait_until(lambda: "database-" in json.dumps(control_plane.api.items(path)))
    assert "database-" not in json.dumps(list(api.list(kinds.CONTROLLER_REVISION)))


def test_without_permission_for_optional_kinds_nothing_warns(control_plane, caplog):
    plane, resources = control_plane, ",".join(kind.plural for kind in kinds.REQUIRED)
    plane.kubectl("create", "clusterrole", "few", "--verb=list,watch", f"--resource={resources}")
    plane.kubectl("create", "clusterrolebinding", "few", "--clusterrole=few", "--user=limited")
    allowed = ("auth", "can-i", "list", "nodes", "--as=limited")
    plane.wait_until(lambda: plane.kubectl(*allowed, check=False).returncode == 0)
    kubeconfig = plane.kubeconfig_for(plane.tokens["limited"])

    with caplog.at_level(logging.INFO), following(plane, kubeconfig) as live:
        plane.wait_until(lambda: "cannot follow controllerrevisions" in caplog.text)
        for cluster in (live.cluster, read_live(connect(str(kubeconfig)), pods=False).cluster):
            assert cluster.listed == {*kinds.REQUIRED, kinds.NODE_POOL}
            assert all(kind.optional and not kind.custom for kind in cluster.unreadable)
    assert {record.levelname for record in caplog.records} == {"INFO"}


def test_a_deleted_daemon_set_is_remembered_as_it_was_before(control_plane, live, monkeypatch):
    plane, key = control_plane, ("default", "doomed")
    path = "/apis/apps/v1/namespaces/default/daemonsets/doomed"
    plane.kubectl("apply", "-f-", input=release("doomed", "judged"))
    plane.api.patch(path, {"metadata": {"finalizers": ["example.com/hold"]}})
    plane.wait_until(lambda: key in live.cluster.daemon_sets)
    published = []
    live.subscribe(lambda: published.append(live.cluster))

    plane.api.delete(path)
    plane.api.patch(path, {"spec": {"template": {"spec": {"nodeSelector": {"pool": "unjudged"}}}}})
    plane.wait_until(lambda: key in live.cluster.recently_deleted)
    plane.api.patch(path, {"metadata": {"finalizers": None}})
    plane.wait_until(lambda: key not in live.cluster.daemon_sets)
    assert live.cluster.recently_deleted[key].pod.node_selector == {"pool": "judged"}
    assert all(key in each.daemon_sets or key in each.recently_deleted for each in published)

    monkeypatch.setattr(deletions, "REMEMBERED_SECONDS", 0)
    plane.wait_until(lambda: not live.cluster.recently_deleted, "it to be forgotten")
