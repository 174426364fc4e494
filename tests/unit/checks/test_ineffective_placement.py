import pytest

from tests.support.judging import (
    CONTROL_PLANE,
    FARGATE,
    OS,
    affinity,
    codes,
    containers,
    exists,
    expression,
    fargate_node,
    finished,
    fixed_pod,
    manifest,
    node,
    nodes,
    policy,
    rule,
    text,
    verdict,
)

CHECK = rule("ineffective-placement")
GPU = "nvidia.com/gpu"
FLEET = [
    *nodes("web", 2, {"role": "web", "zone": "zone-a", "size": "m5.large"}),
    node("gpu-1", {"role": "gpu", f"{GPU}.present": "true"}, f"{GPU}=present:NoSchedule"),
    node("cp-1", {CONTROL_PLANE: "true"}, f"{CONTROL_PLANE}:NoSchedule"),
    node("sys-1", {}, "system=critical:NoExecute"),
    node("win-1", {OS: "windows", "role": "web"}),
    node("vk-1", {"type": "virtual-kubelet"}),
    fargate_node(),
]
PREFERRED = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": {}}]}
ASKS_FOR_A_GPU = containers(resources={"limits": {GPU: "1"}})
SURGE = {"rollingUpdate": {"maxSurge": "10%", "maxUnavailable": 0}}
WEB, LINUX = expression("role", "In", "web"), expression(OS, "In", "linux")


def terms(*written):
    return {"affinity": affinity(*written)}


@pytest.mark.parametrize(
    ("code", "fields"),
    [
        ("preferred-affinity", {"affinity": {"nodeAffinity": PREFERRED}}),
        ("empty-term", terms([WEB], [])),
        ("void-term", terms([expression("cores", "Gt", "1.5")])),
        ("void-term", terms([WEB, expression("role", "In", "gpu")])),
        ("void-term", terms([expression("n", "Gt", "4"), expression("n", "Lt", "5")])),
        ("pointless-term", terms([WEB], [expression(OS, "NotIn", "windows")])),
        ("pointless-term", terms([WEB], [LINUX])),
        (
            "pointless-term",
            terms(*([expression("role", "NotIn", each)] for each in ("web", "gpu"))),
        ),
        ("pointless-term", terms([WEB, LINUX], [WEB])),
        (
            "pointless-term",
            terms(
                [expression(FARGATE, "NotIn", "fargate")],
                [expression("type", "NotIn", "virtual-kubelet")],
            ),
        ),
        ("near-miss-selector", terms([expression(OS, "NotIn", "Windows")])),
        ("near-miss-selector", {"nodeSelector": {"beta.kubernetes.io/os": "linux"}}),
        ("near-miss-selector", {"nodeSelector": {"kubernets.io/os": "linux"}}),
        ("near-miss-selector", {"nodeSelector": {CONTROL_PLANE: ""}}),
        ("near-miss-selector", {"nodeSelector": {"zone": "zone_a"}}),
        ("near-miss-selector", {"nodeSelector": {"node-role.kubernetes.io/master": ""}}),
        ("near-miss-toleration", {"tolerations": [{"key": GPU}]}),
        ("near-miss-toleration", {"tolerations": [{"key": GPU, "value": "Present"}]}),
        ("near-miss-toleration", {"tolerations": [exists(GPU, "NoExecute")]}),
        ("near-miss-toleration", {"tolerations": [exists("nvida.com/gpu")]}),
        (
            "overridden-seconds",
            {"tolerations": [exists("node.kubernetes.io/unreachable", "NoExecute", 30)]},
        ),
        ("looping-seconds", {"tolerations": [exists(None, "NoExecute", 30)]}),
        ("looping-seconds", {"tolerations": [exists("on-no-node-yet", "NoExecute", 30)]}),
        ("unselected-pool", {"tolerations": [exists(GPU)], "containers": ASKS_FOR_A_GPU}),
        (
            "surge-host-port",
            {
                "strategy": SURGE,
                "hostNetwork": True,
                "containers": containers(ports=[{"containerPort": 80}]),
            },
        ),
    ],
)
def test_each_pitfall_has_a_code_warns_at_most_and_can_be_ignored(code, fields):
    raw = manifest(**fields)
    result = verdict(rule("ineffective-placement", action="deny"), FLEET, raw)
    assert (codes(result), result.outcome) == ([code], "warn")
    assert text(result).startswith("team/agent ")
    assert verdict(rule("ineffective-placement", ignore=[code]), FLEET, raw).rulings == []


@pytest.mark.parametrize(
    "fields",
    [
        {"tolerations": [exists(None)]},
        {"tolerations": [exists(GPU)]},
        {"tolerations": [exists(CONTROL_PLANE), exists("node-role.kubernetes.io/master")]},
        {"tolerations": [exists("amd.com/gpu"), exists("nvidia.com/tpu")]},
        {"tolerations": [{"key": "system", "value": "batch"}]},
        {"tolerations": [exists(GPU), exists("system")]},
        {"tolerations": [exists(GPU)], "nodeSelector": {"role": "gpu"}},
        {"tolerations": [exists("karpenter.sh/disrupted", "NoExecute", 30)]},
        {"nodeSelector": {"zone": "zone-b"}},
        {"nodeSelector": {"size": "m6.large"}},
        {"nodeSelector": {"role": "cpu"}},
        terms([LINUX], [expression("beta.kubernetes.io/os", "In", "linux")]),
        terms([expression("role", "Exists")], [expression(f"{GPU}.present", "Exists")]),
        terms([expression(CONTROL_PLANE, "DoesNotExist")], [expression(CONTROL_PLANE, "Exists")]),
        {"strategy": SURGE, "containers": containers(ports=[{"containerPort": 80}])},
    ],
)
def test_what_authors_do_on_purpose_is_left_alone(fields):
    assert codes(verdict(CHECK, FLEET, manifest(**fields))) == []


def test_a_toleration_that_the_policy_demands_is_no_unselected_pool():
    fleet, raw = FLEET[:3], manifest("ml/gpu-exporter", tolerations=[exists(GPU)])
    assert verdict(policy(CHECK, rule("coverage")), fleet, raw).rulings == []
    required = rule("required-toleration", taints=[f"{GPU}=present:NoSchedule"])
    assert verdict(policy(CHECK, required), fleet, raw).rulings == []


@pytest.mark.parametrize(
    "raw",
    [
        manifest("ml/gpu-exporter", tolerations=[exists(GPU)]),
        manifest(**terms([WEB], [expression(OS, "NotIn", "windows")])),
        manifest(**terms([expression("zone", "NotIn", "zone_a")])),
    ],
)
def test_where_the_cure_would_take_pods_off_nodes_there_is_only_advice(raw):
    result = verdict(CHECK, FLEET, raw)
    assert result.rulings
    assert fixed_pod(result, raw) is None


def test_a_label_that_a_pool_has_is_no_near_miss():
    rules = policy(CHECK, pools={"next": {"labels": {"role": "Web"}}})
    assert verdict(rules, FLEET, manifest(nodeSelector={"role": "Web"})).rulings == []


def test_without_nodes_it_judges_the_template_and_says_what_it_left_out():
    result = verdict(CHECK, None, manifest(**terms([])))
    assert codes(result) == ["empty-term"]
    assert [caveat.code for caveat in finished(result).not_evaluated] == ["no-nodes"]


def test_a_toleration_of_one_effect_is_a_near_miss_where_the_nodes_have_both():
    fleet = [node("web"), node("db", {}, "db:NoSchedule", "db:NoExecute")]
    raw = manifest(tolerations=[exists("db", "NoSchedule")])
    assert codes(verdict(CHECK, fleet, raw)) == ["near-miss-toleration"]
