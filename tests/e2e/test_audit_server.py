"""The server's own audit, as metrics and Events, on a real control plane."""

import json
from datetime import UTC, datetime
from itertools import count

import pytest

from tests.support.audited import EVERYWHERE, daemon_set, node, policy
from tests.support.command_line import daemonguard
from tests.support.server import Server
from webhook.analysis.audit.whole_cluster import audit
from webhook.cluster.api import connect
from webhook.cluster.events import EPISODES, EventClient
from webhook.cluster.listing import read_live
from webhook.kube import kinds
from webhook.policy.loading import load_policy
from webhook.server.background.auditor import NEEDS
from webhook.server.events import writer as writer_module
from webhook.server.events.violations import MOST_STANDING, RENEWAL_SECONDS, ViolationEvents
from webhook.server.events.writer import EventWriter

AGENT = {"namespace": "default", "daemonset": "agent"}
DAEMON_SETS = "/apis/apps/v1/namespaces/default/daemonsets"
REGISTRATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
EVENTS = "/api/v1/namespaces/default/events"


@pytest.fixture(scope="module")
def control_plane_options():
    users = {"guard": ["readers"], "reader": ["readers"]}
    return {"controller_manager": True, "controllers": ["daemonset"], "users": users}


@pytest.fixture(scope="module")
def kubeconfigs(control_plane):
    """The guard has the chart's rights. The reader may not write Events."""
    kubectl = control_plane.kubectl
    watched = ",".join(kind.plural for kind in control_plane.api.served(kinds.WATCHED))
    kubectl("create", "clusterrole", "read", "--verb=list,watch", f"--resource={watched}")
    kubectl("create", "clusterrole", "tell", "--verb=create", "--resource=events")
    kubectl("create", "clusterrolebinding", "read", "--clusterrole=read", "--group=readers")
    kubectl("create", "clusterrolebinding", "tell", "--clusterrole=tell", "--user=guard")
    return {
        user: control_plane.kubeconfig_for(token) for user, token in control_plane.tokens.items()
    }


@pytest.fixture
def api(control_plane):
    api = control_plane.api
    api.create(node("web-1"))
    api.create(daemon_set())
    yield api
    for path in (REGISTRATIONS, DAEMON_SETS, kinds.NODE.path, EVENTS):
        api.delete(path)


def events(api, severity=None):
    return [
        each
        for each in api.items(EVENTS, fieldSelector="source=daemonguard")
        if severity in (None, each["type"])
    ]


def test_a_tainted_pool_shows_within_ten_seconds_and_the_fix_clears_it(
    control_plane, api, kubeconfigs, tmp_path
):
    def gauges(server):
        words = ("expected", "covered", "blocked")
        nodes = [server.metric(f"daemonguard_daemonset_{each}_nodes", **AGENT) for each in words]
        labels = AGENT | {"rule": "everywhere", "action": "deny"}
        return [*nodes, server.metric("daemonguard_daemonset_findings", **labels)]

    def both_show(*values):
        return gauges(one) == gauges(other) == list(values)

    flag, text = f"--kubeconfig={kubeconfigs['guard']}", policy(EVERYWHERE)
    with Server(tmp_path / "1", text, flag) as one, Server(tmp_path / "2", text, flag) as other:
        one.register(control_plane)
        one.wait_until(lambda: both_show(1, 1, 0, None))
        assert events(api) == []

        for number in (1, 2, 3):
            api.create(node(f"gpu-{number}", "gpu=true:NoSchedule"))
        one.wait_until(lambda: both_show(4, 1, 0, 1) and events(api), "the gap", timeout=10)
        described = control_plane.kubectl("describe", "daemonset", "agent").stdout
        assert "PolicyViolation" in described
        assert "missed: untolerated taint gpu=true:NoSchedule" in described

        [entry] = json.loads(daemonguard("audit", f"--policy={one.policy}", flag, "-ojson").stdout)[
            "daemonSets"
        ]
        control_plane.kubectl("patch", "ds/agent", "--type=json", "-p", json.dumps(entry["fix"]))
        one.wait_until(lambda: both_show(4, 4, 0, None) and events(api, "Normal"), timeout=10)
        one.wait_until(lambda: api.get(daemon_set())["status"]["desiredNumberScheduled"] == 4)

        api.delete(daemon_set())
        one.wait_until(lambda: both_show(None, None, None, None))
        assert [each["reason"] for each in events(api)] == [
            "PolicyViolation",
            "PolicyViolationCleared",
        ]


def test_servers_that_may_not_or_should_not_write_events_still_have_metrics(
    control_plane, api, kubeconfigs, tmp_path
):
    api.create(node("gpu-1", "gpu:NoSchedule"))
    api.create(daemon_set(namespace="kube-public"))
    text, guard = policy(EVERYWHERE), f"--kubeconfig={kubeconfigs['guard']}"
    with (
        Server(tmp_path / "off", text, guard, "--no-events") as off,
        Server(tmp_path / "denied", text, f"--kubeconfig={kubeconfigs['reader']}") as denied,
    ):
        denied.wait_for_log("cannot write Events")
        api.create(node("db-1", "db:NoSchedule"))
        api.delete(daemon_set(namespace="kube-public"))
        for server in (off, denied):
            server.wait_until(
                lambda s=server: s.metric("daemonguard_daemonset_expected_nodes", **AGENT) == 3
            )
        assert denied.log().count("cannot write Events") == 1
        assert events(api) == []


def test_a_denial_leaves_an_event_and_a_dry_run_none(control_plane, api, kubeconfigs, tmp_path):
    def apply(manifest, *options):
        refused = control_plane.kubectl("apply", *options, "-f-", input=manifest, check=False)
        assert "denied the request" in refused.stderr

    def narrowed(name):
        manifest = daemon_set(name)
        manifest["spec"]["template"]["spec"]["nodeSelector"] = {"pool": "none"}
        return manifest

    flags = f"--kubeconfig={kubeconfigs['guard']}", "--no-audit"
    with Server(tmp_path, policy({**EVERYWHERE, "for": ["default/agent*"]}), *flags) as server:
        server.register(control_plane)
        apply(narrowed("agent-dry"), "--dry-run=server")
        for _ in range(3):
            apply(narrowed("agent"))
        apply(narrowed("agent-new"))
        server.wait_until(lambda: len(events(api)) >= 2, "two Events")
        updated, created = sorted(events(api), key=lambda each: each["involvedObject"]["name"])
        assert created["message"].startswith("denied create by admin: default/agent-new ")
        assert "uid" not in created["involvedObject"]
        assert "web-1" not in updated["message"]
        described = control_plane.kubectl("describe", "daemonset", "agent").stdout
        assert "UpdateDenied" in described
        assert "denied update by admin" in described
        for name, denials in (("agent", 3), ("agent-dry", 1)):
            labels = AGENT | {"daemonset": name, "rule": "everywhere"}
            assert server.metric("daemonguard_denials_total", **labels) == denials


class TestEvents:
    """With replicas that audit when told to, by a clock that the test sets."""

    @pytest.fixture
    def replica(self, api, kubeconfigs, tmp_path):
        (tmp_path / "policy.yaml").write_text(policy(EVERYWHERE))
        rules, client = load_policy(tmp_path / "policy.yaml"), connect(str(kubeconfigs["guard"]))
        clock = count(step=RENEWAL_SECONDS)

        def started():
            writer = EventWriter(EventClient(client))
            recorder = ViolationEvents(writer)

            def record_audit(known=True):
                cluster = read_live(client, pods=False).cluster
                result = audit(rules, cluster, datetime.now(UTC), NEEDS)
                recorder.record_audit(result if known else None, now := next(clock))
                writer.write_some(now)

            return record_audit

        api.create(node("gpu-1", "gpu=1:NoSchedule"))
        return started

    def test_replicas_restarts_and_autoscaling_add_none(self, api, replica):
        running = replica()
        for number in range(2, 6):
            running()
            replica()()
            api.create(node(f"gpu-{number}", f"gpu={number}:NoSchedule"))
            api.create(node(f"web-{number}", "karpenter.sh/disrupted:NoSchedule"))
            api.delete(node(f"gpu-{number - 1}"))
        assert len(events(api)) == 1

    def test_a_new_cause_is_news_and_does_not_end_the_old_warning(self, api, replica):
        record_audit = replica()
        record_audit()
        api.create(node("db-1", "db:NoSchedule"))
        record_audit()
        assert [each["type"] for each in events(api)] == ["Warning", "Warning"]

    def test_a_gap_that_returns_is_shown_again_even_by_a_new_replica(self, api, replica):
        record_audit = replica()
        record_audit()
        api.delete(node("gpu-1"))
        record_audit()
        api.create(node("gpu-2", "gpu:NoSchedule"))
        replica()()
        record_audit()
        assert [each["type"] for each in events(api)] == ["Warning", "Normal", "Warning"]

        for expired in events(api)[:2]:
            api.delete(expired)
            record_audit()
            replica()()
        assert len(events(api)) == 1

    def test_a_standing_warning_comes_back_when_its_event_has_expired(self, api, replica):
        record_audit = replica()
        record_audit()
        api.delete(EVENTS)
        record_audit()
        assert len(events(api, "Warning")) == 1

    def test_flapping_is_bounded_and_leaves_a_warning_standing(self, api, replica):
        record_audit = replica()
        for _ in range(EPISODES + 3):
            record_audit()
            api.delete(node("gpu-1"))
            record_audit()
            api.create(node("gpu-1", "gpu:NoSchedule"))
        assert (len(events(api, "Warning")), len(events(api, "Normal"))) == (EPISODES, EPISODES - 1)

    def test_causes_that_multiply_are_bounded(self, api, replica):
        record_audit = replica()
        for number in range(MOST_STANDING + 3):
            api.create(node(f"odd-{number}", f"odd-{number}:NoSchedule"))
            record_audit()
        assert len(events(api)) == MOST_STANDING

    def test_a_backlog_is_worked_off_in_rounds(self, api, replica, monkeypatch):
        monkeypatch.setattr(writer_module, "MOST_AT_ONCE", 1)
        record_audit = replica()
        for name in ("second", "third"):
            api.create(daemon_set(name))
        assert [record_audit() or len(events(api)) for _ in range(4)] == [1, 2, 3, 3]

    def test_not_knowing_ends_no_warning(self, api, replica):
        record_audit = replica()
        record_audit()
        record_audit(known=False)
        assert events(api, "Normal") == []

    def test_no_node_is_named(self, api, replica):
        replica()()
        [event] = events(api)
        assert "1 missed: untolerated taint gpu=1:NoSchedule" in event["message"]
        assert "gpu-1" not in json.dumps(event)

    def test_the_longest_name_and_a_recreated_daemon_set_get_their_own(self, api, replica):
        record_audit, longest = replica(), daemon_set("a" * 199 + "." + "b" * 53)
        for _ in range(2):
            api.create(longest)
            record_audit()
            api.delete(longest)
        assert len({each["involvedObject"]["uid"] for each in events(api)}) == 3
