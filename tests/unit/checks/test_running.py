import json
from datetime import UTC, datetime, timedelta
from itertools import product
from random import Random

import pytest

from tests.support.audited import audit_of, daemon_set, files, node, pod, policy, tolerating
from tests.support.command_line import daemonguard
from webhook.server.background.audit_metrics import audit_metrics

RULE = {"name": "edr", "check": "running", "for": ["default/agent"]}
A, B, GPU = node("a"), node("b"), node("gpu", "gpu:NoSchedule")


def ago(minutes):
    return f"{datetime.now(UTC) - timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"


def aged(item, minutes):
    return item | {"metadata": item["metadata"] | {"creationTimestamp": ago(minutes)}}


def ready(on, of="agent"):
    conditions = [{"type": "Ready", "status": "True"}]
    return pod(on, of=of) | {"status": {"phase": "Running", "conditions": conditions}}


def updated(minutes, status, pods):
    """The agent and the revision of its last update, with so many pods of that revision."""
    agent = daemon_set(status=status)
    agent["metadata"]["uid"] = "u"
    agent["status"]["updatedNumberScheduled"] = pods
    revision = {
        "apiVersion": "apps/v1",
        "kind": "ControllerRevision",
        "metadata": {"name": "agent-2", "namespace": "default"},
        "revision": 2,
        "daemonguard": {"ownerUid": "u", "template": "t", "becameCurrent": ago(minutes)},
    }
    return agent, revision


@pytest.fixture
def audit(tmp_path):
    def audited(*objects, flags=(), fields=None, **rule):
        arguments = [
            "audit",
            *files(tmp_path, objects, policy(RULE | rule, **fields or {})),
            *flags,
        ]
        result = daemonguard(*arguments, "-o", "json")
        report = json.loads(result.stdout)
        findings = [each for entry in report["daemonSets"] for each in entry["findings"]]
        for form in ("text", "html", "sarif"):
            other = daemonguard(*arguments, "-o", form)
            assert other.exit_code == result.exit_code
            assert all(each["rule"] in other.stdout for each in findings)
        [required] = report["requiredSets"]
        return report | {
            "brief": (result.exit_code, *(each["code"] for each in findings)),
            "findings": findings,
            "size": required["size"],
            "leftOut": {each["code"]: each["nodes"] for each in required["leftOut"]},
            "missing": {each["code"]: each["nodes"] for each in required["running"]["missing"]},
            "source": required["running"]["source"],
        }

    return audited


class TestWithPods:
    def test_a_ready_pod_on_every_node_passes(self, audit):
        report = audit(A, B, daemon_set(), ready("a"), ready("b"))
        assert (report["brief"], report["size"], report["source"]) == ((0,), 2, "pods")

    def test_each_node_without_one_has_its_cause(self, audit):
        going = ready("e")
        going["metadata"]["deletionTimestamp"] = ago(0)
        pods = ready("a"), pod("b"), pod("c", "Pending"), going, ready("d", of="other")
        report = audit(*map(node, "abcde"), GPU, daemon_set(), *pods)
        assert report["brief"] == (1, "too-few")
        assert "default/agent runs on 1 of 6 nodes" in report["findings"][0]["message"]
        assert report["missing"] == {
            "pod-not-ready": ["b"],
            "pod-pending": ["c"],
            "no-pod": ["d"],
            "pod-terminating": ["e"],
            "untolerated-taint": ["gpu"],
        }

    def test_a_pod_that_outlived_a_taint_counts(self, audit):
        assert audit(A, GPU, daemon_set(), ready("a"), ready("gpu"))["brief"] == (0,)

    @pytest.mark.parametrize(("least", "code"), [("50%", 0), ("50.1%", 1), (1, 0), (2, 1)])
    def test_the_minimum_is_inclusive(self, audit, least, code):
        assert audit(A, B, daemon_set(), ready("a"), min=least)["brief"][0] == code

    def test_two_daemon_sets_share_the_nodes_and_the_one_at_fault_gets_the_finding(self, audit):
        nodes = node("a", os="x"), node("b", os="y")
        agents = [daemon_set(f"agent-{os}", nodeSelector={"os": os}) for os in "xy"]
        patterns, first = ["default/agent-*"], ready("a", "agent-x")
        scope = {"for": patterns, "fields": {"agents": {"edr": patterns}}}
        assert audit(*nodes, *agents, first, ready("b", "agent-y"), **scope)["brief"] == (0,)
        report = audit(*nodes, *agents, first, **scope)
        assert [each["verdict"] for each in report["daemonSets"]] == ["admit", "deny"]

    def test_a_fix_for_another_rule_does_not_claim_to_clear_it(self, tmp_path):
        rules = policy(RULE, {"name": "covers", "check": "coverage"})
        arguments = files(tmp_path, [A, GPU, daemon_set(), pod("a")], rules)
        [entry] = json.loads(daemonguard("audit", *arguments, "-ojson").stdout)["daemonSets"]
        assert [bool(each["fix"]) for each in entry["findings"]] == [False, True]
        assert entry["fix"]
        assert "lacks a Ready pod" in entry["noFix"]


class TestNodesThatAreNotCounted:
    def test_are_listed_with_their_reason(self, audit):
        others = {
            "virtual": node("virtual", type="virtual-kubelet"),
            "joining": node("joining", "karpenter.sh/unregistered:NoExecute"),
            "leaving": node("leaving", "karpenter.sh/disrupted:NoSchedule"),
            "down": node("down", "node.kubernetes.io/unreachable:NoSchedule"),
            "new": aged(node("new"), 4),
            "not-in-set": node("not-in-set", **{"kubernetes.io/os": "windows"}),
        }
        report = audit(A, *others.values(), daemon_set(), ready("a"), nodes="linux")
        assert (report["brief"], report["size"]) == ((0,), 1)
        assert report["leftOut"] == {code: [code] for code in others}

    @pytest.mark.parametrize(
        "other",
        [aged(B, 6), aged(B, -60), node("b", "node.kubernetes.io/unschedulable:NoSchedule")],
    )
    def test_are_not_the_older_the_future_or_the_cordoned(self, audit, other):
        assert audit(A, other, daemon_set(), ready("a"))["brief"] == (1, "too-few")

    def test_a_new_node_counts_once_its_pod_is_ready(self, audit):
        report = audit(aged(A, 1), daemon_set(), ready("a"))
        assert (report["brief"], report["size"]) == ((0,), 1)

    def test_if_they_are_all_the_rule_is_unchecked(self, audit):
        objects = aged(A, 1), daemon_set(), pod("a")
        assert audit(*objects)["findings"][0]["because"] == "unchecked"
        assert audit(*objects, fields={"whenUnchecked": "deny"})["brief"] == (1, "empty-set")

    def test_a_new_pod_has_grace_only_in_a_rollout_and_only_so_long(self, audit):
        def brief(update, pod_age, pods=1):
            agent = updated(update, (2, 2, 1, 0), pods)
            return audit(A, B, *agent, ready("a"), aged(pod("b"), pod_age))["brief"]

        assert brief(1, 1) == brief(60, 1) == (0,)
        assert brief(60, 6) == brief(60, 1, pods=2) == (1, "too-few")

    def test_the_last_pod_of_a_long_rollout_has_grace_too(self, audit):
        agent = updated(60, (2, 2, 1, 0), 2)
        report = audit(A, B, *agent, aged(ready("a"), 2), aged(pod("b"), 1))
        assert (report["brief"], report["leftOut"]) == ((0,), {"replacing": ["b"]})


class TestSeveralDaemonSets:
    OBJECTS = A, B, daemon_set(), daemon_set("other"), ready("a"), ready("b"), ready("a", "other")

    def outcomes(self, tmp_path, names, **fields):
        text = policy(RULE | {"for": [f"default/{name}" for name in names]}, **fields)
        result = audit_of(tmp_path, self.OBJECTS, text)
        gauges = audit_metrics(result)
        [samples] = (own.samples for own in gauges if own.name == "daemonguard_rule_running")
        assert len(samples) == 3
        [overall] = (sample.labels["outcome"] for sample in samples if sample.value)
        entries = result.daemon_sets
        return overall, [entry.daemon_set.name for entry in entries if entry.result.findings]

    def test_each_must_run(self, tmp_path):
        assert self.outcomes(tmp_path, ["agent", "other"]) == ("unmet", ["other"])
        assert self.outcomes(tmp_path, ["*"]) == ("unmet", ["other"])
        assert self.outcomes(tmp_path, ["agent", "gone"]) == ("unmet", ["gone"])

    @pytest.mark.parametrize("names", [["agent", "other"], ["other"], ["gone"]])
    def test_the_members_of_an_agent_stand_in_for_each_other(self, tmp_path, names):
        agents = {"edr": ["default/agent", "default/other", "default/gone"]}
        assert self.outcomes(tmp_path, names, agents=agents) == ("met", [])


class TestANodeThatWaitsForTheAgent:
    NOT_READY = "node.kubernetes.io/not-ready:NoSchedule"
    JOINING = "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule"
    NIDHOGG = "nidhogg.uswitch.com/default.agent:NoSchedule"

    @pytest.mark.parametrize("by_status", [False, True])
    @pytest.mark.parametrize(
        ("name", "host_network", "taints", "minutes", "left_out"),
        [
            ("calico-node", True, [NOT_READY], 6, None),
            ("calico-node", True, [NOT_READY, JOINING], 6, None),
            ("cloud-node-manager", True, [JOINING], 6, None),
            ("agent", False, [NIDHOGG, JOINING], 6, None),
            ("calico-node", True, [NOT_READY], 4, "new"),
            (
                "calico-node",
                True,
                [NOT_READY, "node.kubernetes.io/unreachable:NoExecute"],
                6,
                "down",
            ),
            ("calico-node", True, [JOINING], 6, "joining"),
            ("agent", True, [NOT_READY], 6, "down"),
            ("agent", False, [NIDHOGG, NOT_READY], 6, "down"),
        ],
    )
    def test_counts_past_the_grace(
        self, audit, by_status, name, host_network, taints, minutes, left_out
    ):
        spec = {"hostNetwork": host_network, "tolerations": [{"operator": "Exists"}]}
        objects = [
            A,
            aged(node("b", *taints), minutes),
            daemon_set(name, status=(2, 2, 1, 0), **spec),
        ]
        objects += [] if by_status else [ready("a", name), pod("b", of=name)]
        report = audit(*objects, **{"for": [f"default/{name}"]})
        assert report["leftOut"] == ({left_out: ["b"]} if left_out else {})
        assert report["brief"][0] == (0 if left_out else 1)


class TestByTheStatus:
    DOWN = node("down", "node.kubernetes.io/unreachable:NoSchedule")

    def test_it_passes_or_fails_and_says_what_it_counted(self, audit):
        assert audit(A, B, daemon_set(status=(2, 2, 2, 0)))["brief"] == (0,)
        report = audit(A, B, daemon_set(status=(2, 2, 1, 0)))
        assert (report["brief"], report["source"]) == ((1, "too-few"), "status")
        assert "counted from the status" in report["findings"][0]["message"]

    def test_a_full_status_does_not_hide_a_tainted_pool(self, audit):
        report = audit(A, GPU, daemon_set(status=(1, 1, 1, 0)))
        assert (report["brief"], report["findings"][0]["nodes"]) == ((1, "too-few"), ["gpu"])

    @pytest.mark.parametrize(
        ("pods", "brief"), [(3, (0,)), (2, (0, "unsettled")), (1, (1, "too-few"))]
    )
    def test_a_node_that_is_not_counted_may_be_the_one_without(self, audit, pods, brief):
        agent = daemon_set(status=(3, 3, pods, 0), tolerations=[{"operator": "Exists"}])
        assert audit(A, B, self.DOWN, agent)["brief"] == brief

    def test_a_rollout_is_unsettled_until_it_has_stalled(self, audit):
        assert audit(A, B, *updated(1, (2, 2, 1, 0), 1))["brief"] == (0, "unsettled")
        assert audit(A, B, *updated(6, (2, 2, 1, 0), 1))["brief"] == (1, "too-few")
        assert audit(A, B, GPU, *updated(1, (2, 2, 1, 0), 1))["brief"] == (1, "too-few")

    def test_its_bounds_hold_what_the_pods_show(self, tmp_path):
        random = Random(1)
        for _ in range(60):
            marks = {name: random.sample(["x", "y", "in"], random.randrange(4)) for name in "abcde"}
            nodes = [node(name, **dict.fromkeys(keys, "1")) for name, keys in marks.items()]
            up = [
                it for it in product(marks, "xy") if it[1] in marks[it[0]] and random.random() < 0.8
            ]
            agents = []
            for key in "xy":
                desired = sum(key in keys for keys in marks.values())
                status = desired, desired, sum(of == key for _, of in up), 0
                agents.append(daemon_set(key, status=status, nodeSelector={key: "1"}))
            text = policy(
                RULE | {"for": ["*"], "nodes": "s"}, nodeSets={"s": "in"}, agents={"edr": ["*"]}
            )
            readiness = audit_of(tmp_path, nodes + agents, text).required_sets[0].readiness
            truth = len({name for name, _ in up if "in" in marks[name]})
            assert readiness.at_least <= truth <= readiness.at_most


class TestAnAbsentAgent:
    @pytest.mark.parametrize("others", [[], [daemon_set("other", namespace=name) for name in "xy"]])
    @pytest.mark.parametrize("flags", [[], ["-n", "default"]])
    def test_is_an_entry_named_as_the_pattern(self, audit, others, flags):
        empty = {"apiVersion": "apps/v1", "kind": "DaemonSetList", "items": []}
        report = audit(A, empty, *others, flags=flags, **{"for": ["default/edr-*"]})
        entry = report["daemonSets"][-1]
        assert report["brief"] == (1, "absent")
        assert (entry["namespace"], entry["name"], entry["absent"]) == ("default", "edr-*", True)

    def test_may_be_one_that_is_being_deleted(self, audit):
        agent = daemon_set(status=(1, 1, 1, 0))
        agent["metadata"]["deletionTimestamp"] = ago(0)
        assert audit(A, agent)["brief"] == (1, "absent")

    def test_can_be_exempt(self, audit):
        fields = {"exemptions": [{"for": ["default/agent"], "reason": "not bought yet"}]}
        report = audit(A, daemon_set("other"), fields=fields)
        assert report["brief"] == (0, "absent")
        assert "exemption-unneeded" not in [each["code"] for each in report["observations"]]


class TestSnapshots:
    def snapshot(self, tmp_path, *objects):
        return json.loads(daemonguard("snapshot", *files(tmp_path, objects)).stdout)

    def test_keep_readiness_and_ages(self, audit, tmp_path):
        objects = A, B, aged(node("c"), 1), daemon_set(), ready("a"), pod("b")
        report = audit(self.snapshot(tmp_path, *objects))
        assert (report["missing"], report["leftOut"]) == ({"pod-not-ready": ["b"]}, {"new": ["c"]})

    @pytest.mark.parametrize("pods", [[], [ready("a")]])
    def test_an_older_one_never_passes(self, audit, tmp_path, pods):
        snapshot = self.snapshot(tmp_path, A, daemon_set(status=(1, 1, 1, 0)), *pods)
        del snapshot["daemonguard"]["laterFields"]
        assert audit(snapshot)["brief"] == (2, "no-readiness")

    def test_nor_does_a_manifest_with_no_status(self, audit):
        assert audit(A, daemon_set())["brief"] == (2, "no-readiness")


def test_a_change_is_never_judged_by_it(tmp_path):
    manifest = tmp_path / "agent.json"
    manifest.write_text(json.dumps(daemon_set(tolerations=tolerating("other"))))
    arguments = files(tmp_path, [A, GPU], policy(RULE, whenUnchecked="deny"))
    result = daemonguard("check", *arguments, "-ojson", str(manifest))
    assert (result.exit_code, json.loads(result.stdout)["daemonSets"][0]["findings"]) == (0, [])


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"name": "edr", "check": "running"}, "for"),
        (RULE | {"grace": "5 minutes"}, "not a duration"),
        (RULE | {"grace": 300}, "expected text"),
        (RULE | {"grace": "999999999h"}, "longer than a week"),
        (RULE | {"min": "0%"}, "above 0"),
    ],
)
def test_a_mistake_in_the_rule_is_named(tmp_path, rule, words):
    result = daemonguard("audit", *files(tmp_path, [A, daemon_set()], policy(rule)))
    assert result.exit_code == 2
    assert words in result.stderr


@pytest.mark.parametrize(
    ("phase", "owner", "status"),
    [
        ("Running", "apps/v1", 0),
        ("Failed", "apps/v1", 1),
        ("Succeeded", "apps/v1", 1),
        ("Running", "apps.kruise.io/v1alpha1", 1),
    ],
)
def test_a_pod_that_has_ended_or_is_another_kinds_proves_nothing(tmp_path, phase, owner, status):
    own = pod("a", phase, ready=True)
    own["metadata"]["ownerReferences"][0]["apiVersion"] = owner
    arguments = files(tmp_path, [A, daemon_set(), own], policy(RULE))
    assert daemonguard("audit", *arguments).exit_code == status
