"""What the webhook foresees: admission, and the host ports of other DaemonSets."""

import pytest

from tests.support.blocking import (
    Outlook,
    asking,
    daemon_set,
    limit_range,
    listening,
    node,
    none_of,
    priority_class,
    runtime_class,
    selecting_namespace,
)
from webhook.kube import kinds
from webhook.placement.conventions import Conventions
from webhook.placement.scheduler.predict import forecast

NODES = [node("a", {"pool": "a"}), node("b", {"pool": "b"})]
REFUSED = "the API server refuses its pods: "
EVERYTHING = [none_of(kind) for kind in (*kinds.WATCHED, kinds.POD)]


@pytest.mark.parametrize(
    ("spec", "objects", "why"),
    [
        (
            {"runtimeClassName": "gvisr"},
            [runtime_class("gvisor")],
            "RuntimeClass gvisr does not exist; did you mean gvisor?",
        ),
        (
            {"priorityClassName": "urgent"},
            [none_of(kinds.PRIORITY_CLASS)],
            "PriorityClass urgent does not exist",
        ),
        (
            {"priority": 7, "priorityClassName": "high"},
            [priority_class("high", 10)],
            "spec.priority is 7, but only a PriorityClass may change it from 10",
        ),
        ({"overhead": {"cpu": 1}}, [], "spec.overhead may only repeat that of its RuntimeClass"),
        (
            asking(cpu="50m"),
            [limit_range(min={"cpu": "100m"})],
            "container main has cpu request 50m and limit none, "
            "against the minimum 100m of LimitRange limits",
        ),
        (
            asking(cpu="1"),
            [limit_range(default={"cpu": "500m"})],
            "with a LimitRange's defaults, container main requests 1 cpu, "
            "more than the 500m that is its limit",
        ),
    ],
)
def test_a_refusal_blocks_every_node_and_says_why(spec, objects, why):
    outlook = Outlook(daemon_set(**spec), *NODES, *objects)

    assert outlook.blocked == {"a": [REFUSED + why], "b": [REFUSED + why]}


def test_a_kind_that_was_not_listed_is_not_evaluated_rather_than_missing():
    outlook = Outlook(daemon_set(runtimeClassName="x", priorityClassName="y"), *NODES)

    assert not outlook.blocked
    assert {kinds.RUNTIME_CLASS, kinds.PRIORITY_CLASS} <= outlook.lacking


def test_the_system_classes_always_exist():
    subject = daemon_set(priorityClassName="system-node-critical")

    assert not Outlook(subject, *NODES, priority_class("other", 1)).blocked


def test_requests_that_admission_raised_say_so():
    sandbox = runtime_class("sandbox", overhead={"podFixed": {"cpu": "600m"}})
    subject = daemon_set(runtimeClassName="sandbox")

    outlook = Outlook(subject, node("a"), sandbox, limit_range(max={"cpu": "1500m"}))

    assert outlook.blocked["a"] == [
        "needs 2100m CPU (counting LimitRange defaults and the RuntimeClass's overhead), "
        "2 allocatable"
    ]


def test_a_namespace_selector_blocks_only_where_the_plugin_is_said_to_be_on():
    objects = [*NODES, selecting_namespace("pool=a")]

    on = Outlook(daemon_set(), *objects, namespace_selectors="PodNodeSelector")
    unsaid = Outlook(daemon_set(), *objects)

    assert list(on.blocked) == ["b"]
    assert not unsaid.blocked
    assert any("PodNodeSelector" in note for note in unsaid.notes)


@pytest.mark.parametrize(
    ("namespace", "blocked"), [(none_of(kinds.NAMESPACE), ["a"]), (selecting_namespace(""), [])]
)
def test_the_clusters_default_selector_holds_unless_the_namespace_has_its_own(namespace, blocked):
    conventions = {"namespace_selectors": "PodNodeSelector", "default_node_selector": "pool=b"}

    assert list(Outlook(daemon_set(), *NODES, namespace, **conventions).blocked) == blocked


@pytest.mark.parametrize("default", ["tier in (x, y)", "tier", "tier!=x", "a=b,!c", "tier==x"])
@pytest.mark.parametrize(
    ("namespace", "blocked", "needs_default"),
    [(none_of(kinds.NAMESPACE), [], True), (selecting_namespace("pool=a"), ["b"], False)],
)
def test_a_default_that_the_plugin_cannot_read_is_a_caveat(
    default, namespace, blocked, needs_default
):
    conventions = {"namespace_selectors": "PodNodeSelector", "default_node_selector": default}

    outlook = Outlook(daemon_set(), *NODES, namespace, **conventions)

    assert list(outlook.blocked) == blocked
    caveats = {caveat.code: caveat.message for caveat in forecast(outlook.placement).caveats}
    assert (repr(default) in caveats.get("invalid-default-selector", "")) == needs_default


def test_openshift_takes_any_selector_as_its_default():
    conventions = Conventions(namespace_selectors="OpenShift", default_node_selector="a in (b)")

    assert conventions.default_selector_fault is None


def test_a_namespaces_own_selector_that_the_plugin_cannot_read_refuses_its_pods():
    namespace = selecting_namespace("pool")

    outlook = Outlook(daemon_set(), *NODES, namespace, namespace_selectors="PodNodeSelector")

    why = "the node selector 'pool' of namespace default is not key=value,..."
    assert outlook.blocked == {"a": [REFUSED + why], "b": [REFUSED + why]}


@pytest.mark.parametrize(
    ("ours", "theirs", "conflict"),
    [
        ({}, {}, True),
        ({"protocol": "UDP"}, {}, False),
        ({"hostIP": "127.0.0.1"}, {}, True),
        ({"hostIP": "127.0.0.1"}, {"hostIP": "127.0.0.2"}, False),
        ({"hostIP": "127.0.0.1"}, {"hostIP": "::"}, False),
    ],
)
def test_host_ports_conflict_by_number_protocol_and_address(ours, theirs, conflict):
    holder = daemon_set("holder", nodeSelector={"pool": "a"}, **listening(9100, **theirs))

    outlook = Outlook(daemon_set(**listening(9100, **ours)), *NODES, holder)

    assert list(outlook.blocked) == (["a"] if conflict else [])


@pytest.mark.parametrize(
    ("ours", "theirs", "blocked"),
    [
        ("high", "low", False),
        ("low", "high", True),
        ("high", "as-high", True),
        ("patient", "low", True),
        ("unread", "unread", True),
    ],
)
def test_only_a_strictly_higher_priority_takes_a_port(ours, theirs, blocked):
    classes = [
        priority_class("low", 1),
        priority_class("high", 9),
        priority_class("as-high", 9),
        priority_class("patient", 9, preemptionPolicy="Never"),
    ]
    holder = daemon_set("holder", priorityClassName=theirs, **listening(53))
    subject = daemon_set(priorityClassName=ours, **listening(53))

    outlook = Outlook(subject, *NODES, holder, *(classes if ours != "unread" else ()))

    assert outlook.codes == (["host-port"] if blocked else [])
    assert (
        "it preempts default/holder for host port 53/TCP on 2 nodes" in outlook.notes
    ) != blocked


def test_its_own_old_version_holds_no_port_against_it():
    assert not Outlook(daemon_set(**listening(53)), *NODES, daemon_set(**listening(53))).blocked


def test_a_daemon_set_that_cannot_run_holds_no_port():
    holder = daemon_set("holder", schedulingGates=[{"name": "never"}], **listening(53))

    assert not Outlook(daemon_set(**listening(53)), *NODES, holder).blocked


def test_with_every_kind_listed_a_plain_template_has_no_caveats():
    volumes = [{"name": "logs", "hostPath": {"path": "/var/log"}}]

    assert Outlook(daemon_set(volumes=volumes), *NODES, *EVERYTHING).notes == []


def test_without_pods_it_says_what_was_not_evaluated():
    outlook = Outlook(daemon_set(**listening(53)), *NODES, *EVERYTHING[:-1])

    assert outlook.notes == [
        "not evaluated: free room, other pods' host ports, other pods' anti-affinity "
        "and preemption; pods were not read"
    ]


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"volumes": [{"name": "data", "persistentVolumeClaim": {}}]}, "volumes can be attached"),
        ({"resourceClaims": [{"name": "gpu"}]}, "resource claims (gpu)"),
        ({"annotations": {"linkerd.io/inject": "enabled"}}, "mutating webhook"),
        ({"labels": {"sidecar.istio.io/inject": "true"}}, "mutating webhook"),
        ({"schedulerName": "volcano"}, "scheduler volcano"),
    ],
)
def test_what_is_not_modelled_is_named_when_the_template_uses_it(spec, named):
    [note] = Outlook(daemon_set(**spec), *NODES, *EVERYTHING).notes

    assert note.startswith("not modelled")
    assert named in note
