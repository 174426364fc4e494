import pytest

from tests.support.blocking import container, pod
from webhook.kube.running_pod import RunningPod

INFEASIBLE = [{"type": "PodResizePending", "reason": "Infeasible"}]


def holding(cpu, **fields):
    return {"resources": {"requests": {"cpu": cpu}}, "allocatedResources": {"cpu": cpu}, **fields}


def cores(status, **spec):
    raw = pod("x", "a", **spec)
    raw["status"] |= status
    return RunningPod.from_raw(raw).requests["cpu"] / 1000


def test_containers_that_trade_sizes_count_as_in_1_37_which_is_less():
    wanted = [container("a", requests={"cpu": 1}), container("b", requests={"cpu": 3})]
    held = [holding(3, name="a"), holding(1, name="b")]
    assert cores({"containerStatuses": held}, containers=wanted) == 4


@pytest.mark.parametrize(("policy", "counted"), [({"restartPolicy": "Always"}, 4), ({}, 2)])
def test_a_sidecar_is_resized_and_an_init_container_is_not(policy, counted):
    spec = {
        "containers": [container(requests={"cpu": 1})],
        "initContainers": [container("first", requests={"cpu": 2}, **policy)],
    }
    assert cores({"initContainerStatuses": [holding(3, name="first")]}, **spec) == counted


@pytest.mark.parametrize(
    ("wanted", "status", "counted"),
    [(1, {}, 1), (1, holding(3), 3), (3, holding(1), 3), (9, holding(1, conditions=INFEASIBLE), 1)],
)
def test_pod_level_requests_are_resized_by_the_pods_own_status(wanted, status, counted):
    assert cores(status, resources={"requests": {"cpu": wanted}}) == counted


def test_overhead_is_added_to_a_resized_pod():
    spec = {"containers": [container(requests={"cpu": 1})], "overhead": {"cpu": "500m"}}
    assert cores({"containerStatuses": [holding(2, name="main")]}, **spec) == 2.5
