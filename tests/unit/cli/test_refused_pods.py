"""What the commands make of pods that the API server refuses."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count

import pytest

from tests.support.blocking import (
    asking,
    cluster_of,
    container,
    daemon_set,
    manifest,
    node,
    none_of,
)
from tests.support.command_line import daemonguard
from tests.support.refusals import HOST_PATH, account, installed, namespace, quota
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.template_size import MAX_JUDGED_VALUES, too_large
from webhook.policy.change import DaemonSetChange, Requester
from webhook.policy.judge import judge
from webhook.policy.loading import load_policy

NODES = [node(name) for name in "abc"]
NO_OTHERS = none_of(kinds.DAEMON_SET)
REFUSED = {
    "pod-security": (daemon_set(**HOST_PATH), namespace("baseline")),
    "resource-quota": (daemon_set(), quota({"requests.cpu": "4"})),
    "missing-service-account": (daemon_set(serviceAccountName="exporter"), account("default")),
}


def policy(rule=None, **keys):
    rules = [{"name": "must-run", "check": "blocked-nodes", **(rule or {})}]
    return {"version": 1, "rules": rules, **keys}


@pytest.fixture
def file(tmp_path):
    numbers = count()

    def write(*objects):
        path = tmp_path / f"{next(numbers)}.json"
        path.write_text("\n".join(map(json.dumps, objects)))
        return path

    return write


@pytest.fixture
def check(file):
    """The verdict, with the code and action of each finding; and the whole entry."""

    def run(manifests, cluster, written=None):
        options = f"--policy={file(written or policy())}", f"--snapshot={file(*cluster)}"
        result = daemonguard("check", file(*manifests), *options, "-ojson")
        (entry,) = json.loads(result.stdout)["daemonSets"]
        assert result.exit_code == (entry["verdict"] == "deny")
        return {each["code"]: each["action"] for each in entry["findings"]}, entry

    return run


@pytest.fixture
def review(file):
    def run(subject, cluster, written):
        change = DaemonSetChange(
            daemon_set=DaemonSet.model_validate(subject), requester=Requester("helm")
        )
        return judge(load_policy(file(written)), cluster, change, datetime.now(UTC))

    return run


@pytest.mark.parametrize("code", REFUSED)
def test_every_cause_denies_whatever_a_stored_rule_lists(check, code):
    subject, cause = REFUSED[code]

    def findings(rule):
        return check([subject], [*NODES, cause], policy(rule, whenUnchecked="deny"))[0]

    assert findings({}) == findings({"denyOn": ["no-room"]}) == {"blocked": "deny"}
    assert findings({"max": 3}) == {}


def test_the_losers_of_a_quota_add_to_the_count(check):
    cluster = [node("small", cpu="1"), *NODES, NO_OTHERS, quota({"pods": "2"})]
    subject = daemon_set(**asking(cpu="2"))

    assert check([subject], cluster, policy({"max": 1}))[0] == {"blocked": "deny"}
    assert check([subject], cluster, policy({"max": 2}))[0] == {}


def test_an_old_warning_does_not_excuse_a_new_denial(check):
    cluster = [*NODES, namespace("baseline"), installed(daemon_set(**HOST_PATH), 3)]

    findings, _ = check([daemon_set(**HOST_PATH, **asking(cpu="64"))], cluster)

    assert findings == {"blocked": "deny", "pod-security": "warn"}


@pytest.mark.parametrize(("cpu", "action"), [("900m", "warn"), ("2", "deny")])
def test_an_update_is_worse_if_a_quota_has_room_for_fewer(check, cpu, action):
    full = quota({"requests.cpu": "2"}, {"requests.cpu": "2"})
    cluster = [*NODES, full, installed(daemon_set(**asking(cpu="1")), 2, 3)]

    assert check([daemon_set(**asking(cpu=cpu))], cluster)[0] == {"blocked": action}


def test_the_rule_of_gke_never_denies(check):
    cluster = [node("a", {"cloud.google.com/gke-nodepool": "a"}), none_of(kinds.RESOURCE_QUOTA)]
    subject = daemon_set(priorityClassName="system-node-critical")

    findings, _ = check([subject], cluster, policy())

    assert findings == {"resource-quota": "warn"}


def test_on_admission_an_account_may_still_follow(review):
    subject, cause = REFUSED["missing-service-account"]

    evaluation = review(subject, cluster_of(*NODES, cause), policy())

    assert evaluation.outcome == "warn"
    assert "gets no pods for now" in evaluation.rulings[0].finding.headline


def test_unreadable_namespaces_leave_a_rule_checked(review):
    cluster = replace(cluster_of(*NODES), unreadable={kinds.NAMESPACE: "forbidden"})

    evaluation = review(daemon_set(**HOST_PATH), cluster, policy(whenUnchecked="deny"))

    assert evaluation.outcome == "admit"


@pytest.mark.parametrize(
    ("code", "cure"),
    [
        ("pod-security", namespace("privileged")),
        ("resource-quota", quota({"pods": "3"})),
        ("missing-service-account", manifest("v1", "ServiceAccount", "exporter")),
    ],
)
def test_an_object_among_the_manifests_counts(check, code, cure):
    subject, cause = REFUSED[code]

    assert check([subject, cure], [*NODES, cause])[0] == {}
    if code != "missing-service-account":
        assert check([subject, cause], NODES)[0] == {"blocked": "deny"}


def test_one_account_among_the_manifests_says_nothing_of_the_others(check):
    subject, cause = REFUSED["missing-service-account"]

    assert check([subject, cause], NODES)[0] == {}


def test_an_applied_quota_keeps_its_use(check):
    cluster = [*NODES, NO_OTHERS, quota({"pods": "5"}, {"pods": "5"})]

    _, entry = check([daemon_set(), quota({"pods": "7"})], cluster)

    assert "would be blocked on 1 of its 3 nodes" in entry["findings"][0]["message"]
    assert "pods is limited to 7, other pods use 5" in entry["findings"][0]["message"]


@pytest.mark.parametrize(("hard", "verdict"), [("7", "admit"), ("6", "deny"), ("4", "deny")])
def test_the_daemon_sets_of_one_change_share_a_quota(file, hard, verdict):
    cluster = file(*NODES, NO_OTHERS, quota({"pods": hard}, {"pods": "1"}))
    change = file(daemon_set("one"), daemon_set("two"), daemon_set(namespace="elsewhere"))

    result = daemonguard(
        "check", change, f"--policy={file(policy())}", f"--snapshot={cluster}", "-ojson"
    )

    verdicts = {
        entry["name"]: entry["verdict"] for entry in json.loads(result.stdout)["daemonSets"]
    }
    assert verdicts == {"one": verdict, "two": verdict, "agent": "admit"}
    told = "other pods use 1, the other DaemonSets of this change add 3"
    assert (told in result.stdout) == (verdict == "deny")


@pytest.mark.parametrize(("hard", "verdict"), [("6", "admitted;"), ("5", "denied;")])
def test_a_neighbour_that_asks_for_no_more_is_counted_once_and_not_blamed(file, hard, verdict):
    cluster = file(*NODES, installed(daemon_set("old"), 3), quota({"pods": hard}, {"pods": "3"}))
    change = file(daemon_set("old", annotations={"version": "2"}), daemon_set())

    result = daemonguard("check", change, f"--policy={file(policy())}", f"--snapshot={cluster}")

    assert "default/old: admitted; 3 of 3 nodes" in result.stdout
    assert f"default/agent: {verdict}" in result.stdout


def test_the_policy_states_the_clusters_default(check):
    def findings(**settings):
        cluster = [*NODES, namespace()]
        return check([daemon_set(**HOST_PATH)], cluster, policy(podSecurity=settings))[0]

    assert findings(enforce="baseline") == {"blocked": "deny"}
    assert findings(enforce="baseline", exemptNamespaces=["default"]) == {}


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (policy(podSecurity={"enforce": "basline"}), "baseline"),
        (policy(podSecurity={"enforceVersion": "1.30"}), "like v1.30"),
        (policy(podSecurity={"exemptNamespaces": ["kube-*"]}), "kube-*"),
    ],
)
def test_a_mistake_in_the_new_keys_is_named(file, written, words):
    options = f"--policy={file(written)}", f"--snapshot={file(*NODES)}"

    result = daemonguard("check", file(daemon_set()), *options)

    assert (result.exit_code, words in result.stderr) == (2, True)


def first_release_snapshot(*items):
    listed = ["Node", "DaemonSet", "Namespace", "RuntimeClass", "PriorityClass", "LimitRange"]
    header = {"version": 1, "listed": listed}
    return {"apiVersion": "v1", "kind": "List", "daemonguard": header, "items": list(items)}


def test_a_snapshot_of_the_first_release_changes_no_verdict(file, check):
    old = first_release_snapshot(*NODES, namespace("restricted"), installed(daemon_set(), 3))
    strictest = policy(whenUnchecked="deny")

    audit = daemonguard("audit", f"--policy={file(strictest)}", f"--snapshot={file(old)}", "-ojson")
    (entry,) = json.loads(audit.stdout)["daemonSets"]
    notes = " ".join(each["message"] for each in entry["notEvaluated"])
    assert entry["verdict"] == "admit"
    assert "not evaluated: Pod Security restricted; the snapshot has no security" in notes
    assert "resourcequotas were not read" in notes

    # A manifest has every field, but whether it is worse than the old version is unknown.
    findings, entry = check([daemon_set(serviceAccountName="exporter")], [old], strictest)
    assert findings == {"pod-security": "warn"}
    assert "serviceaccounts were not read" in json.dumps(entry["notEvaluated"])


def event(name, message, at, uid="u1", reason="FailedCreate", kind="DaemonSet"):
    about = {"kind": kind, "name": "agent", "uid": uid}
    fields = {"involvedObject": about, "reason": reason, "message": message, "lastTimestamp": at}
    return manifest("v1", "Event", name, {"namespace": "default"}, **fields)


EVENTS = [
    event("b", "Error creating: earlier", "2026-01-01T00:00:00Z"),
    event("a", "(combined from similar events): Error creating: no\x1b", "2026-01-02T00:00:00Z"),
    event("c", "of a deleted DaemonSet", "2026-01-03T00:00:00Z", uid="u0"),
    event("d", "another reason", "2026-01-03T00:00:00Z", reason="SuccessfulCreate"),
    event("e", "another kind", "2026-01-03T00:00:00Z", kind="ReplicaSet"),
]


@pytest.mark.parametrize("command", [["audit"], ["explain", "default/agent"]])
def test_the_latest_refusal_is_quoted_while_pods_are_missing(file, command):
    def output(pods, *options):
        snapshot = file(*NODES, installed(daemon_set(), pods, 3), *EVENTS)
        options = f"--policy={file(policy())}", f"--snapshot={snapshot}", *options
        return daemonguard(*command, *options).stdout

    assert "default/agent was refused a pod at 2026-01-02T00:00:00Z: no\\x1b\n" in output(0)
    assert '"failed-create"' in output(0, "-ojson")
    assert "refused" not in output(3)


def test_the_folder_of_a_cluster_info_dump_has_events_too(tmp_path):
    (tmp_path / "default").mkdir()
    for path, kind, items in (
        ("nodes.json", kinds.NODE, NODES),
        ("default/daemonsets.json", kinds.DAEMON_SET, [installed(daemon_set(), 0, 3)]),
        ("default/events.json", kinds.EVENT, EVENTS),
    ):
        (tmp_path / path).write_text(json.dumps(none_of(kind) | {"items": items}))

    result = daemonguard("explain", "default/agent", f"--snapshot={tmp_path}")

    assert "was refused a pod" in result.stdout


def test_a_manifest_is_not_blamed_for_the_version_that_it_replaces(file):
    events = [event("a", "Error creating: no", "", uid="")]
    snapshot = file(*NODES, installed(daemon_set(), 0, 3), *events)

    assert (
        "refused" not in daemonguard("explain", file(daemon_set()), f"--snapshot={snapshot}").stdout
    )


def test_an_audit_says_when_it_lacks_the_events_that_would_help(file):
    def output(pods):
        snapshot = file(*NODES, installed(daemon_set(), pods, 3))
        return daemonguard("audit", f"--policy={file(policy())}", f"--snapshot={snapshot}").stdout

    assert "Events, which may say why pods of default/agent are missing" in output(0)
    assert "Events" not in output(3)


def test_no_secret_reaches_a_snapshot(file):
    header = {"name": "Authorization", "value": "SECRET"}
    main = container(
        env=[{"name": "TOKEN", "value": "SECRET"}],
        livenessProbe={"httpGet": {"port": 1, "path": "/SECRET", "httpHeaders": [header]}},
        lifecycle={"preStop": {"exec": {"command": ["SECRET"]}}},
        securityContext={"windowsOptions": {"gmsaCredentialSpec": "SECRET"}},
    )
    subject = daemon_set(
        annotations={"example.com/token": "SECRET"},
        containers=[main],
        securityContext={"sysctls": [{"name": "kernel.msgmax", "value": "SECRET"}]},
        volumes=[{"name": "a", "csi": {"driver": "a", "volumeAttributes": {"key": "SECRET"}}}],
    )
    owner = manifest("v1", "ServiceAccount", "a", {"annotations": {"a": "SECRET"}})
    owner["secrets"] = [{"name": "SECRET"}]
    dump = file(*NODES, subject, owner, event("a", "SECRET", ""), quota({"secrets": "1"}))

    saved = daemonguard("snapshot", f"--snapshot={dump}").stdout

    assert "kernel.msgmax" in saved
    assert "secret" not in saved.lower()
    assert "Event" not in saved


MANY = ["x"] * MAX_JUDGED_VALUES
APP_ARMOR = "container.apparmor.security.beta.kubernetes.io"


@pytest.mark.parametrize(
    "fields",
    [
        {"securityContext": {"sysctls": MANY}},
        {"containers": [container(securityContext={"capabilities": {"add": MANY}})]},
        {"annotations": {f"{APP_ARMOR}/{n}": "" for n in range(MAX_JUDGED_VALUES)}},
    ],
)
def test_the_new_fields_count_towards_the_size_limit(fields):
    assert too_large(daemon_set(**fields))
