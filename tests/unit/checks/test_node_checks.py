import pytest

from tests.support.judging import (
    CONTROL_PLANE,
    FARGATE,
    OS,
    affinity,
    codes,
    concerned,
    containers,
    exists,
    expression,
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
from webhook.policy.change import Requester

GPU = "nvidia.com/gpu"
FLEET = [*nodes("web", 2), node("gpu-1", {"gpu": "true"}, f"{GPU}=present:NoSchedule")]
POOLS = {"highmem": {"labels": {OS: "linux"}, "taints": ["dedicated=highmem:NoSchedule"]}}


@pytest.mark.parametrize(
    ("bounds", "outcome"),
    [
        ({}, "deny"),
        ({"min": 2}, "admit"),
        ({"min": 3}, "deny"),
        ({"min": "66%"}, "admit"),
        ({"min": "66.6%"}, "admit"),
        ({"min": "66.7%"}, "deny"),
        ({"max": 2}, "admit"),
        ({"max": 1}, "deny"),
        ({"max": 0}, "deny"),
        ({"max": "66%"}, "deny"),
        ({"max": "67%"}, "admit"),
        ({"exactly": 2}, "admit"),
        ({"exactly": 0}, "deny"),
        ({"min": 0}, "admit"),
    ],
)
def test_bounds_are_inclusive_and_never_rounded(bounds, outcome):
    assert verdict(rule("coverage", **bounds), FLEET, manifest()).outcome == outcome


def test_coverage_leaves_out_virtual_and_joining_nodes_and_looks_past_temporary_taints():
    fleet = [
        *FLEET,
        fargate_node(),
        node("joining", {OS: ""}, "karpenter.sh/unregistered:NoExecute"),
        node("draining", {}, "karpenter.sh/disrupted:NoSchedule"),
    ]
    result = verdict(rule("coverage"), fleet, manifest(nodeSelector={OS: "linux"}))
    assert concerned(result) == ["gpu-1"]
    assert "would run on 3 of the 4 nodes" in text(result)
    assert "1 covered but waiting" in text(result)


def test_a_percentage_of_an_empty_set_only_warns():
    result = verdict(rule("coverage", nodes="windows"), FLEET, manifest())
    assert (result.outcome, codes(result)) == ("warn", ["empty-set"])


@pytest.mark.parametrize(
    "pod",
    [
        {"os": {"name": "windows"}},
        {"containers": containers(resources={"limits": {"cpu": "5"}})},
        {"schedulingGates": [{"name": "later"}]},
    ],
)
def test_a_node_that_the_template_blocks_counts_for_upper_bounds_only(pod):
    raw = manifest(**pod)
    assert verdict(rule("coverage", min=1), FLEET, raw).outcome == "deny"
    assert verdict(rule("empty-coverage"), FLEET, raw).outcome == "warn"
    assert verdict(rule("dropped-nodes"), FLEET, raw, manifest()).outcome == "deny"
    assert codes(verdict(rule("coverage", max=1), FLEET, raw)) == ["too-many"]


@pytest.mark.parametrize("check", [rule("coverage", min=1), rule("empty-coverage")])
def test_a_foreign_scheduler_makes_a_lower_bound_unchecked(check):
    (ruling,) = verdict(check, FLEET, manifest(schedulerName="nobody")).rulings
    assert (ruling.action, ruling.because) == ("warn", "unchecked")


def test_a_foreign_scheduler_is_no_way_past_a_gap_that_the_controller_leaves():
    assert verdict(rule("coverage"), FLEET, manifest(schedulerName="nobody")).outcome == "deny"


def test_the_fix_for_a_partial_bound_tolerates_no_more_than_it_must():
    fleet = [node("web"), *nodes("big", 3, {}, "big:NoSchedule"), node("odd", {}, "odd:NoSchedule")]
    result = verdict(rule("coverage", min="80%"), fleet, manifest())
    assert fixed_pod(result, manifest()) == {"tolerations": [exists("big", "NoSchedule")]}


def test_a_selector_gives_way_only_when_the_policy_wants_the_nodes_it_excludes():
    raw = manifest(nodeSelector={OS: "linux", "gpu": "true"})
    assert fixed_pod(verdict(rule("coverage"), FLEET, raw), raw) == {
        "nodeSelector": {OS: "linux"},
        "tolerations": [exists(GPU, "NoSchedule")],
    }


def test_pools_are_judged_by_full_coverage_alone_and_enter_no_count():
    raw = manifest(tolerations=[exists(GPU)])
    result = verdict(policy(rule("coverage"), pools=POOLS), FLEET, raw)
    assert (result.outcome, concerned(result)) == ("deny", [])
    assert "pool highmem missed: untolerated taint dedicated=highmem" in text(result)
    assert fixed_pod(result, raw)["tolerations"][-1]["value"] == "highmem"
    assert verdict(policy(rule("coverage", min="99%"), pools=POOLS), FLEET, raw).outcome == "admit"


def test_a_covered_pool_satisfies_empty_coverage_and_can_trespass():
    pools = {"zero": {"labels": {"pool": "zero"}}}
    raw = manifest(nodeSelector={"pool": "zero"})
    assert verdict(policy(rule("empty-coverage"), pools=pools), FLEET, raw).outcome == "admit"
    result = verdict(policy(rule("only-nodes", nodes="linux"), pools=pools), FLEET, raw)
    assert "would run on pool zero outside the set linux" in text(result)


def test_only_nodes_adds_a_selector_or_one_term_for_each_alternative():
    fleet = [node("web"), node("a", {"zone": "a"}), node("b", {"tier": "edge"})]
    sets = {"one": "zone=a", "edge": ["zone in (a, c)", "tier=edge,!legacy", "unused"]}
    result = verdict(policy(rule("only-nodes", nodes="one"), nodeSets=sets), fleet, manifest())
    assert concerned(result) == ["b", "web"]
    assert fixed_pod(result, manifest()) == {"nodeSelector": {"zone": "a"}}
    result = verdict(policy(rule("only-nodes", nodes="edge"), nodeSets=sets), fleet, manifest())
    assert fixed_pod(result, manifest()) == {
        "affinity": affinity(
            [expression("zone", "In", "a", "c")],
            [expression("tier", "In", "edge"), expression("legacy", "DoesNotExist")],
        )
    }


def test_an_exclusion_goes_into_every_term_but_an_empty_one():
    linux, gpu = expression(OS, "In", "linux"), expression("gpu", "Exists")
    raw = manifest(tolerations=[exists(None)], affinity=affinity([linux], [], [gpu]))
    result = verdict(rule("forbidden-nodes", nodes="virtual"), [*FLEET, fargate_node()], raw)
    off = expression(FARGATE, "NotIn", "fargate")
    assert fixed_pod(result, raw)["affinity"] == affinity([linux, off], [], [gpu, off])


def test_workers_follow_a_redefined_control_plane():
    fleet = [node("web"), node("cp", {CONTROL_PLANE: ""}), node("boss", {"role": "boss"})]
    workers = rule("only-nodes", nodes="workers")
    assert concerned(verdict(workers, fleet, manifest())) == ["cp"]
    redefined = policy(workers, nodeSets={"control-plane": "role=boss"})
    assert concerned(verdict(redefined, fleet, manifest())) == ["boss"]


MIXED = [*nodes("web", 2), node("win", {OS: "windows"})]


@pytest.mark.parametrize(
    ("pod", "outcome"),
    [
        ({}, "warn"),
        ({"os": {"name": "linux"}}, "warn"),
        ({"nodeSelector": {OS: "linux"}}, "admit"),
        ({"affinity": affinity([expression(OS, "In", "linux", "windows")])}, "admit"),
        (
            {"affinity": affinity([expression(OS, "Exists")], [expression("a", "NotIn", "b")])},
            "warn",
        ),
    ],
)
def test_several_platforms_are_fine_when_the_template_says_so(pod, outcome):
    assert verdict(rule("mixed-platforms"), MIXED, manifest(**pod)).outcome == outcome


def test_the_fix_for_mixed_platforms_follows_spec_os():
    raw = manifest(os={"name": "windows"})
    result = verdict(rule("mixed-platforms"), MIXED, raw)
    assert concerned(result) == ["web-1", "web-2"]
    assert fixed_pod(result, raw)["nodeSelector"] == {OS: "windows"}


@pytest.mark.parametrize(
    ("fields", "name", "outcome"),
    [({}, "", "deny"), ({}, "low", "admit"), ({"oneOf": ["high"]}, "low", "deny")],
)
def test_a_priority_class_is_required_without_nodes(fields, name, outcome):
    required = rule("required-priority-class", **fields)
    assert verdict(required, None, manifest(priorityClassName=name)).outcome == outcome


def test_variants_must_share_out_the_nodes_and_only_warn_on_admission():
    fleet = [node(size, {"size": size}) for size in ("large", "medium", "small")]
    variants = rule("one-per-node", **{"for": ["team/agent-*"]})
    others = [manifest("team/agent-l", nodeSelector={"size": "large"}), manifest("team/unrelated")]
    raw = manifest("team/agent-s", affinity=affinity([expression("size", "NotIn", "medium")]))
    result = verdict(variants, fleet, raw, others=others)
    names = result.context.cluster.fleet.names
    assert [(r.finding.code, names(r.finding.nodes), r.action) for r in result.rulings] == [
        ("overlap", ["large"], "deny"),
        ("gap", ["medium"], "deny"),
    ]
    assert verdict(variants, fleet, raw, others=others, requester=Requester("a")).outcome == "warn"


def test_a_coverage_fix_never_gives_up_the_platform():
    raw = manifest(nodeSelector={OS: "linux"})
    result = verdict(
        rule("coverage", nodes="all"), [node("web"), node("win", {OS: "windows"})], raw
    )
    assert (result.outcome, fixed_pod(result, raw)) == ("deny", None)


def test_a_coverage_fix_that_loosens_a_selector_stays_in_the_set():
    fleet = [node("a", {"gpu": "true", "zone": "a"}), node("b", {"gpu": "true"}), node("web")]
    rules = policy(rule("coverage", nodes="gpu"), nodeSets={"gpu": "gpu=true"})
    raw = manifest(nodeSelector={"zone": "a"})
    assert fixed_pod(verdict(rules, fleet, raw), raw)["nodeSelector"] == {"gpu": "true"}


def test_the_fix_for_mixed_platforms_picks_linux_even_if_most_nodes_run_windows():
    fleet = [node("web"), *nodes("win", 3, {OS: "windows"})]
    result = verdict(rule("mixed-platforms"), fleet, manifest())
    assert fixed_pod(result, manifest()) == {"nodeSelector": {OS: "linux"}}


def test_empty_coverage_names_what_keeps_the_pods_off_a_selected_pool():
    pools = {"big": {"labels": {"size": "big"}, "taints": ["big:NoSchedule"]}}
    raw = manifest(nodeSelector={"size": "big"})
    result = verdict(policy(rule("empty-coverage"), pools=pools), FLEET, raw)
    assert "untolerated taint big:NoSchedule" in text(result)


@pytest.mark.parametrize(("scope", "told"), [("team/agent", True), ("team/other", False)])
def test_a_denial_says_when_its_exemption_has_expired(scope, told):
    exemption = {"for": [scope], "reason": "for now", "expires": "2027-01-01"}
    result = verdict(policy(rule("coverage"), exemptions=[exemption]), FLEET, manifest())
    assert ("its exemption expired on 2027-01-01" in text(result)) == told
