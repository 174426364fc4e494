"""What a template alone blocks, and what only a kubelet decides.

No kubelet runs in any test, so its part is tested here, from its documented rules.
"""

import pytest

from tests.support.blocking import Outlook, asking, container, daemon_set, manifest, node, none_of
from webhook.kube.kinds import DEVICE_CLASS
from webhook.placement.scheduler.template_causes import template_causes

SYSTEMS = [
    node("linux", {"kubernetes.io/os": "linux"}),
    node("windows", {"kubernetes.io/os": "windows"}),
    node("unlabelled"),
]
LASTING = {"key": "dedicated", "effect": "NoExecute"}
LIMITED = {"key": "dedicated", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}


def test_requests_above_allocatable_give_each_nodes_own_numbers():
    nodes = [node("tiny", cpu="500m"), node("small", cpu="1"), node("exact", cpu="1.5")]

    outlook = Outlook(daemon_set(**asking(cpu="1500m")), *nodes)

    assert outlook.blocked == {
        "small": ["needs 1500m CPU, 1 allocatable"],
        "tiny": ["needs 1500m CPU, 500m allocatable"],
    }
    assert outlook.causes[0].message == "needs 1500m CPU, at most 1 allocatable"
    assert template_causes(outlook.placement)[0].nodes == outlook.causes[0].nodes


def test_an_extended_resource_that_a_node_lacks_is_zero():
    subject = daemon_set(containers=[container(limits={"nvidia.com/gpu": 1})])

    fleet = node("gpu", **{"nvidia.com/gpu": "1"}), node("plain")

    outlook = Outlook(subject, *fleet, none_of(DEVICE_CLASS))

    assert outlook.blocked == {"plain": ["needs 1 nvidia.com/gpu, 0 allocatable"]}


def test_a_node_that_reports_no_allocatable_is_not_judged():
    assert not Outlook(daemon_set(**asking(cpu=64)), manifest("v1", "Node", "bare")).blocked


def test_spec_os_blocks_nodes_known_to_run_another():
    outlook = Outlook(daemon_set(os={"name": "linux"}), *SYSTEMS)

    assert outlook.blocked == {"windows": ["spec.os.name is linux, and the node runs windows"]}


def test_so_does_the_pods_os_label():
    outlook = Outlook(daemon_set(labels={"kubernetes.io/os": "windows"}), *SYSTEMS)

    assert list(outlook.blocked) == ["linux"]


@pytest.mark.parametrize(
    ("tolerations", "evicted"),
    [
        ([LIMITED], True),
        ([LIMITED, {"operator": "Exists"}], True),
        ([{"operator": "Exists"}, LIMITED], False),
    ],
)
def test_the_first_matching_toleration_decides_on_eviction(tolerations, evicted):
    outlook = Outlook(daemon_set(tolerations=tolerations), node("a", taints=[LASTING]), node("b"))

    message = (
        "tolerates the lasting taint dedicated:NoExecute for only 60s, "
        "so it is evicted and recreated for ever"
    )
    assert outlook.blocked == ({"a": [message]} if evicted else {})


def test_a_time_limit_on_a_temporary_taint_blocks_nothing():
    subject = daemon_set(tolerations=[LIMITED])

    assert not Outlook(
        subject, node("a", taints=[LASTING]), declared_temporary_taints=["dedicated"]
    ).blocked


@pytest.mark.parametrize(
    ("priority_class", "blocked"),
    [("", ["disk", "pid"]), ("unknown", ["disk", "pid"]), ("system-cluster-critical", [])],
)
def test_disk_and_pid_pressure_refuse_all_but_critical_pods(priority_class, blocked):
    nodes = [
        node("disk", conditions=["DiskPressure"]),
        node("pid", conditions=["PIDPressure"]),
        node("memory", conditions=["MemoryPressure"]),
    ]

    assert list(Outlook(daemon_set(priorityClassName=priority_class), *nodes).blocked) == blocked


def test_virtual_nodes_run_no_daemon_pods():
    outlook = Outlook(daemon_set(), node("virtual", {"type": "virtual-kubelet"}), node("real"))

    assert outlook.blocked == {"virtual": ["a virtual node runs no daemon pods"]}


def test_only_covered_nodes_are_blocked():
    subject = daemon_set(schedulingGates=[{"name": "quota"}], nodeSelector={"pool": "a"})

    outlook = Outlook(subject, node("a", {"pool": "a"}), node("b"))

    assert outlook.blocked == {"a": ["waits until something removes its scheduling gates (quota)"]}
