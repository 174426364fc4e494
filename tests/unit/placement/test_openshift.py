"""OpenShift's controller, from its documented rules: none runs in these tests."""

import pytest

from tests.support.blocking import Outlook, daemon_set, manifest, node

OWN, KUBE = "openshift.io/node-selector", "scheduler.alpha.kubernetes.io/node-selector"
FLEET = [node("infra", {"role": "infra"}), node("worker", {"role": "worker"})]
BOTH = ["infra", "worker"]


@pytest.mark.parametrize(
    ("mode", "annotations", "desired"),
    [
        ("auto", {OWN: "role=infra"}, ["infra"]),
        ("auto", {OWN: "role notin (infra)"}, ["worker"]),
        ("auto", {KUBE: "role=infra"}, BOTH),
        ("none", {OWN: "role=infra"}, BOTH),
        ("OpenShift", {}, ["worker"]),
        ("OpenShift", {OWN: ""}, BOTH),
        ("OpenShift", {OWN: "role in"}, BOTH),
        ("OpenShift", {OWN: "role=worker", KUBE: "role=infra"}, ["infra"]),
    ],
)
def test_the_namespaces_selector_decides_which_nodes_get_and_keep_a_pod(mode, annotations, desired):
    namespace = manifest("v1", "Namespace", "default", {"annotations": annotations})
    conventions = {"namespace_selectors": mode, "default_node_selector": "role=worker"}
    placement = Outlook(daemon_set(), *FLEET, namespace, **conventions).placement
    assert placement.fleet.names(placement.desired) == desired
    assert placement.kept == placement.desired
    assert [cause.code for cause in placement.skips] == ["namespace-selector"] * (desired != BOTH)
