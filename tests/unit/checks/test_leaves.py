"""Drops that the annotation daemonguard/leaves declares."""

from collections import Counter
from random import Random

import pytest

from tests.support import generated_selection as generated
from tests.support.judging import (
    OS,
    affinity,
    containers,
    exists,
    expression,
    finished,
    manifest,
    node,
    policy,
    rule,
    text,
    verdict,
)
from webhook.policy.change import Requester

DROPS = rule("dropped-nodes")
FLEET = [
    node("ssd", {"disk": "ssd", "zone": "a", "cores": "8"}),
    node("hdd", {"disk": "hdd", "zone": "b", "cores": "2"}),
    node("batch", {"disk": "ssd", "zone": "b", "cores": "8"}, "dedicated=batch:NoSchedule"),
]
BATCH = [{"key": "dedicated", "value": "batch"}]
OLD = manifest(tolerations=BATCH)


def leaving(value, **pod):
    return manifest(annotations={"daemonguard/leaves": value}, **{"tolerations": BATCH} | pod)


def only_finding(new, old=OLD, fleet=FLEET, rules=DROPS):
    [finding] = finished(verdict(rules, fleet, new, old)).findings
    return finding


@pytest.mark.parametrize(
    ("pod", "value"),
    [
        ({"nodeSelector": {"disk": "ssd"}}, "disk!=ssd"),
        # No node is lost to the second label here. In another cluster one may be.
        ({"nodeSelector": {"disk": "ssd", OS: "linux"}}, f"disk!=ssd;{OS}!=linux"),
        ({"affinity": affinity([expression("zone", "In", "a", "c")])}, "zone notin (a,c)"),
        ({"affinity": affinity([expression("zone", "NotIn", "b")])}, "zone=b"),
        ({"affinity": affinity([expression("cores", "Gt", "4")])}, "cores<5;!cores"),
        (
            {
                "affinity": affinity(
                    [expression("zone", "In", "a")], [expression("disk", "In", "ssd")]
                )
            },
            "zone!=a,disk!=ssd",
        ),
        ({"tolerations": []}, "taint:dedicated=batch:NoSchedule"),
        ({"nodeName": "ssd"}, None),
        ({"containers": containers(resources={"requests": {"cpu": "64"}})}, None),
    ],
)
def test_a_denial_names_the_value_that_waives_it(pod, value):
    denial = only_finding(leaving("", **pod))
    assert (denial.action, denial.leaves) == ("deny", value)
    if value:
        assert only_finding(leaving(value, **pod)).because == "confirmed"
    else:
        assert f"confirm-drop: {denial.confirm_drop}" in text(
            verdict(DROPS, FLEET, leaving("", **pod), OLD)
        )


def test_a_toleration_of_any_value_gives_an_entry_for_any_value():
    old = manifest(tolerations=[exists("dedicated")])
    assert only_finding(manifest(), old).leaves == "taint:dedicated:NoSchedule"


@pytest.mark.parametrize(
    ("value", "why"),
    [
        ("zone=c", "does not name all that is lost"),
        (OS, f"still covers nodes that match {OS}"),
        ("disk!=ssd; taint:dedicated", "still covers nodes that match taint:dedicated"),
        ("disk=(", "waive this: cannot read the selector"),
        ("taint:a:Never", "is not an effect"),
        ("disk!=ssd;" * 500, "longer than 4096"),
    ],
)
def test_a_value_that_does_not_fit_waives_nothing_and_says_why(value, why):
    result = verdict(DROPS, FLEET, leaving(value, nodeSelector={"disk": "ssd"}), OLD)
    assert result.outcome == "deny"
    assert why in text(result)


def test_it_waives_no_later_accident_and_the_text_leads_with_the_typo():
    old = leaving("disk!=ssd", nodeSelector={"disk": "ssd"})
    result = verdict(DROPS, FLEET, leaving("disk!=ssd", nodeSelector={"disk": "sdd"}), old)
    assert result.outcome == "deny"
    assert "did you mean ssd?" in text(result).splitlines()[1]


def test_a_second_narrowing_keeps_the_entries_that_still_hold():
    old = leaving("disk!=ssd", nodeSelector={"disk": "ssd"})
    new = leaving("disk!=ssd;zone=a", nodeSelector={"disk": "ssd", "zone": "a"})
    assert only_finding(new, old).leaves == "disk!=ssd;zone!=a"


def test_a_pool_with_no_node_must_be_named_too():
    rules = policy(DROPS, pools={"zero": {"labels": {"disk": "tape"}}})
    for value, action in (("disk=hdd", "deny"), ("disk!=ssd", "warn")):
        assert (
            only_finding(leaving(value, nodeSelector={"disk": "ssd"}), rules=rules).action == action
        )


@pytest.mark.parametrize(
    ("requester", "carried", "has_command"),
    [(Requester("me"), "", True), (Requester("me"), "zone=c", False), (None, "", False)],
)
def test_kubectl_annotate_is_offered_only_where_the_next_apply_keeps_it(
    requester, carried, has_command
):
    new = leaving(carried, nodeSelector={"disk": "ssd"})
    shown = text(verdict(DROPS, FLEET, new, OLD, requester=requester))
    assert "in the manifest, set under metadata.annotations:" in shown
    assert (
        "annotate --overwrite daemonset agent 'daemonguard/leaves=disk!=ssd'" in shown
    ) == has_command


def test_a_likely_typo_gets_no_command_that_would_let_it_through():
    new = manifest(nodeSelector={"disk": "sdd"})
    shown = text(verdict(DROPS, FLEET, new, OLD, requester=Requester("me")))
    assert "did you mean" in shown
    assert "if that is no typo: in the manifest" in shown
    assert "kubectl" not in shown


def test_every_value_that_a_denial_names_waives_that_denial():
    random, seen = Random(3), Counter()
    for _ in range(400):
        fleet = [generated.node(random, name) for name in generated.NODE_NAMES]
        old, new = generated.daemon_set(random, "a"), generated.daemon_set(random, "a")
        for denial in finished(verdict(DROPS, fleet, new, old)).with_action("deny"):
            seen[denial.leaves is None] += 1
            if denial.leaves:
                new["metadata"]["annotations"] = {"daemonguard/leaves": denial.leaves}
                assert verdict(DROPS, fleet, new, old).outcome == "warn"
    assert seen[False] > 50
    assert seen[True] > 5


def test_going_back_to_nodes_that_it_names_warns_once():
    value = "zone=c;disk!=ssd"
    narrow, wide = leaving(value, nodeSelector={"disk": "ssd"}), leaving(value)
    finding = only_finding(wide, narrow)
    assert (finding.code, finding.action) == ("outdated-leaves", "warn")
    assert "remove disk!=ssd from daemonguard/leaves" in finding.headline
    new_image = leaving(value, containers=containers("agent:2"))
    assert verdict(DROPS, FLEET, new_image, wide).outcome == "admit"
    assert verdict(DROPS, FLEET, OLD, narrow).outcome == "admit"
