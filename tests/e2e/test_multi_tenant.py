"""policies/multi-tenant on a real API server. Zones and tenants come, and no rule is edited."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import ROOT
from tests.support.api_client import collection_path
from tests.support.command_line import daemonguard
from tests.support.server import REGISTRATION, Server
from tests.support.serving import LINUX, daemon_set, node

TEAM, ZONE = "example.com/team", "topology.kubernetes.io/zone"
ANY_TEAM = [{"key": TEAM, "operator": "Exists"}]


@pytest.fixture(scope="module")
def control_plane_options():
    return {"users": {"firefighter": ["oncall", "system:masters"]}}


@pytest.fixture(scope="module")
def server(control_plane, tmp_path_factory):
    control_plane.api.create(node("shared", LINUX | {ZONE: "a"}))
    for name in ("platform", "security"):
        control_plane.api.create(namespace(name))
    policy, folder = ROOT / "policies/multi-tenant", tmp_path_factory.mktemp("server")
    with Server(folder, policy, f"--kubeconfig={control_plane.kubeconfig}") as running:
        running.register(control_plane)
        yield running


@pytest.fixture
def api(control_plane, server):
    return control_plane.api


def namespace(name, labels=None):
    return {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": name, "labels": labels or {}},
    }


def agent(where, labels=None, selector=None, tolerations=()):
    manifest = daemon_set(nodeSelector=LINUX | (selector or {}), tolerations=list(tolerations))
    manifest["metadata"] |= {"namespace": where, "labels": labels or {}}
    return manifest


def tried(api, manifest):
    """The denial, or None."""
    response = api.request("POST", collection_path(manifest), manifest, dryRun="All")
    assert response.status in (201, 403), response.data
    return response.json()["message"] if response.status == 403 else None


def add_pool(api, server, team, zone):
    known = server.metric("daemonguard_nodes")
    taint = {"key": TEAM, "value": team, "effect": "NoSchedule"}
    api.create(node(team, LINUX | {ZONE: zone, TEAM: team}, [taint]))
    server.wait_until(lambda: server.metric("daemonguard_nodes") > known)


def test_a_zone_that_is_added_later_needs_its_monitor(api, server):
    prober = agent("platform", {"tier": "monitoring"})
    add_pool(api, server, "shop", "a")
    assert tried(api, prober) is None
    add_pool(api, server, "pay", "b")
    denial = tried(api, prober)
    assert "b: on 0 of 1 node" in denial
    assert denial.count("https://wiki.example.com/daemonsets") == 1
    assert tried(api, agent("platform", {"tier": "monitoring"}, tolerations=ANY_TEAM)) is None


def test_a_tenant_that_is_added_later_stays_home_from_its_first_instant(api, server):
    add_pool(api, server, "games", "a")
    for number in range(20):
        names = [f"{kind}-{number}" for kind in ("at-home", "roaming", "no-tenant")]
        api.create(namespace(names[0], {"tier": "tenant", TEAM: "games"}))
        assert tried(api, agent(names[0], selector={TEAM: "games"}, tolerations=ANY_TEAM)) is None
        api.create(namespace(names[1], {"tier": "tenant", TEAM: "games"}))
        assert f"without {TEAM}=games" in tried(api, agent(names[1], tolerations=ANY_TEAM))
        api.create(namespace(names[2]))
        assert tried(api, agent(names[2], tolerations=ANY_TEAM)) is None


def test_a_review_waits_for_a_namespace_that_the_watch_has_not_brought(api, server):
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(server.review, agent("late", tolerations=ANY_TEAM))
        api.create(namespace("late"))
    assert answer.result()["allowed"]
    assert not server.review(agent("never", tolerations=ANY_TEAM))["allowed"]


def test_break_glass_is_seen(control_plane, api, server):
    def patched(incident):
        annotations = {"example.com/incident": incident} if incident else {}
        typo = {"template": {"spec": {"nodeSelector": {"kubernetes.io/os": f"Linux{incident}"}}}}
        patch = json.dumps({"metadata": {"annotations": annotations}, "spec": typo})
        command = ["patch", "-n", "security", "daemonset/agent", "-p", patch]
        return control_plane.kubectl(*command, kubeconfig=on_call, check=False)

    on_call = control_plane.kubeconfig_for(control_plane.tokens["firefighter"])
    api.create(agent("security", tolerations=ANY_TEAM))
    assert "set or alter the annotation example.com/incident" in patched("").stderr
    broken = patched("7")
    assert broken.returncode == 0
    assert "Warning: security/agent: this update deletes its pods" in broken.stderr

    line = server.wait_until(
        lambda: [it for it in server.decisions() if it["user"] == "firefighter"][1:]
    )
    exemption = line[0]["findings"][0]["exemption"]
    assert exemption["reason"] == "break-glass"
    labels = {"rule": "no-surprise-drops", "exemption": exemption["at"], "by": "requester"}
    assert server.metric("daemonguard_waived_denials_total", **labels) == 1


def test_doctor_lists_a_rule_that_guards_nothing(control_plane, server):
    flags = [f"--kubeconfig={control_plane.kubeconfig}", f"--webhook-configuration={REGISTRATION}"]
    result = daemonguard("doctor", *flags)
    assert result.exit_code == 0
    assert "note     policy        rule monitors-in-every-zone " in result.stdout
