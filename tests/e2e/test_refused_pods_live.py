"""Refused pods with real controllers: the Event, a quota's own count, and the server's rights."""

import json

import pytest

from tests.support.blocking import asking, container, daemon_set, node
from tests.support.command_line import daemonguard
from tests.support.control_plane import CONTROLLERS
from tests.support.refusals import HOST_PATH, account, namespace, quota
from tests.support.server import Server
from webhook.kube import kinds

POLICY = """
version: 1
whenUnchecked: deny
rules:
  - name: must-run
    check: blocked-nodes
    denyOn: [pod-security, resource-quota, missing-service-account]
"""


@pytest.fixture(scope="module")
def control_plane_options():
    return {
        "controller_manager": True,
        "controllers": [*CONTROLLERS, "resourcequota", "serviceaccount"],
        "service_accounts": True,
        "users": {"first-release": []},
    }


@pytest.fixture(scope="module")
def plane(control_plane):
    for name in "abc":
        control_plane.api.create(node(name))
    return control_plane


def explained(plane, name):
    result = daemonguard("explain", name, f"--kubeconfig={plane.kubeconfig}", "-ojson")
    (entry,) = json.loads(result.stdout)["daemonSets"]
    return entry


def add_quota(plane, home, hard):
    created = plane.api.create(quota(hard, namespace=home))
    plane.wait_until(lambda: plane.api.get(created)["status"].get("used"), "the quota's status")
    return created


def test_a_refusal_that_we_cannot_predict_is_quoted(plane, tmp_path):
    plane.api.create(namespace(name="unforeseen"))
    # A template may name an image like this, and a pod may not.
    subject = daemon_set(namespace="unforeseen", containers=[container(image=" padded ")])
    plane.api.create(subject)
    plane.wait_until(lambda: explained(plane, "unforeseen/agent")["observations"], interval=0.5)
    (tmp_path / "policy.yaml").write_text(POLICY)

    entry = explained(plane, "unforeseen/agent")
    options = f"--policy={tmp_path}/policy.yaml", f"--kubeconfig={plane.kubeconfig}"

    assert (entry["blocked"], entry["observations"][0]["code"]) == ({}, "failed-create")
    assert "unforeseen/agent was refused a pod at " in daemonguard("audit", *options).stdout
    plane.wait_until(lambda: "whitespace" in daemonguard("audit", *options).stdout, interval=0.5)


def test_a_quota_that_its_own_pods_fill_has_room_for_as_many(plane, tmp_path):
    plane.api.create(namespace(name="tight"))
    limit = add_quota(plane, "tight", {"requests.cpu": "2500m"})
    plane.wait_until(
        lambda: plane.api.request("GET", account("default", "tight")).status == 200, "the account"
    )
    subject = plane.api.create(daemon_set(namespace="tight", **asking(cpu="1")))

    def has_settled():
        pods = plane.api.get(subject)["status"]["currentNumberScheduled"]
        return (pods, plane.api.get(limit)["status"]["used"]) == (2, {"requests.cpu": "2"})

    plane.wait_until(has_settled, "two pods")
    (contest,) = explained(plane, "tight/agent")["contested"]
    assert (contest["code"], contest["willRun"], contest["atMost"]) == ("resource-quota", 2, 2)

    (tmp_path / "smaller.json").write_text(
        json.dumps(daemon_set(namespace="tight", **asking(cpu="800m")))
    )
    assert explained(plane, tmp_path / "smaller.json")["contested"] == []


@pytest.mark.parametrize(("room", "verdict"), [(5, "deny"), (6, "admit")])
def test_two_daemon_sets_get_all_their_pods_only_if_check_says_that_they_fit_one_quota(
    plane, tmp_path, room, verdict
):
    home = f"shared-{room}"
    plane.api.create(namespace(name=home))
    limit = add_quota(plane, home, {"pods": str(room)})
    plane.wait_until(
        lambda: plane.api.request("GET", account("default", home)).status == 200, "the account"
    )
    pair = [daemon_set(name, namespace=home) for name in ("one", "two")]
    (tmp_path / "policy.yaml").write_text(POLICY)

    def verdicts(*manifests):
        (tmp_path / "change.json").write_text("\n".join(map(json.dumps, manifests)))
        options = f"--policy={tmp_path}/policy.yaml", f"--kubeconfig={plane.kubeconfig}", "-ojson"
        result = daemonguard("check", tmp_path / "change.json", *options)
        return [entry["verdict"] for entry in json.loads(result.stdout)["daemonSets"]]

    assert verdicts(pair[0]) == verdicts(pair[1]) == ["admit"]
    assert verdicts(*pair) == [verdict, verdict]

    created = [plane.api.create(subject) for subject in pair]

    def has_settled():
        pods = sum(plane.api.get(made)["status"]["currentNumberScheduled"] for made in created)
        events = plane.api.items(f"/api/v1/namespaces/{home}/events")
        is_refused = "exceeded quota" in json.dumps(events)
        used = plane.api.get(limit)["status"]["used"]["pods"]
        return (pods, used, is_refused) == (room, str(room), verdict == "deny")

    plane.wait_until(has_settled, f"{room} of the 6 pods")


def test_the_server_follows_the_new_kinds_and_does_without_them(plane, tmp_path):
    plane.api.create(namespace("baseline", name="guarded"))
    add_quota(plane, "guarded", {"requests.cpu": "4"})
    first = ",".join(kind.plural for kind in kinds.REQUIRED)
    plane.kubectl("create", "clusterrole", "first", "--verb=list,watch", f"--resource={first}")
    plane.kubectl(
        "create", "clusterrolebinding", "first", "--clusterrole=first", "--user=first-release"
    )
    unsized = daemon_set(namespace="guarded", serviceAccountName="late")
    sized = daemon_set(namespace="guarded", serviceAccountName="late", **asking(cpu="1"))

    def says(server, subject, words):
        return words in json.dumps(server.review(subject))

    with Server(tmp_path / "new", POLICY, f"--kubeconfig={plane.kubeconfig}") as server:
        server.wait_until(lambda: says(server, unsized, "compute requires requests.cpu"))
        assert not server.review(unsized)["allowed"]
        assert says(server, daemon_set(namespace="guarded", **HOST_PATH), "forbids hostPath")
        server.wait_until(lambda: says(server, sized, "ServiceAccount late does not exist"))
        assert server.review(sized)["allowed"]
        created = plane.api.create(account("late", "guarded"))
        server.wait_until(lambda: not server.review(sized).get("warnings"))
        plane.api.delete(created)

    old_rights = f"--kubeconfig={plane.kubeconfig_for(plane.tokens['first-release'])}"
    with Server(tmp_path / "old", POLICY, old_rights) as server:
        server.wait_for_log("cannot follow resourcequotas")
        server.wait_until(lambda: not server.review(unsized).get("warnings"))
        assert server.review(unsized)["allowed"]

    (tmp_path / "agent.json").write_text(json.dumps(unsized))
    options = f"--policy={server.policy}", old_rights, "-ojson"
    (entry,) = json.loads(daemonguard("check", tmp_path / "agent.json", *options).stdout)[
        "daemonSets"
    ]
    notes = json.dumps(entry["notEvaluated"])
    assert entry["verdict"] == "admit"
    assert "resourcequotas is forbidden" in notes
    assert "serviceaccounts is forbidden" in notes
