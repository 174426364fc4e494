"""A selector that the template does not show can also split a pool."""

import json

import pytest

from tests.support.audited import EVERYWHERE, daemon_set, files, node, policy
from tests.support.blocking import manifest
from tests.support.command_line import daemonguard
from tests.support.pools import node_pool

CAPACITY = "karpenter.sh/capacity-type"
POOL = node_pool("mixed", {"key": CAPACITY, "operator": "In", "values": ["on-demand", "spot"]})


def by_runtime_class(value):
    scheduling = {"nodeSelector": {CAPACITY: value}}
    runtime = manifest("node.k8s.io/v1", "RuntimeClass", "own", handler="a", scheduling=scheduling)
    return [runtime, daemon_set(runtimeClassName="own")]


def by_namespace(value):
    annotations = {"scheduler.alpha.kubernetes.io/node-selector": f"{CAPACITY}={value}"}
    return [manifest("v1", "Namespace", "default", {"annotations": annotations}), daemon_set()]


@pytest.mark.parametrize("value", ["on-demand", "spot"])
@pytest.mark.parametrize(
    ("selecting", "plugin"),
    [(by_runtime_class, "none"), (by_namespace, "PodNodeSelector"), (by_namespace, "OpenShift")],
)
def test_the_pool_is_covered_only_sometimes(tmp_path, selecting, plugin, value):
    objects = node("a"), POOL, *selecting(value)
    inputs = files(tmp_path, objects, policy(EVERYWHERE, namespaceSelectors=plugin))
    [entry] = json.loads(daemonguard("audit", *inputs, "-ojson").stdout)["daemonSets"]
    assert entry["pools"]["mixed"]["covered"] == "sometimes"
    assert any(finding["pools"] == ["mixed"] for finding in entry["findings"])
