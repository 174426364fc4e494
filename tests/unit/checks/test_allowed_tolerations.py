import pytest

from tests.support.judging import concerned, exists, fixed_pod, manifest, node, rule, verdict

ALLOWED = rule("allowed-tolerations", taints=["team=shop:NoSchedule", "spot"])
SHOP = {"key": "team", "operator": "Equal", "value": "shop", "effect": "NoSchedule"}
FLEET = [node("web"), *(node(team, {}, f"team={team}:NoSchedule") for team in ("shop", "pay"))]
NO_NETWORK = exists("node.kubernetes.io/network-unavailable", "NoSchedule")


@pytest.mark.parametrize(
    ("pod", "outcome"),
    [
        ({"tolerations": [SHOP, exists("spot"), {"key": "spot", "value": "a"}]}, "admit"),
        ({"tolerations": [exists("node.kubernetes.io/not-ready", "NoExecute", 300)]}, "admit"),
        ({"tolerations": [NO_NETWORK], "hostNetwork": True}, "admit"),
        ({"tolerations": [NO_NETWORK]}, "deny"),
        ({"tolerations": [exists("node.kubernetes.io/not-ready")]}, "deny"),
        ({"tolerations": [SHOP | {"value": "pay"}]}, "deny"),
        ({"tolerations": [{"key": "team", "value": "shop"}]}, "deny"),
        ({"tolerations": [exists("team", "NoSchedule")]}, "deny"),
        ({"tolerations": [SHOP | {"operator": "Gt", "value": "1"}]}, "deny"),
        ({"tolerations": [exists(None, "PreferNoSchedule")]}, "deny"),
    ],
)
def test_a_toleration_passes_only_if_all_that_it_tolerates_is_allowed(pod, outcome):
    assert verdict(ALLOWED, None, manifest(**pod)).outcome == outcome


@pytest.mark.parametrize(("wide", "is_new"), [(exists("team"), True), (exists(None), False)])
def test_the_fix_keeps_the_allowed_part(wide, is_new):
    raw = manifest(tolerations=[wide])
    result = verdict(ALLOWED, FLEET, raw, None if is_new else manifest(tolerations=[SHOP]))
    assert concerned(result) == ["pay"]
    assert fixed_pod(result, raw) == {"tolerations": [SHOP]}


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        (exists(None), exists("team"), "warn"),
        (exists("team"), SHOP | {"value": "pay"}, "warn"),
        (SHOP | {"value": "pay"}, exists("team"), "deny"),
        (exists("team"), exists("gpu"), "deny"),
    ],
)
def test_an_offender_may_narrow_but_not_widen(old, new, outcome):
    versions = (manifest(tolerations=[each]) for each in (new, old))
    assert verdict(ALLOWED, FLEET, *versions).outcome == outcome
