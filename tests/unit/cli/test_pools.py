"""Pools from files, through each command."""

import json

import pytest

from tests.support.command_line import daemonguard
from tests.support.judging import OS, exists, expression, manifest, node, rule, write
from tests.support.pools import ARCH, POOL, node_pool
from webhook.inputs.pools import read_proposal
from webhook.inputs.snapshots.reading import read_snapshots
from webhook.kube import kinds

TAINTED = node_pool(taints=["capacity=spot:NoSchedule"])
API_TAINTS = [{"key": "batch", "effect": "NO_SCHEDULE"}]
EKS = {"nodegroupName": "arm", "amiType": "AL2023_ARM_64_STANDARD", "taints": API_TAINTS}
GKE = {"name": "arm", "config": {"machineType": "t2a-standard-4", "taints": API_TAINTS}}
AKS = {
    "name": "arm",
    "vmSize": "Standard_D2pds_v5",
    "osType": "Linux",
    "nodeLabels": None,
    "nodeTaints": ["batch:NoSchedule"],
}
CLOUDS = [
    {"nodegroup": EKS},
    GKE,
    [GKE],
    {"name": "cluster", "nodePools": [GKE]},
    [AKS],
    {"agentPoolProfiles": [AKS]},
]


@pytest.fixture
def files(tmp_path):
    def file(*documents):
        return write(tmp_path / f"{len(list(tmp_path.iterdir()))}.yaml", *documents)

    return file


@pytest.fixture
def run(files):
    def command(*arguments, cluster=(), discover=False):
        policy = files({"version": 1, "discoverPools": discover, "rules": [rule("coverage")]})
        snapshot = files(node("web-1", {ARCH: "amd64"}), manifest(), *cluster)
        return daemonguard(*arguments, f"--policy={policy}", f"--snapshot={snapshot}")

    return command


def pools_in(result):
    pools = json.loads(result.stdout)["daemonSets"][0]["pools"]
    return {name: each["covered"] for name, each in pools.items()}


@pytest.mark.parametrize("printed", CLOUDS)
def test_a_clouds_json_is_read_from_snapshots_and_from_among_manifests(run, files, printed):
    arm = {OS: "linux", ARCH: "arm64"}
    for tolerations, covered in (([], "never"), ([exists("batch"), exists(ARCH)], "always")):
        agent = manifest(nodeSelector=arm, tolerations=tolerations)
        among = run("explain", files(agent, printed), "-ojson")
        beside = run("explain", files(agent), "-ojson", cluster=[printed])
        assert pools_in(among) == pools_in(beside) == {"arm": covered}


def test_a_custom_image_leaves_the_architecture_unknown(run, files):
    agent = files(manifest(nodeSelector={ARCH: "amd64"}))
    result = run("explain", agent, "-ojson", cluster=[{"nodegroup": {"nodegroupName": "own"}}])
    assert pools_in(result) == {"own": "unknown"}


def test_karpenter_on_azure_may_launch_nodes_of_either_mode(run, files):
    mode = "kubernetes.azure.com/mode"
    pools = [node_pool("open"), node_pool("not-user", expression(mode, "NotIn", "user"))]
    for pool in pools:
        pool["spec"]["template"]["spec"]["nodeClassRef"] = {"group": "karpenter.azure.com"}
    result = run("explain", files(manifest(nodeSelector={mode: "user"})), "-ojson", cluster=pools)
    assert pools_in(result) == {"open": "sometimes", "not-user": "never"}


def test_a_snapshot_keeps_pools(files, tmp_path):
    beta = node_pool("old", expression("size", "Gte", "4")) | {"apiVersion": "karpenter.sh/v1beta1"}
    source, saved = files(node("a"), TAINTED, beta, [GKE]), tmp_path / "saved.json"
    assert "3 pools" in daemonguard("snapshot", "--snapshot", source, "--output-file", saved).stderr
    before, after = (
        read_snapshots([str(it)]).cluster.of(kinds.NODE_POOL) for it in (source, saved)
    )
    assert before == after


def test_an_audit_shows_pools_that_no_rule_judges(run):
    result = run("audit", cluster=[TAINTED])
    assert result.exit_code == 0
    assert "never; untolerated taint capacity=spot:NoSchedule" in result.stdout
    assert "`discoverPools` is false" in result.stdout
    assert pools_in(run("audit", "-ojson", cluster=[TAINTED])) == {"spot": "never"}
    assert run("audit", cluster=[TAINTED], discover=True).exit_code == 1


def test_the_map_shows_a_pools_name_as_text(run):
    page = run("audit", "-ohtml", cluster=[node_pool("<b>", taints=["a:NoSchedule"])]).stdout
    assert "pool &lt;b&gt;: of 1 DaemonSet, covered never by 1" in page


def test_a_pool_that_cannot_be_read_is_unknown_and_hides_no_other(run, files):
    broken = node_pool("broken", expression("size", "Above", "4"))
    result = run("check", files(manifest(), broken))
    assert (result.exit_code, "requirements[0].operator" in result.stderr) == (2, True)
    result = run("check", files(manifest()), "-ojson", cluster=[broken, TAINTED], discover=True)
    findings = json.loads(result.stdout)["daemonSets"][0]["findings"]
    assert [each["code"] for each in findings] == ["no-pools", "too-few"]


def test_what_if_denies_a_new_pool_whatever_the_policy_says(run, files):
    result = run("what-if", "-f", files(TAINTED))
    assert result.exit_code == 1
    assert "needs the tolerations [{key: capacity, " in result.stdout
    assert run("what-if", "-f", files(node_pool())).exit_code == 0


def test_what_if_passes_over_a_gap_that_the_pool_has_today(run, files):
    assert run("what-if", "-f", files(TAINTED), cluster=[TAINTED]).exit_code == 0
    result = run("what-if", "-f", files(TAINTED), cluster=[node_pool()])
    assert (result.exit_code, "never (today always)" in result.stdout) == (1, True)


def test_what_if_sees_a_partial_gap_grow(run, files):
    cluster = [manifest(nodeSelector={ARCH: "amd64"}), node_pool()]
    assert run("what-if", "-f", files(node_pool()), cluster=cluster).exit_code == 0
    assert run("what-if", "-f", files(TAINTED), cluster=cluster).exit_code == 1


def test_what_if_knows_that_a_removed_label_goes_though_live_nodes_have_it(run, files):
    cluster = [
        node("web-1", {POOL: "spot", "disk": "ssd"}),
        manifest(nodeSelector={"disk": "ssd"}),
        node_pool(labels={"disk": "ssd"}),
    ]
    result = run("what-if", "-f", files(node_pool()), "-ojson", cluster=cluster)
    assert (result.exit_code, pools_in(result)) == (1, {"spot": "never"})


def test_what_if_takes_a_folder(run, tmp_path):
    (folder := tmp_path / "pools").mkdir()
    write(folder / "kustomization.yaml", {"resources": ["spot.yaml"]})
    write(folder / "spot.yaml", TAINTED)
    assert pools_in(run("what-if", "-f", folder, "-ojson")) == {"spot": "never"}


def test_what_if_takes_nodes(run, files):
    result = run("what-if", "-f", files(node("gpu-1", {}, "gpu:NoSchedule")), "-ojson")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["daemonSets"][0]["missing"] == ["gpu-1"]


def test_what_if_edits_a_discovered_pool(run):
    arguments = "what-if", "--pool=spot", "--taint=a:NoSchedule", "-ojson"
    for discover in (False, True):
        result = run(*arguments, cluster=[node_pool()], discover=discover)
        assert (result.exit_code, pools_in(result)) == (1, {"spot": "never"})
    assert "did you mean spot?" in run("what-if", "--pool=spott", cluster=[TAINTED]).stderr


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (manifest(), "seems to be a DaemonSet of apps/v1"),
        ({"nodegroups": ["a"]}, "list-nodegroups"),
        ("gpu n2-standard-4", "plain text or a table"),
        (TAINTED | {"apiVersion": "hypershift.openshift.io/v1"}, "NodePool of hypershift"),
        (TAINTED | {"spec": {"taints": []}}, "did you mean spec.template.spec.taints?"),
        (TAINTED | {"kind": "Nodepool"}, "did you mean NodePool?"),
        ([GKE, {"name": "cut", "config": {}}], "no whole pool"),
        (GKE | {"name": ""}, "must not be empty"),
        (AKS | {"nodeTaints": ["batch"]}, "needs an effect"),
    ],
)
def test_what_if_says_what_a_wrong_file_is(run, files, document, words):
    result = run("what-if", "-f", files(document))
    assert result.exit_code == 2
    assert words in result.stderr


def test_every_published_pool_is_read(corpus):
    published = [file for end in ("yaml", "json") for file in corpus.glob(f"../pools/*/*.{end}")]
    if not published:
        pytest.skip("there is no folder of pools beside the corpus")
    for file in published:
        pools = read_proposal([str(file)]).pools
        assert {each.name: each for each in pools} == read_snapshots([str(file)]).cluster.of(
            kinds.NODE_POOL
        )


def test_audit_reports_a_node_that_keeps_its_pools_startup_taint(run):
    stuck = node("spot-1", {POOL: "spot"}, "example.com/warming:NoSchedule")
    stuck["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    pool = node_pool(startup=["example.com/warming:NoSchedule"])
    result = run("audit", cluster=[stuck, pool], discover=True)
    assert result.exit_code == 0
    assert "selects 1 node with the startup taint example.com/warming, over 15" in result.stdout


@pytest.mark.parametrize(
    ("proposed", "is_told"),
    [
        (TAINTED, True),
        (node("spot-1", None, "spot:NoSchedule"), True),
        (node_pool(), False),
        (node("web-2"), False),
    ],
)
def test_what_if_says_that_it_cannot_judge_a_running_rule_at_risk(files, proposed, is_told):
    policy = files({"version": 1, "rules": [rule("running", **{"for": ["team/agent"]})]})
    snapshot = files(node("web-1"), manifest())
    result = daemonguard(
        "what-if", "-f", files(proposed), f"--policy={policy}", f"--snapshot={snapshot}"
    )
    assert ("not judged: rule running" in result.output) == is_told


def test_the_evidence_shows_who_misses_a_discovered_pool(run):
    report = run("audit", "-omarkdown", cluster=[TAINTED]).stdout
    assert "  team/agent: never; untolerated taint capacity=spot:NoSchedule" in report


def test_the_author_hears_that_karpenter_reserves_no_room(run, files):
    cluster = [node("spot-1", {POOL: "spot", "team": "a"}), node_pool()]
    agent = files(manifest("team/new", nodeSelector={"team": "a"}))
    result = run("check", agent, cluster=cluster, discover=True)
    assert "Karpenter reserves no room for a DaemonSet that selects on team" in result.stdout


def test_explain_tells_of_pools_where_no_node_is_known(files):
    result = daemonguard("explain", files(manifest()), f"--snapshot={files(TAINTED)}", "-ojson")
    assert pools_in(result) == {"spot": "never"}


@pytest.mark.parametrize(("pods", "verdicts"), [(2, []), (0, ["warn"])])
def test_pools_alone_do_not_show_that_an_agent_runs_nowhere(files, pods, verdicts):
    policy = files({"version": 1, "rules": [rule("empty-coverage", action="deny")]})
    installed = files(manifest(status={"desiredNumberScheduled": pods}))
    options = f"--policy={policy}", f"--snapshot={installed}", "-ojson"
    result = daemonguard("check", files(TAINTED), *options)
    found = json.loads(result.stdout)["daemonSets"]
    assert [entry["verdict"] for entry in found if entry["findings"]] == verdicts
    assert result.exit_code == 0


@pytest.mark.parametrize("nodes", [[], [node("web-1")]])
def test_an_agent_for_a_pool_at_zero_is_offered_its_toleration(files, nodes):
    policy = files({"version": 1, "rules": [rule("empty-coverage")]})
    options = f"--policy={policy}", f"--snapshot={files(TAINTED, *nodes)}"
    result = daemonguard("check", files(manifest(nodeSelector={POOL: "spot"})), *options)
    assert "fix: add to spec.template.spec.tolerations:\n  - {key: capacity," in result.stdout


def test_a_pool_that_cannot_be_judged_still_shows_the_taint_in_the_way(files):
    policy = files({"version": 1, "rules": [rule("coverage", nodes="linux")]})
    custom = {"name": "own", "config": {"imageType": "OWN", "machineType": "e2-small"}}
    custom["config"]["taints"] = API_TAINTS
    options = f"--policy={policy}", f"--snapshot={files(node('web-1'), custom)}"
    result = daemonguard("check", files(manifest()), *options)
    assert "was not checked against pool own" in result.stdout
    assert "may be missed: untolerated taint batch:NoSchedule" in result.stdout


@pytest.mark.parametrize("installed", [[], [node_pool(), node("spot-1", {POOL: "spot"})]])
def test_check_names_who_a_taint_shuts_out_though_no_rule_objects(files, installed):
    tolerant = manifest("team/tolerant", tolerations=[exists("capacity")])
    elsewhere = manifest("team/elsewhere", nodeSelector={"disk": "ssd"})
    snapshot = files(node("web-1", {"disk": "ssd"}), manifest(), tolerant, elsewhere, *installed)
    policy = files({"version": 1, "rules": [rule("dropped-nodes")]})
    result = daemonguard("check", files(TAINTED), f"--snapshot={snapshot}", f"--policy={policy}")
    assert result.exit_code == 0
    assert result.stderr == "warning: the change keeps team/agent off pool spot; no rule objects\n"
