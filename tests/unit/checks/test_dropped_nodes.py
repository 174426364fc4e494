import re

import pytest

from tests.support.judging import (
    OS,
    codes,
    concerned,
    containers,
    exists,
    fargate_node,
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
    return re.search(r"confirm-drop=(\S+)", text(verdict(DROPS, fleet, new, old)))[1]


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
