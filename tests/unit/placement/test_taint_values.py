"""Taints of which many nodes have a value of their own are handled as one, and stay exact."""

import random

import pytest

from tests.support import judging
from tests.support.judging import cluster, exists, manifest, node, rule
from webhook.kube.daemonset import DaemonSet
from webhook.kube.tolerations import first_match
from webhook.placement.causes import first_causes, nodes_of
from webhook.placement.controller import place
from webhook.placement.conventions import Conventions
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.template_causes import template_causes

KEYS = ("lease", "serial")
EFFECTS = ("NoSchedule", "NoExecute")


def leased(effect="NoSchedule", count=100):
    return [node(f"n{n:03}", {"rack": f"r{n // 2}"}, f"lease={n}:{effect}") for n in range(count)]


def placed(raw, state):
    return place(DaemonSet.model_validate(raw), state.fleet, state, Conventions())


def generated_toleration(chance):
    operator = chance.choice(("Exists", "Equal", "", "Gt", "Lt"))
    toleration = {
        "key": chance.choice(KEYS + ("",) * (operator == "Exists")),
        "operator": operator,
        "value": "" if operator == "Exists" else chance.choice(("0", "07", "*", "20", "50")),
        "effect": chance.choice((*EFFECTS, "")),
    }
    limited = toleration["effect"] == "NoExecute" and chance.random() < 0.5
    return toleration | ({"tolerationSeconds": 5} if limited else {})


@pytest.mark.parametrize("repeats_a_key", [False, True])
def test_placement_agrees_with_asking_each_node(repeats_a_key):
    chance = random.Random(1)
    slots = [(key, effect) for key in KEYS for effect in EFFECTS] * (1 + repeats_a_key)

    def taints():
        chosen = chance.sample(slots, chance.randint(0, 3))
        return [f"{key}={chance.choice((0, chance.randrange(90)))}:{e}" for key, e in chosen]

    state = cluster([node(f"n{number}", {}, *taints()) for number in range(400)])
    fleet = state.fleet
    assert all(each.many != repeats_a_key for key in KEYS for each in fleet.taints[key])
    for _ in range(60):
        tolerations = [generated_toleration(chance) for _ in range(chance.randint(0, 5))]
        placement = placed(manifest(tolerations=tolerations), state)
        causes = template_causes(placement)
        evicted = nodes_of(c for c in causes if c.code == codes.TIME_LIMITED_TOLERATION)
        for member in fleet.nodes:
            bit, own = fleet.named(member.name), placement.daemon_set.pod.tolerations
            matches = {taint: first_match(own, taint) for taint in member.taints}
            left = [taint for taint, match in matches.items() if not match]
            assert bool(placement.desired & bit) == (not left)
            assert bool(placement.kept & bit) == all(each.effect != "NoExecute" for each in left)
            said = {cause.message_for(member) for cause in placement.skips if cause.nodes & bit}
            assert said == {f"untolerated taint {taint}" for taint in left}
            limited = not left and any(each.toleration_seconds for each in matches.values())
            assert bool(evicted & bit) == limited


def test_many_values_are_one_cause_and_a_few_are_named():
    placement = placed(manifest(tolerations=[{"key": "lease", "value": "3"}]), cluster(leased()))
    fleet = placement.fleet

    def causes(nodes):
        return [(c.message, c.nodes.bit_count()) for c in first_causes(placement.skips, nodes)]

    assert causes(fleet.everyone) == [("untolerated taint lease=*:NoSchedule", 99)]
    assert causes(fleet.all_named(["n002", "n003", "n004"])) == [
        ("untolerated taint lease=2:NoSchedule", 1),
        ("untolerated taint lease=4:NoSchedule", 1),
    ]


@pytest.mark.parametrize(
    ("nodes", "tolerations"),
    [
        ("all", [exists("lease", "NoSchedule")]),
        (
            "first-rack",
            [
                {"key": "lease", "operator": "Equal", "value": v, "effect": "NoSchedule"}
                for v in "01"
            ],
        ),
    ],
)
def test_a_fix_tolerates_the_key_or_just_the_values_that_it_needs(nodes, tolerations):
    coverage = rule("coverage", nodes=nodes, min="100%")
    policy = judging.policy(coverage, nodeSets={"first-rack": "rack=r0"})

    result = judging.verdict(policy, leased(), manifest())

    assert judging.fixed_pod(result, manifest()) == {"tolerations": tolerations}


def test_no_fix_lists_a_hundred_values_to_stay_off_one():
    raw = manifest(tolerations=[exists("lease")])

    result = judging.verdict(rule("forbidden-toleration", taints=["lease=7"]), leased(), raw)

    assert judging.concerned(result) == ["n007"]
    assert judging.fixed_pod(result, raw) is None


def test_an_eviction_loop_on_fewer_nodes_is_not_a_new_one():
    limited = {"tolerations": [exists("lease", "NoExecute", 30)]}
    wide, narrow = (
        judging.verdict(rule("ineffective-placement"), leased("NoExecute"), raw).rulings[0].finding
        for raw in (manifest(**limited), manifest(nodeSelector={"rack": "r0"}, **limited))
    )

    assert "lease=0:NoExecute, lease=1:NoExecute" in narrow.headline
    assert narrow.items == wide.items == {"lease=*:NoExecute"}
