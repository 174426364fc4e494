import pytest

from tests.support.judging import (
    CONTROL_PLANE,
    concerned,
    exists,
    fargate_node,
    fixed_pod,
    is_unchecked,
    manifest,
    node,
    policy,
    rule,
    verdict,
)

NOT_READY = "node.kubernetes.io/not-ready"
FLEET = [
    node("web-1"),
    node("batch-1", {}, "dedicated=batch:NoSchedule"),
    node("pay-1", {}, "dedicated=payments:NoSchedule"),
    fargate_node(),
]


@pytest.mark.parametrize(
    ("taint", "pod", "outcome"),
    [
        ("a:NoSchedule", {}, "deny"),
        ("a:NoSchedule", {"tolerations": [{"key": "a"}]}, "admit"),
        ("a=b:NoSchedule", {"tolerations": [{"key": "a"}]}, "deny"),
        ("a:NoSchedule", {"tolerations": [exists("a", "NoExecute")]}, "deny"),
        ("a:NoSchedule", {"tolerations": [exists(None)]}, "admit"),
        ("a:NoExecute", {"tolerations": [exists("a", "NoExecute", 60)]}, "deny"),
        ("a:NoExecute", {"tolerations": [exists("a"), exists("a", "NoExecute", 60)]}, "admit"),
        ("a:NoExecute", {"tolerations": [exists("a", "NoExecute", 60), exists("a")]}, "deny"),
        (f"{NOT_READY}:NoExecute", {}, "admit"),
        (f"{NOT_READY}:NoExecute", {"tolerations": [exists(NOT_READY, "NoExecute", 9)]}, "admit"),
        (f"{NOT_READY}:NoSchedule", {}, "deny"),
        ("node.kubernetes.io/network-unavailable:NoSchedule", {}, "deny"),
        ("node.kubernetes.io/network-unavailable:NoSchedule", {"hostNetwork": True}, "admit"),
    ],
)
@pytest.mark.parametrize("fleet", [FLEET, None])
def test_what_counts_as_a_required_toleration(taint, pod, outcome, fleet):
    required = rule("required-toleration", taints=[taint])
    assert verdict(required, fleet, manifest(**pod)).outcome == outcome


def test_a_time_limit_is_lifted_rather_than_followed_by_a_toleration_that_would_not_count():
    required = rule("required-toleration", taints=["a:NoExecute"])
    raw = manifest(tolerations=[exists("a", "NoExecute", 60)])
    assert fixed_pod(verdict(required, FLEET, raw), raw) == {
        "tolerations": [exists("a", "NoExecute")]
    }
    raw = manifest(tolerations=[exists(None, "NoExecute", 60)])
    assert fixed_pod(verdict(required, FLEET, raw), raw) == {
        "tolerations": [exists("a", "NoExecute"), exists(None, "NoExecute", 60)]
    }


@pytest.mark.parametrize(
    ("pattern", "toleration", "outcome"),
    [
        ("dedicated", {"key": "dedicated", "value": "batch"}, "deny"),
        ("dedicated=payments", {"key": "dedicated", "value": "batch"}, "admit"),
        ("dedicated=payments", exists("dedicated"), "deny"),
        ("dedicated=", {"key": "dedicated", "value": "batch"}, "admit"),
        ("dedicated:NoExecute", exists("dedicated", "NoSchedule"), "admit"),
        ("dedicated:NoExecute", exists(None), "deny"),
        ("node.kubernetes.io/unschedulable", exists("other"), "admit"),
    ],
)
def test_what_counts_as_a_forbidden_toleration(pattern, toleration, outcome):
    forbidden = rule("forbidden-toleration", taints=[pattern])
    assert verdict(forbidden, FLEET, manifest(tolerations=[toleration])).outcome == outcome


def test_a_wide_toleration_is_narrowed_to_the_allowed_taints_that_the_old_version_had():
    raw = manifest(tolerations=[exists("dedicated")])
    old = manifest(tolerations=[{"key": "dedicated", "value": "batch"}])
    forbidden = rule("forbidden-toleration", taints=["dedicated=payments"])
    assert fixed_pod(verdict(forbidden, FLEET, raw), raw) is None
    assert fixed_pod(verdict(forbidden, None, raw, old), raw) is None
    result = verdict(forbidden, FLEET, raw, old)
    assert concerned(result) == ["pay-1"]
    assert fixed_pod(result, raw)["tolerations"] == [
        {"key": "dedicated", "operator": "Equal", "value": "batch", "effect": "NoSchedule"}
    ]


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        (exists("dedicated"), {"key": "dedicated", "value": "a"}, "warn"),
        ({"key": "dedicated", "value": "a"}, exists("dedicated"), "deny"),
        ({"key": "dedicated", "value": "a"}, {"key": "dedicated", "value": "b"}, "deny"),
        (exists("dedicated", "NoSchedule"), exists("dedicated"), "deny"),
    ],
)
def test_a_forbidden_toleration_may_narrow_but_not_widen(old, new, outcome):
    forbidden = rule("forbidden-toleration", taints=["dedicated"])
    result = verdict(forbidden, FLEET, manifest(tolerations=[new]), manifest(tolerations=[old]))
    assert result.outcome == outcome


@pytest.mark.parametrize(
    ("effect", "outcome"), [(None, "deny"), ("NoExecute", "deny"), ("NoSchedule", "admit")]
)
def test_a_blanket_toleration_with_no_effect_has_them_all(effect, outcome):
    blanket = rule("blanket-toleration", effects=["NoExecute"])
    assert verdict(blanket, FLEET, manifest(tolerations=[exists(None, effect)])).outcome == outcome


def test_a_blanket_toleration_gives_way_to_the_installed_taints_and_those_that_rules_require():
    rules = policy(
        rule("blanket-toleration"),
        rule("required-toleration", taints=[f"{CONTROL_PLANE}:NoSchedule"]),
    )
    raw = manifest(tolerations=[exists(None)])
    old = manifest(tolerations=[exists("dedicated")])
    tolerations = fixed_pod(verdict(rules, FLEET, raw, old), raw)["tolerations"]
    assert [(item["key"], item.get("value")) for item in tolerations] == [
        ("dedicated", "batch"),
        ("dedicated", "payments"),
        (CONTROL_PLANE, None),
    ]


def test_without_nodes_a_blanket_toleration_is_denied_but_not_replaced_by_a_guess():
    raw = manifest(tolerations=[exists(None)])
    result = verdict(rule("blanket-toleration"), None, raw)
    assert result.outcome == "deny"
    assert fixed_pod(result, raw) is None


@pytest.mark.parametrize("host_network", [True, False])
def test_a_possible_network_plugin_keeps_its_way_onto_nodes_that_are_not_ready(host_network):
    raw = manifest(tolerations=[exists(None)], hostNetwork=host_network)
    pod = fixed_pod(verdict(rule("blanket-toleration"), [node("web")], raw), raw)
    assert pod == (None if host_network else {"hostNetwork": False})


@pytest.mark.parametrize(
    ("on_node", "in_pool", "demanded"),
    [
        ([], [], None),
        (["team=b:NoSchedule", "team=a:NoExecute"], [], None),
        (["team=a:NoSchedule"], [], "team=a:NoSchedule"),
        ([], ["team=a:NoSchedule"], "team=a:NoSchedule"),
        ([f"{CONTROL_PLANE}=true:NoSchedule"], [], f"{CONTROL_PLANE}:NoSchedule"),
    ],
)
def test_if_present_demands_only_the_taints_that_a_node_or_pool_has(on_node, in_pool, demanded):
    taints = ["team=a:NoSchedule", f"{CONTROL_PLANE}:NoSchedule"]
    pools = {"pools": {"spare": {"labels": {"a": "b"}, "taints": in_pool}}} if in_pool else {}
    rules = policy(rule("required-toleration", taints=taints, ifPresent=True), **pools)
    rulings = verdict(rules, [node("web", {}, *on_node)], manifest()).rulings
    assert [each.finding.items for each in rulings] == ([{demanded}] if demanded else [])


def test_if_present_is_unchecked_without_the_nodes():
    present = rule("required-toleration", taints=["team:NoSchedule"], ifPresent=True)
    assert is_unchecked(verdict(present, None, manifest()))
