import pytest

from tests.support.blocking import container
from webhook.kube.pod import PodSpec, host_ports
from webhook.kube.requests import pod_requests


def cpu(amount, **fields):
    return container(requests={"cpu": amount}, **fields)


def sidecar(amount):
    return cpu(amount, restartPolicy="Always")


MILLICORES = {
    "containers add up": ({"containers": [cpu("100m"), cpu("0.25")]}, 350),
    "a limit stands for a request": ({"containers": [container(limits={"cpu": 2})]}, 2000),
    "an explicit zero stays": ({"containers": [cpu("0", limits={"cpu": 2})]}, None),
    "the largest init container": (
        {"containers": [cpu(1)], "initContainers": [cpu(3), cpu(2)]},
        3000,
    ),
    "sidecars run with the containers": (
        {"containers": [cpu(1)], "initContainers": [sidecar(1)]},
        2000,
    ),
    "an init container runs with earlier sidecars only": (
        {"containers": [cpu("1m")], "initContainers": [sidecar(1), cpu(5), sidecar(2)]},
        6000,
    ),
    "overhead comes on top": ({"containers": [cpu(1)], "overhead": {"cpu": "250m"}}, 1250),
    "a pod-level request replaces the sum": (
        {"containers": [cpu(1)], "resources": {"requests": {"cpu": 3}}},
        3000,
    ),
    "a pod-level limit yields to the containers": (
        {"containers": [cpu(1)], "resources": {"limits": {"cpu": 3}}},
        1000,
    ),
    "a pod-level limit alone is the request": (
        {"containers": [container()], "resources": {"limits": {"cpu": 3}}},
        3000,
    ),
}


@pytest.mark.parametrize(("spec", "expected"), MILLICORES.values(), ids=MILLICORES)
def test_effective_requests(spec, expected):
    assert pod_requests(PodSpec.model_validate(spec)).get("cpu") == expected


def test_memory_is_summed_exactly_and_then_rounded_up_to_bytes():
    spec = PodSpec.model_validate({"containers": [container(requests={"memory": "400m"})] * 3})

    assert pod_requests(spec) == {"memory": 2000}


def test_a_containers_own_limit_beats_a_default_request():
    spec = PodSpec.model_validate({"containers": [container(limits={"cpu": 1}), container()]})

    assert pod_requests(spec, defaults={"cpu": 50}) == {"cpu": 1050}


@pytest.mark.parametrize(("host_network", "expected"), [(False, []), (True, ["2/TCP", "3/UDP"])])
def test_host_network_makes_host_ports_of_all_but_plain_init_containers(host_network, expected):
    spec = {
        "hostNetwork": host_network,
        "initContainers": [
            container(ports=[{"containerPort": 1, "hostPort": 1}]),
            container(ports=[{"containerPort": 2}], restartPolicy="Always"),
        ],
        "containers": [container(ports=[{"containerPort": 3, "protocol": "UDP"}])],
    }

    assert list(map(str, host_ports(PodSpec.model_validate(spec)))) == expected
