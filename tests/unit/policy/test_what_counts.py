"""A node counts towards a lower bound only if its pod can run, and every known pool counts."""

import pytest

from tests.support.judging import (
    NOW,
    OS,
    cluster,
    containers,
    exists,
    manifest,
    node,
    nodes,
    policy,
    rule,
)
from tests.support.pools import node_pool
from tests.support.refusals import account, namespace, quota
from tests.support.snapshots import state_of
from webhook.kube.daemonset import DaemonSet
from webhook.policy.change import DaemonSetChange, Requester
from webhook.policy.judge import judge

FLEET = [*nodes("web", 2), node("db", {"disk": "ssd"})]
BASELINE = namespace("baseline", name="team")
EVERYWHERE, DROPS, SOMEWHERE = rule("coverage"), rule("dropped-nodes"), rule("empty-coverage")
PORT = {"containers": containers(ports=[{"containerPort": 9100, "hostPort": 9100}])}
DENIED = [("too-few", "deny")]


def status(pods, ready=0):
    return {"desiredNumberScheduled": 3, "currentNumberScheduled": pods, "numberReady": ready}


def found(one_rule, new, *objects, old=None, requester=None, **settings):
    new, old = (raw and DaemonSet.model_validate(raw) for raw in (new, old))
    change = DaemonSetChange(daemon_set=new, old=old, requester=requester)
    judged = judge(policy(one_rule, **settings), state_of(*objects).cluster, change, NOW)
    return [(ruling.finding.code, ruling.action) for ruling in judged.rulings]


@pytest.mark.parametrize(
    ("pod", "cause"),
    [
        ({"hostPID": True}, BASELINE),
        ({}, quota({"requests.cpu": "4"}, namespace="team")),
        ({"serviceAccountName": "agent"}, account("default", "team")),
        (PORT, manifest("other/exporter", **PORT)),
        (
            {"containers": containers(resources={"requests": {"cpu": "2"}})},
            manifest("other/big", containers=containers(resources={"requests": {"cpu": "3"}})),
        ),
    ],
    ids=["pod security", "quota", "account", "host port", "room"],
)
def test_a_pod_that_cannot_run_meets_no_lower_bound(pod, cause):
    assert found(EVERYWHERE, manifest(**pod), *FLEET) == []
    assert found(EVERYWHERE, manifest(**pod), *FLEET, cause) == DENIED
    assert found(SOMEWHERE, manifest(**pod), *FLEET, cause) == [("covers-nothing", "warn")]


@pytest.mark.parametrize(("least", "expected"), [("100%", DENIED), (3, DENIED), (2, [])])
def test_a_quota_with_room_for_some_counts_as_that_many(least, expected):
    two = quota({"pods": "2"}, namespace="team")
    assert found(rule("coverage", min=least), manifest(), *FLEET, two) == expected


def test_an_update_that_brings_a_refusal_drops_every_node():
    old, new = manifest(status=status(3)), manifest(hostPID=True)
    assert found(DROPS, new, *FLEET, BASELINE, old=old) == [("dropped", "deny")]


@pytest.mark.parametrize(("before", "expected"), [("500m", [("dropped", "deny")]), ("1", [])])
def test_an_update_drops_the_nodes_for_which_a_quota_no_longer_has_room(before, expected):
    old, new = (
        manifest(containers=containers(image, resources={"requests": {"cpu": cpu}}))
        for image, cpu in (("agent:1", before), ("agent:2", "1"))
    )
    two = quota({"requests.cpu": "2"}, namespace="team")
    assert found(DROPS, new, *FLEET, two, old=old) == expected


def test_a_refusal_only_warns_while_the_installed_version_has_all_its_pods():
    new = manifest(hostPID=True, containers=containers("agent:2"))
    strict = EVERYWHERE | {"existing": "deny"}
    whole, short = (manifest(hostPID=True, status=status(pods)) for pods in (3, 2))
    assert found(strict, new, *FLEET, BASELINE, old=whole) == [("pod-security", "warn")]
    assert found(strict, new, *FLEET, BASELINE, old=short) == DENIED
    assert found(EVERYWHERE, whole, *FLEET, BASELINE) == [("pod-security", "warn")]


@pytest.mark.parametrize("pods", [2, 3])
@pytest.mark.parametrize(
    ("pod", "cause"), [({"hostPID": True}, BASELINE), (PORT, manifest("other/rival", **PORT))]
)
def test_no_refusal_or_rival_hides_a_drop(pod, cause, pods):
    old, new = manifest(status=status(pods), **pod), manifest(nodeSelector={"disk": "ssd"}, **pod)
    assert ("dropped", "deny") in found(DROPS, new, *FLEET, cause, old=old)


def test_a_later_rival_takes_no_node_from_an_agent_that_is_ready():
    ready, rival = manifest(status=status(3, ready=3), **PORT), manifest("other/rival", **PORT)
    assert found(EVERYWHERE, ready, *FLEET, rival) == [("host-port", "warn")]


@pytest.mark.parametrize("bounds", [{}, {"min": 1, "per": OS}])
def test_on_admission_the_rest_of_a_release_may_follow(bounds):
    objects, new = [*FLEET, account("default", "team")], manifest(serviceAccountName="agent")
    warned = found(EVERYWHERE | bounds, new, *objects, requester=Requester("helm"))
    assert warned == [("missing-service-account", "warn")]


def test_a_replacement_is_not_denied_for_a_drop_that_cannot_be_checked():
    new, old = map(DaemonSet.model_validate, (manifest(nodeSelector={"disk": "ssd"}), manifest()))
    change = DaemonSetChange(daemon_set=new, old=old, replaces=True)
    assert judge(policy(DROPS, whenUnchecked="deny"), cluster(None), change, NOW).outcome == "warn"


def test_a_temporary_taint_on_every_node_warns():
    fleet = nodes("web", 2, None, "node.kubernetes.io/network-unavailable:NoSchedule")
    strict = SOMEWHERE | {"action": "deny"}
    assert found(strict, manifest(), *fleet) == [("held-back", "warn")]
    assert found(strict, manifest(), *fleet, node("sound")) == []


class TestPools:
    GPUS = node_pool("gpu", taints=["gpu:NoSchedule"])
    TOLERANT = manifest(tolerations=[exists("gpu")])

    def test_at_zero_are_judged_by_default(self):
        assert found(EVERYWHERE, manifest(), *FLEET, self.GPUS) == DENIED

    def test_with_no_node_can_fail_and_can_pass(self):
        assert found(EVERYWHERE, manifest(), self.GPUS) == DENIED
        assert found(EVERYWHERE, self.TOLERANT, self.GPUS) == []
        assert found(SOMEWHERE, self.TOLERANT, self.GPUS) == []

    def test_refuse_the_pods_that_nodes_would(self):
        new = manifest(hostPID=True, tolerations=[exists("gpu")])
        assert found(EVERYWHERE, new, self.GPUS, BASELINE) == DENIED
        blocked = found(rule("blocked-nodes", action="deny"), new, self.GPUS, BASELINE)
        assert blocked == [("blocked", "deny")]

    @pytest.mark.parametrize(
        "counting",
        [
            rule("coverage", min=1),
            rule("coverage", max="50%"),
            rule("coverage", nodes="windows"),
            rule("one-per-node"),
        ],
    )
    def test_do_not_stand_in_where_nodes_are_counted(self, counting):
        assert found(counting, self.TOLERANT, self.GPUS) == [("no-nodes", "warn")]

    def test_do_not_hide_that_a_server_has_lost_its_nodes(self):
        options = {"requester": Requester("helm"), "whenUnchecked": "deny"}
        assert found(EVERYWHERE, self.TOLERANT, self.GPUS, **options) == [("no-nodes", "deny")]


@pytest.mark.parametrize(
    ("check", "expected"),
    [("blocked-nodes", ("blocked", "deny")), ("mixed-platforms", (OS, "warn"))],
)
@pytest.mark.parametrize("systems", [["windows"], ["linux", "windows"]])
def test_a_windows_pool_at_zero_counts_beside_live_nodes(check, expected, systems):
    pool = node_pool("win", {"key": OS, "operator": "In", "values": systems})
    anywhere = manifest(os={"name": "linux"})
    on_linux = manifest(os={"name": "linux"}, nodeSelector={OS: "linux"})
    assert found(rule(check), anywhere, *FLEET, node_pool()) == []
    assert found(rule(check), anywhere, *FLEET, pool) == [expected]
    assert found(rule(check), on_linux, *FLEET, pool) == []
