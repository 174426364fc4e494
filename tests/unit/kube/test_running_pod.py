import copy
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.blocking import REQUIRED, asking, container, pod, pod_terms
from webhook.kube.running_pod import RunningPod


def busy_pod(name="web-1"):
    containers = [container(requests={"cpu": "1"}, ports=[{"containerPort": 80, "hostPort": 80}])]
    avoiding = pod_terms("podAntiAffinity", "zone", "db")
    raw = pod(name, "a", owner="web", priority=5, containers=containers, **avoiding)
    raw["status"]["containerStatuses"] = [
        {"name": "main", "resources": {"requests": {"cpu": "1"}}, "allocatedResources": {"cpu": 1}}
    ]
    return raw


def test_replicas_share_all_but_their_names():
    first, second = RunningPod.from_raw(busy_pod("web-1")), RunningPod.from_raw(busy_pod("web-2"))

    assert (str(first), first.node, first.daemon_set) == ("default/web-1", "a", "web")
    assert (first.priority, first.requests, str(first.host_ports[0])) == (
        5,
        {"cpu": 1000},
        "80/TCP",
    )
    for part in ("labels", "requests", "host_ports", "anti_affinity"):
        assert getattr(first, part) is getattr(second, part)


def test_a_pending_daemon_pod_belongs_to_the_node_it_is_pinned_to():
    field = {"key": "metadata.name", "operator": "In", "values": ["b"]}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": [field]}]}}}

    pending = RunningPod.from_raw(pod("x", "", owner="agent", affinity=affinity))

    assert (pending.node, pending.bound) == ("b", False)


@pytest.mark.parametrize(
    ("wanted", "actual", "allocated", "reason", "counted"),
    [(1, 3, 1, None, 3), (3, 1, 1, "Deferred", 3), (1, 1, 2, None, 2), (9, 1, 1, "Infeasible", 1)],
)
def test_a_pod_being_resized_counts_at_its_largest(wanted, actual, allocated, reason, counted):
    raw = pod("x", "a", **asking(cpu=wanted))
    status = {"resources": {"requests": {"cpu": actual}}, "allocatedResources": {"cpu": allocated}}
    raw["status"]["containerStatuses"] = [{"name": "main", **status}]
    raw["status"]["conditions"] = [{"type": "PodResizePending", "reason": reason}]

    assert RunningPod.from_raw(raw).requests == {"cpu": counted * 1000}


def test_a_bad_quantity_is_named_with_its_path():
    with pytest.raises(ValueError, match=r"^spec.containers.0.resources.requests.cpu: '1 core' is"):
        RunningPod.from_raw(pod("x", "a", **asking(cpu="1 core")))


def paths(value, prefix=()):
    steps = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for step in steps:
        yield (*prefix, step)
        yield from paths(value[step], (*prefix, step))


@given(
    st.sampled_from(list(paths(busy_pod()))),
    st.sampled_from([None, True, -1, 1.5, "", "x", [], [None], [[]], {}, {"cpu": {}}]),
)
def test_a_misshapen_pod_raises_nothing_but_value_error(path, junk):
    raw = parent = copy.deepcopy(busy_pod())
    for step in path[:-1]:
        parent = parent[step]
    parent[path[-1]] = junk

    with suppress(ValueError):
        assert isinstance(RunningPod.from_raw(raw).name, str)
