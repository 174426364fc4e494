from dataclasses import replace

import pytest

from tests.support.blocking import (
    Outlook,
    asking,
    cluster_of,
    container,
    daemon_set,
    limit_range,
    manifest,
    node,
    none_of,
    pod,
    pod_terms,
    priority_class,
)
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet, DaemonSetStatus
from webhook.placement.conventions import Conventions
from webhook.placement.daemon_requests import daemon_requests, sure_part

FLEET = [node("small", {"size": "small"}, memory="1400Mi"), node("large", memory="16Gi")]
SHIPPER = daemon_set("shipper", **asking(memory="900Mi"))
CLASSES = [
    priority_class("high", 100),
    priority_class("patient", 100, preemptionPolicy="Never"),
    priority_class("low", -5),
]


def agent(memory="700Mi", **spec):
    return daemon_set(**asking(memory=memory), **spec)


def test_the_templates_alone_show_that_there_is_no_room():
    outlook = Outlook(agent(), *FLEET, SHIPPER)
    assert outlook.blocked == {
        "small": [
            "needs 700Mi memory, more than the other DaemonSets leave: they ask for 900Mi of 1400Mi"
        ]
    }
    assert outlook.codes == ["no-room"]


@pytest.mark.parametrize(("memory", "codes"), [("500Mi", []), ("501Mi", ["no-room"])])
def test_its_stored_version_is_not_in_its_way(memory, codes):
    assert Outlook(agent(memory), *FLEET, SHIPPER, agent("400Mi")).codes == codes


@pytest.mark.parametrize(
    ("limit", "codes"), [("3", []), ("2", ["pod-limit"]), ("1", ["pod-limit"])]
)
def test_they_can_fill_the_pod_limit(limit, codes):
    others = daemon_set("a"), daemon_set("b")
    assert Outlook(daemon_set(), node("n", pods=limit), *others).codes == codes


@pytest.mark.parametrize(
    ("ours", "theirs", "blocked"),
    [
        ("high", "", False),
        ("", "low", False),
        ("high", "high", True),
        ("", "high", True),
        ("patient", "", True),
    ],
)
def test_only_those_that_it_cannot_preempt_count(ours, theirs, blocked):
    shipper = daemon_set("shipper", **asking(memory="900Mi"), priorityClassName=theirs)
    outlook = Outlook(agent(priorityClassName=ours), *FLEET, *CLASSES, shipper)
    assert bool(outlook.blocked) == blocked
    assert ("it preempts DaemonSets of lower priority on 1 node" in outlook.notes) != blocked


@pytest.mark.parametrize(
    "spec",
    [
        {**asking(memory="900Mi"), "nodeName": "large"},
        {**asking(memory="900Mi"), "priorityClassName": "missing"},
        asking(memory="2Gi"),
    ],
    ids=["elsewhere", "refused", "too large"],
)
def test_one_whose_pod_never_gets_there_takes_no_room(spec):
    assert not Outlook(agent(), *FLEET, *CLASSES, daemon_set("other", **spec)).blocked


def test_default_requests_count():
    defaults = limit_range(defaultRequest={"memory": "800Mi"})
    assert Outlook(daemon_set(), *FLEET, defaults, daemon_set("other")).codes == ["no-room"]


@pytest.mark.parametrize(("memory", "blocked"), [("100Mi", False), ("900Mi", True)])
def test_a_small_pod_may_fit_where_another_is_pending(memory, blocked):
    second = daemon_set("second", **asking(memory="700Mi"))
    assert bool(Outlook(agent(memory), *FLEET, SHIPPER, second).blocked) == blocked


def test_a_node_that_is_being_removed_does_not_count():
    taint = {"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}
    assert not Outlook(agent(), node("going", taints=[taint], memory="1400Mi"), SHIPPER).blocked


def with_port(name, memory):
    ports = [{"containerPort": 2020, "hostPort": 2020}]
    return daemon_set(name, containers=[container(requests={"memory": memory}, ports=ports)])


def avoiding(name, memory, app, key="kubernetes.io/hostname"):
    return daemon_set(name, **asking(memory=memory), **pod_terms("podAntiAffinity", key, app))


class TestDaemonSetsThatExcludeEachOther:
    @pytest.mark.parametrize(("memory", "codes"), [("900Mi", []), ("901Mi", ["no-room"])])
    @pytest.mark.parametrize("new", [with_port("new", "500Mi"), avoiding("new", "500Mi", "old")])
    def test_only_the_smaller_is_sure_to_be_there(self, new, memory, codes):
        outlook = Outlook(agent(memory), *FLEET, with_port("old", "600Mi"), new)
        assert outlook.codes == codes
        assert not any("preempts" in note for note in outlook.notes)

    @pytest.mark.parametrize("with_pods", [False, True])
    @pytest.mark.parametrize(
        ("memory", "codes"), [("1300Mi", ["host-port"]), ("1301Mi", ["host-port", "no-room"])]
    )
    def test_a_ports_holder_would_leave_its_room_too(self, memory, codes, with_pods):
        old, small = with_port("old", "900Mi"), daemon_set("small", **asking(memory="100Mi"))
        spec = old["spec"]["template"]["spec"]
        pods = [pod("o", "small", owner="old", **spec)] if with_pods else []
        outlook = Outlook(with_port("new", memory), FLEET[0], old, small, *pods)
        assert sorted(outlook.codes) == codes

    def test_one_that_avoids_all_the_others_does_not_hide_them(self):
        others = [daemon_set(name, labels={"app": "x"}, **asking(memory="900Mi")) for name in "bc"]
        assert Outlook(agent(), *FLEET, *others, avoiding("a", "1Mi", "x")).codes == ["no-room"]

    def test_an_update_that_gives_up_the_port_needs_room_beside_its_holder(self):
        installed = with_port("old", "900Mi"), with_port("agent", "100Mi")
        assert Outlook(agent(), *FLEET, *installed).codes == ["no-room"]

    @pytest.mark.parametrize(
        ("key", "codes"),
        [("kubernetes.io/hostname", ["no-room"]), ("size", []), ("on-no-node", ["no-room"])],
    )
    def test_one_that_runs_once_a_zone_is_sure_of_no_node(self, key, codes):
        assert Outlook(agent(), *FLEET, avoiding("other", "900Mi", "other", key)).codes == codes

    @pytest.mark.parametrize(("key", "codes"), [("size", []), ("rack", ["no-room"])])
    def test_anti_affinity_frees_room_only_on_nodes_that_have_its_label(self, key, codes):
        subject, racked = avoiding("agent", "700Mi", "shipper", key), node("racked", {"rack": "1"})
        assert Outlook(subject, *FLEET, racked, SHIPPER).codes == codes

    @pytest.mark.parametrize(
        ("operator", "values", "codes"),
        [("In", ["x", "old"], []), ("Exists", [], []), ("NotIn", ["old"], ["no-room"])],
    )
    def test_an_expression_finds_its_rivals_from_either_side(self, operator, values, codes):
        old, new = daemon_set("old", **asking(memory="900Mi")), avoiding("new", "900Mi", "old")
        (terms,) = new["spec"]["template"]["spec"]["affinity"]["podAntiAffinity"].values()
        expression = {"key": "app", "operator": operator, "values": values}
        terms[0]["labelSelector"] = {"matchExpressions": [expression]}
        assert Outlook(new, *FLEET, old).codes == Outlook(old, *FLEET, new).codes == codes

    def test_who_they_are_outlives_a_cluster_but_not_a_change_of_ports(self):
        cluster = cluster_of(*FLEET, with_port("a", "1Mi"), with_port("b", "1Mi"))
        conventions = Conventions()

        def sure(**changes):
            changed = replace(cluster, **changes)
            return sure_part(daemon_requests(changed, cluster.fleet, conventions), changed)

        assert sure() is sure()
        assert len(sure().rivals) == 2
        portless = cluster_of(with_port("a", "1Mi"), daemon_set("b", **asking(memory="1Mi")))
        assert not sure(daemon_sets=portless.daemon_sets).rivals


class TestWhereADeviceClassAnswers:
    GPU = "example.com/gpu"
    CLUSTER = (
        node("listed", memory="1400Mi", **{GPU: "1"}),
        node("sliced", memory="1400Mi"),
        manifest("resource.k8s.io/v1", "DeviceClass", "gpus", spec={"extendedResourceName": GPU}),
        daemon_set("trainer", **asking(memory="900Mi", **{GPU: "1"})),
    )

    def test_devices_add_up_only_where_the_node_counts_them(self):
        assert [*Outlook(daemon_set(**asking(**{self.GPU: "1"})), *self.CLUSTER).blocked] == [
            "listed"
        ]

    def test_a_pod_that_may_get_no_device_takes_no_room(self):
        assert [*Outlook(agent(), *self.CLUSTER).blocked] == ["listed"]


class TestWithPods:
    def test_the_cause_comes_once(self):
        running = pod("s", "small", owner="shipper", **asking(memory="900Mi"))
        causes = Outlook(agent(), *FLEET, SHIPPER, running).causes
        assert [cause.code for cause in causes] == ["no-room"]

    def test_a_daemon_set_that_has_no_pod_yet_counts(self):
        assert Outlook(agent(), *FLEET, SHIPPER, none_of(kinds.POD)).codes == ["no-room"]

    def test_the_one_that_runs_is_not_blocked(self):
        running = pod("a", "small", owner="agent", **asking(memory="700Mi"))
        assert not Outlook(agent(), *FLEET, SHIPPER, agent(), running).blocked


def test_the_sums_outlive_a_change_of_status_and_no_other():
    cluster, conventions = cluster_of(*FLEET, SHIPPER, daemon_set()), Conventions()

    def sums(**changes):
        return daemon_requests(replace(cluster, **changes), cluster.fleet, conventions)

    def with_shipper(model):
        return sums(daemon_sets={**cluster.daemon_sets, model.key: model})

    first, status = sums(), DaemonSetStatus(number_ready=1)
    shipper = cluster.daemon_sets["default", "shipper"]
    assert with_shipper(shipper.model_copy(update={"status": status}, deep=True)) is first

    small, mebibyte = cluster.fleet.positions["small"], 1000 * 2**20
    shrunk = DaemonSet.model_validate(daemon_set("shipper", **asking(memory="1Mi")))
    assert with_shipper(shrunk).asked("memory", small) == mebibyte
    ranges = cluster_of(limit_range(defaultRequest={"memory": "5Mi"})).other_kinds
    assert sums(other_kinds=ranges).asked("memory", small) == 905 * mebibyte
    assert sums(daemon_sets={}).asked("memory", small) == 0
