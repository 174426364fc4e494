from collections import defaultdict
from random import Random

import pytest

from tests.support.judging import concerned, exists, fixed_pod, manifest, node, rule, text, verdict
from webhook.kube.node import Node
from webhook.placement.fleet import Fleet
from webhook.placement.label_groups import LabelGroups

EACH_ZONE = rule("coverage", per="zone", min=1)
FLEET = [
    node("a-web", {"zone": "a"}),
    node("a-gpu", {"zone": "a"}, "gpu:NoSchedule"),
    node("b-batch-1", {"zone": "b"}, "batch:NoSchedule"),
    node("b-batch-2", {"zone": "b"}, "batch:NoSchedule"),
    node("b-gpu", {"zone": "b"}, "gpu:NoSchedule"),
]


def test_it_names_the_zone_and_the_fix_tolerates_no_more_than_that_takes():
    result = verdict(EACH_ZONE, FLEET, manifest())
    assert "under the minimum of 1 for 1 of 2 values of zone" in text(result)
    assert "b: on 0 of 3 nodes" in text(result)
    assert concerned(result) == ["b-batch-1", "b-batch-2", "b-gpu"]
    assert fixed_pod(result, manifest()) == {"tolerations": [exists("batch", "NoSchedule")]}


def test_nodes_without_the_label_are_one_more_group():
    fleet = [FLEET[0], node("bare-1", {}, "odd:NoSchedule"), node("bare-2", {}, "odd:NoSchedule")]
    assert "without the label: on 0 of 2 nodes" in text(verdict(EACH_ZONE, fleet, manifest()))


@pytest.mark.parametrize(
    ("bounds", "outcome"),
    [
        ({"min": "50%"}, "admit"),
        ({"min": "51%"}, "deny"),
        ({"max": 2}, "admit"),
        ({"max": 1}, "deny"),
    ],
)
def test_each_bound_is_taken_of_each_group(bounds, outcome):
    raw = manifest(tolerations=[exists("batch")])
    assert verdict(rule("coverage", per="zone", **bounds), FLEET, raw).outcome == outcome


def test_an_update_is_denied_only_if_another_zone_fails():
    same, worse = manifest(hostNetwork=True), manifest(nodeSelector={"zone": "b"})
    assert [verdict(EACH_ZONE, FLEET, new, manifest()).outcome for new in (same, worse)] == [
        "warn",
        "deny",
    ]


@pytest.mark.parametrize("values", [1, 3, 150, 5000])
def test_the_index_agrees_with_counting_node_by_node(values):
    random = Random(values)
    labels = [
        {"k": str(random.randrange(values))} if random.random() < 0.9 else {} for _ in range(600)
    ]
    fleet = Fleet(Node(name=f"n{at:03}", labels=each) for at, each in enumerate(labels))
    members, nodes = random.getrandbits(600) | random.getrandbits(600), random.getrandbits(600)
    groups = defaultdict(int)
    for at, each in enumerate(labels):
        groups[each.get("k")] |= members & 1 << at
    index = LabelGroups(fleet, members, "k")
    for fails in (lambda n, _: n < 1, lambda n, size: n * 2 < size, lambda n, _: n > 0):
        failing = [
            it for it in groups.values() if it and fails((it & nodes).bit_count(), it.bit_count())
        ]
        assert index.failing(nodes, fails) == (sum(failing), len(failing))
        assert sorted(group for _, group in index.among(sum(failing))) == sorted(failing)
