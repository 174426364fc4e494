import random

from hypothesis import given
from hypothesis import strategies as st

from tests.support import generated_selection
from tests.support.judging import cluster, exists, manifest, node
from webhook.kube.daemonset import DaemonSet
from webhook.kube.labels import Requirement
from webhook.placement.bitsets import Ranking, lowest_positions, positions_in, set_of
from webhook.placement.causes import nodes_of
from webhook.placement.controller import place
from webhook.placement.conventions import Conventions


def placed(raw, fleet, conventions=None):
    state = cluster(fleet)
    return place(DaemonSet.model_validate(raw), state.fleet, state, conventions or Conventions())


@given(st.sets(st.integers(0, 5000), max_size=40))
def test_a_set_gives_back_its_positions_in_order(positions):
    assert list(positions_in(set_of(list(positions)))) == sorted(positions)
    assert lowest_positions(set_of(list(positions)), 3) == sorted(positions)[:3]


@given(st.integers(-1, 1001))
def test_a_ranking_of_many_values_agrees_with_a_scan(bound):
    values = random.Random(1).sample(range(1000), 700)
    ranking = Ranking({value: [position] for position, value in enumerate(values)})
    assert list(positions_in(ranking.below(bound))) == [
        i for i, v in enumerate(values) if v < bound
    ]
    assert list(positions_in(ranking.above(bound))) == [
        i for i, v in enumerate(values) if v > bound
    ]


def test_the_index_agrees_with_asking_each_node():
    chance = random.Random(2)
    fleet = cluster([generated_selection.node(chance, f"n{n}") for n in range(60)]).fleet
    requirements = [Requirement(**generated_selection.expression(chance)) for _ in range(500)]
    sound = [each for each in requirements if not each.flaw()]
    assert len(sound) > 300
    for requirement in sound:
        expected = [each.name for each in fleet.nodes if requirement.matches(each.labels)]
        assert fleet.names(fleet.satisfying(requirement)) == expected


def test_every_skipped_node_has_a_cause_and_no_other_node_has():
    chance = random.Random(3)
    fleet = [generated_selection.node(chance, f"n{n}") for n in range(30)]
    for number in range(300):
        placement = placed(generated_selection.daemon_set(chance, f"d{number}"), fleet)
        assert nodes_of(placement.skips) == placement.fleet.everyone ^ placement.desired
        for cause in placement.skips:
            assert all(map(cause.message_for, placement.fleet.members(cause.nodes)))


def test_temporary_taints_part_desired_from_covered():
    fleet = [
        node("cordoned", {}, "node.kubernetes.io/unschedulable:NoSchedule"),
        node("joining", {}, "karpenter.sh/unregistered:NoExecute"),
        node("kept", {}, "dedicated:NoSchedule"),
        node("not-ready", {}, "node.kubernetes.io/not-ready:NoSchedule"),
        node("soft", {}, "dedicated:PreferNoSchedule"),
        node("warming", {}, "example.com/warming-up:NoSchedule"),
    ]
    placement = placed(manifest(), fleet, Conventions(declared_temporary_taints=["example.com/*"]))
    names = placement.fleet.names
    assert names(placement.desired) == ["cordoned", "soft"]
    assert names(placement.covered) == ["cordoned", "joining", "not-ready", "soft", "warming"]
    assert names(placement.fleet.everyone ^ placement.kept) == ["joining"]
    assert names(placement.fleet.everyone ^ placement.judged) == ["joining"]


def test_a_node_gets_every_one_of_its_causes():
    fleet = [node("a", {"disk": "hdd"}, "one:NoSchedule", "two:NoExecute", "three:NoSchedule")]
    raw = manifest(nodeName="b", nodeSelector={"disk": "ssd"}, tolerations=[exists("three")])
    placement = placed(raw, fleet)
    assert [cause.message_for(placement.fleet.nodes[0]) for cause in placement.skips] == [
        "nodeName is b",
        "nodeSelector disk=ssd does not match: the node has hdd",
        "untolerated taint two:NoExecute",
        "untolerated taint one:NoSchedule",
    ]
