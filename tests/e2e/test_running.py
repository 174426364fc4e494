"""The `running` check and its evidence, on a real control plane. The tests play the kubelets."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import yaml

from tests.support.audited import daemon_set, node, policy
from tests.support.command_line import daemonguard
from tests.support.installation import CHART, helm
from tests.support.recipes import DOCS, Reader
from tests.support.server import QUICK_POLLS, Server
from webhook.analysis.audit.whole_cluster import audit
from webhook.cluster.api import connect
from webhook.cluster.listing import read_live
from webhook.cluster.reports import REPORT_APIS, ReportClient
from webhook.policy.loading import parse_policy
from webhook.report.policyreport import NEEDS, OUR_LABELS
from webhook.server.background.policy_reports import ABANDONED_SECONDS, ReportKeeper

RULE = {"name": "edr", "check": "running", "for": ["security/edr"], "grace": "2s"}
AGENT = daemon_set("edr", namespace="security")
LABELS = {"namespace": "security", "daemonset": "edr"}
PODS, EVENTS = (f"/api/v1/namespaces/security/{each}" for each in ("pods", "events"))
REPORTS = [f"/apis/{version}/namespaces/security/{plural}" for _, version, plural in REPORT_APIS]
CRDS = ("wgpolicyk8s.io_policyreports.yaml", "openreports.io_reports.yaml")
FARGATE = {"eks.amazonaws.com/compute-type": "fargate"}


@pytest.fixture(scope="module")
def control_plane_options():
    return {"controller_manager": True, "scheduler": True, "users": {"guard": [], "reader": []}}


@pytest.fixture(scope="module")
def flags(control_plane):
    """Each user has the chart's ClusterRole, but only the guard's is made with policyReports."""
    control_plane.kubectl("create", "namespace", "security")
    for user, enabled in (("guard", True), ("reader", False)):
        text = helm("template", "x", CHART, values={"policyReports": {"enabled": enabled}}).stdout
        [role] = (it for it in yaml.safe_load_all(text) if it and it["kind"] == "ClusterRole")
        control_plane.api.create(role | {"metadata": {"name": user}})
        control_plane.kubectl(
            "create", "clusterrolebinding", user, f"--clusterrole={user}", f"--user={user}"
        )
    tokens = control_plane.tokens
    return {
        it: f"--kubeconfig={control_plane.kubeconfig_for(tokens[it])}" for it in ("guard", "reader")
    }


@pytest.fixture
def install_crds(control_plane, corpus):
    def install():
        files = [f"--filename={corpus.parent / 'crds' / name}" for name in CRDS]
        control_plane.kubectl("apply", *files)
        control_plane.kubectl("wait", "--for=condition=established", *files)

    return install


@pytest.fixture
def api(control_plane, flags):
    api = control_plane.api
    for number in (1, 2, 3):
        api.create(node(f"web-{number}"))
    api.create(AGENT)
    start_pods(control_plane, 3)
    yield api
    api.request("DELETE", AGENT)
    for path in ("/api/v1/nodes", PODS, EVENTS, *REPORTS):
        api.request("DELETE", path, gracePeriodSeconds=0)


def set_ready(api, pod, is_ready):
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(is_ready)}]}
    api.patch(f"{PODS}/{pod['metadata']['name']}/status", {"status": status})


def pods(api):
    """Not those that an earlier test's DaemonSet has left."""
    uid = api.get(AGENT)["metadata"]["uid"]
    return [it for it in api.items(PODS) if it["metadata"]["ownerReferences"][0]["uid"] == uid]


def start_pods(plane, count):
    def bound():
        return [each for each in pods(plane.api) if each["spec"].get("nodeName")]

    plane.wait_until(lambda: len(bound()) == count, "the pods")
    for pod in bound():
        set_ready(plane.api, pod, True)
    plane.wait_until(lambda: plane.api.get(AGENT)["status"]["numberReady"] == count, "the status")


def results(api, path):
    found = (each for report in api.items(path) for each in report["results"])
    return [(each["result"], each["properties"].get("code")) for each in found]


def versions(api):
    return [it["metadata"]["resourceVersion"] for path in REPORTS for it in api.items(path)]


def shrinkages(api):
    return [each["message"] for each in api.items(EVENTS, fieldSelector="reason=CoverageShrank")]


def test_a_missing_crd_or_permission_costs_only_the_reports(
    control_plane, api, flags, install_crds, tmp_path
):
    names = [f"{plural}.{version.partition('/')[0]}" for _, version, plural in REPORT_APIS]
    control_plane.kubectl("delete", "crd", "--ignore-not-found", *names)
    success = "daemonguard_policy_reports_success"
    with (
        Server(
            tmp_path / "1", policy(RULE), flags["guard"], "--policy-reports", constants=QUICK_POLLS
        ) as guard,
        Server(
            tmp_path / "2", policy(RULE), flags["reader"], "--policy-reports", constants=QUICK_POLLS
        ) as reader,
    ):
        guard.wait_for_log("until their CRD is installed")
        reader.wait_for_log("cannot keep policyreports")
        for server in (guard, reader):
            assert server.review(AGENT)["allowed"]
            assert server.metric("daemonguard_daemonset_ready_nodes", **LABELS) == 3
            assert server.metric(success) == 0
        install_crds()
        guard.wait_until(lambda: guard.metric(success) and len(versions(api)) == 2)
        assert reader.log().count("cannot keep policyreports") == 1


def test_a_crash_a_tainted_pool_and_a_deletion_each_show_within_30_seconds(
    control_plane, api, flags, install_crds, tmp_path
):
    def exit_status(*options):
        live = f"--kubeconfig={control_plane.kubeconfig}"
        return daemonguard("audit", f"--policy={one.policy}", live, *options).exit_code

    def shows(ready, code):
        def everywhere():
            return (
                all(
                    it.metric("daemonguard_daemonset_ready_nodes", **LABELS) == ready
                    and it.metric("daemonguard_rule_running", rule="edr", outcome="unmet")
                    == bool(code)
                    for it in (one, other)
                )
                and all(results(api, it) == [("fail" if code else "pass", code)] for it in REPORTS)
                and exit_status() == exit_status("--pods") == bool(code)
            )

        one.wait_until(everywhere, f"{ready} Ready and the code {code}", timeout=30, interval=0.5)

    install_crds()
    options = policy(RULE), flags["guard"], "--policy-reports", "--cluster-name=prod"
    with Server(tmp_path / "1", *options) as one, Server(tmp_path / "2", *options) as other:
        shows(3, None)
        annotations = api.items(REPORTS[0])[0]["metadata"]["annotations"]
        assert annotations["daemonguard/cluster-name"] == "prod"
        system = api.get("/api/v1/namespaces/kube-system")
        assert annotations["daemonguard/cluster-id"] == system["metadata"]["uid"]

        pod = pods(api)[0]
        set_ready(api, pod, False)
        shows(2, "too-few")
        set_ready(api, pod, True)
        shows(3, None)

        api.create(node("gpu-1", "gpu=true:NoSchedule"))
        shows(3, "too-few")
        api.delete(node("gpu-1"))
        shows(3, None)

        for name in ("web-2", "web-3"):
            api.patch(node(name), {"metadata": {"labels": FARGATE}})
        message = "rule edr: 2 nodes left the set all, now labelled as virtual"
        for server in (one, other):
            server.wait_for_log(f"{message} (web-2, web-3)")
        one.wait_until(lambda: sum(message in each for each in shrinkages(api)) == 1)
        assert not any("lost coverage" in text or "web-" in text for text in shrinkages(api))

        api.delete(AGENT)
        shows(0, "absent")
        one.wait_until(lambda: any("as it was deleted" in text for text in shrinkages(api)))


def test_replicas_write_only_news_and_mend_what_is_abandoned(control_plane, api, install_crds):
    def audited(rule, clock):
        # With a time of its own, so that any write would change the stored report.
        taken_at = datetime.fromtimestamp(clock + 1, UTC)
        cluster = replace(read_live(client, pods=False).cluster, taken_at=taken_at)
        return audit(parse_policy(policy(rule), "p.yaml"), cluster, datetime.now(UTC), NEEDS)

    def both(clock, rule=RULE, others_rule=RULE):
        for keepers, each in ((one, rule), (other, others_rule)):
            for keeper in keepers:
                keeper.record_audit(audited(each, clock), clock)
                assert keeper.success
        return versions(api)

    install_crds()
    client = connect(str(control_plane.kubeconfig), None)
    one, other = (
        [ReportKeeper(ReportClient(client, it, OUR_LABELS)) for it in REPORT_APIS] for _ in range(2)
    )
    first = both(0)
    assert len(first) == 2
    assert both(100) == both(1000) == first

    stricter = RULE | {"min": 4}
    disputed = both(1100, stricter)
    assert disputed != first
    assert both(1200, stricter) == disputed == both(1300, stricter, stricter)

    api.patch(f"{REPORTS[0]}/{api.items(REPORTS[0])[0]['metadata']['name']}", {"results": []})
    both(1400, stricter, stricter)
    both(1400 + ABANDONED_SECONDS, stricter, stricter)
    assert results(api, REPORTS[0]) == [("fail", "too-few")]

    elsewhere = {"name": "x", "check": "coverage", "for": ["other/*"]}
    assert both(2000, elsewhere, elsewhere) == []


def test_a_real_rollout_has_grace_until_it_is_over(control_plane, api, tmp_path):
    def required(grace, *options):
        (tmp_path / "p.yaml").write_text(policy(RULE | {"grace": grace}))
        live = f"--kubeconfig={control_plane.kubeconfig}"
        snapshot = json.loads(daemonguard("snapshot", live, *options).stdout)
        # Or the nodes would be within the grace period themselves.
        for each in (it for it in snapshot["items"] if it["kind"] == "Node"):
            each["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
        arguments = f"--policy={tmp_path / 'p.yaml'}", "--snapshot=-", "-ojson"
        report = daemonguard("audit", *arguments, stdin=json.dumps(snapshot)).stdout
        [found] = json.loads(report)["requiredSets"]
        return found["running"]["outcome"], [each["code"] for each in found["leftOut"]]

    control_plane.kubectl("-nsecurity", "rollout", "restart", "daemonset/edr")
    going = control_plane.wait_until(
        lambda: [it for it in pods(api) if it["metadata"].get("deletionTimestamp")]
    )
    assert required("1h", "--pods")[0] == "met"
    api.delete(going[0], gracePeriodSeconds=0)
    control_plane.wait_until(lambda: api.get(AGENT)["status"].get("updatedNumberScheduled") == 1)
    assert required("1h", "--pods") == ("met", ["replacing"])
    assert required("1h")[0] == "unchecked"
    assert required("0s", "--pods")[0] == required("0s")[0] == "unmet"


def test_the_commands_reports_can_be_applied(control_plane, api, install_crds, tmp_path):
    install_crds()
    (tmp_path / "p.yaml").write_text(policy(RULE, RULE | {"name": "b", "for": ["security/x-*"]}))
    live = f"--policy={tmp_path / 'p.yaml'}", f"--kubeconfig={control_plane.kubeconfig}"
    text = daemonguard("audit", *live, "-opolicyreport").stdout
    control_plane.kubectl("apply", "--validate=strict", "-f-", input=text)
    assert results(api, REPORTS[0]) == [("pass", None), ("fail", "absent")]


def test_the_recipe_for_an_auditor(control_plane, api, tmp_path):
    api.create(node("fargate-1", "eks.amazonaws.com/compute-type=fargate:NoSchedule", **FARGATE))
    Reader(tmp_path, control_plane).follow(DOCS / "recipes/evidence.md")
