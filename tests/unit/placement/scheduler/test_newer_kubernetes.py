"""Kubernetes 1.35 to 1.37, from its source: none of them can be run here. And unusual nodes."""

import json

import pytest

from tests.support import judging
from tests.support.blocking import (
    Outlook,
    container,
    daemon_set,
    limit_range,
    manifest,
    node,
    none_of,
)
from tests.support.command_line import daemonguard
from tests.support.snapshots import state_of
from webhook.inputs.snapshots.format import snapshot_text
from webhook.kube import kinds
from webhook.kube.node import Node
from webhook.kube.template_size import MAX_JUDGED_VALUES, too_large

GPU = "example.com/gpu"
NO_CLASSES = none_of(kinds.DEVICE_CLASS)
RESTART_ALL = "RestartAllContainersOnContainerExits"
RULES = [{"action": "Restart"}, {"action": "RestartAllContainers"}]
MOUNTS = [{"name": "a", "mountPath": "/a", "bindMountOptions": ["noexec"]}]


def running(version, raw):
    info = {"nodeInfo": {"kubeletVersion": version}} if version else {}
    return raw | {"status": raw["status"] | info}


def declaring(name, *features):
    raw = node(name)
    return raw | {"status": raw["status"] | {"declaredFeatures": list(features)}}


def device_class(resource=GPU):
    spec = {"extendedResourceName": resource} if resource else {}
    return manifest("resource.k8s.io/v1", "DeviceClass", "gpus", spec=spec)


def wanting(resource, count=2):
    return daemon_set(containers=[container(limits={resource: count})])


@pytest.fixture
def check(tmp_path):
    """The exit status and the findings' codes, under a policy that denies all that it can."""

    def run(manifests, objects, **blocked_nodes):
        rules = [judging.rule("blocked-nodes", **blocked_nodes), judging.rule("coverage")]
        policy = {"version": 1, "whenUnchecked": "deny", "rules": rules}
        result = daemonguard(
            *("check", judging.write(tmp_path / "agent.yaml", *manifests), "-o", "json"),
            *("--policy", judging.write(tmp_path / "policy.yaml", policy)),
            *("--snapshot", judging.write(tmp_path / "cluster.yaml", *objects)),
        )
        (judged,) = json.loads(result.stdout)["daemonSets"]
        return result.exit_code, sorted(each["code"] for each in judged["findings"])

    return run


@pytest.mark.parametrize(
    ("version", "minor"),
    [("v1.34.2-eks-1", 34), ("v1.36.0+k3s1", 36), ("1.9", 9), ("", None), (1.3, None)],
)
def test_a_kubelets_version_is_read_or_passed_over(version, minor):
    raw = node("a")
    raw["status"]["nodeInfo"] = {"kubeletVersion": version}
    assert Node.model_validate(raw).kubelet_minor == minor


GPU_NODES = [node("none"), node("zero", **{GPU: "0"}), node("one", **{GPU: "1"})]


@pytest.mark.parametrize(
    ("classes", "blocked", "note"),
    [
        ([NO_CLASSES], ["none", "one", "zero"], None),
        ([device_class("example.com/other")], ["none", "one", "zero"], None),
        ([device_class()], ["one"], "a DeviceClass answers for it"),
        ([], ["one"], "deviceclasses were not read"),
    ],
)
def test_a_device_class_may_answer_where_a_node_lists_none(classes, blocked, note):
    outlook = Outlook(wanting(GPU), *GPU_NODES, *classes)

    assert sorted(outlook.blocked) == blocked
    notes = [each.rpartition("; ")[2] for each in outlook.notes if GPU in each]
    assert notes == ([note] if note else [])


@pytest.mark.parametrize(("name", "blocked"), [("gpus", []), ("tpus", ["a"])])
def test_a_class_answers_to_its_own_name(name, blocked):
    subject = wanting(f"deviceclass.resource.kubernetes.io/{name}")
    assert list(Outlook(subject, node("a"), device_class(None)).blocked) == blocked


@pytest.mark.parametrize("resource", ["hugepages-2Mi", "ephemeral-storage"])
def test_no_class_answers_for_a_native_resource(resource):
    assert list(Outlook(wanting(resource), node("a"), device_class(resource)).blocked) == ["a"]


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        (None, (0, ["unreadable-deviceclasses"])),
        ("v1.34.0", (0, ["unreadable-deviceclasses"])),
        ("v1.33.9", (1, ["blocked", "too-few"])),
    ],
)
def test_unread_classes_deny_only_on_a_kubelet_too_old_for_them(check, version, expected):
    assert check([wanting(GPU)], [running(version, node("a"))]) == expected


def test_a_class_among_the_manifests_counts(check):
    assert check([wanting(GPU), device_class()], [node("a"), NO_CLASSES]) == (0, [])
    assert check([wanting(GPU)], [node("a"), NO_CLASSES])[0] == 1


NEEDS = [
    (RESTART_ALL, {"containers": [container(restartPolicyRules=RULES)]}),
    (RESTART_ALL, {"initContainers": [container("first", restartPolicyRules=RULES)]}),
    ("UserNamespacesHostNetworkSupport", {"hostNetwork": True, "hostUsers": False}),
    ("VolumeBindMountOptions", {"containers": [container(volumeMounts=MOUNTS)]}),
]


@pytest.mark.parametrize(("feature", "spec"), NEEDS)
def test_a_node_must_declare_what_the_pod_needs(feature, spec):
    fleet = [declaring("has", "Other", feature), declaring("other", "Other"), node("silent")]

    outlook = Outlook(daemon_set(**spec), *fleet)

    assert (outlook.codes, list(outlook.blocked)) == (["missing-feature"], ["other", "silent"])
    assert feature in outlook.blocked["other"][0]


def test_a_pod_that_needs_no_feature_goes_anywhere():
    plain = container(restartPolicyRules=RULES[:1], volumeMounts=[{"name": "a", "mountPath": "/"}])
    subject = daemon_set(containers=[plain], hostUsers=False)
    assert not Outlook(subject, declaring("a", "Other"), node("b")).blocked


def test_a_missing_feature_denies_only_if_known(check):
    subject, fleet = daemon_set(**NEEDS[0][1]), [declaring("a", RESTART_ALL), node("b")]

    assert check([subject], fleet) == (1, ["blocked", "too-few"])
    assert check([subject], [node("b")]) == (0, [])
    assert any(RESTART_ALL in note for note in Outlook(subject, node("b")).notes)


@pytest.mark.parametrize(
    "spec", [{"schedulingGroup": {"podGroupName": "gang"}}, {"workloadRef": {"name": "gang"}}]
)
def test_a_scheduling_group_is_accepted_and_noted(check, spec):
    assert check([daemon_set(**spec)], [node("a")]) == (0, [])
    assert any("scheduling group gang" in it for it in Outlook(daemon_set(**spec), node("a")).notes)


@pytest.mark.parametrize(
    ("version", "spec", "default", "blocked", "is_noted"),
    [
        # A lone limit is the request, unless the containers' default comes first.
        ("v1.36.1", {"limits": {"cpu": "3"}}, {"defaultRequest": {"cpu": "100m"}}, True, False),
        ("v1.37.0", {"limits": {"cpu": "3"}}, {"defaultRequest": {"cpu": "100m"}}, False, False),
        (None, {"limits": {"cpu": "3"}}, {"defaultRequest": {"cpu": "100m"}}, False, True),
        # From 1.37 the pod has its containers' limit, or its own request if that is larger.
        ("v1.37.0", {"requests": {"cpu": "1"}}, {"default": {"cpu": "500m"}}, False, False),
        # Where the versions agree, none need be known.
        (None, {"requests": {"cpu": "3"}}, {"defaultRequest": {"cpu": "100m"}}, True, False),
        (None, {"limits": {"cpu": "1"}}, {"defaultRequest": {"cpu": "1500m"}}, True, False),
    ],
)
def test_pod_level_defaults_follow_the_version(version, spec, default, blocked, is_noted):
    fleet = running(version, node("a", cpu="2"))

    outlook = Outlook(daemon_set(resources=spec), fleet, limit_range(**default))

    assert bool(outlook.blocked) == blocked
    assert any("1.37" in note for note in outlook.notes) == is_noted


@pytest.mark.parametrize(("version", "codes"), [("v1.36.0", ["limit-range"]), ("v1.37.0", [])])
def test_a_limit_that_1_37_fills_in_counts_against_a_limit_range(version, codes):
    subject = daemon_set(
        resources={"requests": {"cpu": "1500m"}}, containers=[container(limits={"cpu": "500m"})]
    )
    minimum = limit_range(type="Pod", min={"cpu": "1"})

    outlook = Outlook(subject, running(version, node("a")), minimum)

    # Up to 1.36 the pod's limit is its container's 500m, which is below the minimum.
    assert outlook.codes == codes


@pytest.mark.parametrize("side", ["requests", "limits"])
def test_containers_that_outgrow_the_pod_are_denied(check, side):
    halves = [container(name, limits={"cpu": "600m"}) for name in "ab"]
    subject = daemon_set(resources={side: {"cpu": "1"}}, containers=halves)

    assert check([subject], [node("a")]) == (1, ["blocked", "too-few"])


def test_a_snapshot_keeps_what_newer_versions_decide_by():
    subject = daemon_set(
        containers=[container(restartPolicyRules=RULES, volumeMounts=MOUNTS)],
        schedulingGroup={"podGroupName": "gang"},
        hostUsers=False,
    )
    state = state_of(subject, running("v1.37.2", declaring("a", RESTART_ALL)), device_class())

    again = state_of(json.loads("".join(snapshot_text(state.cluster, state.revisions)))).cluster

    (kept,) = again.fleet.nodes
    assert (kept.kubelet_minor, kept.declared_features) == (37, (RESTART_ALL,))
    assert again.daemon_sets == state.cluster.daemon_sets
    assert again.daemon_sets["default", "agent"].pod.containers[0].has_bind_mount_options
    assert again.of(kinds.DEVICE_CLASS)["gpus"].extended_resource_name == GPU


@pytest.mark.parametrize("field", ["volumeMounts", "restartPolicyRules"])
def test_the_new_fields_count_towards_the_size_limit(field):
    assert too_large(daemon_set(containers=[container(**{field: [{}] * MAX_JUDGED_VALUES})]))


@pytest.mark.parametrize("value", ["", "true"])
def test_a_virtual_node_of_oke_runs_no_daemon_pod(value):
    fleet = [
        judging.node("real"),
        judging.node("oke", {"node-role.kubernetes.io/virtual-node": value}),
    ]
    subject = judging.manifest()

    result = judging.verdict(judging.rule("blocked-nodes"), fleet, subject)

    assert judging.concerned(result) == ["oke"]
    away = judging.expression("node-role.kubernetes.io/virtual-node", "DoesNotExist")
    assert judging.fixed_pod(result, subject) == {"affinity": judging.affinity([away])}
    fixed = judging.manifest(affinity=judging.affinity([away]))
    assert judging.codes(judging.verdict(judging.rule("coverage"), fleet, fixed)) == []


@pytest.mark.parametrize(("selector", "notes"), [({}, 1), ({"kubernetes.io/hostname": "real"}, 0)])
def test_fake_nodes_of_vcluster_are_noted_where_pods_go_to_them(selector, notes):
    fleet = node("real"), node("fake", {"vcluster.loft.sh/fake-node": "true"})

    outlook = Outlook(daemon_set(nodeSelector=selector), *fleet)

    assert not outlook.blocked
    assert sum("1 fake node of vCluster" in note for note in outlook.notes) == notes
