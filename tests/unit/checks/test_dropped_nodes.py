import pytest

from tests.support.judging import (
    OS,
    codes,
    concerned,
    containers,
    exists,
    fargate_node,
    finished,
    fixed_pod,
    manifest,
    node,
    nodes,
    policy,
    rule,
    text,
    verdict,
)

DROPS = rule("dropped-nodes")
FLEET = [
    *nodes("web", 2, {"disk": "hdd"}),
    node("batch", {"disk": "ssd"}, "batch:NoSchedule"),
    node("strict", {"disk": "ssd"}, "strict:NoExecute"),
]
BOTH = [exists("batch"), exists("strict")]
OLD = manifest(tolerations=BOTH)


def confirmation(new, old=OLD, fleet=FLEET):
    return finished(verdict(DROPS, fleet, new, old)).findings[0].confirm_drop


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"tolerations": BOTH, "nodeSelector": {"disk": "ssd"}}, "from 2 of 4 nodes at once"),
        ({"tolerations": [exists("batch")]}, "from 1 of 4 nodes at once"),
        ({"tolerations": [exists("strict")]}, "off 1 of 4 nodes during the rollout"),
        ({}, "1 at once, the rest during the rollout"),
        ({"tolerations": [exists("strict")], "strategy": {"type": "OnDelete"}}, "next deleted"),
    ],
)
def test_it_says_when_the_pods_go(fields, words):
    assert words in text(verdict(DROPS, FLEET, manifest(**fields), OLD))


def test_a_create_loses_nothing_and_needs_no_nodes():
    assert verdict(DROPS, None, manifest()).rulings == []


@pytest.mark.parametrize(("most", "outcome"), [(1, "deny"), (2, "admit"), ("50%", "admit")])
def test_some_losses_can_be_allowed(most, outcome):
    assert verdict(rule("dropped-nodes", max=most), FLEET, manifest(), OLD).outcome == outcome


def test_gaining_other_nodes_does_not_make_up_for_a_loss():
    old, new = (manifest(tolerations=BOTH, nodeSelector={"disk": d}) for d in ("hdd", "ssd"))
    assert concerned(verdict(DROPS, FLEET, new, old)) == ["web-1", "web-2"]


def test_a_node_that_stays_covered_but_loses_its_pod_counts():
    taint = "node.kubernetes.io/not-ready"
    fleet = [node("web"), node("sick", {}, f"{taint}:NoSchedule")]
    result = verdict(DROPS, fleet, manifest(), manifest(tolerations=[exists(taint)]))
    assert concerned(result) == ["sick"]
    assert fixed_pod(result, manifest()) == {"tolerations": [exists(taint, "NoSchedule")]}


def test_leaving_a_virtual_node_is_no_loss():
    old = manifest(tolerations=[exists(None)])
    assert verdict(DROPS, [node("web"), fargate_node()], manifest(), old).outcome == "admit"


def test_losing_a_pool_counts_though_it_has_no_node():
    rules = policy(DROPS, pools={"zero": {"taints": ["zero:NoSchedule"]}})
    result = verdict(rules, [node("web")], manifest(), manifest(tolerations=[exists("zero")]))
    assert "no longer covers pool zero" in text(result)


def test_a_typo_is_named_and_mended():
    old, new = (manifest(nodeSelector={OS: name}) for name in ("linux", "Linux"))
    result = verdict(DROPS, FLEET, new, old)
    assert f"nodeSelector {OS}=Linux matches no node; did you mean linux?" in text(result)
    assert fixed_pod(result, new) == {"nodeSelector": {OS: "linux"}}


def test_the_confirmation_is_the_same_in_every_release():
    assert confirmation(manifest()) == "v1-cc87ac2afd81"


def test_the_confirmation_ignores_nodes_and_images_but_not_the_change():
    value = confirmation(manifest())
    assert confirmation(manifest(), fleet=FLEET[1:]) == value
    assert confirmation(manifest(containers=containers("agent:2"))) == value
    assert confirmation(manifest(schedulerName="default-scheduler")) == value
    assert confirmation(manifest(tolerations=[exists("batch")])) != value
    assert confirmation(manifest(), manifest(tolerations=[exists("batch")])) != value
    assert confirmation(manifest("b/agent"), manifest("b/agent", tolerations=BOTH)) != value
    assert confirmation(manifest(containers=containers(resources={"limits": {"cpu": 9}}))) != value


def test_a_confirmation_waives_that_check_for_that_change_alone():
    annotations = {"daemonguard/confirm-drop": confirmation(manifest())}
    rules = policy(DROPS, rule("coverage"))
    result = verdict(rules, FLEET, manifest(annotations=annotations), OLD)
    assert [(r.action, r.because) for r in result.rulings] == [
        ("warn", "confirmed"),
        ("deny", None),
    ]
    other = manifest(annotations=annotations, tolerations=[exists("batch")])
    assert verdict(DROPS, FLEET, other, OLD).outcome == "deny"


@pytest.mark.parametrize(
    ("misscheduled", "strategy", "expected"),
    [(1, None, ["misscheduled"]), (0, None, []), (1, {"type": "OnDelete"}, [])],
)
def test_a_rollout_warns_only_if_it_will_remove_misscheduled_pods(misscheduled, strategy, expected):
    old = manifest(status={"numberMisscheduled": misscheduled}, strategy=strategy)
    result = verdict(DROPS, FLEET, manifest(containers=containers("a:2"), strategy=strategy), old)
    assert codes(result) == expected
    assert result.outcome != "deny"


def test_a_stranded_pod_is_seen_before_the_controller_counts_it_as_misscheduled():
    status = {"desiredNumberScheduled": 3, "currentNumberScheduled": 3, "numberMisscheduled": 0}
    result = verdict(
        DROPS, FLEET, manifest(containers=containers("agent:2")), manifest(status=status)
    )
    assert (result.outcome, concerned(result)) == ("warn", ["batch"])


def test_the_count_after_a_drop_includes_the_nodes_gained():
    old, new = (manifest(tolerations=[exists(key)]) for key in ("batch", "other"))
    fleet = [*FLEET[:3], node("other", {}, "other:NoSchedule")]
    assert "during the rollout; it gains 1, and covers 3" in text(verdict(DROPS, fleet, new, old))


@pytest.mark.parametrize("status", [None, {"currentNumberScheduled": 2}, {"numberMisscheduled": 1}])
@pytest.mark.parametrize("had", [[], [exists(None)]], ids=["untolerated", "tolerated before"])
@pytest.mark.parametrize(
    "taints",
    [
        ["ToBeDeletedByClusterAutoscaler=1:NoSchedule"],
        ["karpenter.sh/disrupted:NoSchedule", "node.kubernetes.io/not-ready:NoSchedule"],
        ["node.kubernetes.io/out-of-service:NoExecute"],
    ],
)
def test_a_node_on_its_way_out_changes_no_verdict(taints, had, status):
    fleet, old = [node("web"), node("going", {}, *taints)], manifest(tolerations=had, status=status)
    assert verdict(DROPS, fleet, manifest(containers=containers("agent:2")), old).rulings == []
    elsewhere = manifest(nodeSelector={"a": "b"})
    assert concerned(verdict(DROPS, fleet, elsewhere, old)) == ["going", "web"]


class TestPodsThatOutlivedATaint:
    FLEET = (*nodes("db", 3, {"pool": "storage"}, "dedicated:NoSchedule"), node("web"))
    COUNTED_AGAIN, NOT_YET = ({key: 3} for key in ("numberMisscheduled", "currentNumberScheduled"))

    def judged(self, new_pool, status, strategy="OnDelete", fleet=FLEET):
        old, new = (
            manifest(nodeSelector={"pool": pool}, strategy={"type": strategy}, status=status)
            for pool in ("storage", new_pool)
        )
        return verdict(DROPS, fleet, new, old)

    @pytest.mark.parametrize("strategy", ["OnDelete", "RollingUpdate"])
    @pytest.mark.parametrize("status", [COUNTED_AGAIN, NOT_YET])
    def test_are_dropped_by_a_typo(self, strategy, status):
        result = self.judged("storge", status, strategy)
        assert result.outcome == "deny"
        assert "deletes its pods from 3 of 3 nodes at once" in text(result)
        fix = finished(result).fix
        assert (fix.after.node_selector, fix.after.tolerations) == ({"pool": "storage"}, ())

    def test_are_not_assumed_where_the_status_counts_none(self):
        assert self.judged("storge", {"numberReady": 0}).rulings == []

    def test_only_warn_if_they_may_all_be_on_the_nodes_that_stay_selected(self):
        fleet = [node(name, {"disk": name}, "dedicated:NoSchedule") for name in ("ssd", "hdd")]
        on_delete = {"type": "OnDelete"}
        new = manifest(nodeSelector={"disk": "ssd"}, strategy=on_delete)
        for pods, outcome in ((1, "warn"), (2, "deny")):
            old = manifest(status={"numberMisscheduled": pods}, strategy=on_delete)
            assert verdict(DROPS, fleet, new, old).outcome == outcome


@pytest.mark.parametrize(
    ("key", "hinted"), [("nvidia.com/gup", True), ("nvidia.com/tpu", False), ("spot", False)]
)
def test_a_toleration_that_was_just_mistyped_is_named_first(key, hinted):
    fleet = [node(it, {}, f"nvidia.com/{it}:NoSchedule") for it in ("gpu", "tpu")]
    new, old = (manifest(tolerations=[exists(each)]) for each in (key, "nvidia.com/gpu"))
    judged = verdict(DROPS, fleet, new, old)
    keys = [each["key"] for each in fixed_pod(judged, new)["tolerations"]]
    assert keys == ([] if hinted else [key]) + ["nvidia.com/gpu"]
    first_detail = text(judged).splitlines()[1]
    assert first_detail.endswith(f"{key}; did you mean nvidia.com/gpu?") == hinted


def test_it_does_not_claim_that_every_tainted_node_was_tainted_lately():
    new, old = manifest(priorityClassName="high"), manifest(status={"numberMisscheduled": 1})
    said = text(verdict(DROPS, [*FLEET, node("db", {}, "db:NoSchedule")], new, old))
    assert (
        "1 pod that arrived before a taint, among 2 tainted nodes; the status does not say" in said
    )
