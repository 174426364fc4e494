import pytest

from tests.support.judging import (
    codes,
    concerned,
    containers,
    exists,
    fix_for,
    manifest,
    node,
    policy,
    rule,
    text,
    verdict,
)
from webhook.common.errors import InputError

HALF = rule("daemon-overhead", max="50%")
FLEET = [
    node("large", cpu="8"),
    node("medium", cpu="1200m"),
    node("small", {"pool": "small"}, cpu="1"),
    node("tiny", {}, "tiny:NoSchedule", cpu="400m"),
]


def asking(cpu, name="team/agent", image="agent:1", **pod):
    return manifest(name, containers=containers(image, resources={"requests": {"cpu": cpu}}), **pod)


OTHERS = [asking("300m", "logging/shipper"), asking("100m", "security/scanner")]


def test_the_bound_is_inclusive():
    assert verdict(HALF, FLEET, asking("100m"), others=OTHERS).outcome == "admit"
    result = verdict(HALF, FLEET, asking("101m"), others=OTHERS)
    assert (result.outcome, codes(result), concerned(result)) == ("deny", ["cpu"], ["small"])
    assert "501m of 1 (50.1%)" in text(result)


@pytest.mark.parametrize(
    ("coverage", "overhead", "has_fix"),
    [("deny", "warn", True), ("deny", "deny", False), ("warn", "warn", False)],
)
def test_its_warning_does_not_hold_back_the_fix_of_a_denial(coverage, overhead, has_fix):
    rules = policy(rule("coverage", min="100%", action=coverage), HALF | {"action": overhead})
    result = verdict(rules, FLEET, asking("300m"))
    assert (fix_for(result, result.rulings) is not None) == has_fix


def test_it_names_the_largest_on_the_smallest_node():
    said = text(verdict(HALF, FLEET, asking("250m"), others=[*OTHERS, asking("900m")]))
    assert "ask for more than 50% of allocatable cpu on 2 nodes" in said
    assert "of those nodes, they ask for 650m of 1 (65%), in pool small (small)" in said
    assert "the largest: logging/shipper 300m, team/agent 250m, security/scanner 100m" in said


@pytest.mark.parametrize(("cpu", "outcome"), [("200m", "admit"), ("201m", "deny")])
def test_of_two_with_one_host_port_only_one_counts(cpu, outcome):
    port = [{"containerPort": 2020, "hostPort": 2020}]
    holder = containers(ports=port, resources={"requests": {"cpu": "300m"}})
    others = [manifest(f"logging/{name}", containers=holder) for name in ("old", "new")]
    assert verdict(HALF, FLEET, asking(cpu), others=others).outcome == outcome


def test_priority_makes_no_difference():
    critical = asking("200m", priorityClassName="system-node-critical")
    assert verdict(HALF, FLEET, critical, others=OTHERS).outcome == "deny"


@pytest.mark.parametrize(
    ("new", "outcome"),
    [
        (asking("250m", image="agent:2"), "warn"),
        (asking("240m"), "warn"),
        (asking("251m"), "deny"),
        (asking("250m", tolerations=[exists("tiny")]), "deny"),
    ],
)
def test_an_update_is_worse_if_it_asks_for_more_or_reaches_more(new, outcome):
    old = asking("250m")
    assert verdict(HALF, FLEET, new, old, others=[*OTHERS, old]).outcome == outcome


def test_one_that_asks_for_nothing_is_blamed_only_for_its_pod():
    crowd = [asking("300m", f"team/other-{n}") for n in range(2)]
    assert codes(verdict(HALF, FLEET, manifest(), others=crowd)) == []
    assert codes(verdict(HALF | {"max": "2%"}, FLEET, manifest(), others=crowd)) == ["pods"]


def test_nodes_and_resources_narrow_it():
    sets = {"nodeSets": {"small": "pool=small"}}
    result = verdict(policy(HALF | {"nodes": "small"}, **sets), FLEET, asking("1"))
    assert concerned(result) == ["small"]
    assert not verdict(HALF | {"resources": ["memory"]}, FLEET, asking("1")).rulings


def test_a_node_that_is_being_removed_does_not_count():
    fleet = [FLEET[0], node("going", {}, "karpenter.sh/disrupted:NoSchedule", cpu="1")]
    assert not verdict(HALF, fleet, asking("900m")).rulings


@pytest.mark.parametrize(
    ("fields", "words"),
    [({"max": 30}, "expected a percentage"), ({"resources": ["memroy"]}, "did you mean memory")],
)
def test_a_bad_parameter_is_explained(fields, words):
    with pytest.raises(InputError, match=words):
        policy(HALF | fields)
