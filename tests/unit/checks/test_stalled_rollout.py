import pytest

from tests.support import blocking
from tests.support.judging import (
    NOW,
    REQUIRED,
    codes,
    concerned,
    containers,
    exists,
    finished,
    manifest,
    node,
    nodes,
    policy,
    rule,
    text,
    verdict,
)
from webhook.kube.daemonset import DaemonSet
from webhook.policy.change import DaemonSetChange
from webhook.policy.finishing import finish
from webhook.policy.judge import judge
from webhook.policy.loading import load_policy
from webhook.results.needs import Needs

STALLS, DROPS = rule("stalled-rollout"), rule("dropped-nodes")
UNREACHABLE = [f"node.kubernetes.io/unreachable:{it}" for it in ("NoSchedule", "NoExecute")]
NOT_READY = "node.kubernetes.io/not-ready:NoSchedule"
LEAVING = "ToBeDeletedByClusterAutoscaler=1:NoSchedule"
WEB, DOWN, SMALL = nodes("web", 3), node("down", {}, *UNREACHABLE), node("small", cpu="1")
ONE_LEFT_BEHIND = {"currentNumberScheduled": 3, "numberReady": 3, "numberMisscheduled": 1}
EVERYWHERE = [exists(None)]


def unavailable(amount):
    return {"rollingUpdate": {"maxUnavailable": amount}}


def surge(amount):
    return {"rollingUpdate": {"maxSurge": amount, "maxUnavailable": 0}}


def cpu(amount, image="agent:2"):
    return containers(image, resources={"requests": {"cpu": amount}})


def rolled(fleet, rules=STALLS, *, status=None, new=None, others=(), **both):
    """An update of the image, and of the fields in `new`."""
    changed = both | {"containers": containers("agent:2")} | (new or {})
    return verdict(
        rules, fleet, manifest(**changed), manifest(status=status, **both), others=others
    )


def test_a_pod_on_an_unreachable_node_uses_up_the_budget():
    result = rolled([*WEB, DOWN], status=ONE_LEFT_BEHIND)
    assert (result.outcome, codes(result)) == ("warn", ["unavailable-nodes"])
    assert "this rollout will stall: 1 stuck node uses up maxUnavailable (1)" in text(result)
    assert "1 stuck: unreachable; its old pod stays Terminating (down)" in text(result)


@pytest.mark.parametrize(("amount", "stalls"), [(2, False), ("33%", True), ("34%", False)])
def test_a_percentage_is_of_the_desired_nodes_and_rounded_up(amount, stalls):
    result = rolled([*WEB, DOWN], status=ONE_LEFT_BEHIND, strategy=unavailable(amount))
    assert bool(result.rulings) == stalls


def test_an_unreachable_node_without_a_pod_holds_nothing_up():
    assert not rolled([*WEB, DOWN], status=ONE_LEFT_BEHIND | {"numberMisscheduled": 0}).rulings


@pytest.mark.parametrize(
    ("fleet", "status"),
    [([DOWN], None), ([DOWN, node("db", {}, "db:NoSchedule")], ONE_LEFT_BEHIND)],
    ids=["no status", "the pod may be elsewhere"],
)
def test_it_is_not_certain_where_the_pod_is_not(fleet, status):
    assert "may stall: 1 stuck node could use up" in text(rolled([*WEB, *fleet], status=status))


@pytest.mark.parametrize(
    ("taints", "host_network", "words"),
    [
        (UNREACHABLE, True, "will stall"),
        ([NOT_READY], False, "will stall"),
        ([NOT_READY], True, "may stall"),
    ],
)
def test_a_down_node_that_is_tolerated_is_stuck(taints, host_network, words):
    fleet = [*WEB, node("down", {}, *taints)]
    assert words in text(rolled(fleet, tolerations=EVERYWHERE, hostNetwork=host_network))


def test_a_kubelet_that_is_not_ready_still_deletes_its_pod():
    assert not rolled([*WEB, node("sick", {}, NOT_READY)], status=ONE_LEFT_BEHIND).rulings


@pytest.mark.parametrize("tolerations", [[], EVERYWHERE])
@pytest.mark.parametrize(
    "taints",
    [
        [LEAVING],
        [LEAVING, *UNREACHABLE],
        ["karpenter.sh/disrupted:NoSchedule", NOT_READY],
        ["node.cloudprovider.kubernetes.io/uninitialized:NoSchedule", NOT_READY],
    ],
)
def test_a_node_that_comes_or_goes_gets_no_warning_from_the_default_policy(taints, tolerations):
    default, fleet = load_policy("policies/default.yaml"), [*WEB, node("x", {}, *taints)]
    result = rolled(fleet, default, name="kube-system/agent", tolerations=tolerations)
    assert not result.rulings


@pytest.mark.parametrize(
    ("small", "budget", "words"),
    [
        (1, 1, "may stall, depending on the order of the nodes: 1 stuck node"),
        (2, 1, "will stall: 2 stuck nodes"),
        (1, 2, ""),
    ],
)
def test_blocked_nodes_count_once_the_controller_reaches_them(small, budget, words):
    fleet = [*WEB, *(node(f"small-{n}", cpu="1") for n in range(small))]
    result = rolled(fleet, strategy=unavailable(budget), new={"containers": cpu("2")})
    assert words in text(result)
    assert codes(result) == (["blocked-nodes"] if words else [])


@pytest.mark.parametrize(("ready", "words"), [(3, "will stall"), (4, "depending on the order")])
def test_a_node_that_was_blocked_before_counts_first_unless_its_pod_runs(ready, words):
    old = {"containers": cpu("2", "agent:1"), "status": {"numberReady": ready}}
    assert words in text(rolled([*WEB, SMALL], **old, new={"containers": cpu("2")}))


def test_an_update_of_pods_that_all_crash_replaces_them_all():
    assert not rolled([*WEB, DOWN], status=ONE_LEFT_BEHIND | {"numberReady": 0}).rulings


def test_with_pods_a_terminating_one_still_counts():
    tainted = blocking.node("down", taints=DOWN["spec"]["taints"])
    pods = [blocking.pod(f"on-{name}", name, owner="agent") for name in ("web", "down")]
    pods[1]["metadata"]["deletionTimestamp"] = "2027-01-01T00:00:00Z"
    agent = DaemonSet.model_validate(blocking.daemon_set())
    for there, expected in ((pods, ["unavailable-nodes"]), (pods[:1], [])):
        cluster = blocking.cluster_of(blocking.node("web"), tainted, *there)
        assert (
            codes(judge(policy(STALLS), cluster, DaemonSetChange(daemon_set=agent, old=agent), NOW))
            == expected
        )


class TestARefusedPodThatIsMissing:
    def rolled(self, pods, *others, **spec):
        old = blocking.daemon_set()
        old["status"] = {"currentNumberScheduled": 2, "numberReady": 2}
        old["spec"]["template"]["spec"]["nodeSelector"] = {"old": "yes"}
        new = blocking.daemon_set(**spec)
        new["spec"]["updateStrategy"] = unavailable("100%")
        fleet = [blocking.node(f"n{n}", {"old": "yes"} if n < 2 else {}) for n in range(pods)]
        cluster = blocking.cluster_of(*fleet, old, *others)
        new, old = map(DaemonSet.model_validate, (new, old))
        change = DaemonSetChange(daemon_set=new, old=old)
        return judge(policy(STALLS), cluster, change, NOW)

    def test_stops_the_rollout_whatever_its_budget(self):
        classes = blocking.priority_class("other", 1)
        said = text(self.rolled(3, classes, priorityClassName="missing"))
        assert "will stall: the controller updates no node while it cannot create a pod" in said
        assert not self.rolled(2, classes, priorityClassName="missing").rulings

    @pytest.mark.parametrize(("hard", "stalls"), [("2", True), ("3", False)])
    def test_may_come_of_a_quota_that_is_one_pod_short(self, hard, stalls):
        limits, used = {"hard": {"pods": hard}}, {"used": {"pods": "2"}}
        quota = blocking.manifest(
            "v1", "ResourceQuota", "q", {"namespace": "default"}, spec=limits, status=limits | used
        )
        assert ("may stall" in text(self.rolled(3, quota))) == stalls


class TestSurge:
    PORT = containers(ports=[{"containerPort": 80, "hostPort": 80}])

    @pytest.mark.parametrize("amount", [1, "100%", 10])
    def test_stalls_on_a_host_port(self, amount):
        new = {"containers": [self.PORT[0] | {"image": "agent:2"}]}
        result = rolled(WEB, strategy=surge(amount), containers=self.PORT, new=new)
        assert codes(result) == ["surge"]
        assert "will stall" in text(result)
        assert "3 stuck: host port 80/TCP is held by the old pod" in text(result)

    def test_a_port_that_only_the_new_pod_has_is_free(self):
        assert not rolled(WEB, strategy=surge(1), new={"containers": self.PORT}).rulings

    @pytest.mark.parametrize(("asked", "stuck"), [("400m", False), ("401m", True)])
    def test_needs_room_for_both_pods_beside_the_other_daemon_sets(self, asked, stuck):
        result = rolled(
            [*WEB, SMALL],
            strategy=surge(1),
            containers=cpu("400m", "agent:1"),
            new={"containers": cpu(asked)},
            others=[manifest("team/other", containers=cpu("200m"))],
        )
        assert (concerned(result) == ["small"]) if stuck else not result.rulings

    @pytest.mark.parametrize(
        ("keys", "expected"), [([], ["surge"]), (["controller-revision-hash"], [])]
    )
    def test_stalls_on_anti_affinity_to_its_own_pods(self, keys, expected):
        selector = {"matchLabels": {"app": "agent"}}
        term = {"topologyKey": "host", "labelSelector": selector, "matchLabelKeys": keys}
        fleet = [node(name, {"host": name}) for name in "ab"]
        result = rolled(fleet, strategy=surge(1), affinity={"podAntiAffinity": {REQUIRED: [term]}})
        assert codes(result) == expected

    @pytest.mark.parametrize(("hard", "expected"), [("2", ["surge"]), ("3", [])])
    def test_stalls_on_a_quota_that_the_old_pods_fill(self, hard, expected):
        raw = blocking.daemon_set()
        raw["spec"]["updateStrategy"] = surge(1)
        limits, used = {"hard": {"pods": hard}}, {"used": {"pods": "2"}}
        quota = blocking.manifest(
            "v1", "ResourceQuota", "q", {"namespace": "default"}, spec=limits, status=limits | used
        )
        cluster = blocking.cluster_of(blocking.node("a"), blocking.node("b"), raw, quota)
        agent = DaemonSet.model_validate(raw)
        assert (
            codes(judge(policy(STALLS), cluster, DaemonSetChange(daemon_set=agent, old=agent), NOW))
            == expected
        )

    @pytest.mark.parametrize(("amount", "noted"), [(1, False), (2, True)])
    def test_too_few_stuck_nodes_to_stall_it_get_a_note(self, amount, noted):
        old, new = cpu("600m", "agent:1"), {"containers": cpu("600m")}
        result = rolled([*WEB, SMALL], strategy=surge(amount), containers=old, new=new)
        notes = str(finish(result, Needs(not_evaluated=True)).not_evaluated)
        assert ("the old pod stays on 1 node: needs 600m CPU" in notes) == noted
        assert bool(result.rulings) != noted

    def test_is_not_held_up_by_a_node_that_is_down(self):
        assert not rolled([*WEB, DOWN], strategy=surge(1), tolerations=EVERYWHERE).rulings


def test_only_an_update_of_the_template_starts_a_rollout():
    agent, fleet = manifest(tolerations=EVERYWHERE), [*WEB, DOWN]
    assert not verdict(STALLS, fleet, agent).rulings
    assert not verdict(STALLS, fleet, agent, agent).rulings


@pytest.mark.parametrize("check", [STALLS, DROPS])
def test_on_delete_gets_a_note_and_no_finding(check):
    result = rolled([*WEB, DOWN], check, strategy={"type": "OnDelete"}, tolerations=EVERYWHERE)
    notes = finish(result, Needs(not_evaluated=True)).not_evaluated
    assert (result.rulings, [note.code for note in notes]) == ([], ["on-delete"])


def test_a_stall_does_not_cost_a_typo_its_fix():
    old = {"nodeSelector": {"kubernetes.io/os": "linux"}, "tolerations": EVERYWHERE}
    typo = {"nodeSelector": {"kubernetes.io/os": "Linux"}}
    result = rolled([*WEB, DOWN], policy(DROPS, STALLS), **old, new=typo)
    assert finished(result).fix.after.node_selector == old["nodeSelector"]


class TestDroppedNodes:
    def test_does_not_say_for_good_of_a_node_that_is_down_and_names_the_stall(self):
        said = text(rolled([*WEB, DOWN], DROPS, status=ONE_LEFT_BEHIND))
        assert "for good" not in said
        assert "the rollout will stall" in said

    @pytest.mark.parametrize(("pods", "for_good"), [(1, False), (2, True)])
    def test_says_for_good_only_of_pods_that_must_be_behind_a_lasting_taint(self, pods, for_good):
        fleet = [*WEB, DOWN, node("db", {}, "db:NoSchedule")]
        said = text(rolled(fleet, DROPS, status=ONE_LEFT_BEHIND | {"numberMisscheduled": pods}))
        assert ("for good" in said) == for_good
        assert "1 pod that arrived before a taint, on 1 node" in said or not for_good
