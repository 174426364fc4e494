"""Always, sometimes, never and unknown."""

from collections import Counter
from random import Random

import pytest

from tests.support.judging import OS, REQUIRED, affinity, exists, expression, manifest, node
from tests.support.pools import (
    ARCH,
    POOL,
    cluster_with,
    coverage,
    generated_pool,
    generated_template,
    holds,
    node_pool,
    possible_labels,
    word_for,
)
from webhook.checks.sdk import ClusterSettings

GENERATION = "karpenter.k8s.aws/instance-generation"
ZONE = "topology.kubernetes.io/zone"
TEAM = expression("team", "Exists")


def requiring(*terms):
    return manifest(affinity=affinity(*([each] for each in terms)))


@pytest.mark.parametrize(
    ("declared", "terms", "covered"),
    [
        ([], [expression(ARCH, "In", "amd64")], "sometimes"),
        ([], [expression(ARCH, "In", "amd64"), expression(ARCH, "In", "arm64")], "always"),
        ([], [expression("beta.kubernetes.io/arch", "In", "amd64")], "sometimes"),
        ([], [TEAM], "never"),
        ([], [expression("team", "NotIn", "a")], "always"),
        ([TEAM], [TEAM], "always"),
        ([TEAM], [expression("team", "In", "a")], "sometimes"),
        ([expression(GENERATION, "Gt", "4")], [expression(GENERATION, "Gt", "2")], "always"),
        ([expression(GENERATION, "Gte", "4")], [expression(GENERATION, "Gt", "4")], "sometimes"),
        ([], [expression("karpenter.k8s.aws/instance-gpu-name", "Exists")], "sometimes"),
        ([], [expression("karpenter.k8s.aws/instance-category", "Exists")], "always"),
        ([], [expression("eks.amazonaws.com/compute-type", "NotIn", "fargate")], "always"),
        ([], [expression("vpc.k8s.aws/new-label", "Exists")], "unknown"),
        ([], [expression("cloud.google.com/gke-spot", "Exists")], "never"),
        ([], [expression("kubernetes.io/hostname", "In", "web-1")], "never"),
        ([], [expression(OS, "In", "linux")], "always"),
        ([expression(OS, "In", "windows")], [expression(ARCH, "In", "amd64")], "always"),
        ([expression(ZONE, "NotIn", "a")], [expression(ZONE, "Exists")], "always"),
        (
            [expression(ZONE, "In", "a")],
            [expression("topology.ebs.csi.aws.com/zone", "In", "a")],
            "always",
        ),
    ],
)
def test_what_a_pool_declares_and_leaves_open(declared, terms, covered):
    assert coverage(node_pool("spot", *declared), requiring(*terms)).covered == covered


@pytest.mark.parametrize(
    ("key", "values", "covered"),
    [
        ("node.kubernetes.io/instance-type", ["m5.large", "g6e.8xlarge"], "always"),
        ("beta.kubernetes.io/instance-type", ["t4g.small"], "never"),
        ("karpenter.k8s.aws/instance-family", ["g5", "c7i-flex"], "always"),
        ("karpenter.k8s.aws/instance-family", ["a1", "g5g"], "never"),
        ("karpenter.k8s.aws/instance-family", ["m5", "m6g"], "sometimes"),
        ("karpenter.k8s.aws/instance-cpu-manufacturer", ["intel", "amd"], "always"),
        ("karpenter.k8s.aws/instance-category", ["c", "m"], "sometimes"),
        ("karpenter.k8s.aws/instance-gpu-name", ["a10g"], "unknown"),
    ],
)
def test_the_machines_that_a_pool_lists_decide_its_architecture(key, values, covered):
    pool = node_pool("spot", expression(key, "In", *values))
    assert coverage(pool, requiring(expression(ARCH, "In", "amd64"))).covered == covered


def test_the_machines_decide_also_where_a_pool_allows_both_architectures():
    families = expression("karpenter.k8s.aws/instance-family", "In", "m5")
    pool = node_pool("spot", families, expression(ARCH, "In", "amd64", "arm64"))
    assert coverage(pool, requiring(expression(ARCH, "In", "amd64"))).covered == "always"


@pytest.mark.parametrize(
    ("group", "covered"), [("karpenter.azure.com", "never"), ("example.com", "unknown")]
)
def test_a_machines_name_is_read_only_as_its_own_clouds(group, covered):
    sizes = expression("node.kubernetes.io/instance-type", "In", "Standard_D2pds_v5")
    pool = node_pool("spot", sizes)
    pool["spec"]["template"]["spec"]["nodeClassRef"] = {"group": group, "name": "default"}
    assert coverage(pool, requiring(expression(ARCH, "In", "amd64"))).covered == covered


@pytest.mark.parametrize(
    ("pinned", "asked", "covered"),
    [
        (("family", "In", "m5"), ("gpu-name", "DoesNotExist"), "unknown"),
        (("family", "In", "m5"), ("category", "In", "m"), "unknown"),
        (("family", "In", "m5"), ("category", "Exists"), "always"),
        (("family", "NotIn", "m5"), ("category", "In", "m"), "sometimes"),
        (("category", "In", "c", "m"), ("gpu-name", "Exists"), "unknown"),
        (("category", "In", "c", "m"), ("size", "NotIn", "large"), "sometimes"),
    ],
)
def test_what_else_follows_from_those_machines_is_unknown(pinned, asked, covered):
    declared, term = (
        expression(f"karpenter.k8s.aws/instance-{name}", *rest) for name, *rest in (pinned, asked)
    )
    assert coverage(node_pool("spot", declared), requiring(term)).covered == covered


def gets_a_pod(daemon_set, pool, labels):
    pod = daemon_set["spec"]["template"]["spec"]
    terms = pod["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    return (
        bool("tolerations" in pod or not pool["spec"]["template"]["spec"]["taints"])
        and pod.get("nodeSelector", {}).items() <= labels.items()
        and any(all(holds(each, labels) for each in term["matchExpressions"]) for term in terms)
    )


def test_generated_pools_agree_with_brute_force():
    random, seen = Random(16), Counter()
    for _ in range(1500):
        pool, daemon_set = generated_pool(random), generated_template(random)
        expected = word_for(gets_a_pod(daemon_set, pool, each) for each in possible_labels(pool))
        found = coverage(pool, daemon_set)
        assert (found and found.covered) == expected, (pool, daemon_set)
        seen[expected] += 1
    assert len(seen) == 4
    assert min(seen.values()) > 50


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ([expression(ARCH, "In", "amd64")], "misses its arm64 nodes"),
        (
            [expression("karpenter.sh/capacity-type", "NotIn", "spot")],
            "misses its nodes with karpenter.sh/capacity-type=spot",
        ),
        ([expression(ZONE, "In", "a")], f"misses its nodes whose {ZONE} is not a"),
        (
            [expression(ARCH, "In", "amd64"), expression(ZONE, "NotIn", "a")],
            f"misses some of its nodes, such as those with {ARCH}=arm64, {ZONE}=a",
        ),
    ],
)
def test_sometimes_says_which_nodes(terms, words):
    (cause,) = coverage(node_pool(), requiring(*terms)).causes
    assert cause.message.startswith(f"{words}: ")


def test_a_label_that_only_live_nodes_have_is_unknown():
    live, agent = [node("a", {POOL: "spot", "team": "a"})], requiring(TEAM)
    found = coverage(node_pool(), agent, live)
    assert found.covered == "unknown"
    assert [each.code for each in found.causes] == ["unknown-label", "no-room-reserved"]
    assert coverage(node_pool("other"), agent, live).covered == "never"
    assert coverage(node_pool(taints=["gpu:NoSchedule"]), agent, live).covered == "never"
    either_way = requiring(TEAM, expression("team", "DoesNotExist"))
    assert coverage(node_pool(), either_way, live).covered == "always"


def test_a_startup_taint_only_delays_but_for_the_agent_that_it_waits_for():
    pool = node_pool(startup=["node.cilium.io/agent-not-ready=true:NoExecute", "own:NoSchedule"])
    found = coverage(pool, manifest())
    assert (found.covered, len(found.causes)) == ("always", 2)
    assert coverage(pool, manifest("kube-system/cilium")).covered == "never"
    tolerant = manifest("kube-system/cilium", tolerations=[exists("")])
    assert coverage(pool, tolerant).covered == "always"


@pytest.mark.parametrize("keys", [20, 2000])
def test_a_template_with_too_many_combinations_gets_no_pass(keys):
    names = [f"karpenter.k8s.aws/instance-{number}" for number in range(keys)]
    terms = [expression(name, "NotIn", "x") for name in names]
    found = coverage(node_pool(), requiring(*terms))
    assert (found.covered, found.causes[0].code) == ("unknown", "too-many-combinations")


def test_thousands_of_another_clouds_keys_are_not_tried_on_each_pool():
    terms = [expression(f"cloud.google.com/{number}", "Exists") for number in range(2000)]
    assert coverage(node_pool(), requiring(*terms)).covered == "unknown"


def test_the_possible_nodes_are_kept_until_live_nodes_tell_something_new():
    settings = ClusterSettings.built_in()._replace(discovers_pools=True)

    def sampler(*labels):
        nodes = [node(f"n-{at}", {POOL: "spot", **each}) for at, each in enumerate(labels)]
        return settings.sampler(cluster_with([node_pool()], nodes))

    assert sampler({}) is sampler({}, {})
    assert sampler({}) is not sampler({}, {"disk": "ssd"})


def test_many_terms_about_labels_that_do_not_vary_are_still_exact():
    terms = [expression(f"example.com/{number}", "Exists") for number in range(2000)]
    assert coverage(node_pool(), requiring(*terms)).covered == "never"
