"""Pools as clouds describe them, and as Terraform and eksctl define them."""

import json

import pytest

from tests.support.terraform import eks, node_group, plan, resource, taint
from webhook.common.errors import InputError
from webhook.inputs.cloud_pools import cloud_pools_in
from webhook.inputs.files.documents import parse_objects
from webhook.inputs.objects import pool_from
from webhook.inputs.pools import read_proposal
from webhook.kube.node_pool import UNKNOWN
from webhook.kube.providers import CLOUD_DOMAINS

OS, ARCH = "kubernetes.io/os", "kubernetes.io/arch"
GKE_POOL, GKE_CLUSTER = "google_container_node_pool", "google_container_cluster"
AKS_POOL, AKS_CLUSTER = "azurerm_kubernetes_cluster_node_pool", "azurerm_kubernetes_cluster"


def defined(value):
    (document,) = parse_objects(json.dumps(value).encode(), "pools.json")
    return cloud_pools_in(document)


def pools(value, side="pools"):
    return {pool.name: pool for pool in map(pool_from, getattr(defined(value), side))}


def only(value):
    (pool,) = pools(value).values()
    return pool


def taints(pool):
    return sorted(str(entry) for entry in pool.taints)


def as_expected(pool):
    declared = {
        key: value
        for key, value in pool.labels.items()
        if key not in CLOUD_DOMAINS and "kubernetes.io/" not in key
    }
    has_unknown_taints = any(entry.key == UNKNOWN for entry in pool.unknown_taints)
    written = sorted(f"{entry.key}={entry.value}:{entry.effect}" for entry in pool.taints)
    return {
        "labels": "unknown" if UNKNOWN in pool.unknown_labels else declared,
        "taints": "unknown" if has_unknown_taints else written,
        "os": pool.labels.get(OS, "unknown"),
        "arch": pool.labels.get(ARCH, "unknown"),
    }


def test_every_published_plan_and_eksctl_file_gives_the_expected_pools(corpus):
    folder = corpus.parent / "pools"
    if not (folder / "expected.json").exists():
        pytest.skip("there is no folder of pools beside the corpus")
    expected = json.loads((folder / "expected.json").read_text())["files"]
    published = [*folder.glob("terraform/*"), *folder.glob("eksctl/*")]
    assert sorted(str(file.relative_to(folder)) for file in published) == sorted(expected)
    for name, entries in expected.items():
        for entry in entries:
            entry.pop("note", None)
            if entry["taints"] != "unknown":
                entry["taints"].sort()
        found = read_proposal([str(folder / name)]).pools
        assert {pool.name: as_expected(pool) for pool in found} == {
            entry.pop("name"): entry for entry in entries
        }, name


def aks(size="Standard_D4ds_v5", **fields):
    return {"name": "pool", "vmSize": size, "osType": "Linux", **fields}


def test_az_aks_show_has_a_kind_and_is_read():
    assert list(pools({"kind": "Base", "agentPoolProfiles": [aks()]})) == ["pool"]


@pytest.mark.parametrize(
    ("sku", "label"),
    [("Ubuntu2404", "Ubuntu"), ("AzureLinux3", "AzureLinux"), ("Windows2022", "Windows2022")],
)
def test_aks_leaves_a_linux_version_out_of_the_os_sku(sku, label):
    labels = only(aks(osSku=sku)).labels
    assert labels["kubernetes.azure.com/os-sku"] == label
    assert labels["kubernetes.azure.com/os-sku-requested"] == sku


@pytest.mark.parametrize(
    ("size", "accelerator", "arch"),
    [
        ("Standard_NC24ads_A100_v4", "nvidia", "amd64"),
        ("Standard_ND128isr_NDR_GB200_v6", "nvidia", "arm64"),
        ("Standard_NV8as_v4", None, "amd64"),
        ("Standard_ND96isr_MI300X_v5", None, "amd64"),
        ("Standard_D2pds_v5", None, "arm64"),
    ],
)
def test_an_aks_size_tells_the_accelerator_and_the_architecture(size, accelerator, arch):
    labels = only(aks(size)).labels
    keys = "accelerator", "kubernetes.azure.com/accelerator", ARCH
    assert [labels.get(key) for key in keys] == [accelerator, accelerator, arch]


@pytest.mark.parametrize(
    ("actions", "after"),
    [
        (["update"], "new"),
        (["delete", "create"], "new"),
        (["create", "delete"], "new"),
        (["delete"], None),
        (["forget"], "old"),
    ],
)
def test_the_actions_say_which_pool_there_is_afterwards(actions, after):
    shown = plan(eks(node_group("old"), node_group("new"), actions=actions))
    assert list(pools(shown, "replaced")) == ["old"]
    assert list(pools(shown)) == ([after] if after else [])


def test_data_sources_and_deposed_objects_are_no_pools():
    pool = eks(node_group(), node_group())
    assert defined(plan(pool | {"mode": "data"}, pool | {"deposed": "1a2b"})) == ([], [], [])


def test_a_state_is_read_through_its_modules():
    entry = {"address": "a", "mode": "managed", "type": "aws_eks_node_group"}
    child = {"resources": [entry | {"values": node_group()}]}
    root = {"child_modules": [{"child_modules": [child]}]}
    assert list(pools({"format_version": "1.0", "values": {"root_module": root}})) == ["batch"]


@pytest.mark.parametrize("mark", ["after_unknown", "after_sensitive"])
def test_a_value_that_is_unknown_or_sensitive_is_neither_absent_nor_kept(mark):
    after = node_group(labels={"a": "b", "team": "hush"}, taint=[taint("a"), taint("b", "hush")])
    marks = {"labels": {"team": True}, "taint": [{}, {"value": True}]}
    pool = only(plan(eks(None, after, **{mark: marks})))
    assert (pool.labels["a"], pool.unknown_labels, taints(pool)) == (
        "b",
        ("team",),
        ["a:NoSchedule"],
    )
    assert list(map(str, pool.unknown_taints)) == ["b=(unknown):NoSchedule"]
    assert "hush" not in repr(pool)


def test_a_generated_name_is_its_prefix_and_no_label_value():
    after = node_group(None, node_group_name_prefix="batch-")
    pool = only(plan(eks(None, after, after_unknown={"node_group_name": True})))
    assert (pool.name, pool.unknown_labels) == ("batch-(unknown)", ("eks.amazonaws.com/nodegroup",))


def gke(name="pool", **config):
    return {
        "name": name,
        "cluster": "projects/p/locations/l/clusters/prod",
        "node_config": [config],
    }


@pytest.mark.parametrize(
    ("config", "added"),
    [
        ({"machine_type": "t2a-standard-4"}, ["kubernetes.io/arch=arm64:NoSchedule"]),
        ({"image_type": "windows_ltsc_containerd"}, ["node.kubernetes.io/os=windows:NoSchedule"]),
        ({"sandbox_config": [{"type": "GVISOR"}]}, ["sandbox.gke.io/runtime=gvisor:NoSchedule"]),
        (
            {"guest_accelerator": [{"type": "t4", "count": 1}]},
            ["nvidia.com/gpu=present:NoSchedule"],
        ),
        ({"machine_type": "g2-standard-4"}, ["nvidia.com/gpu=present:NoSchedule"]),
        ({"guest_accelerator": [{"type": "t4", "count": 0}]}, []),
    ],
)
def test_gke_adds_taints_that_the_plan_does_not_show(config, added):
    plain = resource(GKE_POOL, None, gke("plain"), name="plain")
    assert taints(pools(plan(plain, resource(GKE_POOL, None, gke(**config))))["pool"]) == added


def test_a_taint_that_a_plan_removes_goes_though_gke_still_reports_it():
    effective = [taint("old"), taint("added-by-hand")]
    before, after = (gke(taint=[taint(key)], effective_taints=effective) for key in ("old", "new"))
    pool = only(plan(resource(GKE_POOL, before, after)))
    assert taints(pool) == ["added-by-hand:NoSchedule", "new:NoSchedule"]


def test_a_gke_cluster_does_not_repeat_or_revive_the_pools_that_have_resources():
    cluster = {"name": "prod", "node_pool": [gke("inline"), gke("kept"), gke("gone")]}
    found = pools(
        plan(
            resource(GKE_CLUSTER, cluster, cluster),
            resource(GKE_POOL, gke("kept"), gke("kept", taint=[taint("a")]), name="kept"),
            resource(GKE_POOL, gke("gone"), None, name="gone"),
        )
    )
    assert {name: taints(pool) for name, pool in found.items()} == {
        "inline": [],
        "kept": ["a:NoSchedule"],
    }


def test_a_new_aks_cluster_gets_the_pools_of_its_module():
    def created(name):
        default = {"name": "system", "only_critical_addons_enabled": True}
        cluster = {"name": name, "default_node_pool": [default]}
        spot, module = {"name": "spot", "priority": "Spot"}, f"module.{name}"
        unknown = {"kubernetes_cluster_id": True}
        yield resource(AKS_CLUSTER, None, cluster, module=module, after_unknown={"id": True})
        yield resource(AKS_POOL, None, spot, module=f"{module}.module.pools", after_unknown=unknown)

    found = map(pool_from, defined(plan(*created("prod"), *created("test"))).pools)
    assert [(pool.cluster, *taints(pool)) for pool in found] == [
        (cluster, added)
        for cluster in ("prod", "test")
        for added in (
            "CriticalAddonsOnly=true:NoSchedule",
            "kubernetes.azure.com/scalesetpriority=spot:NoSchedule",
        )
    ]


KARPENTER = {
    "apiVersion": "karpenter.sh/v1",
    "kind": "NodePool",
    "metadata": {"name": "spot"},
    "spec": {"template": {"spec": {"taints": [{"key": "a", "effect": "NoSchedule"}]}}},
}
APPLIED = {"kind": "NodePool", "yaml_body": json.dumps(KARPENTER)}


def test_a_node_pool_that_terraform_applies_is_read():
    for applied in (
        resource("kubectl_manifest", None, APPLIED, after_sensitive={"yaml_body": True}),
        resource("kubernetes_manifest", None, {"manifest": KARPENTER}),
    ):
        assert taints(only(plan(applied))) == ["a:NoSchedule"]


def test_an_applied_node_pool_goes_to_the_cluster_of_its_module():
    def cluster(name):
        module = f'module.cluster["{name}"]'
        yield resource("aws_eks_cluster", None, {"name": name}, module=f"{module}.module.eks")
        yield resource("kubectl_manifest", None, APPLIED, module=f"{module}.module.karpenter")

    found = map(pool_from, defined(plan(*cluster("prod"), *cluster("test"))).pools)
    assert [pool.cluster for pool in found] == ["prod", "test"]
    twins = (resource("kubectl_manifest", None, APPLIED, name=name) for name in "ab")
    with pytest.raises(InputError, match="cannot be told apart"):
        defined(plan(*twins))


@pytest.mark.parametrize(("expressions", "system"), [({}, "linux"), ({"ami_type": {}}, None)])
def test_an_eks_image_that_is_left_out_is_linux_and_a_computed_one_is_unknown(expressions, system):
    marks = {"ami_type": True}
    shown = plan(eks(None, node_group(), module='module.pool["a.b"]', after_unknown=marks))
    module = {"resources": [{"address": "aws_eks_node_group.this", "expressions": expressions}]}
    shown["configuration"] = {"root_module": {"module_calls": {"pool": {"module": module}}}}
    assert only(shown).labels.get(OS) == system


def test_a_manifest_that_becomes_unknown_is_no_deletion():
    unknown = {"yaml_body": True, "kind": True}
    pool = only(plan(resource("kubectl_manifest", APPLIED, {}, after_unknown=unknown)))
    assert (pool.name, pool.unknown_labels, len(pool.unknown_taints)) == ("spot", (UNKNOWN,), 1)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({"apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet"}, "MachineSet"),
        ({"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "MachineDeployment"}, "not read"),
        ({"apiVersion": "kops.k8s.io/v1alpha2", "kind": "InstanceGroup"}, "not read"),
        (plan(resource("digitalocean_kubernetes_node_pool", None, {})), "pool.this: this kind"),
        (plan(resource("kubernetes_daemon_set_v1", None, {})), "DaemonSet is not read"),
    ],
)
def test_what_is_known_and_not_read_gets_a_warning(value, words):
    (note,) = defined(value).notes
    assert (note.code, note.is_warning, words in note.message) == ("unread-pool", True, True)


def cluster_config(**group):
    identity = {"apiVersion": "eksctl.io/v1alpha5", "kind": "ClusterConfig"}
    return identity | {"metadata": {"name": "prod"}, "managedNodeGroups": [{"name": "a", **group}]}


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({"version": 4, "lineage": "a", "serial": 1}, "a raw Terraform state; give the output"),
        ({"@module": "terraform.ui"}, "the log of `terraform plan`"),
        (plan() | {"format_version": "2.0"}, "0.x and 1.x"),
        (plan() | {"errored": True}, "could not finish"),
        (plan("hush"), "not laid out as Terraform does"),
        (plan(eks(None, node_group(taint=[{"key": "a"}]))), "aws_eks_node_group.this: taints"),
        (plan(eks(None, node_group()), eks(None, node_group(), name="twin")), "same pool name"),
        (cluster_config(taints={"a": "b:Never"}), "expected one of NoSchedule"),
        (cluster_config(taints=[{"key": "a", "value": True, "effect": "NoSchedule"}]), '"true"'),
    ],
)
def test_a_bad_file_is_an_error_that_says_why(value, words):
    with pytest.raises(InputError, match=r"^pools\.json") as raised:
        defined(value)
    assert words in str(raised.value)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    ("group", "platform"),
    [
        ({"instanceType": "g5g.xlarge"}, ("linux", "arm64")),
        (
            {"instanceType": "g5.xlarge", "amiFamily": "windowsServer2022FullContainer"},
            ("windows", "amd64"),
        ),
        ({"instanceSelector": {"cpuArchitecture": "arm64"}}, ("linux", "arm64")),
        ({"instanceTypes": ["m6g.large", "m6i.large"]}, ("linux", None)),
    ],
)
def test_eksctl_tells_the_platform(group, platform):
    labels = only(cluster_config(**group)).labels
    assert (labels.get(OS), labels.get(ARCH)) == platform


def test_a_lone_surrogate_in_an_applied_manifest_is_no_crash():
    applied = APPLIED | {"yaml_body": APPLIED["yaml_body"] + "\n# \ud800"}
    assert only(plan(resource("kubectl_manifest", None, applied))).name == "spot"
