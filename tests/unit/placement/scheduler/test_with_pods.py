"""The wording and the rare paths. That the rules are the scheduler's is tested against it."""

import pytest

from tests.support.blocking import (
    REQUIRED,
    Outlook,
    asking,
    daemon_set,
    listening,
    node,
    none_of,
    pod,
    pod_terms,
    priority_class,
)
from webhook.kube import kinds

NO_PODS = none_of(kinds.POD)
HIGH = priority_class("high", 100)
ZONES = [
    node("x-1", {"zone": "x", "rack": "1"}),
    node("x-2", {"zone": "x", "rack": "2"}),
    node("x-3", {"zone": "x", "rack": "2"}),
    node("y-1", {"zone": "y", "rack": "1"}),
]


def spreading(**fields):
    selector = {"matchLabels": {"app": "agent"}}
    constraint = {"topologyKey": "zone", "maxSkew": 1, "labelSelector": selector, **fields}
    return {"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule", **constraint}]}


@pytest.mark.parametrize(
    ("existing", "blocked"),
    [({}, True), ({"phase": "Succeeded"}, False), ({"owner": "agent"}, False)],
)
def test_finished_pods_and_its_own_take_no_room(existing, blocked):
    big = pod("big", "a", **asking(cpu="1900m"), **existing)

    outlook = Outlook(daemon_set(**asking(cpu="200m")), node("a"), big)

    message = "needs 200m CPU, 100m free of 2; its priority (0) cannot preempt enough"
    assert outlook.blocked == ({"a": [message]} if blocked else {})


def test_preemption_makes_room_only_from_lower_priorities_and_is_named():
    subject = daemon_set(priorityClassName="high", **asking(cpu="1"))
    pods = [pod("low", "a", **asking(cpu=2)), pod("equal", "b", priority=100, **asking(cpu=2))]

    outlook = Outlook(subject, node("a"), node("b"), HIGH, *pods)

    assert list(outlook.blocked) == ["b"]
    assert "it preempts pods of lower priority on 1 node (a)" in outlook.notes


def test_what_preemption_would_cure_is_not_given_as_the_cause():
    subject = daemon_set(priorityClassName="high", **listening(53))
    pods = [pod("low", "a"), pod("dns", "a", priority=100, **listening(53))]

    outlook = Outlook(subject, node("a", pods="2"), HIGH, *pods)

    assert outlook.blocked == {"a": ["host port 53/TCP is held by pod default/dns"]}


def test_another_daemon_sets_pending_pod_holds_no_port_but_a_pod_still_to_come_does():
    field = {"key": "metadata.name", "operator": "In", "values": ["a"]}
    pinned = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": [field]}]}}}
    pods = [
        pod("holder-a", "", owner="holder", affinity=pinned, **listening(53)),
        pod("holder-b", "b", owner="holder", **listening(53)),
    ]
    holder = daemon_set("holder", **listening(53))

    outlook = Outlook(daemon_set(**listening(53)), *map(node, "abc"), holder, *pods)

    held = ["host port 53/TCP is held by default/holder"]
    assert outlook.blocked == {"b": held, "c": held}


def test_with_node_name_it_neither_preempts_nor_minds_affinity():
    spec = {"nodeName": "a", "priorityClassName": "high", **pod_terms("podAffinity", "zone", "db")}

    outlook = Outlook(daemon_set(**spec), node("a", pods="1"), HIGH, pod("low", "a"))

    assert outlook.blocked == {"a": ["the node is at its pod limit, 1 of 1; it never preempts"]}


def test_affinity_needs_the_label_and_a_partner():
    subject = daemon_set(**pod_terms("podAffinity", "zone", "db"))

    outlook = Outlook(subject, *ZONES, node("nowhere"), pod("db", "x-1"))

    assert outlook.blocked == {
        "nowhere": ["pod affinity needs the label zone, which the node lacks"],
        "y-1": ["pod affinity finds no matching pod in zone=y"],
    }


def test_the_anti_affinity_of_another_pod_blocks_too():
    hermit = pod("hermit", "y-1", **pod_terms("podAntiAffinity", "zone", "agent"))

    assert Outlook(daemon_set(), *ZONES, hermit).blocked == {
        "y-1": ["the anti-affinity of pod default/hermit keeps it out of zone=y"]
    }


@pytest.mark.parametrize(("hosts", "blocked"), [(["x-1"], 0), (["x-1", "x-2"], 3)])
def test_preemption_frees_a_zone_only_if_all_in_the_way_share_a_node(hosts, blocked):
    subject = daemon_set(priorityClassName="high", **pod_terms("podAntiAffinity", "zone", "db"))
    pods = [pod(f"db-{host}", host, labels={"app": "db"}) for host in hosts]

    assert len(Outlook(subject, *ZONES, HIGH, *pods).blocked) == blocked


@pytest.mark.parametrize(
    ("spec", "contests"),
    [
        (pod_terms("podAntiAffinity", "kubernetes.io/hostname", "agent"), []),
        (pod_terms("podAntiAffinity", "zone", "agent"), [(["x-1", "x-2", "x-3"], 1, 1)]),
        (pod_terms("podAffinity", "zone", "agent"), [(["x-1", "x-2", "x-3", "y-1"], 1, 3)]),
        (spreading(), []),
        (spreading(nodeAffinityPolicy="Ignore"), [(["x-1", "x-2", "x-3"], 2, 2)]),
        (spreading(nodeAffinityPolicy="Ignore", minDomains=3), [(["x-1", "x-2", "x-3"], 1, 1)]),
        (
            spreading(nodeAffinityPolicy="Ignore") | pod_terms("podAntiAffinity", "rack", "agent"),
            [(["x-1", "x-2", "x-3", "y-1"], 0, 4)],
        ),
    ],
)
def test_where_order_decides_it_counts_and_names_no_node(spec, contests):
    outlook = Outlook(daemon_set(**spec), *ZONES, NO_PODS)

    assert (outlook.contests, outlook.blocked) == (contests, {})
